//! Sweeps a small grid, then writes its tables, figures and page.

use std::ops::ControlFlow;

use essai_report::Report;
use essai_report::essai_sweep::schemars::{self, JsonSchema};
use essai_report::essai_sweep::serde::{Deserialize, Serialize};
use essai_report::essai_sweep::{
    Config, Experiment, Failure, Inputs, Metric, Outcome, Registry, Run, Session, Sweep,
};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(crate = "essai_report::essai_sweep::serde")]
struct Square {
    /// The number to square.
    x: f64,
}

impl Experiment for Square {
    const NAME: &str = "square";
    const ABOUT: &str = "Square a number";

    fn metrics() -> Vec<Metric> {
        vec![Metric::lower("square", "The square of x").headline().picks_best()]
    }

    fn run(&self, _: &Inputs, _: &Run) -> Result<Outcome, Failure> {
        let mut outcome = Outcome::new();
        outcome.metric("square", self.x * self.x);
        Ok(outcome)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (registry, session) = (Registry::new().with::<Square>(), Session::new(None)?);
    let text = "kind = 'square'\ngrid.x = [-2, 1, 3]".to_owned();
    let config = Config::parse("squares.toml".as_ref(), text, &registry)?;
    let folder = std::env::temp_dir().join(format!("essai-squares-{}", std::process::id()));
    let sweep = Sweep::begin(session.plan(&config)?, &folder)?;
    session.run(std::slice::from_ref(&sweep), |_| ControlFlow::Continue(()))?;
    let results = sweep.results()?;

    let report = Report::new(&results);
    report.write(&folder)?;
    print!("{}", report.text());
    assert!(folder.join("figures/square-by-x.svg").exists());
    Ok(std::fs::remove_dir_all(folder)?)
}

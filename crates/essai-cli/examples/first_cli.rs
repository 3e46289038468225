//! The whole command line around a kind of its own. With no argument, it does one run.

use essai_cli::essai_sweep::schemars::{self, JsonSchema};
use essai_cli::essai_sweep::serde::{Deserialize, Serialize};
use essai_cli::essai_sweep::{Experiment, Failure, Inputs, Metric, Outcome, Registry, Run};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(crate = "essai_cli::essai_sweep::serde")]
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

fn main() -> std::process::ExitCode {
    let registry = Registry::new().with::<Square>();
    if std::env::args_os().len() > 1 {
        return essai_cli::main(&registry);
    }
    essai_cli::run(&registry, ["mine", "square", "--x", "3"].map(Into::into)).into()
}

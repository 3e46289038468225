//! Noisy gradient descent with momentum, down a long and narrow valley.
//!
//! ```text
//! cargo run --release -- descend --rate 0.01
//! cargo run --release -- sweep configs/search.toml
//! cargo run --release -- sweep configs/grid.toml --slurm
//! ```

use std::process::ExitCode;

use essai_sweep::rand::RngExt;
use essai_sweep::{Experiment, Failure, Inputs, Lines, Metric, Outcome, Registry, Run};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The loss is half the sum of each of these times its coordinate squared.
const CURVATURES: [f64; 4] = [0.1, 0.5, 2.0, 10.0];

#[derive(Serialize, Deserialize, JsonSchema)]
struct Descend {
    /// The size of a step.
    #[schemars(extend("exclusiveMinimum" = 0))]
    rate: f64,
    /// The share of the last step that carries over.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    momentum: f64,
    /// The largest error in a gradient.
    #[schemars(range(min = 0))]
    noise: f64,
    /// How many steps to take.
    #[schemars(range(min = 1, max = 1_000_000))]
    steps: u32,
}

impl Default for Descend {
    fn default() -> Self {
        Self { rate: 0.01, momentum: 0.0, noise: 0.3, steps: 500 }
    }
}

impl Experiment for Descend {
    const NAME: &str = "descend";
    const ABOUT: &str = "Walk down a valley by noisy gradients";

    fn metrics() -> Vec<Metric> {
        vec![
            Metric::lower("loss", "The mean over the last tenth of the steps")
                .headline()
                .picks_best(),
        ]
    }

    fn cost(&self, _: &Inputs) -> f64 {
        f64::from(self.steps) * 2e-8
    }

    fn run(&self, _: &Inputs, run: &Run) -> Result<Outcome, Failure> {
        let (mut rng, mut place, mut speed) = (run.rng("gradients"), [1.0; 4], [0.0; 4]);
        let mut curve = Vec::new();
        for step in 1..=self.steps {
            run.checkpoint(f64::from(step) / f64::from(self.steps))?;
            let mut loss = 0.0;
            for ((x, speed), curvature) in place.iter_mut().zip(&mut speed).zip(CURVATURES) {
                let gradient = curvature * *x + self.noise * rng.random_range(-1.0..1.0);
                *speed = self.momentum * *speed - self.rate * gradient;
                *x += *speed;
                loss += 0.5 * curvature * *x * *x;
            }
            if loss > 1e12 {
                return Err(Failure::new(format!("diverged at step {step}")));
            }
            curve.push((f64::from(step), loss));
        }
        let last = &curve[curve.len() * 9 / 10..];
        let mut outcome = Outcome::new();
        outcome.metric("loss", last.iter().map(|point| point.1).sum::<f64>() / last.len() as f64);
        outcome.figure(Lines::new("Loss", "step", "loss").line("", curve).log_y());
        Ok(outcome)
    }
}

fn main() -> ExitCode {
    essai_cli::main(&Registry::new().with::<Descend>())
}

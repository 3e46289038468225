//! The kind `localize`: train the budgeted localizer in a maze or on a laser log, and score it.

mod keys;
mod outputs;
pub(crate) mod world;

use std::sync::atomic::{AtomicUsize, Ordering};

use essai_localizer::{Evaluation, Training, nearest_neighbour, train};
use essai_sweep::{Experiment, Failure, Inputs, Invalid, Metric, Outcome, Run};
use rayon::prelude::*;

pub use keys::Localize;

/// Multiplications and additions that one core does in a second, for the guess of a run's time.
const FLOPS: f64 = 1.5e11;

/// One fold's agent, and its test.
struct Fold {
    training: Training,
    test: Evaluation,
}

impl Experiment for Localize {
    const NAME: &str = "localize";
    const ABOUT: &str = "Train an agent to tell where it is from a few measurements";
    const INPUT: Option<&str> = Some("world");
    const STARTER: &str = r#"
        seeds = 3
        params = { world = "maze-a", epochs = 20 }
        grid = { budget = [1, 3, 5], policy = ["forced", "free"] }
    "#;

    fn metrics() -> Vec<Metric> {
        let accuracy = |name, help| Metric::higher(name, help).percent().headline();
        vec![
            accuracy("test_accuracy", "Test poses whose cell is named rightly, all folds pooled").test(),
            accuracy("wide_accuracy", "Accuracy on a maze's wide set: its test spots and all unused ones, at four headings").test(),
            accuracy("nearest_accuracy", "For a robot, the test accuracy of the nearest training pose along the forced sequence").test(),
            accuracy("validation_accuracy", "Validation poses whose cell is named rightly").picks_best(),
            Metric::lower("training_loss", "Cross-entropy of the training episodes in the epoch kept"),
            Metric::lower("mean_cost", "Cost of a test episode's actions"),
            Metric::higher("episodes_per_second", "Poses trained on by one thread in a second"),
        ]
    }

    fn defaults(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        self.apply_recipe(inputs)
    }

    fn check(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        let scene = self.place.check(inputs)?;
        self.settle(&scene)
    }

    fn cost(&self, inputs: &Inputs) -> f64 {
        let seconds = || {
            let scene = self.place.outline(inputs).ok()?;
            let data = &scene.data;
            let states = self.settings(&data.world).ok()?.check(&data.world).ok()?;
            let poses: usize = data.folds.iter().map(|fold| self.place.poses(fold)).sum();
            let (hidden, width) =
                (self.hidden as f64, data.world.repertoire().actions[0].width as f64);
            let per_state = 6.0 * self.cell.products() * (hidden + 16.0) * (hidden + width);
            Some(0.05 + per_state * states as f64 * poses as f64 * self.epochs as f64 / FLOPS)
        };
        seconds().unwrap_or(1.0)
    }

    fn run(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure> {
        let scene = self.place.load(inputs)?;
        let (data, world) = (&scene.data, &scene.data.world);
        let settings = self.settings(world)?;

        let epochs_done = AtomicUsize::new(0);
        let progress = |_| {
            let done = epochs_done.fetch_add(1, Ordering::Relaxed) + 1;
            run.checkpoint(done as f64 / (self.epochs * data.folds.len()) as f64).is_ok()
        };
        let folds: Vec<_> = (data.folds.par_iter().enumerate())
            .map(|(k, split)| {
                let training =
                    train(world, split, &settings, &mut run.rng(&format!("fold {k}")), progress)?;
                Ok(Fold { test: training.agent.evaluate(world, &split.test)?, training })
            })
            .collect();
        // In order, so that the reason for a failure does not depend on the threads.
        let folds = folds.into_iter().collect::<Result<Vec<Fold>, essai_localizer::Error>>()?;

        let total = |of: &dyn Fn(&Fold) -> f64| folds.iter().map(of).sum::<f64>();
        let tests = total(&|fold| fold.test.guesses.len() as f64);
        let mut outcome = Outcome::new();
        outcome
            .metric(
                "validation_accuracy",
                outputs::pooled_validation(data, folds.iter().map(|f| f.training.kept)),
            )
            .metric("test_accuracy", total(&|fold| fold.test.correct as f64) / tests);
        let wide = (!data.wide.is_empty())
            .then(|| folds[0].training.agent.evaluate(world, &data.wide))
            .transpose()?;
        if let Some(wide) = &wide {
            outcome.metric("wide_accuracy", wide.accuracy());
        }
        if scene.has_baseline {
            let sequence = self.forced_sequence(world)?;
            let count =
                || data.folds.iter().map(|split| nearest_neighbour(world, split, &sequence)).sum();
            let correct = inputs.cached::<usize, essai_localizer::Error>(
                (scene.identity, &sequence),
                |_| 8,
                count,
            )?;
            outcome.metric("nearest_accuracy", *correct as f64 / tests);
        }
        outcome
            .metric("training_loss", total(&|fold| fold.training.kept.loss) / folds.len() as f64)
            .metric("mean_cost", total(&|fold| fold.test.cost) / tests)
            .timing(
                "episodes_per_second",
                total(&|f| f.training.episodes as f64) / total(&|f| f.training.seconds),
            );

        if folds.len() > 1 {
            // One fold validates on the scans that another tests on.
            outcome.saw_test_data("validation_accuracy");
        }
        for note in &scene.notes {
            outcome.note(note);
        }
        if self.is_free() {
            let form = if folds[0].training.is_exact { "exact" } else { "sampled" };
            outcome.note(format!("Trained in the {form} form."));
            outcome.note(outputs::commonest_sequences(world.repertoire(), &folds));
        }
        if run.wants_figures() {
            outputs::draw(&mut outcome, &scene, &folds, wide.as_ref());
        }
        if run.wants_tables() {
            outputs::save(&mut outcome, &scene, &folds)?;
        }
        Ok(outcome)
    }
}

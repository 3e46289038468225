//! What an author writes to add a kind of experiment.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Failure, Inputs, Invalid, Outcome, Run};

/// A kind of experiment, implemented on the struct of its parameters.
///
/// Each field is a config key and a flag. Its doc comment is its help, [`Default`] gives its
/// default, and `#[schemars(range(min = 1, max = 9))]` its range. For an open bound write
/// `#[schemars(extend("exclusiveMinimum" = 0))]`.
///
/// For each setting, [`defaults`](Self::defaults), [`check`](Self::check) and
/// [`cost`](Self::cost) are called before any run starts. [`run`](Self::run) is then called once
/// for each seed that the store lacks.
pub trait Experiment:
    Default + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static
{
    /// The subcommand, and the `kind` of a config.
    const NAME: &'static str;
    /// One line for the help.
    const ABOUT: &'static str;
    /// The key that a single run takes as its bare argument. It must be given if its default is
    /// empty.
    const INPUT: Option<&'static str> = None;
    /// What `essai new` sets: TOML with `seeds`, `[params]` and `[grid]`, each optional. The
    /// other keys are listed as comments. It should run in seconds.
    const STARTER: &'static str = "";

    /// The metrics and timings that a config may name, in the order to show them.
    fn metrics() -> Vec<Metric>;

    /// Changes the defaults that depend on other keys or on the input, as a recipe does.
    ///
    /// Assign freely: every key that the user set gets its value back afterwards.
    fn defaults(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        let _ = inputs;
        Ok(())
    }

    /// Opens and parses every input, and checks the keys against each other.
    ///
    /// What is left in `self` is the run's identity and is shown in the results. So fill in
    /// options here, and set those that play no part to `None`: settings that then agree are
    /// computed once.
    fn check(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        let _ = inputs;
        Ok(())
    }

    /// A rough guess of the seconds that one run takes on one core. A sweep starts the longest
    /// runs first, and weights the time left by it.
    fn cost(&self, inputs: &Inputs) -> f64 {
        let _ = inputs;
        1.0
    }

    /// Does one run. Its metrics must depend only on `self`, the inputs and the seed.
    fn run(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure>;
}

/// Which way a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    /// As an accuracy.
    Higher,
    /// As a loss.
    Lower,
}

/// How to read and show a metric or a timing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metric {
    /// Its name. A final `*` stands for any ending, for a family such as `nll_*`.
    pub name: String,
    /// What it measures.
    pub help: String,
    /// Which way it improves.
    pub better: Option<Better>,
    /// Whether it is plotted and shown in the summary.
    pub headline: bool,
    /// Whether it is a fraction that people read as a percentage.
    pub percent: bool,
    /// Whether it chooses the best setting.
    pub picks_best: bool,
    /// Whether it is measured on test data.
    pub test: bool,
}

impl Metric {
    /// A metric that is neither good nor bad, such as a count.
    pub fn new(name: &str, help: &str) -> Self {
        Self { name: name.to_owned(), help: help.to_owned(), ..Self::default() }
    }

    /// A metric that is better when higher.
    pub fn higher(name: &str, help: &str) -> Self {
        Self { better: Some(Better::Higher), ..Self::new(name, help) }
    }

    /// A metric that is better when lower.
    pub fn lower(name: &str, help: &str) -> Self {
        Self { better: Some(Better::Lower), ..Self::new(name, help) }
    }

    /// Plots it and shows it in the summary, unless the config names others.
    pub fn headline(self) -> Self {
        Self { headline: true, ..self }
    }

    /// Shows it to people as a percentage. Files and JSON keep the fraction.
    pub fn percent(self) -> Self {
        Self { percent: true, ..self }
    }

    /// Chooses the best setting by it. Of several, the first that the runs report is used.
    pub fn picks_best(self) -> Self {
        Self { picks_best: true, ..self }
    }

    /// Marks a figure on test data, which no config may choose a setting by.
    pub fn test(self) -> Self {
        Self { test: true, ..self }
    }

    /// Whether this describes the metric called `name`.
    pub fn covers(&self, name: &str) -> bool {
        self.name.strip_suffix('*').map_or(self.name == name, |stem| name.starts_with(stem))
    }

    /// The description of `name` among `metrics`: its own, or else its family's.
    pub fn find<'a>(metrics: &'a [Self], name: &str) -> Option<&'a Self> {
        let own = metrics.iter().find(|metric| metric.name == name);
        own.or_else(|| metrics.iter().find(|metric| metric.covers(name)))
    }
}

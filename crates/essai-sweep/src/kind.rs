//! Experiments with their types erased, and the list of them that a program offers.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::Value;

use crate::error::catch_panic;
use crate::given::Given;
use crate::input::{Lookup, Shared};
use crate::suggest::{same_name, unknown};
use crate::{Experiment, Failure, InputFile, Inputs, Invalid, Key, Metric, Outcome, Run, schema};

/// The kinds of experiment that a program offers.
#[derive(Clone, Debug, Default)]
pub struct Registry(Vec<Kind>);

impl Registry {
    /// No kinds yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the kind `E`, in place of any other of its name.
    pub fn with<E: Experiment>(mut self) -> Self {
        self.0.retain(|kind| kind.name != E::NAME);
        self.0.push(Kind::of::<E>());
        self
    }

    /// The kinds, in the order they were added.
    pub fn kinds(&self) -> &[Kind] {
        &self.0
    }

    /// The kind called `name`, or a message with a suggestion.
    pub fn get(&self, name: &str) -> Result<&Kind, String> {
        self.0.iter().find(|kind| same_name(kind.name, name)).ok_or_else(|| {
            unknown("kind", name, &self.0.iter().map(|kind| kind.name).collect::<Vec<_>>())
        })
    }
}

type Resolve = fn(&Value, &[&Given], &Inputs) -> Result<(Box<dyn Runnable>, Value, f64), Invalid>;

/// An [`Experiment`] as the command line and the configs see it.
#[derive(Clone, Debug)]
pub struct Kind {
    name: &'static str,
    about: &'static str,
    input: Option<&'static str>,
    pub(crate) starter: &'static str,
    /// Made on first use: all the kinds' together would be most of a short command's time.
    declared: Arc<LazyLock<Declared>>,
    resolve: Resolve,
}

#[derive(Debug)]
struct Declared {
    keys: Vec<Key>,
    metrics: Vec<Metric>,
    defaults: Value,
}

impl Declared {
    fn by<E: Experiment>() -> Self {
        let defaults = values_of(&E::default());
        let mut metrics = E::metrics();
        metrics.push(Metric::lower("run_seconds", "Wall time of the run"));
        Self { keys: schema::keys_of::<E>(&defaults), metrics, defaults }
    }
}

impl Kind {
    fn of<E: Experiment>() -> Self {
        Self {
            name: E::NAME,
            about: E::ABOUT,
            input: E::INPUT,
            starter: E::STARTER,
            declared: Arc::new(LazyLock::new(Declared::by::<E>)),
            resolve: resolve::<E>,
        }
    }

    /// Its subcommand.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// One line of help.
    pub fn about(&self) -> &'static str {
        self.about
    }

    /// The key that a single run takes as its bare argument.
    pub fn input(&self) -> Option<&Key> {
        self.keys().iter().find(|key| Some(key.name.as_str()) == self.input)
    }

    /// The input key, if it has no default.
    pub fn required_input(&self) -> Option<&Key> {
        self.input().filter(|key| key.default.is_null() || key.default == "")
    }

    /// Its keys.
    pub fn keys(&self) -> &[Key] {
        &self.declared.keys
    }

    /// Its metrics and timings.
    pub fn metrics(&self) -> &[Metric] {
        &self.declared.metrics
    }

    /// Fills in and checks one setting. In `given`, later beats earlier.
    pub(crate) fn check(&self, given: &[&Given], shared: &Shared) -> Result<Checked, Invalid> {
        let inputs = Inputs::new(shared, given.iter().map(|each| each.key.as_str()).collect());
        let (experiment, values, cost) =
            catch_panic(|| (self.resolve)(&self.declared.defaults, given, &inputs))
                .map_err(|panic| Invalid::keys(&[], format!("checking this setting {panic}")))??;
        let (files, lookups) = inputs.finish();
        let cost = if cost.is_finite() { cost.max(1e-6) } else { 1.0 };
        Ok(Checked { setting: Setting { experiment, files, cost }, values, lookups })
    }
}

trait Runnable: Send + Sync {
    fn run_once(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure>;
}

impl<E: Experiment> Runnable for E {
    fn run_once(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure> {
        self.run(inputs, run)
    }
}

fn resolve<E: Experiment>(
    defaults: &Value,
    given: &[&Given],
    inputs: &Inputs,
) -> Result<(Box<dyn Runnable>, Value, f64), Invalid> {
    let mut experiment: E = overlay(defaults.clone(), given)?;
    experiment.defaults(inputs)?;
    let mut experiment: E = overlay(values_of(&experiment), given)?;
    experiment.check(inputs)?;
    let (values, cost) = (values_of(&experiment), experiment.cost(inputs));
    Ok((Box::new(experiment), values, cost))
}

fn overlay<E: Experiment>(mut values: Value, given: &[&Given]) -> Result<E, Invalid> {
    for each in given {
        values[&each.key] = each.located.clone();
    }
    serde_path_to_error::deserialize(values).map_err(|error| match error.path().iter().next() {
        Some(key) => Invalid::key(&key.to_string(), format!("`{key}`: {}", error.inner())),
        None => Invalid::keys(&[], error.inner()),
    })
}

/// Goes through text, so that an `f32` of 0.01 does not become 0.009999999776482582.
fn values_of<E: Experiment>(experiment: &E) -> Value {
    let text = serde_json::to_vec(experiment).expect("parameters must have a JSON form");
    serde_json::from_slice(&text).expect("JSON reads back")
}

/// A setting fresh from its check.
pub(crate) struct Checked {
    pub setting: Setting,
    /// Every key, filled in.
    pub values: Value,
    pub lookups: Vec<Lookup>,
}

/// Checked parameters, ready to run with any seed.
pub(crate) struct Setting {
    experiment: Box<dyn Runnable>,
    pub files: Vec<InputFile>,
    pub cost: f64,
}

impl Setting {
    pub fn run(&self, shared: &Shared, run: &Run) -> Result<Outcome, Failure> {
        let inputs = Inputs::new(shared, Vec::new());
        let start = Instant::now();
        let outcome = catch_panic(|| self.experiment.run_once(&inputs, run));
        let seconds = start.elapsed().as_secs_f64();
        self.files.iter().try_for_each(InputFile::ensure_unchanged)?;
        let mut outcome = outcome.map_err(Failure::new)??;
        let checked: HashSet<usize> = self.files.iter().map(InputFile::identity).collect();
        let unchecked = |file: &InputFile| !checked.contains(&file.identity());
        if let Some(file) = inputs.finish().0.into_iter().find(unchecked) {
            let path = file.path().display();
            return Err(Failure::new(format!("the run opened {path}, which its check did not")));
        }
        outcome.ensure_well_formed()?;
        outcome.timing("run_seconds", seconds);
        Ok(outcome)
    }
}

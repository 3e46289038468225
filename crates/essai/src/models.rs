//! Finite MDPs as an input: a built-in problem or a file.

use std::sync::Arc;

use essai_mdp::rand::{RngExt, SeedableRng};
use essai_mdp::{Model, ModelError, builtin, read};
use essai_sweep::rand_pcg::Pcg64;
use essai_sweep::{Input, InputFile, Inputs, Invalid, Run, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each built-in problem, its default size, and whether it is drawn from the run's seed.
const BUILT_IN: [(&str, usize, bool); 5] = [
    ("forest", 3, false),
    ("maze", 20, true),
    ("garnet", 1000, true),
    ("chain", 1000, true),
    ("inventory", 200, false),
];

/// The order of the axes of a dense `P` array.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Axes {
    /// action, state, next state, as in pymdptoolbox
    ActionFirst,
    /// state, action, next state, as in QuantEcon
    StateFirst,
}

/// All that a model depends on, but for the seed.
#[derive(Serialize)]
pub(crate) struct ModelSource {
    source: Source,
    /// The size of a built-in problem, filled in; none for a file.
    pub size: Option<usize>,
    pub is_random: bool,
    axes: Option<Axes>,
}

impl ModelSource {
    pub fn new(
        inputs: &Inputs,
        model: &Input,
        size: Option<usize>,
        axes: Option<Axes>,
    ) -> Result<Self, Invalid> {
        let source = inputs.resolve(model, &BUILT_IN.map(|(name, ..)| name))?;
        let is_it = |name: &str| matches!(source, Source::BuiltIn(chosen) if chosen == name);
        let (size, is_random) = match BUILT_IN.iter().find(|(name, ..)| is_it(name)) {
            Some(&(_, default, is_random)) => (size.or(Some(default)), is_random),
            None => (None, false),
        };
        Ok(Self { source, size, is_random, axes })
    }

    /// Whether the seed decides even which states there are.
    pub fn draws_its_states(&self) -> bool {
        matches!(self.source, Source::BuiltIn("maze"))
    }

    /// The model. A random one is drawn from the seed of `run`, or from any if there is no run yet.
    pub fn load(&self, inputs: &Inputs, run: Option<&Run>) -> Result<Arc<Model>, Invalid> {
        let seed = run.filter(|_| self.is_random).map(|run| run.seed_for("model"));
        inputs.cached((self, seed), Model::bytes, || match &self.source {
            Source::File(file) => self.read(file),
            Source::BuiltIn(name) => {
                generate(name, self.size.unwrap_or(0), &mut Pcg64::seed_from_u64(seed.unwrap_or(0)))
                    .map_err(|cause| Invalid::keys(&["size", "model"], cause))
            }
        })
    }

    fn read(&self, file: &InputFile) -> Result<Model, Invalid> {
        let axes = self.axes.map(|axes| match axes {
            Axes::ActionFirst => read::Axes::ActionFirst,
            Axes::StateFirst => read::Axes::StateFirst,
        });
        let extension = file.path().extension().unwrap_or_default().to_ascii_lowercase();
        let model = match extension.to_str() {
            Some("npz") => read::npz(file.reader()?, axes),
            Some("mdp" | "pomdp") => read::cassandra(file.reader()?),
            _ => read::table(file.reader()?),
        };
        model.map_err(|cause| file.invalid(cause))
    }
}

fn generate(name: &str, size: usize, rng: &mut Pcg64) -> Result<Model, ModelError> {
    match name {
        "forest" => builtin::forest(size, 0.1),
        "maze" => builtin::maze(size, 0.2, 0.2, rng),
        "garnet" => builtin::garnet(size, 8, 10, rng),
        "inventory" => builtin::inventory(size, 100, 10.0),
        _ => {
            let mut rewards = vec![0.0; size];
            for _ in 0..size.div_ceil(100) {
                rewards[rng.random_range(0..size)] = rng.random();
            }
            builtin::chain(&rewards, 0.1)
        }
    }
}

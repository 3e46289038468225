//! The keys of `localize`, and their translation to and from the library's settings.

use essai_localizer::essai_world::World;
use essai_localizer::{self as library, Descent, Model, SettingError, Settings};
use essai_sweep::{Inputs, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::world::{Scene, WorldKeys};

/// Trains an agent to name its cell after a few actions of its choice.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Localize {
    #[serde(flatten)]
    pub(super) place: WorldKeys,
    /// The set of defaults for the keys below.
    recipe: Recipe,
    /// Actions in an episode.
    #[schemars(range(min = 1, max = 64))]
    budget: usize,
    /// Who chooses the actions.
    policy: Policy,
    /// A forced policy's actions, such as `ILLLI`; by default read, left, read and so on. Of several,
    /// separated by blanks, the one as long as the budget is used.
    sequence: Option<String>,
    /// The network.
    pub(super) cell: Cell,
    /// The size of its state. With `concatenation`, 0 is a linear classifier.
    #[schemars(range(min = 0, max = 1024))]
    pub(super) hidden: usize,
    /// Poses in one update.
    #[schemars(range(min = 1, max = 1_000_000))]
    batch: usize,
    /// Passes over the training poses. For a robot, the default recipe sets it by their number.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub(super) epochs: usize,
    /// The update rule.
    optimizer: Optimizer,
    /// The learning rate.
    #[schemars(range(max = 1e6), extend("exclusiveMinimum" = 0))]
    rate: f64,
    /// The learning rate of the policy's own weights. In the default recipe it follows `rate`.
    #[schemars(range(min = 0, max = 1e6))]
    policy_rate: f64,
    /// AdamW's weight decay.
    #[schemars(range(min = 0, max = 1e6))]
    weight_decay: f64,
    /// The largest norm of a gradient; 0 for no limit.
    #[schemars(range(min = 0, max = 1e6))]
    clip: f64,
    /// How the expectation over action sequences is taken.
    form: Form,
    /// Sequences drawn for each pose in the sampled form.
    #[schemars(range(min = 1, max = 1024))]
    draws: u32,
    /// Forbid wasted actions: a repeated reading, a turn undone, a needless last turn.
    mask: bool,
    /// Score the cell after every action, not only the last.
    step_losses: bool,
    /// The weight of the policy's term in the loss.
    #[schemars(range(min = 0, max = 1e6))]
    policy_weight: f64,
    /// The first weight of the policy's entropy, which falls to 0.
    #[schemars(range(min = 0, max = 1e6))]
    entropy: f64,
    /// Centre and scale the readings.
    centre: bool,
    /// In a maze, give each training pose a fresh start heading in every epoch.
    redraw_headings: bool,
    /// The deviation of noise added to the scaled readings in training.
    #[schemars(range(min = 0, max = 1e6))]
    noise: f64,
    /// Keep the checkpoint with the best validation accuracy, not the last.
    keep_best: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Recipe {
    /// a GRU, AdamW and the exact expectation over useful sequences
    Default,
    /// the thesis's RNN, plain SGD and one drawn sequence a pose
    Thesis,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Policy {
    /// the agent learns to
    Free,
    /// they follow `sequence`
    Forced,
}

/// Declares a key's values beside the library's variants that they stand for.
macro_rules! mirror {
    ($visibility:vis $name:ident for $library:ty { $($(#[$help:meta])* $variant:ident,)+ }) => {
        #[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        $visibility enum $name { $($(#[$help])* $variant,)+ }

        impl From<$name> for $library {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant,)+ }
            }
        }

        impl From<$library> for $name {
            fn from(value: $library) -> Self {
                match value { $(<$library>::$variant => Self::$variant,)+ }
            }
        }
    };
}
pub(super) use mirror;

mirror!(pub(super) Cell for Model {
    /// a plain recurrent network
    Rnn,
    /// a gated recurrent unit
    Gru,
    /// a long short-term memory
    Lstm,
    /// an RNN with other weights at each step
    Independent,
    /// a plain classifier on the readings of a forced sequence
    Concatenation,
});

mirror!(Optimizer for Descent {
    /// AdamW, with a warm-up and a cosine decay
    AdamW,
    /// plain descent on the sum over the batch
    Sgd,
});

mirror!(Form for library::Form {
    /// exact up to a tree of 128 nodes, else sampled
    Auto,
    /// run every allowed sequence
    Exact,
    /// run a few drawn sequences
    Sampled,
});

impl Cell {
    /// Its work in a step, relative to a plain recurrent network's.
    pub(super) fn products(self) -> f64 {
        match self {
            Self::Concatenation => 0.3,
            Self::Rnn | Self::Independent => 1.0,
            Self::Gru => 3.0,
            Self::Lstm => 4.0,
        }
    }
}

/// Writes both directions of the translation from one list of the keys that pass straight through.
macro_rules! translate {
    ($($key:ident),+) => {
        impl Localize {
            fn following(recipe: Recipe, place: WorldKeys) -> Self {
                let settings = if recipe == Recipe::Thesis { Settings::thesis() } else { Settings::default() };
                Self {
                    place,
                    recipe,
                    policy: Policy::Free,
                    sequence: None,
                    cell: settings.model.into(),
                    optimizer: settings.descent.into(),
                    form: settings.form.into(),
                    $($key: settings.$key,)+
                }
            }

            pub(super) fn settings(&self, world: &World) -> Result<Settings, Invalid> {
                Ok(Settings {
                    policy: match self.policy {
                        Policy::Free => library::Policy::Free,
                        Policy::Forced => library::Policy::Forced(self.forced_sequence(world)?),
                    },
                    model: self.cell.into(),
                    descent: self.optimizer.into(),
                    form: self.form.into(),
                    $($key: self.$key,)+
                })
            }
        }
    };
}

translate!(
    budget,
    hidden,
    batch,
    epochs,
    rate,
    policy_rate,
    weight_decay,
    clip,
    draws,
    mask,
    step_losses,
    policy_weight,
    entropy,
    centre,
    redraw_headings,
    noise,
    keep_best
);

impl Default for Localize {
    fn default() -> Self {
        Self::following(Recipe::Default, WorldKeys::default())
    }
}

impl Localize {
    /// Sets every key to what the recipe, the world and the keys that the user gave imply.
    pub(super) fn apply_recipe(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        let given = std::mem::replace(self, Self::following(self.recipe, self.place.clone()));
        let advice = self.place.fill_in(self.recipe == Recipe::Default, inputs)?;
        if given.cell == Cell::Concatenation || given.sequence.is_some() {
            self.policy = Policy::Forced;
        }
        if given.optimizer == Optimizer::Sgd {
            self.weight_decay = 0.0;
        }
        if self.recipe == Recipe::Default {
            self.policy_rate = given.rate;
        }
        if let Some(advice) = advice {
            (self.epochs, self.noise) = (advice.epochs(given.batch), advice.noise);
            self.hidden = advice.hidden.unwrap_or(self.hidden);
        }
        Ok(())
    }

    pub(super) fn is_free(&self) -> bool {
        self.policy == Policy::Free
    }

    /// Checks the keys against the world, and spells out the forced sequence.
    pub(super) fn settle(&mut self, scene: &Scene) -> Result<(), Invalid> {
        let world = &scene.data.world;
        self.forced_sequence(world)?;
        let settings = self.settings(world)?;
        settings.check(world).map_err(|SettingError { setting, problem }| match setting {
            "policy" if self.policy == Policy::Forced => {
                Invalid::key("sequence", format!("the sequence {problem}"))
            }
            key => Invalid::keys(&[key, "cell", "budget"], format!("{key} {problem}")),
        })?;
        self.sequence = match &settings.policy {
            library::Policy::Forced(sequence) => Some(world.repertoire().spell(sequence)),
            library::Policy::Free => None,
        };
        Ok(())
    }

    /// The sequence for a forced policy at this budget.
    pub(super) fn forced_sequence(&self, world: &World) -> Result<Vec<usize>, Invalid> {
        let repertoire = world.repertoire();
        let Some(text) = &self.sequence else { return Ok(repertoire.scan(self.budget)) };
        let mut fitting =
            text.split_whitespace().filter(|word| word.chars().count() == self.budget);
        let (Some(letters), None) = (fitting.next(), fitting.next()) else {
            let why =
                format!("\"{text}\" must hold one sequence of {} actions, the budget", self.budget);
            return Err(Invalid::keys(&["sequence", "budget"], why));
        };
        repertoire.parse(letters).map_err(|letter| {
            let known: Vec<String> =
                repertoire.actions.iter().map(|a| format!("{} ({})", a.symbol, a.name)).collect();
            Invalid::key(
                "sequence",
                format!("{letter:?} is not an action; use {}", known.join(", ")),
            )
        })
    }
}

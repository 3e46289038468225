//! What to train and how: the two recipes, and the checks on any variation of them.

use essai_world::{Scaling, World};
use serde::{Deserialize, Serialize};

use crate::blueprint::{Blueprint, Choices};
use crate::error::{SettingError, require, require_range};
use crate::plan::{MAX_TREE, Plan};

/// The largest action tree for which [`Form::Auto`] is exact.
const AUTO_TREE: usize = 128;

/// How readings become class scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Model {
    /// `z' = tanh(z U + x)`: equation 6.14 of the thesis.
    Rnn,
    /// A gated recurrent unit.
    Gru,
    /// A long short-term memory.
    Lstm,
    /// An RNN with its own `U`, `W` and `b` at every step: the thesis's "non recurrent" model.
    Independent,
    /// The readings of a forced sequence, end to end, go to a plain classifier with one tanh
    /// layer, or none if `hidden` is 0.
    Concatenation,
}

/// Who chooses the actions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The agent learns to.
    Free,
    /// They are given, one for each step of the budget; see
    /// [`Repertoire::scan`](essai_world::Repertoire::scan).
    Forced(Vec<usize>),
}

/// How the expectation over action sequences is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Exact up to a tree of 128 nodes, else sampled.
    Auto,
    /// Every allowed sequence is run, weighted by its probability.
    Exact,
    /// `draws` sequences are drawn for each pose. With two or more, each one's baseline is the
    /// mean loss of the others.
    Sampled,
}

/// How the gradient changes the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descent {
    /// Plain descent at a constant rate on the sum over the batch, so rates are per episode.
    Sgd,
    /// AdamW on the mean over the batch. The rate rises over 100 steps (at most a tenth of them
    /// all), then falls to 0 along a cosine.
    AdamW,
}

/// Everything about a training run but its data and its seed.
///
/// [`Settings::default`] and [`Settings::thesis`] are the two recipes. Change a field with
/// `Settings { budget: 3, ..Settings::default() }`; later releases add fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Actions in an episode.
    pub budget: usize,
    /// Who chooses them.
    pub policy: Policy,
    /// The network.
    pub model: Model,
    /// The size of its state.
    pub hidden: usize,
    /// Poses in one update. A smaller training set is one batch.
    pub batch: usize,
    /// Passes over the training poses.
    pub epochs: usize,
    /// The update rule.
    pub descent: Descent,
    /// Its rate.
    pub rate: f64,
    /// The rate of `P` and `p`.
    pub policy_rate: f64,
    /// AdamW's weight decay.
    pub weight_decay: f64,
    /// The largest norm of a gradient; 0 for no limit.
    pub clip: f64,
    /// Exact or sampled.
    pub form: Form,
    /// Sequences drawn for each pose in the sampled form.
    pub draws: u32,
    /// Forbid wasted actions, and start from a uniform choice among the others.
    pub mask: bool,
    /// Also score the class after every earlier step, with weight `1 / (B − 1)`. The exact form
    /// then spreads half of each step's weight evenly, so that unlikely sequences keep learning.
    pub step_losses: bool,
    /// The weight of the policy's term in the loss.
    pub policy_weight: f64,
    /// The first weight of the policy's entropy. It falls in a line to 0 at 80% of the updates.
    pub entropy: f64,
    /// Centre the readings; see [`Scaling::centring`].
    pub centre: bool,
    /// Give each drawn pose a fresh start heading, where the split allows several.
    pub redraw_headings: bool,
    /// The deviation of Gaussian noise added to the scaled readings in training.
    pub noise: f64,
    /// Keep the checkpoint with the best validation accuracy, not the last.
    pub keep_best: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            budget: 5,
            policy: Policy::Free,
            model: Model::Gru,
            hidden: 64,
            batch: 64,
            epochs: 100,
            descent: Descent::AdamW,
            rate: 0.01,
            policy_rate: 0.01,
            weight_decay: 0.01,
            clip: 1.0,
            form: Form::Auto,
            draws: 8,
            mask: true,
            step_losses: true,
            policy_weight: 4.0,
            entropy: 0.15,
            centre: true,
            redraw_headings: true,
            noise: 0.0,
            keep_best: false,
        }
    }
}

impl Settings {
    /// The thesis's recipe: an RNN of size 50, one drawn sequence a pose, no baseline, plain SGD.
    pub fn thesis() -> Self {
        Self {
            model: Model::Rnn,
            hidden: 50,
            batch: 32,
            epochs: 100,
            descent: Descent::Sgd,
            rate: 1e-3,
            policy_rate: 1e-4,
            weight_decay: 0.0,
            clip: 0.0,
            form: Form::Sampled,
            draws: 1,
            mask: false,
            step_losses: false,
            policy_weight: 1.0,
            entropy: 0.0,
            centre: false,
            redraw_headings: false,
            ..Self::default()
        }
    }

    /// Checks the settings against each other and the world, as [`train`](crate::train) does.
    /// Returns the number of states that training computes for one pose, at most.
    pub fn check(&self, world: &World) -> Result<usize, SettingError> {
        self.design(world).map(|design| design.states)
    }

    pub(crate) fn design(&self, world: &World) -> Result<Design, SettingError> {
        require_range("batch", self.batch, 1..=1_000_000)?;
        require_range("epochs", self.epochs, 1..=1_000_000)?;
        require_range("draws", self.draws, 1..=1024)?;
        require_range("rate", self.rate, 1e-12..=1e6)?;
        for (setting, value) in [
            ("policy_rate", self.policy_rate),
            ("weight_decay", self.weight_decay),
            ("clip", self.clip),
            ("policy_weight", self.policy_weight),
            ("entropy", self.entropy),
            ("noise", self.noise),
        ] {
            require_range(setting, value, 0.0..=1e6)?;
        }
        require(
            self.descent == Descent::AdamW || self.weight_decay == 0.0,
            "weight_decay",
            || "applies to AdamW only, so it must be 0 with SGD".into(),
        )?;

        let repertoire = world.repertoire();
        let (drawn, listed) = match (&self.policy, self.mask) {
            (Policy::Forced(sequence), _) => {
                (Choices::Forced(sequence.clone()), Choices::Forced(sequence.clone()))
            }
            (Policy::Free, true) => (Choices::Unwasted, Choices::Pruned),
            (Policy::Free, false) => (Choices::Any, Choices::Any),
        };
        let mut blueprint = Blueprint {
            attachments: Default::default(),
            repertoire: repertoire.clone(),
            scalings: vec![Scaling::NONE; repertoire.actions.len()],
            classes: world.classes(),
            budget: self.budget,
            model: self.model,
            hidden: self.hidden,
            choices: drawn,
        };
        blueprint.check()?;

        let limit = match self.form {
            Form::Auto => AUTO_TREE,
            Form::Exact => MAX_TREE,
            Form::Sampled => 0,
        };
        let tree = Plan::tree_size(&listed, repertoire, self.budget, limit);
        require(tree.is_some() || self.form != Form::Exact, "form", || {
            format!("cannot be exact: the tree of sequences has more than {MAX_TREE} nodes")
        })?;
        if tree.is_some() {
            blueprint.choices = listed;
        }
        let states = tree.unwrap_or(self.budget * self.draws as usize);
        Ok(Design { blueprint, is_exact: tree.is_some(), states })
    }
}

/// Settings that passed their checks, as the agent to build and the way to train it.
pub(crate) struct Design {
    pub blueprint: Blueprint,
    pub is_exact: bool,
    /// Computed for one pose, at most.
    pub states: usize,
}

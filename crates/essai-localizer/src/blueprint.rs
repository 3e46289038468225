//! An agent without its weights. Saved agents hold this as JSON, so it is a stored format: a new
//! field needs a default that leaves the agents saved before it unchanged.

use std::collections::BTreeMap;

use essai_world::{Repertoire, Scaling};
use serde::{Deserialize, Serialize};

use crate::error::{SettingError, require, require_range};
use crate::settings::Model;

const MAX_BUDGET: usize = 64;
const MAX_HIDDEN: usize = 1024;
const MAX_CLASSES: usize = 65_536;
const MAX_ACTIONS: usize = 4096;
const MAX_WEIGHTS: f64 = 5e7;

/// The sequences that an agent chooses among.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Choices {
    Any,
    /// Those that [`Repertoire::mask`] allows.
    Unwasted,
    /// Those of them that start with a reading and, if any does, end with one.
    Pruned,
    Forced(Vec<usize>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Blueprint {
    pub repertoire: Repertoire,
    /// One for each action.
    pub scalings: Vec<Scaling>,
    pub classes: usize,
    pub budget: usize,
    pub model: Model,
    pub hidden: usize,
    pub choices: Choices,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attachments: BTreeMap<String, String>,
}

impl Blueprint {
    /// Run before anything is allocated, on settings and on files alike.
    pub fn check(&self) -> Result<(), SettingError> {
        let Self { repertoire, budget, model, hidden, .. } = self;
        let actions = &repertoire.actions;
        require(repertoire.is_valid() && self.scalings.len() == actions.len(), "actions", || {
            "must each read or turn, and each have a scaling".into()
        })?;
        require_range("actions", actions.len(), 1..=MAX_ACTIONS)?;
        require_range("classes", self.classes, 2..=MAX_CLASSES)?;
        require_range("budget", *budget, 1..=MAX_BUDGET)?;
        require_range("hidden", *hidden, usize::from(*model != Model::Concatenation)..=MAX_HIDDEN)?;

        if let Choices::Forced(sequence) = &self.choices {
            require(sequence.len() == *budget, "policy", || {
                format!("has {} actions, but the budget is {budget}", sequence.len())
            })?;
            require(sequence.iter().all(|&action| action < actions.len()), "policy", || {
                "has an action that the world does not offer".into()
            })?;
            require(sequence.iter().any(|&action| actions[action].reads()), "policy", || {
                "never takes a reading".into()
            })?;
        } else {
            require(*model != Model::Concatenation, "policy", || {
                "must be forced for the concatenation baseline".into()
            })?;
            let can_repeat = self.choices == Choices::Any || actions.iter().any(|a| !a.reads());
            require(can_repeat || *budget <= actions.len(), "budget", || {
                format!("must not exceed the {} readings that there are", actions.len())
            })?;
        }

        let inputs: f64 = actions.iter().map(|action| action.width as f64 + 1.0).sum();
        let copies = match model {
            Model::Rnn => 1,
            Model::Gru => 3,
            Model::Lstm => 4,
            Model::Independent | Model::Concatenation => *budget,
        };
        let width = if *hidden == 0 { self.classes } else { *hidden };
        let weights =
            (copies as f64 * (inputs + *hidden as f64) + self.classes as f64) * width as f64;
        require(weights <= MAX_WEIGHTS, "hidden", || {
            format!("gives about {weights:.1e} weights, and the limit is {MAX_WEIGHTS:e}")
        })
    }
}

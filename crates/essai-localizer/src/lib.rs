#![doc = include_str!("../README.md")]
//!
//! # The model
//!
//! From chapter 6 of Nassim Aklil's thesis (Université Pierre et Marie Curie, 2017). The agent
//! stands at an unknown pose, takes `B` actions (its budget) and names its cell. From `z₀ = 0`, at
//! each step it draws an action `a` from `π = softmax(z P + p)`, gets the reading `o`, and feeds
//! `x = o W_a + b_a` to a recurrent cell. The class scores are `z C + c`, and their cross-entropy
//! `Δ` is the only feedback. Training descends the gradient of `Σ_T P(T) Δ(T)` over sequences `T`,
//! which is the expectation of `Δ ∇log P(T) + ∇Δ`.
//!
//! Actions may have [costs](Settings::costs), under a hard budget, a price or a mean budget, and the
//! agent then learns when to stop. [`fine_tune`] moves it to another world. With
//! [`Settings::table`] it buys the columns of a [table](essai_world::Features).

mod agent;
mod blueprint;
mod calibration;
mod criteria;
mod episode;
mod error;
mod evaluate;
mod forest;
mod gradient;
mod mask;
mod nearest;
mod network;
mod plan;
mod probe;
mod screen;
mod settings;
mod state;
mod subset;
mod train;
mod transfer;

pub use agent::Agent;
pub use calibration::{Bin, Reliability};
pub use criteria::{cost_benefit, relative_gain};
pub use episode::Episode;
pub use error::{Error, SettingError};
pub use essai_world;
pub use evaluate::Evaluation;
pub use nearest::nearest_neighbour;
pub use screen::screen;
pub use settings::{Descent, Form, Model, Policy, Settings};
pub use subset::{bundle, greedy_subset};
pub use train::{Checkpoint, Training, fine_tune, train};
pub use transfer::check_sensors;
pub use {rand, rand_pcg};

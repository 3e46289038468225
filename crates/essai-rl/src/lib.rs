#![doc = include_str!("../README.md")]
//!
//! ## Where to look
//!
//! A [`Learner`] is an [`Agent`] at work on a [`Simulator`]. [`Sampler`] makes a simulator of any
//! [`essai_mdp::Model`], and a [`Judge`] then tells what the learnt policy truly loses.
//!
//! In this crate an action is its rank, from 0, among those that the state offers, and rewards
//! are maximised. A time limit is never a terminal state: an episode that is cut short is
//! completed with the estimated value of the state that it reached.
//!
//! Unless an agent says otherwise, see Sutton and Barto, *Reinforcement Learning* (2018).

mod agents;
mod error;
mod judge;
mod learner;
mod sampler;
mod schedule;
mod settings;
mod simulator;
mod table;
pub mod tasks;
mod walk;

pub use error::Error;
pub use judge::{Judge, Verdict};
pub use learner::{Estimate, Learner, Totals};
pub use sampler::Sampler;
pub use schedule::Schedule;
pub use settings::{Agent, Arbitration, Settings};
pub use simulator::{Following, Generator, Next, Simulator};
pub use table::Rule;
pub use {essai_mdp, rand};

/// The most steps in a run, whose counts have 32 bits.
pub const MAX_STEPS: u64 = 4_000_000_000;
/// The most pairs of a state and an action that it offers.
pub const MAX_PAIRS: usize = 200_000_000;
/// The most episodes that run side by side.
pub const MAX_LANES: usize = 64;
/// The largest size of a reward or of an initial value.
pub const MAX_REWARD: f64 = 1e18;

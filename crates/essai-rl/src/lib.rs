//! Tabular reinforcement learners, which see a task only through samples.
//!
//! A [`Learner`] is an [`Agent`] at work on a [`Simulator`]. [`Sampler`] makes a simulator of any
//! [`essai_mdp::Model`], and a [`Judge`] then tells what the learnt policy truly loses:
//!
//! ```
//! use essai_rl::rand::SeedableRng;
//! use essai_rl::{Agent, Generator, Judge, Learner, Sampler, Settings, tasks};
//!
//! let model = tasks::cliff_walking()?;
//! let settings = Settings::new(Agent::QLearning, 0.95, 50_000);
//! let mut learner = Learner::new(Sampler::new(&model)?, settings, &mut Generator::seed_from_u64(1))?;
//! learner.run()?;
//! let verdict = Judge::new(&model, 0.95)?.judge(&learner.estimate()?.policy)?;
//! assert!(verdict.loss < 1e-6);
//! # Ok::<(), essai_rl::Error>(())
//! ```
//!
//! In this crate an action is its rank, from 0, among those that the state offers, and rewards
//! are maximised. A time limit is never a terminal state: an episode that is cut short is
//! completed with the estimated value of the state that it reached.
//!
//! Unless an agent says otherwise, see Sutton and Barto, *Reinforcement Learning* (2018).

mod agents;
mod choice;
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

pub use choice::Rule;
pub use error::Error;
pub use judge::{Judge, Verdict};
pub use learner::{Estimate, Learner, Totals};
pub use sampler::Sampler;
pub use schedule::Schedule;
pub use settings::{Agent, Arbitration, Settings};
pub use simulator::{Following, Generator, Next, Simulator};
pub use {essai_mdp, rand};

/// The most steps in a run, whose counts have 32 bits.
pub const MAX_STEPS: u64 = 4_000_000_000;
/// The most pairs of a state and an action that it offers.
pub const MAX_PAIRS: usize = 200_000_000;
/// The most episodes that run side by side.
pub const MAX_LANES: usize = 64;
/// The largest size of a reward or of an initial value.
pub const MAX_REWARD: f64 = 1e18;

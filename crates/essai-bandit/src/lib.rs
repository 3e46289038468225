//! Bandit tasks, agents, and the rules that turn values into choices.
//!
//! An [`Agent`] makes one decision at a time inside your own loop:
//!
//! ```
//! use essai_bandit::{Agent, Policy, Rewards, rand::SeedableRng, rand_pcg::Pcg64};
//!
//! let mut rng = Pcg64::seed_from_u64(1);
//! let mut agent = Agent::new(Policy::Thompson { discount: 1.0 }, 3, Rewards::Unit)?;
//! for _ in 0..200 {
//!     let arm = agent.choose(&mut rng);
//!     agent.learn(arm, if arm == 2 { 1.0 } else { 0.0 })?;
//! }
//! assert!(agent.count(2) > 180.0);
//! # Ok::<(), essai_bandit::Error>(())
//! ```
//!
//! [`simulate`] runs thousands of the same agents on a [`Task`], one to a vector lane:
//!
//! ```
//! use essai_bandit::{Policy, Task, rand::SeedableRng, rand_pcg::Pcg64, simulate};
//!
//! let policy = Policy::DiscountedUcb { rho: 0.5, discount: 0.9 };
//! let mut rng = Pcg64::seed_from_u64(1);
//! let run = simulate(&Task::three_lever(), policy, 100, 2304, &mut rng, |_| true)?;
//! assert!((run.best_share.mean - 0.707).abs() < 0.01);
//! # Ok::<(), essai_bandit::Error>(())
//! ```
//!
//! Both run the same code, which is written over the [`Number`] trait. So are the choice [`rules`].

mod agent;
mod draw;
mod error;
mod lanes;
mod learner;
mod number;
mod policy;
pub mod rules;
mod simulate;
mod task;

pub use agent::Agent;
pub use error::Error;
pub use number::Number;
pub use policy::{Policy, Rewards};
pub use simulate::{Estimate, Point, Simulation, simulate};
pub use task::{Bandit, Schedule, Task};
pub use {rand, rand_pcg};

/// The most arms that a task or an agent may have.
pub const MAX_ARMS: usize = 10_000;
/// The most steps in a simulation, whose single-precision counts are exact to 2²⁴.
pub const MAX_STEPS: usize = 10_000_000;
/// The longest sliding window, which takes 256 MB a thread in a simulation.
pub const MAX_WINDOW: usize = 1_000_000;
/// The most agents in a simulation.
pub const MAX_AGENTS: usize = 100_000_000;

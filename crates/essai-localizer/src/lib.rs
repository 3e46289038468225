//! An agent that learns which few measurements tell it where it is.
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
//!
//! ```
//! use essai_localizer::essai_world::{Maze, Scaling, Sensors};
//! use essai_localizer::{Agent, Settings, rand::SeedableRng, train};
//!
//! let data = Maze::built_in("maze-b").unwrap().dataset(Sensors::Camera, 10)?;
//! let (world, split) = (&data.world, &data.folds[0]);
//! let settings = Settings { budget: 3, epochs: 3, ..Settings::default() };
//! let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
//! let trained = train(world, split, &settings, &mut rng, |_| true)?.agent;
//! assert!(trained.evaluate(world, &split.test)?.accuracy() > 0.8);
//!
//! // Another program loads the agent and steps it with its own sensors.
//! let agent = Agent::from_bytes(&trained.to_bytes()?)?;
//! let (mut episode, mut pose) = (agent.episode(), split.test[0]);
//! while let Some(action) = episode.next_action() {
//!     let mut reading = vec![0.0; agent.repertoire().actions[action].width];
//!     pose.heading = agent.repertoire().turned(pose.heading, action);
//!     world.read(pose, action, Scaling::NONE, &mut reading);
//!     episode.observe(&reading)?;
//! }
//! assert_eq!(episode.belief().len(), 16);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
pub use rand;
pub use settings::{Descent, Form, Model, Policy, Settings};
pub use subset::{bundle, greedy_subset};
pub use train::{Checkpoint, Training, fine_tune, train};
pub use transfer::check_sensors;

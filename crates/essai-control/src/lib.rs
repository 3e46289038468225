//! Continuous-time optimal control.
//!
//! The state follows `dx = f(x,u) dt + σ(x,u) dW` in a box, and the control `u` maximises
//! `E[∫ e^(−ρt) r(x,u) dt + e^(−ρT) R(x_T)]`, where `T` is the time at which the state leaves the
//! box or enters a terminal set. The value solves the Hamilton-Jacobi-Bellman equation
//! `ρV = max_u [r + f·∇V + ½ tr(σσ'∇²V)]`.
//!
//! ```
//! use std::{ops::ControlFlow, sync::Arc};
//!
//! use essai_control::{Axis, Controller, Domain, Grid, Limits, Policy, Problem, Scheme, Values, uniform};
//!
//! /// Walk at unit speed to either end of a corridor, which pays 1.
//! struct Corridor(Domain);
//!
//! impl Problem for Corridor {
//!     fn domain(&self) -> &Domain {
//!         &self.0
//!     }
//!     fn drift(&self, _x: &[f64], u: &[f64], f: &mut [f64]) {
//!         f[0] = u[0];
//!     }
//!     fn exit_reward(&self, _x: &[f64]) -> f64 {
//!         1.0
//!     }
//! }
//!
//! let problem = Corridor(Domain::new(vec![Axis::new("x", -1.0, 1.0)], [-1.0, 1.0], 1.0));
//! let grid = Grid::new(problem.domain(), &[101])?;
//! let scheme = Scheme::suggested(&problem, 100, None)?;
//! let mut carry_on = |_fraction| ControlFlow::Continue(());
//! let solved = uniform::solve(&problem, &grid, scheme, Limits::default(), &mut carry_on)?;
//!
//! let policy = Policy::Greedy { scheme, values: Values::Grid(solved.values) };
//! let controller = Controller::new(Arc::new(problem), policy)?;
//! assert_eq!(controller.decide(&[0.3])?.control, [1.0]);
//! assert!((controller.value(&[0.3])?.unwrap() - f64::exp(-0.7)).abs() < 1e-3);
//! # Ok::<(), essai_control::Error>(())
//! ```
//!
//! - A [`Problem`] is a type of your own, [`Formulas`], or one of [`builtin`].
//! - [`uniform`], [`upwind`], [`adaptive`] and [`model_free`] solve Markov chains on grids, and
//!   [`highdim`] has the methods for more dimensions than those can hold.
//! - [`gradient`] learns a policy without a model, and [`digester`] does so through a filter.
//! - A [`Controller`] answers at any state, is saved and loaded, and is run by a [`Rollout`].

mod accuracy;
pub mod adaptive;
mod ascent;
pub mod builtin;
mod chain;
mod controller;
pub mod digester;
mod domain;
mod error;
mod fan;
mod flow;
mod formulas;
pub mod gradient;
pub mod highdim;
mod kuhn;
mod look_ahead;
pub mod model_free;
mod problem;
mod progress;
mod rollout;
mod sample;
mod suggest;
pub mod uniform;
pub mod upwind;
mod value;

pub use accuracy::{Accuracy, accuracy};
pub use chain::{Limits, Solved};
pub use controller::{Controller, Decision, Policy};
pub use domain::{Axis, Domain, Edge, MAX_ACTIONS, MAX_DIMENSION};
pub use error::Error;
pub use formulas::{Compiled, Formulas};
pub use kuhn::{Grid, GridValues};
pub use look_ahead::{Choice, LookAhead, Scheme, Step};
pub use problem::{Definition, Problem};
pub use progress::Observer;
pub use rollout::{Episode, Rollout};
pub use sample::{MAX_EPISODES, Mean};
pub use suggest::crossing_time;
pub use value::{ValueFunction, Values};
pub use {nalgebra, rand};

//! Continuous-time optimal control.
//!
//! The state follows `dx = f(x,u) dt + σ(x,u) dW` in a box, and the control `u` maximises
//! `E[∫ e^(−ρt) r(x,u) dt + e^(−ρT) R(x_T)]`, where `T` is the time at which the state leaves the
//! box or enters a terminal set. The value solves the Hamilton-Jacobi-Bellman equation
//! `ρV = max_u [r + f·∇V + ½ tr(σσ'∇²V)]`.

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

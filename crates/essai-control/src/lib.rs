#![doc = include_str!("../README.md")]
//!
//! - A [`Problem`] is a type of your own, [`Formulas`], or one of [`builtin`].
//! - [`solve`] needs no settings, and [`Automatic`] is how it chooses a grid.
//! - [`uniform`], [`upwind`], [`adaptive`] and [`model_free`] solve Markov chains on grids, and
//!   [`highdim`] has the methods for more dimensions than those can hold.
//! - [`gradient`] learns a policy without a model, and [`digester`] does so through a filter.
//! - A [`Controller`] answers at any state, is saved and loaded, and is run by a [`Rollout`].

mod accuracy;
pub mod adaptive;
mod ascent;
mod automatic;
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
mod guard;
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
pub use automatic::{Automatic, Checked, solve};
pub use chain::{Limits, Solved};
pub use controller::{Controller, Decision, Policy};
pub use domain::{Axis, Domain, Edge, MAX_ACTIONS, MAX_DIMENSION};
pub use error::Error;
pub use formulas::{Compiled, Formulas};
pub use guard::{Gap, judge_gap};
pub use kuhn::{Grid, GridValues};
pub use look_ahead::{Choice, LookAhead, Scheme, Step};
pub use problem::{Definition, Problem};
pub use progress::Observer;
pub use rollout::{Episode, Rollout};
pub use sample::{MAX_EPISODES, Mean};
pub use suggest::{crossing_time, leaving_ends_costs};
pub use value::{ValueFunction, Values};
pub use {nalgebra, rand};

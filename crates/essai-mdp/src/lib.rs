//! Finite Markov decision processes: models, file readers, and exact solvers whose every answer
//! comes with a bound on its error.
//!
//! In state `x`, action `a` pays `r(x,a)` and leads to state `y` with probability `p(y|x,a)`, or
//! ends the episode. The optimal values are the fixed point of the Bellman operator
//! `TV(x) = max_a r(x,a) + γ Σ p(y|x,a) V(y)`; see Puterman, *Markov Decision Processes* (1994).
//!
//! ```
//! use essai_mdp::{Builder, Settings, solve};
//!
//! let mut machine = Builder::new();
//! machine
//!     .transition("new", "run", "new", 0.7, 10.0)
//!     .transition("new", "run", "worn", 0.3, 10.0)
//!     .transition("worn", "run", "worn", 1.0, 4.0)
//!     .transition("worn", "repair", "new", 1.0, -5.0);
//! let model = machine.build()?;
//!
//! let solution = solve(&model, &Settings::discounted(0.9))?;
//! assert_eq!(model.actions().name(solution.policy[1]), "repair");
//! assert!((solution.values[0] - 8.65 / 0.127).abs() <= solution.error_bound + 1e-13);
//! assert!(solution.error_bound <= 1e-6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - A [`Model`] comes from a [`Builder`], a closure, matrices, a file ([`read`]) or a generator
//!   ([`builtin`]).
//! - [`solve`] handles each [`Criterion`]: discounted, finite horizon, total and average reward.
//! - To evaluate a [`Policy`], solve [`Model::under`] it.
//! - With the crate's feature `approximate`, the module of that name fits values to features and
//!   bounds what that loses.
//!
//! The bounds of a [`Solution`] come from a plain application of `T` to the final values, however
//! those were found, and allow for rounding. They are about the model as stored: its rewards and
//! discount in `f64`, and each action's probabilities scaled to sum to 1. Anything short of the
//! tolerance is a [`SolveError`].

#[cfg(feature = "approximate")]
pub mod approximate;
pub mod builtin;
#[doc(hidden)]
pub mod memory;
mod model;
pub mod read;
mod solve;

pub use model::{
    Builder, Choice, Fault, Grid, Labels, MAX_STATES, MAX_TRANSITIONS, Model, ModelError, Outcomes,
    Policy, SUM_TOLERANCE, Sense,
};
pub use solve::{
    Criterion, MAX_HORIZON, MAX_STAGE_VALUES, Method, Progress, Settings, Solution, SolveError,
    Stage, Stop, Tolerance, solve, solve_with,
};
pub use {nalgebra, rand};

#![doc = include_str!("../README.md")]
//!
//! | Step | Start from |
//! | --- | --- |
//! | Read | [`Trials::read`], [`Dataset::new`] |
//! | Describe | [`Curves::observed`] |
//! | Define a model | [`Model::new`], or a built-in name |
//! | Fit | [`Likelihood::fit`], [`Likelihood::empirical_bayes`], `Likelihood::sample` (feature `nuts`) |
//! | Test effects | [`Fit::means`], [`Fit::contrasts`], [`Fit::interactions`] |
//! | Compare | [`Candidates`], [`Selection`] |
//! | Check | [`Likelihood::simulated_curves`], [`Candidates::recover`], [`Likelihood::regressors`] |
//! | Simulate | [`Cohort`], [`Likelihood::simulate`] |
//! | Replay Aklil's thesis (2017) | [`thesis`] |

mod cohort;
mod compare;
mod contrast;
mod curves;
mod dataset;
mod error;
mod fit;
mod likelihood;
mod luck;
mod model;
mod recovery;
mod replay;
pub mod stats;
pub mod thesis;
mod trace;
mod trials;

pub use cohort::{Cohort, Simulated};
pub use compare::{Candidates, Selection};
pub use contrast::{Contrast, GroupMean};
pub use curves::{Curve, CurvePoint, Curves, Marker, WinShift};
pub use dataset::{Dataset, Design, Holdout, Reset};
pub use error::Error;
pub use essai_bandit::{self, Number, rules};
pub use fit::{Estimate, Fit, Population, Prior, SubjectFit};
#[cfg(feature = "nuts")]
pub use fit::{Posterior, Quantity, Sampling};
pub use likelihood::Likelihood;
pub use luck::Payoffs;
pub use model::{ADD_ONS, Constraints, DEFAULT_MODELS, Free, Model, Parameter, State, Trial};
pub use recovery::{Recovered, Recovery};
pub use replay::Regressors;
pub use trace::Expr;
pub use trials::{MAX_ARMS, Pick, ReadOptions, Record, Subject, Trials};
pub use {rand, rand_pcg};

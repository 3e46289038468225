//! Fits learning models to trial-by-trial choices, then compares and checks them.
//!
//! ```
//! use essai_behavior::{Constraints, Dataset, Design, Likelihood, ReadOptions, Trials};
//! use essai_behavior::{rand::SeedableRng, rand_pcg::Pcg64};
//!
//! let table = "subject,choice,reward\nA,left,0\nA,right,1\nA,right,1\nA,left,0\nA,right,1\n";
//! let trials = Trials::read(table.as_bytes(), &ReadOptions::default())?;
//! let data = Dataset::new(trials, Design::default())?;
//! let likelihood = Likelihood::new(&"q-softmax".parse()?, &data, &Constraints::default())?;
//! let fit = likelihood.fit(None, &mut Pcg64::seed_from_u64(1), |_| true)?;
//! assert!(fit.nll() < 5.0 * std::f64::consts::LN_2);
//! # Ok::<(), essai_behavior::Error>(())
//! ```
//!
//! | Step | Start from |
//! | --- | --- |
//! | Read | [`Trials::read`], [`Dataset::new`] |
//! | Describe | [`Curves::observed`] |
//! | Define a model | [`Model::new`], or a built-in name |
//! | Fit | [`Likelihood::fit`], [`Likelihood::empirical_bayes`], `Likelihood::sample` (feature `nuts`), [`Fit::contrasts`] |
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
pub use contrast::Contrast;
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

//! Experiments as typed parameters, swept over grids and seeds into a resumable store.
//!
//! An [`Experiment`] is a parameter struct and a function from parameters and a seed to an
//! [`Outcome`]. The struct gives the keys of a config, the flags, the defaults, the help and the
//! range checks. This crate knows no algorithm and prints nothing.
//!
//! Data flows one way: a [`Config`] is checked into a [`Plan`], a [`Session`] runs what its
//! [`Store`] lacks, here or through [`slurm`], and [`Results`] reads the store back.
//!
//! ```
//! use essai_sweep::rand::RngExt;
//! use essai_sweep::{Experiment, Failure, Inputs, Metric, Outcome, Run};
//!
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Darts {
//!     /// How many darts to throw.
//!     #[schemars(range(min = 1))]
//!     throws: u32,
//! }
//!
//! impl Default for Darts {
//!     fn default() -> Self {
//!         Self { throws: 1000 }
//!     }
//! }
//!
//! impl Experiment for Darts {
//!     const NAME: &str = "darts";
//!     const ABOUT: &str = "Estimate pi by throwing darts at a square";
//!
//!     fn metrics() -> Vec<Metric> {
//!         vec![Metric::new("pi", "The estimate").headline()]
//!     }
//!
//!     fn run(&self, _: &Inputs, run: &Run) -> Result<Outcome, Failure> {
//!         let mut rng = run.rng("darts");
//!         let hits = (0..self.throws).filter(|_| rng.random::<f64>().hypot(rng.random()) < 1.0);
//!         let mut outcome = Outcome::new();
//!         outcome.metric("pi", 4.0 * hits.count() as f64 / f64::from(self.throws));
//!         Ok(outcome)
//!     }
//! }
//!
//! let registry = essai_sweep::Registry::new().with::<Darts>();
//! assert_eq!(registry.get("darts").unwrap().keys()[0].name, "throws");
//! ```

mod best;
mod builds;
mod cache;
mod coerce;
mod config;
mod digest;
mod error;
mod experiment;
pub mod figure;
mod given;
mod input;
mod kind;
mod manifest;
mod number;
mod outcome;
mod plan;
mod record;
mod results;
mod run;
mod runner;
mod schema;
mod search;
mod segment;
mod session;
mod setting;
pub mod slurm;
mod starter;
mod store;
mod suggest;
mod sweep;
pub mod table;

pub use builds::{Build, Keep};
pub use config::Config;
pub use digest::Digest;
pub use error::{Error, Failure, Invalid};
pub use experiment::{Better, Experiment, Metric};
pub use figure::{Bars, Figure, Heatmap, Lines, Series};
pub use given::Flag;
pub use input::{Input, InputFile, Inputs, Source};
pub use kind::{Kind, Registry};
pub use manifest::{
    Manifest, Method, Parameter, Published, ReportOptions, Row, Searched, UsedFile, value_text,
};
pub use number::{Numbers, mean, number_text};
pub use outcome::Outcome;
pub use plan::{MAX_RUNS, Plan};
pub use record::Record;
pub use results::{Counts, Results};
pub use run::Run;
pub use runner::{Ending, Event, Progress};
pub use schema::{Bounds, Key, Type};
pub use session::{Session, Single, Wants};
pub use store::{Store, stream_if_changed, write_atomically, write_if_changed};
pub use sweep::Sweep;
pub use table::Table;
pub use {rand, rand_pcg};

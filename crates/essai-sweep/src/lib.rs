#![doc = include_str!("../README.md")]
//!
//! A kind implements [`Experiment`], and a run gives an [`Outcome`].
//! Data flows one way: a [`Config`] is checked into a [`Plan`], a [`Session`] runs what its
//! [`Store`] lacks, here or through [`slurm`], and [`Results`] reads the store back.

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
pub use {rand, rand_pcg, schemars, serde};

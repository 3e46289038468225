#![doc = include_str!("../README.md")]
//!
//! Start from [`recording`].

mod carmen;
mod error;
#[cfg(feature = "datasets")]
pub mod map;
pub mod recording;
#[cfg(feature = "datasets")]
mod sectors;
#[cfg(feature = "datasets")]
pub mod simulation;
#[cfg(feature = "datasets")]
pub mod task;
#[cfg(feature = "datasets")]
pub mod vision;

pub use carmen::{CarmenLog, Scan};
pub use error::LogError;
#[cfg(feature = "datasets")]
pub use essai_world;
#[cfg(feature = "datasets")]
pub use sectors::{sector_dataset, sectors};
#[cfg(feature = "datasets")]
pub use task::START_SECTOR;
#[cfg(feature = "datasets")]
pub use {rand, rand_pcg};

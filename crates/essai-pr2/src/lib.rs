//! Robot recordings, read into a [`Dataset`](essai_world::Dataset).
//!
//! | Module | |
//! | --- | --- |
//! | [`recording`] | Streams bags, logs and manifests, and matches scans with poses and images. |
//! | [`map`] | Reads occupancy maps, and casts rays in them. |
//! | [`simulation`] | A PR2 in such a map. |
//! | [`vision`] | Turns images into features. |
//! | [`task`] | Labels and splits all that, and makes the data set. |
//!
//! For the scans of a CARMEN log, [`sector_dataset`] is the short way through.
//!
//! ```
//! use essai_pr2::{CarmenLog, sector_dataset};
//!
//! // A robot drives 20 m along a corridor, with a scan of 180 beams every 10 cm.
//! let ranges = "2.5 ".repeat(180);
//! let line = |x: f64| format!("FLASER 180 {ranges}{x} 0 0 {x} 0 0 0.0 robot 0.0\n");
//! let text: String = (0..200).map(|k| line(0.1 * f64::from(k))).collect();
//!
//! let data = sector_dataset(CarmenLog::new(text.as_bytes())?, 0)?;
//! assert_eq!((data.world.spots().len(), data.folds.len()), (200, 4));
//! # Ok::<(), essai_pr2::LogError>(())
//! ```

mod carmen;
mod error;
pub mod map;
pub mod recording;
mod sectors;
pub mod simulation;
pub mod task;
pub mod vision;

pub use carmen::{CarmenLog, Scan, is_carmen};
pub use error::LogError;
pub use essai_world;
pub use sectors::{sector_dataset, sectors};
pub use task::START_SECTOR;

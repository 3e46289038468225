//! Robot recordings, read into a [`Dataset`](essai_world::Dataset).
//!
//! [`CarmenLog`] streams the laser scans of a CARMEN log, and [`sector_dataset`] turns scans into
//! the task of naming one's cell from a few sectors of a scan.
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
mod outline;
pub mod recording;
mod sectors;
pub mod vision;

pub use carmen::{CarmenLog, Scan, is_carmen};
pub use error::LogError;
pub use essai_world;
pub use sectors::{START_SECTOR, sector_dataset, sectors};

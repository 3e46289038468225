//! Reads delimited tables as people save them, one row at a time.
//!
//! Cells may be separated by commas, semicolons, tabs, bars or blanks. The reader copes with a
//! byte-order mark (UTF-8 or UTF-16), a `sep=` line, title rows above the header, empty rows,
//! `#` comments, a repeated header, decimal commas, and the index column of R and pandas. Column
//! names match whatever their case, spacing and punctuation. Every error gives its line and cause;
//! the caller adds the file's name.
//!
//! ```
//! use essai_table::Table;
//!
//! let saved = "Pilot study\n\nSubject;Mean Reward\n007;0,5\n'=x;-3\n";
//! let mut table = Table::new(saved.as_bytes(), &["subject", "mean_reward"])?;
//! let subject = table.require(&["subject", "id"])?;
//! let reward = table.require(&["mean_reward"])?;
//! let mut read = Vec::new();
//! while let Some(row) = table.next_row()? {
//!     read.push((row.text(subject)?.to_owned(), row.number(reward)?));
//! }
//! assert_eq!(read, [("007".to_owned(), 0.5), ("=x".to_owned(), -3.0)]);
//! # Ok::<(), essai_table::Error>(())
//! ```
//!
//! The header must lie within the first 100 rows and 256 KiB.

mod error;
mod formula;
mod layout;
mod number;
mod records;
mod table;

pub use error::Error;
pub use formula::{escape, unescape};
pub use layout::same_name;
pub use table::{Column, Row, Table};

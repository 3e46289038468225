#![doc = include_str!("../README.md")]

mod error;
mod formula;
mod layout;
mod number;
mod records;
mod table;
mod text;

pub use error::Error;
pub use formula::{escape, unescape};
pub use number::bare_number;
pub use table::{Column, Row, Table};
pub use text::{is_summary, normalize, same_name};

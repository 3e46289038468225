//! Readers of model files. They take any source of bytes and need no buffering; errors give the
//! line where there is one, and the caller adds the file's name.

mod cassandra;
#[cfg(feature = "npz")]
mod npz;
mod table;

pub use cassandra::cassandra;
#[cfg(feature = "npz")]
pub use npz::{Axes, npz};
pub use table::{policy, table};

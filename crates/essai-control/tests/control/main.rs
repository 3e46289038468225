//! The crate's integration tests, in one binary.

mod chains;
mod controllers;
mod formulas;
mod problems;
mod written;

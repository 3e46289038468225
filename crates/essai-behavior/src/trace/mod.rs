//! From a model's definition to vector code.
//!
//! A definition runs once, on symbols, and leaves a [`Graph`] of one trial's arithmetic. The graph
//! is differentiated, pruned to what a caller asks for and laid out as a [`Program`], which steps
//! through the trials of 32 subjects or parameter vectors at once. Any model thus gets the same
//! fast path, and a combination of add-ons chosen at run time pays only for what it uses.

mod derive;
mod expr;
mod graph;
mod machine;
mod program;

pub(crate) use derive::{gradient, stepwise};
pub use expr::Expr;
pub(crate) use graph::{Graph, Id, Input, MAX_PARAMETERS, Node, Op};
pub(crate) use machine::{LANES, Lane, MAX_LAG, Precision, Source};
pub(crate) use program::Program;

use std::ops::RangeInclusive;

/// Why a task, an agent or a simulation was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error("{name} must be between {low} and {high}, got {value}")]
    OutOfRange {
        /// The setting.
        name: &'static str,
        /// What it was.
        value: f64,
        /// The least allowed.
        low: f64,
        /// The most allowed.
        high: f64,
    },
    /// The kinds of block in a schedule differ in their number of arms.
    #[error("every kind of block needs one mean for each arm")]
    UnevenBlocks,
    /// The progress callback asked to stop.
    #[error("the simulation was cancelled")]
    Cancelled,
}

/// The largest size of a mean or a setting; its square stays finite in single precision.
pub(crate) const LARGE: f64 = 1e9;

pub(crate) fn check(
    name: &'static str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<(), Error> {
    let (low, high) = (*range.start(), *range.end());
    range.contains(&value).then_some(()).ok_or(Error::OutOfRange { name, value, low, high })
}

pub(crate) fn check_count(
    name: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<(), Error> {
    check(name, value as f64, *range.start() as f64..=*range.end() as f64)
}

use crate::Error;
use crate::error::Range;

/// How a setting moves from the start of a run to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Schedule {
    /// It stays put.
    Constant(f64),
    /// From the first value to the second by equal differences.
    Linear(f64, f64),
    /// From the first value to the second by equal factors. Both must be positive.
    Geometric(f64, f64),
}

impl Schedule {
    /// The value once this `share` of the run is done.
    pub fn at(self, share: f64) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Linear(start, end) => start + (end - start) * share,
            Self::Geometric(start, end) => start.powf(1.0 - share) * end.powf(share),
        }
    }

    /// The first value and the last.
    pub fn ends(self) -> [f64; 2] {
        match self {
            Self::Constant(value) => [value; 2],
            Self::Linear(start, end) | Self::Geometric(start, end) => [start, end],
        }
    }

    pub(crate) fn check(self, name: &'static str, range: &Range) -> Result<(), Error> {
        self.ends().into_iter().try_for_each(|value| match self {
            Self::Geometric(..) if value == 0.0 => {
                let allowed = "positive at both ends of a geometric schedule";
                Err(Error::Setting { name, allowed, value })
            }
            _ => range.check(name, value),
        })
    }
}

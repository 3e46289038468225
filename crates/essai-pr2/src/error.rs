use crate::carmen::MAX_LINE;
use crate::sectors::{MAX_COPIES, MAX_SPOTS};

/// Why a log cannot be used. Lines count from 1, after decompression.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LogError {
    #[error("line {line}: the log is cut off or damaged: {source}")]
    Read { line: usize, source: std::io::Error },
    #[error("line {line}: the line is longer than the limit of {MAX_LINE} bytes")]
    LongLine { line: usize },
    #[error("line {line}: the {record} record is cut off before {missing}")]
    CutOff { line: usize, record: String, missing: &'static str },
    #[error("line {line}: expected {expected}, found {found:?}")]
    Field { line: usize, expected: &'static str, found: String },
    #[error("line {line}: the FLASER record has more fields than its count of ranges allows")]
    Surplus { line: usize },
    #[error("not a CARMEN laser log: no line is a FLASER or ROBOTLASER1 record")]
    NoScan,
    #[error("line {line}: a scan needs at least {needed} beams, and this one has {found}")]
    FewBeams { line: usize, found: usize, needed: usize },
    #[error("line {line}: this scan covers other angles than the first one")]
    Angles { line: usize },
    #[error(
        "the robot's path of {metres:.1} m leaves a fold without scans to train, validate or test \
         on; it needs 8 m or more, with a scan at least every metre"
    )]
    ShortPath { metres: f64 },
    #[error("line {line}: the scans and their copies pass the limit of {MAX_SPOTS}")]
    TooLong { line: usize },
    #[error("copies must be at most {MAX_COPIES}, not {0}")]
    Copies(usize),
    #[error(transparent)]
    World(#[from] essai_world::WorldError),
}

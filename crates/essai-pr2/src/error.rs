use crate::carmen::MAX_LINE;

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
    #[cfg(feature = "datasets")]
    #[error(transparent)]
    Task(Box<crate::task::TaskError>),
}

/// Why trials could not be read, or a model could not be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is not a table, or a cell does not hold what its column needs.
    #[error(transparent)]
    Table(#[from] essai_table::Error),
    /// A needed column is missing, or two could be it.
    #[error("{cause}; say which column to use with `{key}`{}", if *.key == "subject" { ", or set it to `none` if the file is one subject's" } else { "" })]
    Column {
        /// The role that the column plays.
        key: &'static str,
        /// What the table's reader found.
        cause: essai_table::Error,
    },
    /// Something is wrong with the trials, first seen on this line.
    #[error("line {line}: {cause}")]
    Line {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong.
        cause: String,
    },
    /// A setting is out of range, or does not suit the trials.
    #[error("`{key}` {cause}")]
    Setting {
        /// The setting.
        key: &'static str,
        /// What is wrong, worded to follow the key.
        cause: String,
    },
    /// A model is unknown or ill defined, or does not suit the method.
    #[error("model `{name}` {cause}")]
    Model {
        /// The model's name.
        name: String,
        /// What is wrong, worded to follow the name.
        cause: String,
    },
    /// What was asked of a parameter cannot be done.
    #[error("parameter `{name}` {cause}")]
    Parameter {
        /// The parameter's name.
        name: String,
        /// What is wrong, worded to follow the name.
        cause: String,
    },
    /// The task to simulate is not valid.
    #[error(transparent)]
    Task(#[from] essai_bandit::Error),
    /// The sampler could not go on.
    #[error("sampling failed: {0}")]
    Sampler(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn setting(key: &'static str, cause: impl Into<String>) -> Self {
        Self::Setting { key, cause: cause.into() }
    }

    pub(crate) fn line(line: u64, cause: impl Into<String>) -> Self {
        Self::Line { line, cause: cause.into() }
    }
}

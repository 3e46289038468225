//! What can go wrong: before a run, during one, and around them.

use std::any::Any;
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// Why a sweep cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bad config, flag or input. The text shows the place and the cause.
    #[error("{0}")]
    Usage(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A folder is not a store that this release can use.
    #[error("{}: {reason}", path.display())]
    Store {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        reason: String,
    },
    /// One of Slurm's commands is missing, or refused.
    #[error("{0}")]
    Slurm(String),
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Parameters or input that an experiment refuses. Shown at the line or flag that set the key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The keys at fault; the error points at the first that the user set.
    pub(crate) keys: Vec<String>,
    pub(crate) message: String,
}

impl Invalid {
    /// Blames `key`.
    pub fn key(key: &str, message: impl Display) -> Self {
        Self::keys(&[key], message)
    }

    /// Blames keys that disagree. The error points at the first of them that the user set.
    pub fn keys(keys: &[&str], message: impl Display) -> Self {
        Self {
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
            message: message.to_string(),
        }
    }
}

/// Why a run gave no result. Any error converts to it with `?`.
#[derive(Clone, Debug)]
pub struct Failure {
    reason: String,
    bad_input: bool,
}

impl Failure {
    /// A run that diverged, did not converge, or broke down.
    pub fn new(reason: impl Display) -> Self {
        Self { reason: reason.to_string(), bad_input: false }
    }

    /// The reason, for people.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whether this came from an [`Invalid`], which makes the exit status 2 and not 1.
    pub fn is_bad_input(&self) -> bool {
        self.bad_input
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { reason: error.to_string(), bad_input: (&error as &dyn Any).is::<Invalid>() }
    }
}

/// Calls `work`, and turns a panic into its message.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        format!("panicked: {}", text.unwrap_or("no message"))
    })
}

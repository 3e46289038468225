//! A value that the user gave to a key, and where they gave it.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::coerce::find_key;
use crate::{Error, Input, Key, Kind};

/// A key set on the command line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flag {
    /// The key, with `_` or `-`.
    pub key: String,
    /// The value as typed.
    pub text: String,
    /// The whole flag, to quote in an error.
    pub typed: String,
}

impl Flag {
    pub(crate) fn key_name(&self) -> String {
        self.key.trim().replace('-', "_")
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin::Flag(self.typed.clone())
    }
}

/// The text of a config, kept for pointing into.
#[derive(Debug)]
pub(crate) struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// Where something was written.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Config(Arc<Document>, Range<usize>),
    Flag(String),
}

impl Origin {
    pub fn error(&self, message: impl Display) -> Error {
        Error::Usage(match self {
            Self::Flag(typed) => {
                // An error in a file begins with its path, which the flag has just given.
                let message = message.to_string();
                let path = typed.split_once(' ').map(|(_, value)| format!("{value}: "));
                let cause = path.and_then(|path| message.strip_prefix(&path));
                format!("{typed}: {}", cause.unwrap_or(&message))
            }
            Self::Config(document, span) => {
                let snippet = Snippet::source(&document.text)
                    .path(document.path.to_string_lossy())
                    .annotation(AnnotationKind::Primary.span(span.clone()));
                let title = Level::ERROR.no_name().primary_title(message.to_string());
                Renderer::plain().render(&[title.element(snippet)])
            }
        })
    }
}

/// A checked value for a key.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    pub key: String,
    pub value: Value,
    /// The value as it is deserialized: each input knows its key and its folder.
    pub located: Value,
    pub origin: Origin,
}

impl Given {
    pub fn new(key: &Key, value: &Value, origin: Origin) -> Result<Self, Error> {
        let value = key.accept(value).map_err(|why| origin.error(why))?;
        let folder = match &origin {
            Origin::Config(document, _) => Some(document.folder()),
            Origin::Flag(_) => None,
        };
        let mut located = value.clone();
        key.accepts.map_inputs(&mut located, &|text| Input::located(text, &key.name, folder));
        Ok(Self { key: key.name.clone(), value, located, origin })
    }

    pub fn from_flag(kind: &Kind, flag: &Flag) -> Result<Self, Error> {
        let key =
            find_key(kind.keys(), &flag.key_name()).map_err(|why| flag.origin().error(why))?;
        Self::new(key, &key.accepts.parse(&flag.text), flag.origin())
    }
}

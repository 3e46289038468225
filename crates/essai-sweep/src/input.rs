//! The files that a run depends on, and the values built from them.

use std::any::TypeId;
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::cache::{Cache, Entry};
use crate::schema::INPUT_FORMAT;
use crate::suggest::{closest, same_name};
use crate::{Digest, Invalid};

/// The type of a key that holds a path, or the name of something built in.
///
/// Open it with [`Inputs::resolve`] or [`Inputs::open`]. Its default is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Written")]
pub struct Input {
    text: String,
    key: String,
    /// The config's folder; none for a path relative to the caller.
    folder: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Text(String),
    Located { text: String, key: String, folder: Option<PathBuf> },
}

impl From<Written> for Input {
    fn from(written: Written) -> Self {
        match written {
            Written::Text(text) => Self::from(text.as_str()),
            Written::Located { text, key, folder } => Self { text, key, folder },
        }
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl Input {
    /// As the user wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where it points if it is a path. Read the file through [`Inputs`], so that it counts in
    /// the run's identity.
    pub fn path(&self) -> PathBuf {
        self.folder.as_deref().unwrap_or(Path::new("")).join(&self.text)
    }

    pub(crate) fn located(text: &str, key: &str, folder: Option<&Path>) -> Value {
        json!({ "text": text, "key": key, "folder": folder.map(Path::to_string_lossy) })
    }
}

impl Serialize for Input {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl JsonSchema for Input {
    fn schema_name() -> Cow<'static, str> {
        "Input".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": INPUT_FORMAT })
    }
}

/// What an [`Input`] turned out to be.
#[derive(Clone, Debug, Serialize)]
pub enum Source {
    /// One of the names given to [`Inputs::resolve`], spelt as there.
    BuiltIn(&'static str),
    /// A file.
    File(InputFile),
}

/// A file that a run depends on. Put it in the key of whatever is [cached](Inputs::cached) from it.
#[derive(Clone, Debug)]
pub struct InputFile {
    watched: Arc<Watched>,
    key: String,
}

/// A file as it was when this session first saw it.
#[derive(Debug)]
struct Watched {
    path: PathBuf,
    stamp: Stamp,
    digest: OnceLock<Digest>,
}

/// What any write to a file changes.
#[derive(Debug, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time, which a copy that keeps dates cannot restore.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    /// File times advance by clock ticks, so two writes this close may look like one.
    const TICK: Duration = Duration::from_millis(10);

    fn of(path: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let about = fs::metadata(path)?;
        if !about.is_file() {
            let what = if about.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(io::Error::other(format!("it is {what}, not a file")));
        }
        Ok(Self {
            length: about.len(),
            modified: about.modified().ok(),
            #[cfg(unix)]
            inode: (about.ino(), about.ctime(), about.ctime_nsec()),
        })
    }

    /// Waits until a further write is sure to change the stamp.
    fn settle(&self) {
        if let Some(age) = self.modified.and_then(|time| time.elapsed().ok()) {
            std::thread::sleep(Self::TICK.saturating_sub(age));
        }
    }
}

impl InputFile {
    /// Where it is. It may be read from there by any means.
    pub fn path(&self) -> &Path {
        &self.watched.path
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.watched.stamp.length
    }

    /// A buffered reader.
    pub fn reader(&self) -> Result<BufReader<File>, Invalid> {
        let file = File::open(self.path()).map_err(|error| self.invalid(error))?;
        Ok(BufReader::with_capacity(1 << 16, file))
    }

    /// The whole content.
    pub fn bytes(&self) -> Result<Vec<u8>, Invalid> {
        fs::read(self.path()).map_err(|error| self.invalid(error))
    }

    /// The whole content, as UTF-8.
    pub fn text(&self) -> Result<String, Invalid> {
        fs::read_to_string(self.path()).map_err(|error| self.invalid(error))
    }

    /// An error that names this file and blames its key. `cause` should give the line.
    pub fn invalid(&self, cause: impl Display) -> Invalid {
        Invalid::key(&self.key, format!("{}: {cause}", self.path().display()))
    }

    /// The hash of its content.
    pub fn digest(&self) -> Result<Digest, Invalid> {
        if let Some(&digest) = self.watched.digest.get() {
            return Ok(digest);
        }
        let digest = Digest::of_file(self.path()).map_err(|error| self.invalid(error))?;
        Ok(*self.watched.digest.get_or_init(|| digest))
    }

    /// Fails if the file was written since this session first saw it.
    pub(crate) fn ensure_unchanged(&self) -> Result<(), Invalid> {
        match Stamp::of(self.path()) {
            Ok(stamp) if stamp == self.watched.stamp => Ok(()),
            _ => Err(self.invalid("changed while essai was using it; run the command again")),
        }
    }

    /// Equal for two handles on the same file.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.watched).addr()
    }
}

// Within a session a path stands for one content, since a run fails if its files change. Unlike a
// hash, the path also fixes the files that this one refers to.
impl Serialize for InputFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.path().to_string_lossy())
    }
}

/// What all the runs of a session share.
#[derive(Default)]
pub(crate) struct Shared {
    files: Mutex<HashMap<PathBuf, Arc<Watched>>>,
    cache: Cache,
}

/// An input that was looked up, and the built-in name that it was, if any.
pub(crate) struct Lookup {
    pub key: String,
    pub text: String,
    pub from_caller: bool,
    pub built_in: Option<&'static str>,
}

/// An experiment's access to files and to values shared between runs.
///
/// Every file opened during the check counts, by its content, in the identity of the run; a run
/// may open no other. Write one function that loads the input through [`Self::cached`], and call
/// it from both. This type is not `Sync`: load first, then go parallel.
pub struct Inputs<'a> {
    shared: &'a Shared,
    opened: RefCell<Vec<InputFile>>,
    lookups: RefCell<Vec<Lookup>>,
    given: Vec<&'a str>,
}

impl fmt::Debug for Inputs<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Inputs").field("opened", &self.opened).finish_non_exhaustive()
    }
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(shared: &'a Shared, given: Vec<&'a str>) -> Self {
        Self { shared, opened: RefCell::default(), lookups: RefCell::default(), given }
    }

    /// Whether the user set `key`. Only known before the run; always false during it.
    pub fn is_given(&self, key: &str) -> bool {
        self.given.contains(&key)
    }

    /// One of the `built_in` names, in any letter case, or else a file.
    pub fn resolve(&self, input: &Input, built_in: &[&'static str]) -> Result<Source, Invalid> {
        if let Some(&name) = built_in.iter().find(|name| same_name(name, input.text.trim())) {
            self.note(input, Some(name));
            return Ok(Source::BuiltIn(name));
        }
        self.open(input).map(Source::File).map_err(|mut invalid| {
            if !built_in.is_empty() && !input.path().exists() {
                invalid.message += &format!("; the built-in names are {}", built_in.join(", "));
                if let Some(meant) = closest(&input.text, built_in) {
                    invalid.message += &format!("; did you mean `{meant}`?");
                }
            }
            invalid
        })
    }

    /// The file that `input` names.
    pub fn open(&self, input: &Input) -> Result<InputFile, Invalid> {
        self.note(input, None);
        self.open_path(&input.key, &input.path())
    }

    /// A file that `parent` refers to, by a path relative to it.
    pub fn open_beside(&self, parent: &InputFile, path: &Path) -> Result<InputFile, Invalid> {
        self.open_path(&parent.key, &parent.path().parent().unwrap_or(Path::new("")).join(path))
    }

    /// Any other file, such as one in a folder that `key` names. Errors blame `key`.
    pub fn open_path(&self, key: &str, path: &Path) -> Result<InputFile, Invalid> {
        let mut files = self.shared.files.lock().unwrap_or_else(PoisonError::into_inner);
        if !files.contains_key(path) {
            let stamp = Stamp::of(path).map_err(|error| {
                Invalid::key(key, format!("cannot read {}: {error}", path.display()))
            })?;
            stamp.settle();
            let watched = Watched { path: path.to_owned(), stamp, digest: OnceLock::new() };
            files.insert(path.to_owned(), Arc::new(watched));
        }
        let file = InputFile { watched: Arc::clone(&files[path]), key: key.to_owned() };
        self.opened.borrow_mut().push(file.clone());
        Ok(file)
    }

    /// A value built once and shared by the checks and runs that ask with the same `key`.
    ///
    /// The key, such as `(&source, self.rays)`, must hold everything that the value depends on;
    /// its type `T` is part of it. `bytes` is the value's rough size: past 1 GiB in all, values
    /// that no run is using are dropped, to be built again if needed. `build` may use rayon, open
    /// further files and ask for other cached values.
    pub fn cached<T: Send + Sync + 'static, E>(
        &self,
        key: impl Serialize,
        bytes: impl FnOnce(&T) -> usize,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let before = self.opened.borrow().len();
        let entry =
            self.shared.cache.get_or_build((TypeId::of::<T>(), Digest::of(&key)), || {
                let value = build()?;
                let files = self.opened.borrow_mut().split_off(before);
                Ok(Entry { bytes: bytes(&value), value: Arc::new(value), files })
            })?;
        self.opened.borrow_mut().extend(entry.files);
        Ok(entry.value.downcast().expect("the type is part of the key"))
    }

    fn note(&self, input: &Input, built_in: Option<&'static str>) {
        let Input { text, key, folder } = input.clone();
        self.lookups.borrow_mut().push(Lookup {
            key,
            text,
            from_caller: folder.is_none(),
            built_in,
        });
    }

    /// The files opened, each once and in order, and the inputs looked up.
    pub(crate) fn finish(self) -> (Vec<InputFile>, Vec<Lookup>) {
        let mut seen = HashSet::new();
        let mut files = self.opened.into_inner();
        files.retain(|file| seen.insert(file.identity()));
        (files, self.lookups.into_inner())
    }
}

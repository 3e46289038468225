//! The folder in which a config's runs are kept.
//!
//! ```text
//! store/format           "essai store 1"
//! store/latest           the name of the latest manifest
//! store/sweeps/*.json    the manifest of every sweep made here
//! store/segments/*.runs  records, one a line; each file has one writer and only grows
//! runs/<run>/            a run's tables and files
//! ```

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use crate::{Digest, Error, Manifest, Record};

const FORMAT: &str = "essai store 1";
/// What a report writes beside the store, and so must not find there without one.
const OUTPUTS: [&str; 6] =
    ["runs.csv", "failures.csv", "summary.csv", "timings.csv", "files.csv", "report.html"];

/// Writes a file whole or not at all.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let draft = path.with_file_name(format!(".{}.tmp", unique_name()));
    let written = File::create_new(&draft).and_then(|file| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()?;
        fs::rename(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.map_err(Error::io(path))
}

/// Writes a file whole or not at all, and leaves it alone if it already holds `content`.
pub fn write_if_changed(path: &Path, content: &[u8]) -> Result<(), Error> {
    let same_size = fs::metadata(path).is_ok_and(|old| old.len() == content.len() as u64);
    if same_size && fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    write_atomically(path, |out| out.write_all(content))
}

/// A name that no other writer on any machine picks, and that sorts by time.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    format!("{millis:014}-{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// The runs of one config, old and new. Nothing in it is ever deleted or rewritten.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    /// This writer's segment, made with its first record.
    segment: Mutex<Option<(PathBuf, File)>>,
}

impl Store {
    /// Whether `folder` holds a store.
    pub fn exists(folder: &Path) -> bool {
        folder.join("store/format").is_file()
    }

    /// Opens the store in `folder`.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let refuse = |reason: String| Err(Error::Store { path: folder.to_owned(), reason });
        if !Self::exists(folder) {
            return refuse("holds no sweep".to_owned());
        }
        let path = folder.join("store/format");
        match fs::read_to_string(&path).map_err(Error::io(&path))?.trim() {
            FORMAT => Ok(Self { folder: folder.to_owned(), segment: Mutex::default() }),
            other => refuse(format!(
                "its format is \"{other}\", and this release reads \"{FORMAT}\"; use a newer essai"
            )),
        }
    }

    /// Fails if a sweep into `folder` would overwrite something that is not a sweep's own.
    pub fn ensure_usable(folder: &Path) -> Result<(), Error> {
        if Self::exists(folder) {
            return Self::open(folder).map(drop);
        }
        match OUTPUTS.iter().find(|name| folder.join(name).exists()) {
            None => Ok(()),
            Some(name) => Err(Error::Store {
                path: folder.to_owned(),
                reason: format!("holds a {name} but no store; move it, or choose another --out"),
            }),
        }
    }

    /// Opens the store in `folder`, making it if there is none.
    pub fn create(folder: &Path) -> Result<Self, Error> {
        Self::ensure_usable(folder)?;
        for part in ["store/sweeps", "store/segments"] {
            fs::create_dir_all(folder.join(part)).map_err(Error::io(folder))?;
        }
        if !Self::exists(folder) {
            write_atomically(&folder.join("store/format"), |out| writeln!(out, "{FORMAT}"))?;
        }
        Self::open(folder)
    }

    /// The folder of the results.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The manifest of the latest sweep.
    pub fn latest(&self) -> Result<Manifest, Error> {
        let pointer = self.folder.join("store/latest");
        let name = fs::read_to_string(&pointer).map_err(Error::io(&pointer))?;
        let path = self.folder.join("store/sweeps").join(name.trim());
        let bytes = fs::read(&path).map_err(Error::io(&path))?;
        let manifest = serde_json::from_slice(&bytes).ok().filter(Manifest::is_consistent);
        let reason = "is damaged; sweep the config again, and its stored runs will be found";
        manifest.ok_or_else(|| Error::Store { path, reason: reason.to_owned() })
    }

    /// Makes `manifest` the latest, and says whether another was.
    pub(crate) fn set_latest(&self, manifest: &Manifest) -> Result<bool, Error> {
        let bytes = serde_json::to_vec(manifest).map_err(io::Error::from);
        let bytes = bytes.map_err(Error::io(&self.folder))?;
        let name = format!("{}.json", Digest::of_bytes(&bytes));
        let pointer = self.folder.join("store/latest");
        let replaces = fs::read_to_string(&pointer).is_ok_and(|old| old.trim() != name);
        write_if_changed(&self.folder.join("store/sweeps").join(&name), &bytes)?;
        write_if_changed(&pointer, name.as_bytes())?;
        Ok(replaces)
    }

    /// Adds a record. When this returns, it outlives the process.
    pub(crate) fn append(&self, record: &Record) -> Result<(), Error> {
        let line = record.to_line().map_err(io::Error::from).map_err(Error::io(&self.folder))?;
        let mut segment = self.segment.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken out, so that nothing is ever written after a record that a full disk tore.
        let (path, mut file) = match segment.take() {
            Some(open) => open,
            None => {
                let path = self.folder.join(format!("store/segments/{}.runs", unique_name()));
                let file = File::create_new(&path).map_err(Error::io(&path))?;
                (path, file)
            }
        };
        file.write_all(&line).map_err(Error::io(&path))?;
        *segment = Some((path, file));
        Ok(())
    }

    /// Makes the records so far outlive a power cut too.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        match &*self.segment.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((path, file)) => file.sync_data().map_err(Error::io(path)),
            None => Ok(()),
        }
    }

    /// Shows every record to `visit`, oldest segment first, and counts the damaged ones.
    pub fn scan(&self, mut visit: impl FnMut(Record)) -> Result<usize, Error> {
        let folder = self.folder.join("store/segments");
        let mut segments: Vec<PathBuf> = match fs::read_dir(&folder) {
            // Copies and archives may drop an empty folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listing => listing.and_then(|all| all.map(|entry| Ok(entry?.path())).collect()),
        }
        .map_err(Error::io(&folder))?;
        segments.retain(|path| path.extension().is_some_and(|extension| extension == "runs"));
        segments.sort();

        let (mut damaged, mut line) = (0, Vec::new());
        for segment in segments.into_iter().map(Arc::new) {
            let file = File::open(&*segment).map_err(Error::io(&segment))?;
            let (mut reader, mut offset) = (BufReader::with_capacity(1 << 16, file), 0);
            while reader.read_until(b'\n', &mut line).map_err(Error::io(&segment))? > 0 {
                match Record::from_line(&line, &segment, offset) {
                    Some(record) => visit(record),
                    None => damaged += 1,
                }
                offset += line.len() as u64;
                line.clear();
            }
        }
        Ok(damaged)
    }
}

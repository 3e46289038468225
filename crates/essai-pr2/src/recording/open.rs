//! Telling what a path holds, and which files belong to it.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use super::error::{blame, list, printable};
use super::manifest::{self, Manifest};
use super::{Cause, Messages, RecordingError, Summary, ros1};

const HEAD_BYTES: u64 = 256 << 10;
pub(super) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// A kind of recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A ROS 1 bag, of format 2.0 or 1.2.
    Ros1,
    /// An MCAP file. Reading it takes the feature `mcap`.
    Mcap,
    /// A ROS 2 bag in SQLite. Reading it takes the feature `db3`.
    Db3,
    /// A CARMEN log, plain or gzip.
    Carmen,
    /// A table that names files of images and scans.
    Manifest,
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Ros1 => "ROS 1 bag",
            Self::Mcap => "MCAP recording",
            Self::Db3 => "ROS 2 db3 bag",
            Self::Carmen => "CARMEN log",
            Self::Manifest => "manifest of images and scans",
        })
    }
}

/// A recording on disk. Its files are only ever opened for reading.
#[derive(Clone, Debug)]
pub struct Recording {
    path: PathBuf,
    format: Format,
    /// The files that hold its messages, in order.
    pub(super) parts: Vec<PathBuf>,
    /// The other files that it depends on.
    others: Vec<PathBuf>,
    /// The names of the parts that should be there and are not.
    missing: Vec<String>,
}

impl Recording {
    /// Recognises a file by its content, whatever its name. A folder holds the files of one bag,
    /// split or not, or else one CSV manifest.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RecordingError> {
        let path = path.as_ref();
        let Folder { parts, mut others, missing } = Folder::of(path).map_err(blame(path))?;
        let format = sniff(&parts[0]).map_err(blame(&parts[0]))?;
        let mut recording =
            Self { path: path.to_owned(), format, parts: Vec::new(), others: Vec::new(), missing };
        for part in parts {
            let is_first = recording.parts.is_empty();
            if !is_first && sniff(&part).map_err(blame(&part))? != format {
                let why = format!("it is not a {format}, as the first file of its folder is");
                return Err(blame(&part)(Cause::Unsupported(why)));
            }
            match format {
                Format::Db3 => others.extend(write_ahead_log(&part)),
                Format::Manifest => others.extend(Manifest::files(&part).map_err(blame(&part))?),
                _ => {}
            }
            recording.parts.push(part);
        }
        Ok(Self { others, ..recording })
    }

    /// Whether `path` is meant as a recording, even one that cannot be read.
    pub fn is_one(path: impl AsRef<Path>) -> bool {
        let format = Folder::of(path.as_ref()).and_then(|folder| sniff(&folder.parts[0]));
        !matches!(format, Err(Cause::Io(_) | Cause::NotARecording(_)))
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it is.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Every file that reading it may open: the parts of a bag, or a manifest and all that it names.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().chain(&self.others).map(PathBuf::as_path)
    }

    /// Its messages, from the first.
    pub fn messages(&self) -> Messages<'_> {
        Messages::new(self)
    }

    pub(super) fn blank_summary(&self) -> Summary {
        let mut summary = Summary::default();
        summary.file.clone_from(&self.path);
        for name in &self.missing {
            summary.damaged(format!("its part {} is missing or unreadable", printable(name)));
        }
        summary
    }
}

fn sniff(path: &Path) -> Result<Format, Cause> {
    let refuse = |what: &str| Err(Cause::NotARecording(what.into()));
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return refuse("it is not a file");
    }
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    let starts = |magic: &[u8]| head.starts_with(magic);
    if starts(ros1::MAGIC) || starts(ros1::OLD_MAGIC) {
        Ok(Format::Ros1)
    } else if starts(b"\x89MCAP0\r\n") {
        Ok(Format::Mcap)
    } else if starts(b"SQLite format 3\0") {
        Ok(Format::Db3)
    } else if starts(b"#ROSBAG V") || starts(b"#ROSRECORD V") || starts(b"#ROSLOG V") {
        let line = String::from_utf8_lossy(&head[1..head.len().min(16)]);
        let version = printable(line.lines().next().unwrap_or_default());
        Err(Cause::Unsupported(format!("its format is {version}; only 2.0 and 1.2 are read")))
    } else if starts(ZSTD_MAGIC) {
        let why = "the whole file is compressed with zstd; unpack it first with `zstd -d`";
        Err(Cause::Unsupported(why.into()))
    } else if starts(b"\x1f\x8b") {
        let mut text = Vec::new();
        // The head is only the start of the stream, so it ends in an error.
        let _ = MultiGzDecoder::new(&head[..]).take(HEAD_BYTES).read_to_end(&mut text);
        if has_carmen_records(&text) {
            Ok(Format::Carmen)
        } else {
            refuse("it is compressed with gzip and is not a CARMEN log, so unpack it first")
        }
    } else if has_carmen_records(&head) {
        Ok(Format::Carmen)
    } else if manifest::has_header(&head) {
        Ok(Format::Manifest)
    } else if starts(b"rosbag2_bagfile_information") {
        refuse("it only describes a ROS 2 bag, so name its folder")
    } else if starts(b"version https://git-lfs") {
        refuse("it is a Git LFS pointer, so run `git lfs pull`")
    } else {
        refuse(if head.is_empty() { "it is empty" } else { "it is not a recording" })
    }
}

fn has_carmen_records(head: &[u8]) -> bool {
    let is_record = |line: &str| {
        let word = line.trim_start_matches('\u{feff}').split_ascii_whitespace().next();
        let known = ["FLASER", "ROBOTLASER1", "PARAM", "ODOM"];
        word.is_some_and(|word| known.iter().any(|known| word.eq_ignore_ascii_case(known)))
    };
    String::from_utf8_lossy(head).lines().take_while(|line| !line.contains('\0')).any(is_record)
}

/// Where SQLite keeps the last messages of a recording that was interrupted.
pub(super) fn write_ahead_log(database: &Path) -> Option<PathBuf> {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    fs::metadata(&log).is_ok_and(|about| about.len() > 0).then(|| log.into())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Default)]
struct Folder {
    /// There is at least one.
    parts: Vec<PathBuf>,
    others: Vec<PathBuf>,
    missing: Vec<String>,
}

impl Folder {
    fn of(path: &Path) -> Result<Self, Cause> {
        let mut folder = Self::listed(path)?;
        if folder.parts.len() > 1 {
            // A recorder that loses power leaves its last file empty, or full of zeros.
            let is_blank = |part: &PathBuf| matches!(sniff(part), Err(Cause::NotARecording(_)));
            let (blank, rest): (Vec<_>, Vec<_>) = folder.parts.iter().cloned().partition(is_blank);
            if !rest.is_empty() {
                folder.missing.extend(blank.iter().map(|part| name_of(part)));
                folder.parts = rest;
            }
        }
        Ok(folder)
    }

    fn listed(path: &Path) -> Result<Self, Cause> {
        if !path.is_dir() {
            return Ok(Self { parts: vec![path.to_owned()], ..Self::default() });
        }
        if let Some(described) = Self::described(path) {
            return Ok(described);
        }
        let mut files = Vec::new();
        for entry in fs::read_dir(path)? {
            files.push(entry?.path());
        }
        files.retain(|file| !name_of(file).starts_with('.'));
        files.sort();
        let ending_in = |endings: &[&str]| -> Vec<PathBuf> {
            let fits =
                |ending: &OsStr| endings.iter().any(|known| ending.eq_ignore_ascii_case(known));
            files.iter().filter(|file| file.extension().is_some_and(fits)).cloned().collect()
        };
        let mut parts = ending_in(&["bag", "active", "mcap", "db3"]);
        if parts.len() > 1 {
            return Self::split(parts);
        }
        if parts.is_empty() {
            parts = ending_in(&["zstd"]).into_iter().take(1).collect();
        }
        if parts.is_empty() {
            parts = ending_in(&["csv", "tsv"]);
            match parts.iter().find(|file| name_of(file).eq_ignore_ascii_case("manifest.csv")) {
                Some(usual) => parts = vec![usual.clone()],
                None => parts.retain(|file| matches!(sniff(file), Ok(Format::Manifest))),
            }
        }
        match parts.len() {
            0 => Err(Cause::NotARecording("the folder has no bag and no manifest".into())),
            1 => Ok(Self { parts, ..Self::default() }),
            _ => Err(several(&parts)),
        }
    }

    /// The parts that ROS 2 lists. A recording that was interrupted has no such list.
    fn described(folder: &Path) -> Option<Self> {
        #[derive(serde::Deserialize)]
        struct Metadata {
            rosbag2_bagfile_information: Information,
        }
        #[derive(serde::Deserialize)]
        struct Information {
            relative_file_paths: Vec<PathBuf>,
        }
        let path = Some(folder.join("metadata.yaml")).filter(|path| path.is_file())?;
        let metadata: Metadata = serde_saphyr::from_str(&fs::read_to_string(&path).ok()?).ok()?;
        let mut found = Self { others: vec![path], ..Self::default() };
        // Early versions put the folder's name before each file's.
        for name in
            metadata.rosbag2_bagfile_information.relative_file_paths.iter().map(|p| name_of(p))
        {
            let places = [name.trim_end_matches(".zstd"), &name].map(|name| folder.join(name));
            match places.into_iter().find(|place| place.is_file()) {
                Some(part) => found.parts.push(part),
                None => found.missing.push(name),
            }
        }
        (!found.parts.is_empty()).then_some(found)
    }

    /// Both versions of ROS number the parts of a split recording from `_0`.
    fn split(mut parts: Vec<PathBuf>) -> Result<Self, Cause> {
        let number = |part: &PathBuf| {
            name_of(part).rsplit_once('_')?.1.split('.').next()?.parse::<u16>().ok()
        };
        parts.sort_by_key(number);
        let numbers: Vec<u16> = parts.iter().map_while(number).collect();
        if numbers.first() != Some(&0) || !numbers.is_sorted_by(|a, b| a < b) {
            return Err(several(&parts));
        }
        let gaps = numbers.windows(2).flat_map(|pair| pair[0] + 1..pair[1]);
        Ok(Self { parts, missing: gaps.map(|number| number.to_string()).collect(), others: vec![] })
    }
}

fn several(files: &[PathBuf]) -> Cause {
    let names: Vec<_> = files.iter().map(|file| name_of(file)).collect();
    Cause::Unsupported(format!("the folder holds several recordings; name one of {}", list(&names)))
}

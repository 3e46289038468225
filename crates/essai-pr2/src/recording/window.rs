//! Reading a file at any place.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// Small enough to stay in the processor's cache between the copy and its use.
const READ_AHEAD: u64 = 64 << 10;

/// A file, opened read-only, that threads can share.
#[derive(Debug)]
pub(super) struct SharedFile {
    file: Mutex<File>,
    pub length: u64,
}

impl SharedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { length: file.metadata()?.len(), file: Mutex::new(file) })
    }

    pub fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(at))?;
        file.read_exact(out)
    }
}

/// A stretch of a file held in memory.
pub(super) struct Window {
    pub file: SharedFile,
    buffer: Vec<u8>,
    start: u64,
    end: u64,
}

impl Window {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: SharedFile::open(path)?, buffer: Vec::new(), start: 0, end: 0 })
    }

    /// The bytes from `at`: at least `wanted` of them, unless the file ends first.
    #[inline]
    pub fn at(&mut self, at: u64, wanted: u64) -> io::Result<&[u8]> {
        let at = at.min(self.file.length);
        if at < self.start || (at + wanted).min(self.file.length) > self.end {
            self.slide(at, wanted)?;
        }
        Ok(self.held(at))
    }

    /// What is in memory from `at`, which the last call of [`Self::at`] must have covered.
    #[inline]
    pub fn held(&self, at: u64) -> &[u8] {
        &self.buffer[(at - self.start) as usize..(self.end - self.start) as usize]
    }

    fn slide(&mut self, at: u64, wanted: u64) -> io::Result<()> {
        let kept = if (self.start..self.end).contains(&at) { (self.end - at) as usize } else { 0 };
        let held = (self.end - self.start) as usize;
        self.buffer.copy_within(held - kept..held, 0);
        let length = (wanted + READ_AHEAD).min(self.file.length - at) as usize;
        if self.buffer.len() < length {
            self.buffer.reserve_exact(length - self.buffer.len());
            self.buffer.resize(length, 0);
        }
        (self.start, self.end) = (at, at);
        self.file.read(at + kept as u64, &mut self.buffer[kept..length])?;
        self.end += length as u64;
        Ok(())
    }
}

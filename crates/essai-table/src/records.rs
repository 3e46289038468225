//! Splits bytes into rows of cells, and knows the line on which each row starts.

use std::borrow::Cow;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};

use crate::normalize;

/// How the cells and rows of a file are separated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    /// Lines end with a lone carriage return, as in Excel's "CSV (Macintosh)".
    pub bare_returns: bool,
}

/// Respells separators so that the csv crate, which takes one byte for each, sees them.
struct Respelt<R>(R, Dialect);

impl<R: Read> Read for Respelt<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let mut replace = |from, to| {
            buffer[..count].iter_mut().for_each(|b| *b = if *b == from { to } else { *b });
        };
        if self.1.bare_returns {
            replace(b'\r', b'\n');
        }
        if self.1.separator == b' ' {
            replace(b'\t', b' ');
        }
        Ok(count)
    }
}

/// The rows of a source that have any content.
pub(crate) struct Records<R> {
    reader: csv::Reader<io::Chain<Respelt<R>, &'static [u8]>>,
    /// Scratch for blank-separated rows, whose runs of blanks first show up as empty cells.
    spaced: Option<ByteRecord>,
    /// The latest row, [normalised](normalize).
    pub cells: ByteRecord,
    /// The same as the file spells it, if that differs.
    pub verbatim: Option<ByteRecord>,
    /// Whether an empty row came just before it.
    pub after_gap: bool,
    /// The line on which it starts.
    pub line: u64,
}

impl<R: Read> Records<R> {
    pub fn new(source: R, dialect: Dialect) -> Self {
        // With every row ending in a line feed, the reader's count of them gives exact lines.
        let reader = ReaderBuilder::new()
            .delimiter(dialect.separator)
            .terminator(Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(Respelt(source, dialect).chain(&b"\n"[..]));
        let spaced = (dialect.separator == b' ').then(ByteRecord::new);
        Self { reader, spaced, cells: ByteRecord::new(), verbatim: None, after_gap: false, line: 0 }
    }

    /// Moves to the next row; false at the end.
    pub fn advance(&mut self) -> io::Result<bool> {
        let first = self.reader.position().line();
        loop {
            let before = self.reader.position().line();
            if !self.reader.read_byte_record(self.spaced.as_mut().unwrap_or(&mut self.cells))? {
                return Ok(false);
            }
            if let Some(spaced) = &self.spaced {
                self.cells.clear();
                self.cells.extend(spaced.iter().filter(|cell| !cell.trim_ascii().is_empty()));
            }
            self.line = before;
            let last = self.reader.position().line() - 1;
            if last > before {
                let inside = self.cells.as_slice().iter().filter(|&&byte| byte == b'\n').count();
                self.line = before.max(last.saturating_sub(inside as u64));
            }
            self.verbatim =
                normalized(&self.cells).map(|new| std::mem::replace(&mut self.cells, new));
            if !self.cells.as_slice().trim_ascii_start().is_empty() {
                self.after_gap = self.line > first;
                return Ok(true);
            }
        }
    }
}

/// The row with each cell that is UTF-8 normalised, if that changes any.
#[inline]
fn normalized(cells: &ByteRecord) -> Option<ByteRecord> {
    let changed = |cell: &[u8]| match normalize(std::str::from_utf8(cell).ok()?) {
        Cow::Owned(text) => Some(text.into_bytes()),
        Cow::Borrowed(_) => None,
    };
    (!cells.as_slice().is_ascii() && cells.iter().any(|cell| changed(cell).is_some()))
        .then(|| cells.iter().map(|cell| changed(cell).unwrap_or_else(|| cell.to_vec())).collect())
}

//! Splits bytes into rows of cells, and knows the line on which each row starts.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};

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
    /// The latest row.
    pub cells: ByteRecord,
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
        Self { reader, spaced, cells: ByteRecord::new(), line: 0 }
    }

    /// Moves to the next row; false at the end.
    pub fn advance(&mut self) -> io::Result<bool> {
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
            if !self.cells.as_slice().trim_ascii_start().is_empty() {
                return Ok(true);
            }
        }
    }
}

//! The table and its rows.

use std::io::{Chain, Cursor, Read};

use csv::ByteRecord;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::layout::{Layout, is_sentence};
use crate::records::Records;
use crate::{Error, number, same_name, unescape};

const HEAD_BYTES: usize = 256 << 10;
const QUOTED_CHARS: usize = 40;
const MISSING: [&str; 8] = ["", "NA", "NaN", "N/A", "#N/A", "<NA>", "null", "."];

type Source<R> = Chain<Cursor<Vec<u8>>, DecodeReaderBytes<R, Vec<u8>>>;

/// A column's position in [`Table::columns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column(pub usize);

/// A table whose header has been found, and whose rows are read on demand.
pub struct Table<R> {
    records: Records<Source<R>>,
    layout: Layout,
    header: ByteRecord,
}

impl<R: Read> Table<R> {
    /// Finds the header: the row that has the most of the `known` column names.
    ///
    /// List every name that you might ask for. Other columns are allowed, and so is a header with
    /// none of these. `source` needs no buffering.
    pub fn new(source: R, known: &[&str]) -> Result<Self, Error> {
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let last_break = head.iter().rposition(|byte| matches!(byte, b'\n' | b'\r'));
        let whole_lines = last_break.filter(|_| head.len() == HEAD_BYTES).unwrap_or(head.len());
        let layout = Layout::detect(&head[..whole_lines], known)?;
        let mut records = Records::new(Cursor::new(head).chain(text), layout.dialect);
        while records.line < layout.header_line && records.advance()? {}
        Ok(Self { header: records.cells.clone(), records, layout })
    }

    /// The names in the header, as it spells them. An index column's name is empty.
    pub fn columns(&self) -> &[String] {
        &self.layout.columns
    }

    /// The line that holds the header.
    pub fn header_line(&self) -> u64 {
        self.layout.header_line
    }

    /// The column called by any of `names`, if there is one. Two such columns are an error.
    pub fn find(&self, names: &[&str]) -> Result<Option<Column>, Error> {
        let mut found = (self.columns().iter().enumerate())
            .filter(|(_, column)| names.iter().any(|name| same_name(column, name)));
        match (found.next(), found.next()) {
            (Some((_, first)), Some((_, second))) => Err(Error::AmbiguousColumn {
                line: self.header_line(),
                wanted: names[0].to_owned(),
                first: first.clone(),
                second: second.clone(),
            }),
            (only, _) => Ok(only.map(|(at, _)| Column(at))),
        }
    }

    /// Like [`find`](Self::find), but the column must be there.
    pub fn require(&self, names: &[&str]) -> Result<Column, Error> {
        self.find(names)?.ok_or_else(|| Error::MissingColumn {
            line: self.header_line(),
            wanted: names.iter().map(|name| format!("`{name}`")).collect(),
            found: self.columns().iter().filter(|c| !c.is_empty()).map(|c| shorten(c)).collect(),
        })
    }

    /// The next row with content, or `None` at the end.
    ///
    /// Comments, a repeated header and notes are skipped. A note starts with a sentence that is
    /// alone in its row, below an empty one, and goes on while rows have only a first cell.
    ///
    /// If its row has all the separators, it might be data with empty cells. It is read as such
    /// where other rows start with sentences too, and is an error if more data follow.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        let (expected, mut in_note, mut doubt) = (self.layout.columns.len(), false, None);
        while self.records.advance()? {
            let (cells, line) = (&self.records.cells, self.records.line);
            let fits = cells.len() == expected
                || cells.len() > expected
                    && cells.iter().skip(expected).all(|cell| cell.trim_ascii().is_empty());
            // `#1` may name a subject, so a full row is a comment only if `#` stands apart.
            let comment = match cells.as_slice() {
                [b'#', ..] => !fits || matches!(&cells[0], [b'#'] | [b'#', b' ', ..]),
                _ => false,
            };
            if comment {
                continue;
            }
            if cells.as_slice() == self.header.as_slice() {
                (in_note, doubt) = (false, None);
                continue;
            }
            in_note = (in_note || self.records.after_gap)
                && expected > 1
                && !(fits && self.layout.has_leading_sentences)
                && cells.iter().skip(1).all(|cell| cell.trim_ascii().is_empty())
                && (in_note || is_sentence(&String::from_utf8_lossy(&cells[0])));
            if in_note {
                doubt = doubt.or(fits.then_some(line));
                continue;
            }
            if let Some(line) = doubt {
                return Err(Error::NoteOrRow { line });
            }
            if !fits {
                return Err(Error::Width { line, found: cells.len(), expected });
            }
            let cells = &self.records.cells;
            let verbatim = self.records.verbatim.as_ref().unwrap_or(cells);
            let text = std::str::from_utf8(cells.as_slice()).ok();
            return Ok(Some(Row { cells, verbatim, text, line, layout: &self.layout }));
        }
        Ok(None)
    }
}

fn shorten(text: &str) -> String {
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = shown.by_ref().take(QUOTED_CHARS).collect();
    if shown.next().is_some() { start + "…" } else { start }
}

/// One row. Its cells come without surrounding blanks, and [normalised](crate::normalize).
pub struct Row<'a> {
    cells: &'a ByteRecord,
    verbatim: &'a ByteRecord,
    /// All the cells end to end, if they are UTF-8: one check a row is faster than one a cell.
    text: Option<&'a str>,
    line: u64,
    layout: &'a Layout,
}

impl<'a> Row<'a> {
    /// The line on which the row starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    #[inline]
    fn cell(&self, column: Column) -> Result<&'a str, Error> {
        let range = self.cells.range(column.0).unwrap_or_default();
        (self.text.and_then(|text| text.get(range.clone())))
            .or_else(|| std::str::from_utf8(&self.cells.as_slice()[range]).ok())
            .map(str::trim_ascii)
            .ok_or_else(|| self.error(column, "is not UTF-8; save the file as \"CSV UTF-8\""))
    }

    /// The cell as text, with any [`escape`](crate::escape) undone. `007` and `NA` stay as they are.
    #[inline]
    pub fn text(&self, column: Column) -> Result<&'a str, Error> {
        self.cell(column).map(unescape)
    }

    /// Like [`text`](Self::text), but not normalised: for a path, whose every byte counts.
    pub fn verbatim(&self, column: Column) -> Result<&'a str, Error> {
        let cell = std::str::from_utf8(self.verbatim.get(column.0).unwrap_or_default());
        cell.map_or_else(|_| self.text(column), |cell| Ok(unescape(cell.trim())))
    }

    /// The cell as a finite number. `0,5`, `50%`, `1,234.5` and `$12` are understood.
    #[inline]
    pub fn number(&self, column: Column) -> Result<f64, Error> {
        let notation = self.layout.notations.get(column.0);
        let notation = notation.ok_or_else(|| self.error(column, number::NOT_A_NUMBER))?;
        number::parse(self.cell(column)?, notation).map_err(|cause| self.error(column, cause))
    }

    /// The cell as a truth value: 1 or 0, true or false, yes or no, in any case.
    pub fn flag(&self, column: Column) -> Result<bool, Error> {
        let cell = self.cell(column)?;
        let among = |words: &[&str]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
        if among(&["0", "false", "no", "f", "n", "0.0", "0,0", "faux", "falsch"]) {
            Ok(false)
        } else if among(&["1", "true", "yes", "t", "y", "1.0", "1,0", "vrai", "wahr"]) {
            Ok(true)
        } else {
            let number = self.number(column).ok().filter(|&value| value == 0.0 || value == 1.0);
            (number.map(|value| value == 1.0))
                .ok_or_else(|| self.error(column, "is neither true (1) nor false (0)"))
        }
    }

    /// Whether the cell is empty or holds a usual mark for no value, such as `NA` or `NaN`.
    #[inline]
    pub fn is_missing(&self, column: Column) -> bool {
        let cell = self.cells.get(column.0).unwrap_or_default();
        !cell.first().is_some_and(u8::is_ascii_digit)
            && MISSING.iter().any(|mark| cell.trim_ascii().eq_ignore_ascii_case(mark.as_bytes()))
    }

    /// An error about this cell, for the caller's own checks. `cause` follows the cell's value.
    #[cold]
    pub fn error(&self, column: Column, cause: impl Into<String>) -> Error {
        let cell = String::from_utf8_lossy(self.cells.get(column.0).unwrap_or_default());
        Error::Cell {
            line: self.line,
            column: self.layout.columns.get(column.0).cloned().unwrap_or_default(),
            value: shorten(cell.trim()),
            cause: cause.into(),
        }
    }
}

//! A run's tables, held by column, and the writing of CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::figure::{Cell, Listing};
use crate::number_text;

/// The rows of a shown table that people get to see.
const SHOWN_ROWS: usize = 50;

/// The cells of a column. Vectors of numbers and of strings convert to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Column {
    /// Numbers. NaN is an empty cell.
    Numbers(Vec<f64>),
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Text.
    Text(Vec<String>),
    /// Text with few distinct values.
    Coded {
        /// The distinct values.
        labels: Vec<String>,
        /// For each row, an index into `labels`. One past their end is an empty cell.
        codes: Vec<u32>,
    },
}

macro_rules! columns_from {
    ($($variant:ident($($item:ty),+) = $convert:expr;)+) => {$($(
        impl From<Vec<$item>> for Column {
            fn from(items: Vec<$item>) -> Self {
                items.into_iter().collect()
            }
        }

        impl FromIterator<$item> for Column {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self::$variant(items.into_iter().map($convert).collect())
            }
        }
    )+)+};
}

columns_from! {
    Numbers(f64, f32) = f64::from;
    Integers(i64, i32, u32, u16, u8) = i64::from;
    Integers(usize, u64) = |count| count as i64;
    Text(String) = String::from;
    Text(bool) = |flag| flag.to_string();
}

impl From<Vec<&str>> for Column {
    fn from(items: Vec<&str>) -> Self {
        items.into_iter().map(String::from).collect()
    }
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(cells) => cells.len(),
            Self::Integers(cells) => cells.len(),
            Self::Text(cells) => cells.len(),
            Self::Coded { codes, .. } => codes.len(),
        }
    }

    fn field(&self, row: usize) -> Field<'_> {
        match self {
            Self::Numbers(cells) if cells[row].is_nan() => Field::Empty,
            Self::Numbers(cells) => Field::Number(cells[row]),
            Self::Integers(cells) => Field::Integer(cells[row].into()),
            Self::Text(cells) => Field::Text(cells[row].as_str().into()),
            Self::Coded { labels, codes } => {
                labels.get(codes[row] as usize).map_or(Field::Empty, |label| label.as_str().into())
            }
        }
    }
}

/// A table that is saved as `<name>.csv`.
#[derive(Clone, Debug)]
pub struct Table {
    name: String,
    columns: Vec<(String, Column)>,
    title: Option<String>,
}

impl Table {
    /// A table with no columns yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), columns: Vec::new(), title: None }
    }

    /// Adds a column. All must have the same length.
    pub fn column(mut self, name: impl Into<String>, cells: impl Into<Column>) -> Self {
        self.columns.push((name.into(), cells.into()));
        self
    }

    /// Also shows its first 50 rows in the report, and in the terminal after a single run.
    pub fn shown(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// The name of its file.
    pub fn file_name(&self) -> String {
        format!("{}.csv", self.name)
    }

    /// Writes it as CSV.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        csv.row(self.columns.iter().map(|(name, _)| name.as_str().into()))?;
        for row in 0..self.rows() {
            csv.row(self.columns.iter().map(|(_, column)| column.field(row)))?;
        }
        csv.finish()
    }

    fn rows(&self) -> usize {
        self.columns.iter().map(|(_, column)| column.len()).min().unwrap_or(0)
    }

    pub(crate) fn is_ragged(&self) -> bool {
        self.columns.iter().any(|(_, column)| column.len() != self.rows())
    }

    pub(crate) fn listing(&self) -> Option<Listing> {
        let cells = |row| self.columns.iter().map(|(_, column)| column.field(row).into()).collect();
        Some(Listing {
            title: self.title.clone()?,
            header: self.columns.iter().map(|(name, _)| name.clone()).collect(),
            rows: (0..self.rows().min(SHOWN_ROWS)).map(cells).collect(),
            omitted: self.rows().saturating_sub(SHOWN_ROWS),
        })
    }
}

/// A cell on its way to a CSV file.
#[derive(Clone, Debug)]
pub enum Field<'a> {
    /// Nothing.
    Empty,
    /// A number, never escaped.
    Number(f64),
    /// A whole number, never escaped.
    Integer(i128),
    /// Text, escaped if a spreadsheet would run it.
    Text(Cow<'a, str>),
}

impl<'a> From<&'a str> for Field<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Field<'_>> for Cell {
    fn from(field: Field) -> Self {
        match field {
            Field::Empty => Self::Text(String::new()),
            Field::Number(value) if value.is_finite() => Self::Number(value),
            Field::Number(value) => Self::Text(number_text(value)),
            Field::Integer(value) => Self::Number(value as f64),
            Field::Text(text) => Self::Text(text.into_owned()),
        }
    }
}

/// Writes CSV in which text stays text and numbers read back exactly.
#[derive(Debug)]
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    /// Writes to `out`, with a buffer of its own.
    pub fn new(out: W) -> Self {
        Self(csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out))
    }

    /// Writes one row.
    pub fn row<'a>(&mut self, fields: impl IntoIterator<Item = Field<'a>>) -> io::Result<()> {
        for field in fields {
            match field {
                Field::Empty => self.0.write_field(""),
                Field::Number(value) => self.0.write_field(number_text(value)),
                Field::Integer(value) => self.0.write_field(value.to_string()),
                Field::Text(text) => self.0.write_field(essai_table::escape(&text).as_bytes()),
            }?;
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }

    /// Flushes the buffer.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

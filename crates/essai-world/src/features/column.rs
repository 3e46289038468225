//! One column of a table of features: numbers, or categories.

use std::collections::HashMap;

use essai_table::{Column, Error, Row, normalize};

use super::Feature;

const MAX_CATEGORIES: usize = 256;
/// Fewer rows than this may count up by chance.
const MIN_COUNTED: usize = 20;

/// The UCI repository marks a missing value with `?`.
pub(super) fn is_missing(row: &Row, column: Column) -> bool {
    row.is_missing(column) || row.text(column).is_ok_and(|text| text == "?")
}

/// `Yes` is `yes`, and `1.0` is `1`.
pub(super) fn level_name(text: &str, number: Option<f64>) -> String {
    number.map_or_else(|| text.to_lowercase(), |x| x.to_string())
}

/// The place of a cell among the `names` that an agent holds.
///
/// One saved by an earlier release may have them as its table spelt them: with decomposed accents,
/// or with `$10` as a word.
pub(super) fn find_level(names: &[String], text: &str, number: Option<f64>) -> Option<usize> {
    let name = level_name(text, number);
    names.iter().position(|known| *known == name).or_else(|| {
        let word = normalize(text).trim().to_lowercase();
        names.iter().position(|known| normalize(known).trim() == word)
    })
}

/// The distinct values of a column, numbered as they come.
#[derive(Default)]
pub(super) struct Levels {
    by_name: HashMap<String, usize>,
    /// Each spelling met so far, to spare the work of tidying it again.
    by_spelling: HashMap<String, usize>,
}

impl Levels {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn code(&mut self, row: &Row, column: Column) -> Result<usize, Error> {
        let text = row.text(column)?;
        if let Some(&code) = self.by_spelling.get(text) {
            return Ok(code);
        }
        let name = level_name(text, row.number(column).ok());
        let next = self.len();
        let code = *self.by_name.entry(name).or_insert(next);
        self.by_spelling.insert(text.to_owned(), code);
        Ok(code)
    }

    /// The names, numbers first and in order, and the rank among them of each code.
    pub fn sorted(self) -> (Vec<String>, Vec<usize>) {
        let mut levels: Vec<_> = self.by_name.into_iter().collect();
        let value = |name: &str| name.parse().unwrap_or(f64::INFINITY);
        levels.sort_by(|a, b| value(&a.0).total_cmp(&value(&b.0)).then_with(|| a.0.cmp(&b.0)));
        let mut ranks = vec![0; levels.len()];
        levels.iter().enumerate().for_each(|(rank, level)| ranks[level.1] = rank);
        (levels.into_iter().map(|level| level.0).collect(), ranks)
    }
}

enum Kind {
    /// No value yet.
    Unknown,
    Numbers,
    Categories {
        levels: Levels,
        /// Why the first value was no number, unless the user said that these are categories.
        doubt: Option<Error>,
        /// Values that are numbers, less those that are not.
        balance: isize,
    },
}

pub(super) struct Cells {
    pub name: String,
    column: Column,
    kind: Kind,
    /// A number or a category's code for each row; NaN where it is missing.
    values: Vec<f32>,
}

impl Cells {
    pub fn new(name: &str, column: Column, is_categories: bool) -> Self {
        let kind = if is_categories { Kind::categories(None) } else { Kind::Unknown };
        Self { name: name.to_owned(), column, kind, values: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, row: &Row) -> Result<(), Error> {
        let value = match (&self.kind, row.number(self.column)) {
            (Kind::Numbers, Ok(x)) if (x as f32).is_finite() => x as f32,
            (_, number) => self.unusual(row, number)?,
        };
        self.values.push(value);
        Ok(())
    }

    fn unusual(&mut self, row: &Row, number: Result<f64, Error>) -> Result<f32, Error> {
        if is_missing(row, self.column) {
            return Ok(f32::NAN);
        }
        match (&mut self.kind, number) {
            (Kind::Categories { levels, doubt, balance }, number) => {
                *balance += if number.is_ok() { 1 } else { -1 };
                let code = levels.code(row, self.column)?;
                if code < MAX_CATEGORIES {
                    return Ok(code as f32);
                }
                let cause = format!(
                    "is one category too many: a column has at most {MAX_CATEGORIES}; \
                     list it under `ignore`"
                );
                Err(doubt
                    .take_if(|_| *balance > 0)
                    .unwrap_or_else(|| row.error(self.column, cause)))
            }
            (Kind::Unknown, Err(doubt)) => {
                self.kind = Kind::categories(Some(doubt));
                self.unusual(row, row.number(self.column))
            }
            (_, Ok(x)) if (x as f32).is_finite() => {
                self.kind = Kind::Numbers;
                Ok(x as f32)
            }
            (_, Ok(_)) => Err(row.error(self.column, "is too large for single precision")),
            (_, Err(error)) => Err(with_advice(error)),
        }
    }

    /// Refuses a column of numbers with a slip in its first cell, as one further down would be.
    pub fn check(&mut self) -> Result<(), Error> {
        match &mut self.kind {
            Kind::Categories { doubt, balance: 1.., .. } => {
                doubt.take().map(with_advice).map_or(Ok(()), Err)
            }
            _ => Ok(()),
        }
    }

    /// Whether the values are words that all differ, or numbers that rise, mostly by one. Rows that
    /// were deleted or have no label leave gaps.
    pub fn names_rows(&self) -> bool {
        let rows = self.values.len();
        let steps = || self.values.windows(2).map(|pair| pair[1] - pair[0]);
        rows >= MIN_COUNTED
            && match &self.kind {
                Kind::Numbers => {
                    steps().all(|step| step >= 1.0)
                        && 2 * steps().filter(|&step| step == 1.0).count() > rows
                }
                Kind::Categories { levels, doubt, .. } => doubt.is_some() && levels.len() == rows,
                Kind::Unknown => false,
            }
    }

    /// The values in its reading.
    pub fn width(&self) -> usize {
        match &self.kind {
            Kind::Categories { levels, .. } => levels.len().max(1),
            Kind::Unknown | Kind::Numbers => 1,
        }
    }

    /// Writes each row's reading at the start of its slot of zeros, or marks it as `missing`.
    pub fn write<'a>(
        self,
        slots: impl Iterator<Item = &'a mut [f32]>,
        missing: &mut [bool],
    ) -> Feature {
        let (categories, ranks) = match self.kind {
            Kind::Categories { levels, .. } => levels.sorted(),
            Kind::Unknown | Kind::Numbers => Default::default(),
        };
        for ((slot, missing), value) in slots.zip(missing).zip(self.values) {
            if value.is_nan() {
                *missing = true;
            } else if ranks.is_empty() {
                slot[0] = value;
            } else {
                slot[ranks[value as usize]] = 1.0;
            }
        }
        Feature { name: self.name, categories }
    }
}

impl Kind {
    fn categories(doubt: Option<Error>) -> Self {
        Self::Categories { levels: Levels::default(), doubt, balance: 0 }
    }
}

fn with_advice(mut error: Error) -> Error {
    if let Error::Cell { cause, .. } = &mut error {
        *cause += "; if the column holds categories, list it under `categories`";
    }
    error
}

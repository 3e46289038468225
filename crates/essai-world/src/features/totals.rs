//! Rows of totals under a spreadsheet, which would pass for cases.

use essai_table::{Column, Error, Row, is_summary};

/// More rows than this that start with `average`, say, are a category.
const MOST_SUMMARIES: usize = 3;
/// A table must be this long before a rare word in it is suspect.
const FEWEST_ROWS: usize = 10;

/// Watches the first column for words such as `Total` that come only at the end.
#[derive(Default)]
pub(super) struct Totals {
    rows: usize,
    summaries: usize,
    /// The first of them, until an ordinary row follows.
    suspect: Option<Error>,
}

impl Totals {
    #[inline]
    pub fn see(&mut self, row: &Row) {
        self.rows += 1;
        if row.text(Column(0)).is_ok_and(is_summary) {
            if self.summaries == 0 {
                let cause = "looks like a row of totals and not a case; delete the row";
                self.suspect = Some(row.error(Column(0), cause));
            }
            self.summaries += 1;
        } else {
            self.suspect = None;
        }
    }

    /// For the end of the table.
    pub fn check(&mut self) -> Result<(), Error> {
        let are_few = self.summaries <= MOST_SUMMARIES && self.rows >= FEWEST_ROWS;
        self.suspect.take().filter(|_| are_few).map_or(Ok(()), Err)
    }
}

//! Statements with wildcards, of which later ones override earlier ones.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The wildcard `*`.
pub(super) const ANY: u32 = u32::MAX;
/// As a column: the row's own state, which is how `identity` is stored.
pub(super) const OWN: u32 = u32::MAX - 1;

/// Consecutive entries for one state and action, either of which may be [`ANY`].
struct Run {
    state: u32,
    action: u32,
    entries: Range<u32>,
    line: u64,
}

/// The `T` or the `O` statements: for each action and state, a row of probabilities.
#[derive(Default)]
pub(super) struct Distributions {
    runs: Vec<Run>,
    column: Vec<u32>,
    value: Vec<f64>,
}

impl Distributions {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    #[inline]
    pub fn set(&mut self, action: u32, state: u32, column: u32, value: f64, line: u64) {
        let at = self.column.len() as u32;
        match self.runs.last_mut() {
            Some(run) if (run.state, run.action) == (state, action) => {
                (run.entries.end, run.line) = (at + 1, line);
            }
            _ => self.runs.push(Run { state, action, entries: at..at + 1, line }),
        }
        self.column.push(column);
        self.value.push(value);
    }

    /// Readies the statements for [`Self::of_state`].
    pub fn sort(&mut self) {
        self.runs.sort_unstable_by_key(|run| (run.state, run.action, run.entries.start));
    }

    pub fn of_state(&self, state: u32) -> StateRows<'_> {
        let runs = [state, ANY].map(|state| equal_range(&self.runs, state, |run| run.state));
        StateRows { all: self, state, runs, applying: Vec::new() }
    }
}

fn equal_range(runs: &[Run], wanted: u32, key: impl Fn(&Run) -> u32) -> &[Run] {
    let from = &runs[runs.partition_point(|run| key(run) < wanted)..];
    &from[..from.iter().take_while(|run| key(run) == wanted).count()]
}

/// The statements that bear on one state.
pub(super) struct StateRows<'a> {
    all: &'a Distributions,
    state: u32,
    runs: [&'a [Run]; 2],
    applying: Vec<&'a Run>,
}

impl StateRows<'_> {
    /// Writes the nonzero entries of a row `width` wide, and gives the last line that set any.
    pub fn resolve(&mut self, action: u32, width: u32, row: &mut Vec<(u32, f64)>) -> Option<u64> {
        self.applying.clear();
        for (runs, action) in self.runs.iter().flat_map(|runs| [(runs, action), (runs, ANY)]) {
            self.applying.extend(equal_range(runs, action, |run| run.action));
        }
        self.applying.sort_unstable_by_key(|run| run.entries.start);
        row.clear();
        // Newest first, as far back as an entry that covers the whole row.
        for at in self.applying.iter().rev().flat_map(|run| run.entries.clone().rev()) {
            let value = self.all.value[at as usize];
            match self.all.column[at as usize] {
                ANY if value == 0.0 => break,
                ANY => {
                    row.extend((0..width).map(|column| (column, value)));
                    break;
                }
                OWN => row.push((self.state, value)),
                column => row.push((column, value)),
            }
        }
        row.sort_by_key(|entry| entry.0);
        row.dedup_by_key(|entry| entry.0);
        row.retain(|entry| entry.1 != 0.0);
        self.applying.last().map(|run| run.line)
    }
}

/// The `R` statements, keyed by action, state, next state and observation.
#[derive(Default)]
pub(super) struct Rewards {
    /// Each key's latest place in the file, and its value.
    latest: FxHashMap<[u32; 4], (u64, f64)>,
    count: u64,
    /// Which fields are [`ANY`], for each shape of key that occurs.
    shapes: Vec<[bool; 4]>,
}

impl Rewards {
    pub fn set(&mut self, key: [u32; 4], value: f64) {
        let shape = key.map(|field| field == ANY);
        if !self.shapes.contains(&shape) {
            self.shapes.push(shape);
        }
        self.count += 1;
        self.latest.insert(key, (self.count, value));
    }

    /// Whether any statement names a value of this field of the key.
    pub fn depend_on(&self, field: usize) -> bool {
        self.shapes.iter().any(|shape| !shape[field])
    }

    pub fn get(&self, key: [u32; 4]) -> f64 {
        let masked =
            |shape: &[bool; 4]| std::array::from_fn(|i| if shape[i] { ANY } else { key[i] });
        let matches =
            self.shapes.iter().filter_map(|shape| self.latest.get::<[u32; 4]>(&masked(shape)));
        matches.max_by_key(|found| found.0).map_or(0.0, |found| found.1)
    }
}

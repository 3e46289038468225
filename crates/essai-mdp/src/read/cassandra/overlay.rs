//! Statements with wildcards, of which later ones override earlier ones.

use std::ops::Range;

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

    /// The statements that bear on each state in turn, from 0.
    pub fn by_state(&mut self) -> impl Iterator<Item = StateRows<'_>> {
        self.runs.sort_unstable_by_key(|run| (run.state, run.action, run.entries.start));
        let all = &*self;
        let runs = by_state(&all.runs, |run| run.state);
        (0..).zip(runs).map(|(state, runs)| StateRows { all, state, runs, applying: Vec::new() })
    }
}

/// For each state in turn, its own items and those for any state, among items sorted by state.
fn by_state<T>(items: &[T], state_of: impl Fn(&T) -> u32) -> impl Iterator<Item = [&[T]; 2]> {
    let (mut rest, for_any) = items.split_at(items.partition_point(|item| state_of(item) != ANY));
    (0..).map(move |state| {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|item| state_of(item) == state).count());
        [own, for_any]
    })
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
            let from = &runs[runs.partition_point(|run| run.action < action)..];
            self.applying.extend(from.iter().take_while(|run| run.action == action));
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

/// One number of an `R` statement.
struct Reward {
    state: u32,
    /// The action, the next state and the observation.
    key: [u32; 3],
    /// Its place in the file.
    order: usize,
    value: f64,
}

/// The `R` statements.
#[derive(Default)]
pub(super) struct Rewards {
    entries: Vec<Reward>,
    /// Which fields are [`ANY`], for each shape of key that occurs.
    shapes: Vec<[bool; 3]>,
}

impl Rewards {
    pub fn set(&mut self, state: u32, key: [u32; 3], value: f64) {
        let shape = key.map(|field| field == ANY);
        if !self.shapes.contains(&shape) {
            self.shapes.push(shape);
        }
        self.entries.push(Reward { state, key, order: self.entries.len(), value });
    }

    pub fn depend_on_next_state(&self) -> bool {
        self.shapes.iter().any(|shape| !shape[1])
    }

    pub fn depend_on_observation(&self) -> bool {
        self.shapes.iter().any(|shape| !shape[2])
    }

    /// For each state in turn, from 0, the reward of an action, a next state and an observation.
    pub fn by_state(&mut self) -> impl Iterator<Item = impl Fn([u32; 3]) -> f64> {
        self.entries.sort_unstable_by_key(|entry| (entry.state, entry.key, entry.order));
        let shapes = &self.shapes;
        by_state(&self.entries, |entry| entry.state).map(move |lists| {
            move |wanted: [u32; 3]| {
                let latest = |list: &[Reward], shape: &[bool; 3]| {
                    let key = std::array::from_fn(|i| if shape[i] { ANY } else { wanted[i] });
                    let found = list[..list.partition_point(|entry| entry.key <= key)].last()?;
                    (found.key == key).then_some((found.order, found.value))
                };
                let found = shapes.iter().flat_map(|shape| lists.map(|list| latest(list, shape)));
                found.flatten().max_by_key(|found| found.0).map_or(0.0, |found| found.1)
            }
        })
    }
}

//! Action values: a row of cells for each state.

mod choice;
mod narrow;
mod wide;

use std::ops::Range;

use essai_mdp::memory::with_room;

pub use choice::Rule;
pub(crate) use choice::or_explore;
pub(crate) use narrow::Narrow;
pub(crate) use wide::Wide;

use crate::Estimate;
use crate::agents::{Now, Transition};

/// An estimate, and how often it has been updated.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    pub value: f64,
    /// Signed, as that converts to a float in one instruction.
    pub visits: i64,
}

impl Cell {
    /// Moves towards `target` at the current rate, and gives the error that there was.
    #[inline(always)]
    pub fn nudge(&mut self, target: f64, now: &Now) -> f64 {
        let error = target - self.value;
        self.value += now.alpha / (1.0 + now.decay * self.visits as f64) * error;
        self.visits += 1;
        error
    }
}

/// One instruction, where `f64::max` takes several to look after NaN.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// `count` copies of `item`, laid out for scattered reads.
pub(crate) fn filled<T: Clone>(item: T, count: usize) -> Vec<T> {
    let mut items = with_room(count);
    items.resize(count, item);
    items
}

/// A way of laying out the cells, and of finding the best in a row.
pub(crate) trait Rows: Send + 'static {
    /// `actions` has the number that each state offers.
    fn new(actions: &[u32], value: f64) -> Self;

    fn row(&self, state: usize) -> &[Cell];

    fn cell(&self, state: usize, action: usize) -> Cell;

    /// The value of the best action.
    fn top(&self, state: usize) -> f64;

    /// An action with that value.
    fn best(&self, state: usize) -> usize;

    /// The mean value of the actions.
    fn mean(&self, state: usize) -> f64;

    /// Any action if it `explores`, else one of the best: each as likely, by the random `bits`.
    fn pick(&self, state: usize, explores: bool, bits: u32) -> usize;

    fn update<T>(&mut self, state: usize, action: usize, change: impl FnOnce(&mut Cell) -> T) -> T;

    /// Fetches what [`top`](Self::top) will need.
    fn foresee(&self, state: usize);

    /// Fetches what [`update`](Self::update) will need.
    fn foresee_cell(&self, state: usize, action: usize);
}

/// Numbers the pairs of a state and an action that it offers, state by state.
pub(crate) struct Pairs(Vec<u32>);

impl Pairs {
    fn new(actions: &[u32]) -> Self {
        let ends = actions.iter().scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        Self(std::iter::once(0).chain(ends).collect())
    }

    pub fn states(&self) -> usize {
        self.0.len() - 1
    }

    pub fn count(&self) -> usize {
        self.0[self.states()] as usize
    }

    #[inline(always)]
    pub fn of(&self, state: usize) -> Range<usize> {
        self.0[state] as usize..self.0[state + 1] as usize
    }

    #[inline(always)]
    pub fn at(&self, state: usize, action: usize) -> usize {
        self.0[state] as usize + action
    }
}

pub(crate) struct Table<R> {
    pub rows: R,
    pub pairs: Pairs,
    /// Room for the weights of one row.
    scratch: Vec<f64>,
}

impl<R: Rows> Table<R> {
    /// `actions` has the number that each state offers. The last state is the end, and worth 0.
    pub fn new(actions: &[u32], value: f64) -> Self {
        let mut rows = R::new(actions, value);
        rows.update(actions.len() - 1, 0, |cell| cell.value = 0.0);
        Self { rows, pairs: Pairs::new(actions), scratch: Vec::new() }
    }

    /// Fetches what learning from `step` will need.
    #[inline(always)]
    pub fn foresee(&self, step: Transition) {
        self.rows.foresee_cell(step.state, step.action);
        self.rows.foresee(step.next);
    }

    /// Learns from `r + γ ahead`, and gives the error that there was.
    #[inline(always)]
    pub fn learn(&mut self, step: Transition, ahead: f64, now: &Now) -> f64 {
        let target = step.reward + now.discount * ahead;
        self.rows.update(step.state, step.action, |cell| cell.nudge(target, now))
    }

    /// Learns from `r + γ max Q(y,·)`, and gives the error that there was.
    #[inline(always)]
    pub fn q_learn(&mut self, step: Transition, now: &Now) -> f64 {
        self.learn(step, self.rows.top(step.next), now)
    }

    /// Replaces the values of a state's actions.
    pub fn set_row(&mut self, state: usize, values: impl Iterator<Item = f64>) {
        for (action, value) in values.enumerate() {
            self.rows.update(state, action, |cell| cell.value = value);
        }
    }

    /// Each state's value.
    pub fn tops(&self) -> Vec<f64> {
        (0..self.pairs.states()).map(|state| self.rows.top(state)).collect()
    }

    pub fn estimate(&self) -> Estimate {
        let states = 0..self.pairs.states();
        let rows = states.clone().map(|state| self.rows.row(state));
        let mut q_values = Vec::with_capacity(self.pairs.count());
        rows.clone().for_each(|row| q_values.extend(row.iter().map(|cell| cell.value)));
        Estimate {
            policy: states.map(|state| self.rows.best(state)).collect(),
            values: self.tops(),
            q_values,
            updates: rows.map(|row| row.iter().map(|cell| cell.visits as f64).sum()).collect(),
        }
    }
}

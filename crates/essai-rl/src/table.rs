//! Action values, with each state's best action kept up to date.
//!
//! Most updates leave the best action where it is. Knowing a bound on its rivals proves that
//! without a look at them, so a step costs the same however many actions there are.

use std::hint::select_unpredictable;
use std::ops::Range;

use essai_mdp::memory::{prefetch, with_room};

use crate::agents::{Now, Transition};
use crate::walk::FAR;
use crate::{Estimate, MAX_LANES};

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

/// What is known of one state's row.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Head {
    /// The largest value, which is that of `best`.
    pub value: f64,
    /// No other action's value is above this.
    pub rival: f64,
    pub best: u32,
    pub first: u32,
    pub count: u32,
    /// The actions tied at the top, a bit each, if found since a value last changed; else 0.
    pub ties: u8,
}

impl Head {
    #[inline(always)]
    pub fn pairs(&self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }

    /// Takes in an action's new value. The best may then be in doubt.
    #[inline(always)]
    fn follow(&mut self, action: usize, value: f64) {
        // Adding −∞ takes the new value out of the running for one of the two places, unbranched.
        const MASKS: [[f64; 2]; 2] = [[f64::NEG_INFINITY, 0.0], [0.0, f64::NEG_INFINITY]];
        let [if_best, if_other] = MASKS[usize::from(action as u32 == self.best)];
        self.rival = larger(self.rival, value + if_other);
        self.value = larger(self.value + if_other, value + if_best);
    }

    /// Finds the best action again if it is in doubt.
    #[inline(always)]
    fn settle(&mut self, cells: &[Cell]) {
        if self.value < self.rival {
            std::hint::cold_path();
            self.rescan(&cells[self.pairs()]);
        }
    }

    /// Notes which actions are tied at the top, in a row of up to 8.
    #[inline(always)]
    pub fn find_ties(&mut self, row: &[Cell]) {
        let mark = |ties: u8, cell: &Cell| 2 * ties + u8::from(cell.value >= self.value);
        self.ties = row.iter().rev().fold(0, mark);
    }

    #[inline(always)]
    fn rescan(&mut self, row: &[Cell]) {
        let (mut value, mut rival, mut best) = (f64::NEG_INFINITY, f64::NEG_INFINITY, 0);
        for (action, cell) in row.iter().enumerate() {
            best = select_unpredictable(cell.value > value, action as u32, best);
            rival = larger(rival, if cell.value < value { cell.value } else { value });
            value = larger(value, cell.value);
        }
        (self.value, self.rival, self.best) = (value, rival, best);
    }
}

/// One instruction, where `f64::max` takes several to look after NaN.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

pub(crate) struct Table {
    pub heads: Vec<Head>,
    pub cells: Vec<Cell>,
    /// Room for the weights of one row.
    pub scratch: Vec<f64>,
    /// The first `doubts` of these states wait to be mended.
    doubtful: [u32; MAX_LANES],
    doubts: usize,
}

/// `count` copies of `item`, laid out for scattered reads.
pub(crate) fn filled<T: Clone>(item: T, count: usize) -> Vec<T> {
    let mut items = with_room(count);
    items.resize(count, item);
    items
}

impl Table {
    /// `actions` has the number that each state offers. The last state is the end, and worth 0.
    pub fn new(actions: &[u32], value: f64) -> Self {
        let (mut heads, mut first) = (with_room(actions.len()), 0);
        for &count in actions {
            let rival = if count > 1 { value } else { f64::NEG_INFINITY };
            heads.push(Head { value, rival, best: 0, first, count, ties: 0 });
            first += count;
        }
        let mut cells = filled(Cell { value, visits: 0 }, first as usize);
        (heads[actions.len() - 1].value, cells[first as usize - 1].value) = (0.0, 0.0);
        Self { heads, cells, scratch: Vec::new(), doubtful: [0; MAX_LANES], doubts: 0 }
    }

    #[inline(always)]
    pub fn pair(&self, state: usize, action: usize) -> usize {
        self.heads[state].first as usize + action
    }

    #[inline(always)]
    pub fn value(&self, state: usize, action: usize) -> f64 {
        self.cells[self.pair(state, action)].value
    }

    /// The value of the best action.
    #[inline(always)]
    pub fn top(&self, state: usize) -> f64 {
        self.heads[state].value
    }

    /// Fetches what learning from `step` will need.
    #[inline(always)]
    pub fn foresee(&self, step: Transition) {
        self.foresee_row(step.state);
        prefetch(&self.heads, step.next);
    }

    /// Fetches what an update of one pair needs, with no look-up first.
    #[inline(always)]
    pub fn foresee_pair(&self, state: usize, pair: usize) {
        prefetch(&self.heads, state);
        prefetch(&self.cells, pair);
    }

    /// Fetches a state's values: all of them if they are few.
    #[inline(always)]
    pub fn foresee_row(&self, state: usize) {
        let pairs = self.heads[state].pairs();
        prefetch(&self.cells, pairs.start);
        prefetch(&self.cells, pairs.start.midpoint(pairs.end));
        prefetch(&self.cells, pairs.end - 1);
    }

    /// Changes one cell, and mends its state's head.
    #[inline(always)]
    pub fn update<T>(
        &mut self,
        state: usize,
        action: usize,
        change: impl FnOnce(&mut Cell) -> T,
    ) -> T {
        let head = &mut self.heads[state];
        let cell = &mut self.cells[head.first as usize + action];
        let (old, result) = (cell.value.to_bits(), change(cell));
        // Where there is no luck, values soon stop moving.
        if old == cell.value.to_bits() {
            return result;
        }
        head.ties = 0;
        head.follow(action, cell.value);
        head.settle(&self.cells);
        result
    }

    /// Changes one cell, and leaves its state's head to [`mend`](Self::mend), which must follow
    /// within [`MAX_LANES`] calls. A large table is slow to settle, so whether a head needs mending is
    /// hard to foresee there, and listing those that do takes no branch.
    #[inline(always)]
    pub fn update_roughly(&mut self, state: usize, action: usize, change: impl FnOnce(&mut Cell)) {
        if self.cells.len() < FAR {
            return self.update(state, action, change);
        }
        let head = &mut self.heads[state];
        let cell = &mut self.cells[head.first as usize + action];
        let old = cell.value.to_bits();
        change(cell);
        head.follow(action, cell.value);
        self.doubtful[self.doubts % MAX_LANES] = state as u32;
        self.doubts += usize::from((head.value <= head.rival) & (old != cell.value.to_bits()));
    }

    /// A state's head, made right if it is waiting to be mended.
    #[inline(always)]
    pub fn settled(&mut self, state: usize) -> &Head {
        let head = &mut self.heads[state];
        head.settle(&self.cells);
        head
    }

    /// Mends the heads that [`update_roughly`](Self::update_roughly) has left.
    #[inline(always)]
    pub fn mend(&mut self) {
        for &state in &self.doubtful[..std::mem::take(&mut self.doubts)] {
            let head = &mut self.heads[state as usize];
            let row = &self.cells[head.pairs()];
            head.rescan(row);
            if row.len() <= 8 {
                head.find_ties(row);
            }
        }
    }

    /// Moves one value towards `target`, and gives the error that there was.
    #[inline(always)]
    pub fn nudge(&mut self, state: usize, action: usize, target: f64, now: &Now) -> f64 {
        self.update(state, action, |cell| cell.nudge(target, now))
    }

    /// Replaces the values of a state's actions.
    pub fn set_row(&mut self, state: usize, values: impl Iterator<Item = f64>) {
        let head = &mut self.heads[state];
        let row = &mut self.cells[head.pairs()];
        row.iter_mut().zip(values).for_each(|(cell, value)| cell.value = value);
        head.ties = 0;
        head.rescan(row);
    }

    pub fn estimate(&self) -> Estimate {
        let visits =
            |head: &Head| self.cells[head.pairs()].iter().map(|cell| cell.visits as f64).sum();
        Estimate {
            policy: self.heads.iter().map(|head| head.best as usize).collect(),
            values: self.heads.iter().map(|head| head.value).collect(),
            q_values: self.cells.iter().map(|cell| cell.value).collect(),
            updates: self.heads.iter().map(visits).collect(),
        }
    }
}

//! Agents that learn action values with no model.

use rand::Rng;

use super::episodes::Episode;
use super::{Mind, Now, Transition};
use crate::table::{Cell, Rows, Table};
use crate::{Error, Estimate, Generator, MAX_LANES};

/// Looks one step ahead: to the mean value under the choice rule if `EXPECTED`, else to the best.
pub(super) struct OneStep<R, const EXPECTED: bool>(pub Table<R>);

pub(super) type QLearning<R> = OneStep<R, false>;
pub(super) type ExpectedSarsa<R> = OneStep<R, true>;

impl<R: Rows, const EXPECTED: bool> OneStep<R, EXPECTED> {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self(Table::new(actions, initial))
    }

    /// Monte Carlo control: each step's target is its return.
    pub fn learn_returns(&mut self, episode: Episode, now: &Now) {
        let mut target = self.0.expectation(episode.last, now);
        for (state, action, reward) in episode.backwards() {
            target = reward + now.discount * target;
            self.0.rows.update(state, action, |cell| cell.nudge(target, now));
        }
    }
}

impl<R: Rows, const EXPECTED: bool> Mind for OneStep<R, EXPECTED> {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.0.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.0.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now) {
        let table = &mut self.0;
        let ahead =
            if EXPECTED { table.expectation(step.next, now) } else { table.rows.top(step.next) };
        table.learn(step, ahead, now);
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.0.estimate())
    }
}

pub(super) struct Sarsa<R> {
    table: Table<R>,
    /// The action that each lane's last update counted on.
    promised: [usize; MAX_LANES],
}

impl<R: Rows> Sarsa<R> {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self { table: Table::new(actions, initial), promised: [0; MAX_LANES] }
    }
}

impl<R: Rows> Mind for Sarsa<R> {
    #[inline(always)]
    fn begin(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) {
        self.arrive(lane, state, now, rng);
    }

    #[inline(always)]
    fn act(&mut self, lane: usize, _: usize, _: &Now, _: &mut Generator) -> usize {
        self.promised[lane]
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.table.foresee(step);
    }

    #[inline(always)]
    fn arrive(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) {
        self.promised[lane] = self.table.choose(state, now, rng);
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now) {
        self.table.learn(step, self.table.rows.cell(step.next, self.promised[lane]).value, now);
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.table.estimate())
    }
}

pub(super) struct DoubleQ<R> {
    halves: [Table<R>; 2],
    mean: Table<R>,
    /// For each lane, the half that learns next, and its best action where the episode stands.
    picked: [(usize, usize); MAX_LANES],
}

impl<R: Rows> DoubleQ<R> {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        let table = || Table::new(actions, initial);
        Self { halves: [table(), table()], mean: table(), picked: [(0, 0); MAX_LANES] }
    }
}

impl<R: Rows> Mind for DoubleQ<R> {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.mean.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.halves.iter().chain([&self.mean]).for_each(|table| table.rows.foresee(step.next));
    }

    #[inline(always)]
    fn arrive(&mut self, lane: usize, state: usize, _: &Now, rng: &mut Generator) {
        let this = (rng.next_u64() & 1) as usize;
        self.picked[lane] = (this, self.halves[this].rows.best(state));
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now) {
        let (this, best) = (self.picked[lane].0 % 2, self.picked[lane].1);
        let ahead = self.halves[1 - this].rows.cell(step.next, best).value;
        let b = self.halves[1 - this].rows.cell(step.state, step.action);
        self.halves[this].learn(step, ahead, now);
        let a = self.halves[this].rows.cell(step.state, step.action);
        let mean = Cell { value: 0.5 * (a.value + b.value), visits: a.visits + b.visits };
        self.mean.rows.update(step.state, step.action, |cell| *cell = mean);
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.mean.estimate())
    }
}

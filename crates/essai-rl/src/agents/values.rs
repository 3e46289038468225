//! Agents that learn action values with no model.

use essai_mdp::memory::prefetch;
use rand::Rng;

use super::trajectory::Trajectory;
use super::{Mind, Now, Transition};
use crate::table::{Cell, Table};
use crate::{Error, Estimate, Generator, MAX_LANES};

/// Learns from `r + γ max Q(y,·)`, and gives the error that there was.
#[inline(always)]
pub(super) fn q_update(table: &mut Table, step: Transition, now: &Now) -> f64 {
    let target = step.reward + now.discount * table.top(step.next);
    table.nudge(step.state, step.action, target, now)
}

pub(crate) struct QLearning(Table);

impl QLearning {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self(Table::new(actions, initial))
    }
}

impl Mind for QLearning {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.0.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.0.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now, _: &mut Generator) {
        let target = step.reward + now.discount * self.0.settled(step.next).value;
        self.0.update_roughly(step.state, step.action, |cell| _ = cell.nudge(target, now));
    }

    #[inline(always)]
    fn reflect(&mut self, _: usize, _: &Now, _: &mut Generator) {
        self.0.mend();
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.0.estimate())
    }
}

pub(crate) struct ExpectedSarsa(Table);

impl ExpectedSarsa {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self(Table::new(actions, initial))
    }
}

impl Mind for ExpectedSarsa {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.0.choose_on_policy(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.0.foresee(step);
        self.0.foresee_row(step.next);
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now, _: &mut Generator) {
        let target = step.reward + now.discount * self.0.expectation(step.next, now);
        self.0.update_roughly(step.state, step.action, |cell| _ = cell.nudge(target, now));
    }

    #[inline(always)]
    fn reflect(&mut self, _: usize, _: &Now, _: &mut Generator) {
        self.0.mend();
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.0.estimate())
    }
}

const NO_PROMISE: u32 = u32::MAX;

pub(crate) struct Sarsa {
    table: Table,
    /// The action that each lane's last update counted on, or [`NO_PROMISE`].
    promised: [u32; MAX_LANES],
}

impl Sarsa {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self { table: Table::new(actions, initial), promised: [NO_PROMISE; MAX_LANES] }
    }
}

impl Mind for Sarsa {
    #[inline(always)]
    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        match self.promised[lane] {
            NO_PROMISE => self.table.choose(state, now, rng),
            action => action as usize,
        }
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.table.foresee_row(step.next);
    }

    #[inline(always)]
    fn arrive(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) {
        self.promised[lane] = self.table.choose_on_policy(state, now, rng) as u32;
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now, _: &mut Generator) {
        let target =
            step.reward + now.discount * self.table.value(step.next, self.promised[lane] as usize);
        self.table.update_roughly(step.state, step.action, |cell| _ = cell.nudge(target, now));
    }

    #[inline(always)]
    fn reflect(&mut self, _: usize, _: &Now, _: &mut Generator) {
        self.table.mend();
    }

    #[inline(always)]
    fn close(&mut self, lane: usize, _: usize, _: &Now) {
        self.promised[lane] = NO_PROMISE;
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.table.estimate())
    }
}

pub(crate) struct DoubleQ {
    halves: [Table; 2],
    mean: Table,
}

impl DoubleQ {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        let table = || Table::new(actions, initial);
        Self { halves: [table(), table()], mean: table() }
    }
}

impl Mind for DoubleQ {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.mean.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.mean.foresee(step);
        let ahead = self.mean.heads[step.next].pairs();
        for half in &self.halves {
            prefetch(&half.heads, step.next);
            prefetch(&half.cells, ahead.start);
            prefetch(&half.cells, ahead.end - 1);
        }
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now, rng: &mut Generator) {
        let this = (rng.next_u64() & 1) as usize;
        let head = *self.halves[this].settled(step.next);
        let ahead = self.halves[1 - this].cells[(head.first + head.best) as usize].value;
        let target = step.reward + now.discount * ahead;
        self.halves[this]
            .update_roughly(step.state, step.action, |cell| _ = cell.nudge(target, now));
        let pair = self.mean.pair(step.state, step.action);
        let (a, b) = (self.halves[0].cells[pair], self.halves[1].cells[pair]);
        let mean = Cell { value: 0.5 * (a.value + b.value), visits: a.visits + b.visits };
        self.mean.update_roughly(step.state, step.action, |cell| *cell = mean);
    }

    #[inline(always)]
    fn reflect(&mut self, _: usize, _: &Now, _: &mut Generator) {
        self.halves.iter_mut().for_each(Table::mend);
        self.mean.mend();
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.mean.estimate())
    }
}

pub(crate) struct MonteCarlo {
    table: Table,
    trajectories: [Trajectory; MAX_LANES],
}

impl MonteCarlo {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self { table: Table::new(actions, initial), trajectories: Trajectory::for_lanes() }
    }

    fn unwind(&mut self, lane: usize, last: usize, now: Now) {
        let mut target = self.table.expectation(last, &now);
        for (state, action, reward) in self.trajectories[lane].unwind() {
            target = reward + now.discount * target;
            self.table.nudge(state, action, target, &now);
        }
    }
}

impl Mind for MonteCarlo {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.table.choose_on_policy(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.table.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now, _: &mut Generator) {
        if self.trajectories[lane].push(step) {
            self.unwind(lane, step.next, *now);
        }
    }

    #[inline(always)]
    fn close(&mut self, lane: usize, last: usize, now: &Now) {
        self.unwind(lane, last, *now);
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.table.estimate())
    }
}

//! Certainty equivalence: act as if the counts were the truth.

use super::experience::Counts;
use super::{Mind, Now, Transition};
use crate::table::{Rows, Table};
use crate::{Error, Estimate, Generator, Rule, Settings, Totals};

pub(super) struct Certain<R> {
    table: Table<R>,
    experience: Counts,
    discount: f64,
    initial: f64,
    /// The step at which the model is next solved.
    due: u64,
}

impl<R: Rows> Certain<R> {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let table = Table::new(actions, initial);
        let (experience, due) = (Counts::new(table.pairs.count()), table.pairs.count() as u64);
        Self { table, experience, discount: settings.discount, initial, due }
    }
}

impl<R: Rows> Mind for Certain<R> {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.table.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.table.foresee(step);
        self.experience.foresee(self.table.pairs.at(step.state, step.action));
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now) {
        let pair = self.table.pairs.at(step.state, step.action);
        self.experience.record(pair, step.reward, step.next);
        if let Rule::Ucb(_) = now.rule {
            self.table.rows.update(step.state, step.action, |cell| cell.visits += 1);
        }
        // Until the next plan, a pair that has now been tried must not keep its hopeful value.
        if self.experience.tallies[pair].tries == 1 {
            let value = step.reward + now.discount * self.table.rows.top(step.next);
            self.table.rows.update(step.state, step.action, |cell| cell.value = value);
        }
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        if totals.steps >= self.due {
            let plan = self.experience.solve(&self.table, self.discount, self.initial, true)?;
            for state in 0..self.table.pairs.states() {
                let pairs = self.table.pairs.of(state);
                self.table.set_row(state, plan.q_values[pairs].iter().copied());
            }
            self.due = totals.steps + (totals.steps / 4).max(self.table.pairs.count() as u64);
            totals.plans += 1;
        }
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        self.experience.solve(&self.table, self.discount, self.initial, false)
    }
}

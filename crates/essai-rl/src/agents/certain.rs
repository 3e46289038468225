//! Certainty equivalence: act as if the counts were the truth.

use super::experience::Counts;
use super::{Mind, Now, Transition};
use crate::table::Table;
use crate::{Error, Estimate, Generator, Settings, Totals};

pub(crate) struct Certain {
    table: Table,
    experience: Counts,
    discount: f64,
    initial: f64,
    /// The step at which the model is next solved.
    due: u64,
}

impl Certain {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let table = Table::new(actions, initial);
        let (experience, due) = (Counts::new(table.cells.len()), table.cells.len() as u64);
        Self { table, experience, discount: settings.discount, initial, due }
    }
}

impl Mind for Certain {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.table.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.table.foresee(step);
        self.experience.foresee(self.table.pair(step.state, step.action));
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now, _: &mut Generator) {
        let pair = self.table.pair(step.state, step.action);
        self.experience.record(pair, step.reward, step.next);
        self.table.cells[pair].visits += 1;
        // Until the next plan, a pair that has now been tried must not keep its hopeful value.
        if self.experience.tallies[pair].tries == 1 {
            let value = step.reward + now.discount * self.table.top(step.next);
            self.table.update(step.state, step.action, |cell| cell.value = value);
        }
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        if totals.steps >= self.due {
            let plan = self.experience.solve(&self.table, self.discount, self.initial, true)?;
            for state in 0..self.table.heads.len() {
                let pairs = self.table.heads[state].pairs();
                self.table.set_row(state, plan.q_values[pairs].iter().copied());
            }
            self.due = totals.steps + (totals.steps / 4).max(self.table.cells.len() as u64);
            totals.plans += 1;
        }
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        self.experience.solve(&self.table, self.discount, self.initial, false)
    }
}

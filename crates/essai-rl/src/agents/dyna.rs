//! Dyna-Q, with a model that keeps every outcome, and so suits a random task.

use rand::Rng;

use super::experience::Experience;
use super::values::q_update;
use super::{Mind, Now, Transition};
use crate::simulator::below;
use crate::table::Table;
use crate::walk::{FAR, prefetch};
use crate::{Error, Estimate, Generator, Settings, Totals};

pub(crate) struct Dyna {
    table: Table,
    experience: Experience,
    /// The state, action and pair of all that has been tried.
    tried: Vec<[u32; 3]>,
    /// The pair, the luck and the outcome of each step that is imagined after a real one.
    imagined: Vec<(usize, u32, Transition)>,
}

impl Dyna {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let table = Table::new(actions, initial);
        let imagined = vec![(0, 0, Transition::default()); settings.planning as usize];
        Self { experience: Experience::new(table.cells.len()), table, tried: Vec::new(), imagined }
    }
}

impl Mind for Dyna {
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
    fn learn(&mut self, _: usize, step: Transition, now: &Now, rng: &mut Generator) {
        let pair = self.table.pair(step.state, step.action);
        self.experience.record(pair, step.reward, step.next);
        if self.experience.tallies[pair].tries == 1 {
            self.tried.push([step.state, step.action, pair].map(|index| index as u32));
        }
        q_update(&mut self.table, step, now);
        // In stages, so that the reads of one stage overlap.
        let far = self.table.cells.len() >= FAR;
        for (pair, luck, step) in &mut self.imagined {
            let bits = rng.next_u64();
            let drawn = self.tried[below((bits >> 32) as u32, self.tried.len() as u32) as usize];
            [step.state, step.action, *pair] = drawn.map(|index| index as usize);
            *luck = bits as u32;
            if far {
                self.experience.foresee(*pair);
                self.table.foresee_pair(step.state, *pair);
            }
        }
        for (pair, luck, step) in &mut self.imagined {
            (step.reward, step.next) = self.experience.replay(*pair, *luck);
            prefetch(&self.table.heads, step.next);
        }
        for &(.., step) in &self.imagined {
            q_update(&mut self.table, step, now);
        }
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        totals.backups = totals.steps * self.imagined.len() as u64;
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.table.estimate())
    }
}

//! Dyna-Q, with a model that keeps every outcome, and so suits a random task.

use essai_mdp::memory::prefetch;
use rand::Rng;

use super::experience::Counts;
use super::values::q_update;
use super::{Mind, Now, Transition};
use crate::simulator::below;
use crate::table::Table;
use crate::walk::FAR;
use crate::{Error, Estimate, Generator, Settings, Totals};

/// The steps that are imagined together, in stages, so that the reads of one stage overlap.
const BATCH: usize = 128;

pub(crate) struct Dyna {
    table: Table,
    experience: Counts,
    /// The state, action and pair of all that has been tried.
    tried: Vec<[u32; 3]>,
    /// The steps that are imagined for each real one.
    planning: usize,
    /// The pair, the luck and the outcome of each step of a batch.
    imagined: Vec<(usize, u32, Transition)>,
}

impl Dyna {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let table = Table::new(actions, initial);
        Self {
            experience: Counts::new(table.cells.len()),
            table,
            tried: Vec::new(),
            planning: settings.planning as usize,
            imagined: vec![(0, 0, Transition::default()); BATCH],
        }
    }

    #[inline(always)]
    fn imagine(&mut self, count: usize, now: &Now, rng: &mut Generator) {
        let (far, imagined) = (self.table.cells.len() >= FAR, &mut self.imagined[..count]);
        for (pair, luck, step) in imagined.iter_mut() {
            let bits = rng.next_u64();
            let drawn = self.tried[below((bits >> 32) as u32, self.tried.len() as u32) as usize];
            [step.state, step.action, *pair] = drawn.map(|index| index as usize);
            *luck = bits as u32;
        }
        if far {
            imagined.iter().for_each(|&(pair, ..)| self.experience.foresee(pair));
        }
        for (pair, luck, step) in imagined.iter_mut() {
            (step.reward, step.next) = self.experience.replay(*pair, *luck);
            if far {
                self.table.foresee_pair(step.state, *pair);
                prefetch(&self.table.heads, step.next);
            }
        }
        for &(.., step) in imagined.iter() {
            q_update(&mut self.table, step, now);
        }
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
    fn learn(&mut self, _: usize, step: Transition, now: &Now, _: &mut Generator) {
        let pair = self.table.pair(step.state, step.action);
        self.experience.record(pair, step.reward, step.next);
        if self.experience.tallies[pair].tries == 1 {
            self.tried.push([step.state, step.action, pair].map(|index| index as u32));
        }
        q_update(&mut self.table, step, now);
    }

    #[inline(always)]
    fn reflect(&mut self, lanes: usize, now: &Now, rng: &mut Generator) {
        let owed = lanes * self.planning;
        for done in (0..owed).step_by(BATCH) {
            self.imagine(BATCH.min(owed - done), now, rng);
        }
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        totals.backups = totals.steps * self.planning as u64;
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        Ok(self.table.estimate())
    }
}

//! Dyna-Q, with a model that keeps every outcome, and so suits a random task.

use essai_simd::prefetch;
use rand::Rng;

use super::experience::Counts;
use super::{Mind, Now, Transition};
use crate::simulator::below;
use crate::table::{Rows, Table};
use crate::walk::FAR;
use crate::{Error, Estimate, Generator, Settings, Totals};

/// The steps that are imagined together, in stages, so that the reads of one stage overlap.
const BATCH: usize = 128;

pub(super) struct Dyna<R> {
    table: Table<R>,
    experience: Counts,
    /// The state, action and pair of all that has been tried.
    tried: Vec<[u32; 3]>,
    /// The steps that are imagined for each real one.
    planning: usize,
    /// The pair, the luck and the outcome of each step of a batch.
    imagined: Vec<(usize, u32, Transition)>,
}

impl<R: Rows> Dyna<R> {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let table = Table::new(actions, initial);
        Self {
            experience: Counts::new(table.pairs.count()),
            table,
            tried: Vec::new(),
            planning: settings.planning as usize,
            imagined: vec![(0, 0, Transition::default()); BATCH],
        }
    }

    #[inline(always)]
    fn imagine(&mut self, count: usize, now: &Now, rng: &mut Generator) {
        let (far, imagined) = (self.table.pairs.count() >= FAR, &mut self.imagined[..count]);
        for (pair, luck, _) in imagined.iter_mut() {
            let bits = rng.next_u64();
            // For now, its place among those that have been tried.
            *pair = below((bits >> 32) as u32, self.tried.len() as u32) as usize;
            *luck = bits as u32;
            prefetch(&self.tried, *pair);
        }
        for (pair, _, step) in imagined.iter_mut() {
            [step.state, step.action, *pair] = self.tried[*pair].map(|index| index as usize);
            self.experience.foresee(*pair);
        }
        for (pair, luck, step) in imagined.iter_mut() {
            (step.reward, step.next) = self.experience.replay(*pair, *luck);
            if far {
                self.table.foresee(*step);
            }
        }
        for &(.., step) in imagined.iter() {
            self.table.q_learn(step, now);
        }
    }
}

impl<R: Rows> Mind for Dyna<R> {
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
        if self.experience.tallies[pair].tries == 1 {
            self.tried.push([step.state, step.action, pair].map(|index| index as u32));
        }
        self.table.q_learn(step, now);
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

//! Prioritised sweeping and R-max, which differ only in when they trust a pair.

use super::planner::Planner;
use super::{Mind, Now, Transition};
use crate::table::Rows;
use crate::{Agent, Error, Estimate, Generator, Settings, Totals};

pub(super) struct Sweeping<R> {
    planner: Planner<R>,
    settings: Settings,
    initial: f64,
    /// Backups that may still be spent. A state with many predecessors overdraws it.
    credit: i64,
    backups: u64,
}

impl<R: Rows> Sweeping<R> {
    pub fn new(actions: &[u32], initial: f64, settings: &Settings) -> Self {
        let known = settings.known.filter(|_| settings.agent == Agent::RMax).unwrap_or(1);
        let planner = Planner::new(actions, initial, known, settings);
        Self { planner, settings: *settings, initial, credit: 0, backups: 0 }
    }
}

impl<R: Rows> Mind for Sweeping<R> {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.planner.table.choose(state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.planner.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, _: &Now) {
        self.planner.record(step);
        self.credit += i64::from(self.settings.planning);
        while self.credit > 0
            && let Some((state, change)) = self.planner.pop()
        {
            let spent = self.planner.tell(state, change);
            self.credit -= spent as i64;
            self.backups += spent as u64;
        }
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        totals.backups = self.backups;
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        let Planner { table, experience, .. } = &self.planner;
        match self.settings.agent {
            Agent::RMax => experience.solve(table, self.settings.discount, self.initial, false),
            _ => Ok(table.estimate()),
        }
    }
}

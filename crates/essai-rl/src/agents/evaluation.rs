//! Agents that learn the state values of a fixed policy.

use essai_mdp::memory::prefetch;
use rand::Rng;

use super::trajectory::Trajectory;
use super::{Mind, Now, Transition};
use crate::simulator::below;
use crate::table::{Cell, filled};
use crate::{Error, Estimate, Generator, MAX_LANES};

pub(crate) struct Td0 {
    cells: Vec<Cell>,
    /// Empty if no state has a choice.
    actions: Vec<u32>,
}

impl Td0 {
    pub fn new(actions: &[u32], value: f64) -> Self {
        let mut cells = filled(Cell { value, visits: 0 }, actions.len());
        cells[actions.len() - 1].value = 0.0;
        let any_choice = actions.iter().any(|&count| count > 1);
        Self { cells, actions: if any_choice { actions.to_vec() } else { Vec::new() } }
    }
}

impl Mind for Td0 {
    #[inline(always)]
    fn act(&mut self, _: usize, state: usize, _: &Now, rng: &mut Generator) -> usize {
        self.actions.get(state).map_or(0, |&count| below(rng.next_u32(), count) as usize)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        prefetch(&self.cells, step.next);
    }

    #[inline(always)]
    fn learn(&mut self, _: usize, step: Transition, now: &Now, _: &mut Generator) {
        let target = step.reward + now.discount * self.cells[step.next].value;
        self.cells[step.state].nudge(target, now);
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        let (values, updates) =
            self.cells.iter().map(|cell| (cell.value, cell.visits as f64)).unzip();
        Ok(Estimate { values, updates, ..Estimate::default() })
    }
}

/// The forward view of TD(λ), whose cost a step does not grow with λ as that of traces does.
pub(crate) struct TdLambda {
    base: Td0,
    lambda: f64,
    trajectories: [Trajectory; MAX_LANES],
}

impl TdLambda {
    pub fn new(actions: &[u32], value: f64, lambda: f64) -> Self {
        Self { base: Td0::new(actions, value), lambda, trajectories: Trajectory::for_lanes() }
    }

    fn unwind(&mut self, lane: usize, last: usize, now: Now) {
        let (near, far) = (now.discount * (1.0 - self.lambda), now.discount * self.lambda);
        let mut next_value = self.base.cells[last].value;
        let mut target = next_value;
        let cells = &mut self.base.cells[..];
        for (state, _, reward) in self.trajectories[lane].unwind() {
            target = reward + near * next_value + far * target;
            let cell = &mut cells[state];
            next_value = cell.value;
            cell.nudge(target, &now);
        }
    }
}

impl Mind for TdLambda {
    #[inline(always)]
    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.base.act(lane, state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.base.foresee(step);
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
        self.base.estimate()
    }
}

/// Monte Carlo evaluation at the rate 1/n, which is the plain mean of a state's returns. Adding
/// them up is quicker than moving towards each.
pub(crate) struct MeanReturn {
    /// Each cell has a sum in place of its value.
    base: Td0,
    initial: f64,
    trajectories: [Trajectory; MAX_LANES],
}

impl MeanReturn {
    pub fn new(actions: &[u32], initial: f64) -> Self {
        Self { base: Td0::new(actions, 0.0), initial, trajectories: Trajectory::for_lanes() }
    }

    fn value(&self, state: usize) -> f64 {
        match self.base.cells[state] {
            _ if state + 1 == self.base.cells.len() => 0.0,
            Cell { visits: 0, .. } => self.initial,
            Cell { value, visits } => value / visits as f64,
        }
    }
}

impl Mind for MeanReturn {
    #[inline(always)]
    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.base.act(lane, state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.base.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now, _: &mut Generator) {
        if self.trajectories[lane].push(step) {
            self.close(lane, step.next, now);
        }
    }

    fn close(&mut self, lane: usize, last: usize, now: &Now) {
        let (mut target, discount) = (self.value(last), now.discount);
        let cells = &mut self.base.cells[..];
        for (state, _, reward) in self.trajectories[lane].unwind() {
            target = reward + discount * target;
            cells[state].value += target;
            cells[state].visits += 1;
        }
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        let values = (0..self.base.cells.len()).map(|state| self.value(state)).collect();
        Ok(Estimate { values, ..self.base.estimate()? })
    }
}

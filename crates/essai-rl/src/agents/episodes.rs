//! Learning that waits until an episode has stopped, and its returns are known.

use super::{Mind, Now, Transition};
use crate::{Error, Estimate, Generator, MAX_LANES};

/// A very long episode is learnt from in parts of this length, to bound the memory.
const LONGEST: usize = 1 << 16;

/// A state, the action taken there and its reward.
type Step = (u32, u32, f64);

pub(super) struct Episode<'a> {
    steps: &'a [Step],
    /// The state that it stopped in.
    pub last: usize,
}

impl Episode<'_> {
    /// Each step's state, action and reward, from the last to the first.
    #[inline(always)]
    pub fn backwards(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.steps
            .iter()
            .rev()
            .map(|&(state, action, paid)| (state as usize, action as usize, paid))
    }
}

/// Acts as `base` does, but has `lesson` teach it whole episodes in the place of single steps.
pub(super) struct ByEpisode<M, F> {
    base: M,
    lesson: F,
    steps: [Vec<Step>; MAX_LANES],
}

impl<M: Mind, F: Fn(&mut M, Episode, &Now)> ByEpisode<M, F> {
    pub fn new(base: M, lesson: F) -> Self {
        Self { base, lesson, steps: [const { Vec::new() }; MAX_LANES] }
    }
}

impl<M: Mind, F: Fn(&mut M, Episode, &Now)> Mind for ByEpisode<M, F> {
    #[inline(always)]
    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize {
        self.base.act(lane, state, now, rng)
    }

    #[inline(always)]
    fn foresee(&self, step: Transition) {
        self.base.foresee(step);
    }

    #[inline(always)]
    fn learn(&mut self, lane: usize, step: Transition, now: &Now) {
        self.steps[lane].push((step.state as u32, step.action as u32, step.reward));
        if self.steps[lane].len() == LONGEST {
            self.close(lane, step.next, now);
        }
    }

    #[inline(never)]
    fn close(&mut self, lane: usize, last: usize, now: &Now) {
        (self.lesson)(&mut self.base, Episode { steps: &self.steps[lane], last }, now);
        self.steps[lane].clear();
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        self.base.estimate()
    }
}

use super::Transition;
use crate::MAX_LANES;

/// The steps of an episode, kept until its returns are known.
pub(super) struct Trajectory(Vec<(u32, u32, f64)>);

impl Trajectory {
    /// A very long episode is learnt from in parts of this length, to bound the memory.
    const LONGEST: usize = 1 << 16;

    pub fn for_lanes() -> [Self; MAX_LANES] {
        std::array::from_fn(|_| Self(Vec::new()))
    }

    /// Keeps a step, and says whether the trajectory is now full.
    #[inline(always)]
    pub fn push(&mut self, step: Transition) -> bool {
        self.0.push((step.state as u32, step.action as u32, step.reward));
        self.0.len() == Self::LONGEST
    }

    /// Takes out each step's state, action and reward, from the last to the first.
    #[inline(always)]
    pub fn unwind(&mut self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0.drain(..).rev().map(|(state, action, paid)| (state as usize, action as usize, paid))
    }
}

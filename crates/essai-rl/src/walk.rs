//! The loop that every agent shares: act, see what happens, learn.
//!
//! One episode is a chain in which each look-up waits for the last. Several episodes, in *lanes*,
//! therefore take their steps in turn, and the processor overlaps their waits.

use crate::agents::{Mind, Now, Transition};
use crate::{Error, Generator, MAX_LANES, MAX_REWARD, Next, Simulator, Totals};

/// From this many pairs, the tables outgrow the processor's nearer caches.
pub(crate) const FAR: usize = 20_000;

/// One episode under way.
#[derive(Clone, Copy, Default)]
struct Lane {
    /// The latest step, whose `next` is where the episode stands.
    step: Transition,
    /// The round at which it is cut.
    deadline: u64,
    earned: f64,
}

/// A simulator, and where the run stands in it.
pub(crate) struct Walk<S> {
    pub simulator: S,
    pub totals: Totals,
    rng: Generator,
    lanes: Vec<Lane>,
    /// The lanes that need a new episode, a bit each.
    idle: u64,
    round: u64,
    time_limit: u64,
    far: bool,
}

impl<S: Simulator> Walk<S> {
    pub fn new(
        simulator: S,
        rng: Generator,
        lanes: usize,
        time_limit: Option<u64>,
        pairs: usize,
    ) -> Self {
        Self {
            simulator,
            totals: Totals::default(),
            rng,
            lanes: vec![Lane::default(); lanes],
            idle: u64::MAX >> (MAX_LANES - lanes),
            round: 0,
            time_limit: time_limit.unwrap_or(u64::MAX / 2),
            far: pairs >= FAR,
        }
    }

    pub fn lanes(&self) -> u64 {
        self.lanes.len() as u64
    }
}

/// A [`Mind`] with the loop compiled around it.
pub(crate) trait Driven<S>: Mind {
    /// Takes `steps` steps, but stops as soon as `episodes` have been done in all.
    fn drive(
        &mut self,
        walk: &mut Walk<S>,
        steps: u64,
        episodes: u64,
        now: Now,
    ) -> Result<(), Error>;

    /// Learns what there is to learn from the episodes that the end of the run leaves unfinished.
    fn wind_up(&mut self, walk: &mut Walk<S>, now: Now);
}

impl<S: Simulator, M: Mind> Driven<S> for M {
    fn drive(
        &mut self,
        walk: &mut Walk<S>,
        steps: u64,
        episodes: u64,
        now: Now,
    ) -> Result<(), Error> {
        let Walk { simulator, totals, lanes, .. } = walk;
        // Locals stay in registers.
        let (mut rng, mut idle, mut round, mut left) =
            (walk.rng.clone(), walk.idle, walk.round, steps);
        let end = simulator.states();
        while left > 0 && totals.episodes < episodes {
            for at in bits(idle) {
                lanes[at].step.next = known(simulator.start(&mut rng), end)?;
                lanes[at].deadline = round + walk.time_limit;
            }
            let width = lanes.len().min(MAX_LANES).min(left as usize);
            (idle, round, left) = (0, round + 1, left - width as u64);
            for (at, Lane { step, .. }) in lanes[..width].iter_mut().enumerate() {
                (step.state, step.action) = (step.next, self.act(at, step.next, &now, &mut rng));
            }
            if walk.far {
                lanes[..width]
                    .iter()
                    .for_each(|lane| simulator.foresee(lane.step.state, lane.step.action));
            }
            for (at, lane) in lanes[..width].iter_mut().enumerate() {
                let Transition { state, action, .. } = lane.step;
                let (reward, outcome) = simulator.step(state, action, &mut rng);
                let (ended, next) = match outcome {
                    Next::State(next) | Next::Cut(next) => (false, next),
                    Next::End => (true, 0),
                };
                if !(..=MAX_REWARD).contains(&reward.abs()) {
                    return Err(Error::Reward { state, action, reward });
                }
                let next = known(next, end)? + usize::from(ended) * end;
                (lane.step.reward, lane.step.next) = (reward, next);
                lane.earned += reward;
                let cut = matches!(outcome, Next::Cut(_)) | (lane.deadline == round);
                idle |= u64::from(ended | cut) << at;
            }
            if walk.far {
                lanes[..width].iter().for_each(|lane| self.foresee(lane.step));
            }
            for (at, lane) in lanes[..width].iter().enumerate() {
                self.learn(at, lane.step, &now, &mut rng);
            }
            for at in bits(idle) {
                self.close(at, lanes[at].step.next, &now);
                totals.finished_reward += std::mem::take(&mut lanes[at].earned);
                totals.episodes += 1;
            }
        }
        totals.steps += steps - left;
        totals.reward = totals.finished_reward + lanes.iter().map(|lane| lane.earned).sum::<f64>();
        (walk.rng, walk.idle, walk.round) = (rng, idle, round);
        Ok(())
    }

    fn wind_up(&mut self, walk: &mut Walk<S>, now: Now) {
        for (at, lane) in walk.lanes.iter().enumerate() {
            self.close(at, lane.step.next, &now);
        }
    }
}

/// The positions of the bits that are set.
#[inline(always)]
fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

#[inline(always)]
fn known(state: usize, states: usize) -> Result<usize, Error> {
    if state < states { Ok(state) } else { Err(Error::UnknownState { state, last: states - 1 }) }
}

/// Asks for an item to be brought near, without waiting for it.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(items: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has this instruction, which reads nothing and faults at no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(at).cast());
    }
}

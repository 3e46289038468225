//! The loop that every agent shares: act, see what happens, learn.
//!
//! One episode is a chain in which each look-up waits for the last. Several episodes, in *lanes*,
//! therefore take their steps in turn, and the processor overlaps their waits. Lanes open one by
//! one, so that the episodes under way are always few beside those already learnt from.

use crate::agents::{Mind, Now, Transition};
use crate::{Error, Generator, MAX_LANES, MAX_REWARD, Next, Simulator, Totals};

/// From this many pairs, the tables outgrow the processor's nearer caches.
pub(crate) const FAR: usize = 20_000;

/// Another lane opens each time that this many episodes have stopped.
const EPISODES_A_LANE: u64 = 20;

/// One episode under way.
#[derive(Clone, Copy, Default)]
struct Lane {
    /// The latest step, whose `next` is where the episode stands.
    step: Transition,
    /// The round at which it is cut.
    deadline: u64,
    earned: f64,
}

impl Lane {
    /// Takes a step, and says whether the simulator stopped the episode.
    #[inline(always)]
    fn advance(
        &mut self,
        simulator: &mut impl Simulator,
        action: usize,
        rng: &mut Generator,
    ) -> Result<bool, Error> {
        let (state, end) = (self.step.next, simulator.states());
        let (reward, outcome) = simulator.step(state, action, rng);
        let (ended, next) = match outcome {
            Next::State(next) | Next::Cut(next) => (false, next),
            Next::End => (true, end),
        };
        if !simulator.is_checked() {
            check_reward(state, action, reward)?;
            known(if ended { 0 } else { next }, end)?;
        }
        self.step = Transition { state, action, reward, next };
        self.earned += reward;
        Ok(ended | matches!(outcome, Next::Cut(_)))
    }
}

#[inline(always)]
pub(crate) fn check_reward(state: usize, action: usize, reward: f64) -> Result<(), Error> {
    if reward.abs() <= MAX_REWARD { Ok(()) } else { Err(Error::Reward { state, action, reward }) }
}

/// A simulator, and where the run stands in it.
pub(crate) struct Walk<S> {
    pub simulator: S,
    pub totals: Totals,
    rng: Generator,
    /// Those that are open.
    lanes: Vec<Lane>,
    most_lanes: usize,
    /// The lanes that need a new episode, a bit each.
    idle: u64,
    round: u64,
    /// No lane's deadline comes before this round.
    alarm: u64,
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
            lanes: vec![Lane::default()],
            most_lanes: lanes,
            idle: 1,
            round: 0,
            alarm: 1,
            time_limit: time_limit.unwrap_or(u64::MAX / 2),
            far: pairs >= FAR,
        }
    }

    /// Opens the lanes that the episodes so far allow, and gives the number that are open.
    pub fn open_lanes(&mut self) -> u64 {
        let allowed = (1 + self.totals.episodes / EPISODES_A_LANE).min(self.most_lanes as u64);
        while (self.lanes.len() as u64) < allowed {
            self.idle |= 1 << self.lanes.len();
            self.lanes.push(Lane::default());
        }
        allowed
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
            let busy = &mut lanes[..width];
            if walk.far {
                for (at, Lane { step, .. }) in busy.iter_mut().enumerate() {
                    step.action = self.act(at, step.next, &now, &mut rng);
                }
                busy.iter().for_each(|lane| simulator.foresee(lane.step.next, lane.step.action));
                for (at, lane) in busy.iter_mut().enumerate() {
                    idle |= u64::from(lane.advance(simulator, lane.step.action, &mut rng)?) << at;
                }
            } else {
                for (at, lane) in busy.iter_mut().enumerate() {
                    let action = self.act(at, lane.step.next, &now, &mut rng);
                    idle |= u64::from(lane.advance(simulator, action, &mut rng)?) << at;
                }
            }
            if round >= walk.alarm {
                walk.alarm = round + walk.time_limit;
                for (at, lane) in busy.iter().enumerate() {
                    idle |= u64::from(lane.deadline == round) << at;
                    if lane.deadline > round {
                        walk.alarm = walk.alarm.min(lane.deadline);
                    }
                }
            }
            if walk.far {
                lanes[..width].iter().for_each(|lane| self.foresee(lane.step));
            }
            for (at, lane) in lanes[..width].iter().enumerate() {
                self.arrive(at, lane.step.next, &now, &mut rng);
            }
            for (at, lane) in lanes[..width].iter().enumerate() {
                self.learn(at, lane.step, &now, &mut rng);
            }
            self.reflect(width, &now, &mut rng);
            for at in bits(idle) {
                self.close(at, lanes[at].step.next, &now);
                totals.finished_reward += std::mem::take(&mut lanes[at].earned);
                totals.episodes += 1;
                totals.ended += u64::from(lanes[at].step.next == end);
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

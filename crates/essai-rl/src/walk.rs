//! The loop that every agent shares: act, see what happens, learn.
//!
//! One episode is a chain in which each look-up waits for the last. Several episodes, in *lanes*,
//! therefore take their steps in turn, and the processor overlaps their waits. Lanes open one by
//! one, so that the episodes under way are always few beside those already learnt from.

use crate::agents::{Now, Rounds, Transition};
use crate::{Error, Generator, MAX_LANES, MAX_REWARD, Next, Simulator, Totals};

/// From this many pairs, the tables outgrow the processor's nearer caches.
pub(crate) const FAR: usize = 20_000;

/// Another lane opens each time that this many episodes have stopped.
const EPISODES_A_LANE: u64 = 20;

/// The task, as an agent's loop sees it.
pub(crate) trait Course {
    /// Takes each lane's step, and gives the lanes whose episode has stopped, a bit each.
    fn advance(&mut self, lanes: &mut [Transition], rng: &mut Generator) -> Result<u64, Error>;
}

/// A simulator, with each lane's clock and earnings.
struct Timed<S> {
    simulator: S,
    far: bool,
    /// What each lane's episode has been paid.
    earned: [f64; MAX_LANES],
    /// The round at which each is cut.
    deadlines: [u64; MAX_LANES],
    round: u64,
    /// No lane's deadline comes before this round.
    alarm: u64,
    time_limit: u64,
}

impl<S> Timed<S> {
    /// The lanes whose time is up.
    #[inline(never)]
    fn ring(&mut self, width: usize) -> u64 {
        let (deadlines, round) = (&self.deadlines[..width], self.round);
        let later = deadlines.iter().copied().filter(|&deadline| deadline > round);
        self.alarm = later.fold(round + self.time_limit, u64::min);
        deadlines.iter().rfold(0, |due, &deadline| 2 * due + u64::from(deadline == round))
    }
}

impl<S: Simulator> Course for Timed<S> {
    fn advance(&mut self, lanes: &mut [Transition], rng: &mut Generator) -> Result<u64, Error> {
        let (simulator, earned) = (&mut self.simulator, &mut self.earned[..lanes.len()]);
        if self.far {
            lanes.iter().rev().for_each(|step| simulator.foresee(step.state, step.action));
        }
        // A copy stays in registers.
        let (end, mut local, mut stopped) = (simulator.states(), rng.clone(), 0);
        for (step, earned) in lanes.iter_mut().zip(earned).rev() {
            let (reward, outcome) = simulator.step(step.state, step.action, &mut local);
            let (ended, next) = match outcome {
                Next::State(next) | Next::Cut(next) => (false, next),
                Next::End => (true, end),
            };
            if !simulator.is_checked() {
                check_reward(step.state, step.action, reward)?;
                known(if ended { 0 } else { next }, end)?;
            }
            (step.reward, step.next) = (reward, next);
            *earned += reward;
            stopped = 2 * stopped + u64::from(ended | matches!(outcome, Next::Cut(_)));
        }
        (*rng, self.round) = (local, self.round + 1);
        Ok(if self.round >= self.alarm { stopped | self.ring(lanes.len()) } else { stopped })
    }
}

#[inline(always)]
pub(crate) fn check_reward(state: usize, action: usize, reward: f64) -> Result<(), Error> {
    if reward.abs() <= MAX_REWARD { Ok(()) } else { Err(Error::Reward { state, action, reward }) }
}

/// A simulator, and where the run stands in it.
pub(crate) struct Walk<S> {
    course: Timed<S>,
    pub totals: Totals,
    rng: Generator,
    /// The latest step of each lane that is open, whose `next` is where its episode stands.
    lanes: Vec<Transition>,
    most_lanes: usize,
    /// The lanes that need a new episode, a bit each.
    idle: u64,
}

impl<S: Simulator> Walk<S> {
    pub fn new(
        simulator: S,
        rng: Generator,
        lanes: usize,
        time_limit: Option<u64>,
        pairs: usize,
    ) -> Self {
        let course = Timed {
            simulator,
            far: pairs >= FAR,
            earned: [0.0; MAX_LANES],
            deadlines: [0; MAX_LANES],
            round: 0,
            alarm: 1,
            time_limit: time_limit.unwrap_or(u64::MAX / 2),
        };
        Self {
            course,
            totals: Totals::default(),
            rng,
            lanes: vec![Transition::default()],
            most_lanes: lanes,
            idle: 1,
        }
    }

    pub fn into_simulator(self) -> S {
        self.course.simulator
    }

    /// Opens the lanes that the episodes so far allow, and gives the number that are open.
    pub fn open_lanes(&mut self) -> u64 {
        let allowed = (1 + self.totals.episodes / EPISODES_A_LANE).min(self.most_lanes as u64);
        while (self.lanes.len() as u64) < allowed {
            self.idle |= 1 << self.lanes.len();
            self.lanes.push(Transition::default());
        }
        allowed
    }

    pub fn lanes(&self) -> &[Transition] {
        &self.lanes
    }

    /// Takes `steps` steps, but stops as soon as `episodes` have been done in all.
    pub fn drive(
        &mut self,
        mind: &mut dyn Rounds,
        steps: u64,
        episodes: u64,
        now: &Now,
    ) -> Result<(), Error> {
        let Self { course, totals, lanes, rng, idle, .. } = self;
        let (end, mut left) = (course.simulator.states(), steps);
        while left > 0 && totals.episodes < episodes {
            for lane in bits(*idle) {
                lanes[lane].next = known(course.simulator.start(rng), end)?;
                course.deadlines[lane] = course.round + course.time_limit;
            }
            // Only the last round of a run leaves lanes out.
            let (width, before) = ((lanes.len() as u64).min(left), course.round);
            let (busy, begun) = (&mut lanes[..width as usize], *idle & (u64::MAX >> (64 - width)));
            *idle = mind.play(course, busy, begun, left / width, now, rng)?;
            left -= (course.round - before) * width;
            for lane in bits(*idle) {
                totals.finished_reward += std::mem::take(&mut course.earned[lane]);
                totals.episodes += 1;
                totals.ended += u64::from(busy[lane].next == end);
            }
        }
        totals.steps += steps - left;
        totals.reward = totals.finished_reward + course.earned[..lanes.len()].iter().sum::<f64>();
        Ok(())
    }
}

/// The positions of the bits that are set.
#[inline(always)]
pub(crate) fn bits(mut set: u64) -> impl Iterator<Item = usize> {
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

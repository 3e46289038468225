//! A run: an agent, a simulator and the schedules.

use rand::{Rng, SeedableRng};

use crate::agents::{self, Now, Rounds};
use crate::walk::Walk;
use crate::{Error, Generator, MAX_PAIRS, Settings, Simulator};

/// What a learner believes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Each state's best action; empty for an agent that only evaluates.
    pub policy: Vec<usize>,
    /// Each state's value.
    pub values: Vec<f64>,
    /// The values of state 0's actions, then of state 1's, and so on; empty if it keeps none.
    pub q_values: Vec<f64>,
    /// The updates that each state's estimates have had.
    pub updates: Vec<f64>,
}

/// What a run has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// Real steps.
    pub steps: u64,
    /// Episodes that have ended or been cut.
    pub episodes: u64,
    /// Those of them that ended.
    pub ended: u64,
    /// The plain sum of all rewards.
    pub reward: f64,
    /// The part of it that those episodes earned.
    pub finished_reward: f64,
    /// Action values updated from a learnt model. Solving one outright is not counted.
    pub backups: u64,
    /// The steps at which the arbiter planned, or the times that a learnt model was solved.
    pub plans: u64,
}

/// An agent at work on a simulator.
pub struct Learner<S> {
    mind: Box<dyn Rounds>,
    walk: Walk<S>,
    settings: Settings,
}

impl<S: Simulator> Learner<S> {
    /// A learner that has seen nothing yet. It seeds a generator of its own from `rng`.
    pub fn new(simulator: S, settings: Settings, rng: &mut impl Rng) -> Result<Self, Error> {
        settings.check()?;
        let mut actions = count_actions(&simulator)?;
        let pairs = actions.iter().sum::<u32>() as usize;
        let side_by_side = simulator.is_stateless() && settings.episodes.is_none();
        let lanes = if side_by_side { settings.lanes } else { 1 };
        let settings = Settings { known: Some(settings.known_after(pairs)), lanes, ..settings };
        // The end of an episode is one more state, worth nothing, so that no update needs a branch.
        actions.push(1);
        let mind = agents::new(&actions, settings.initial_on(&simulator)?, &settings);
        let rng = Generator::from_rng(rng);
        let walk = Walk::new(simulator, rng, lanes, settings.time_limit, pairs);
        Ok(Self { mind, walk, settings })
    }

    /// Learns to the end of the run.
    pub fn run(&mut self) -> Result<(), Error> {
        self.run_until(1.0)
    }

    /// Learns until at least this `share` of the run is done. Where a run pauses, to be watched or
    /// given up, changes nothing in its course.
    pub fn run_until(&mut self, share: f64) -> Result<(), Error> {
        while self.progress() < share && self.progress() < 1.0 {
            self.stretch()?;
        }
        Ok(())
    }

    /// Takes the steps for which the schedules stand still: at most a thousandth of the run, and
    /// one episode if episodes are counted.
    fn stretch(&mut self) -> Result<(), Error> {
        let now = Now::new(&self.settings, self.progress());
        let Self { mind, walk, settings } = self;
        let steps = (settings.steps / 1000).clamp(1, 4096).next_multiple_of(walk.open_lanes());
        let episodes = settings.episodes.map_or(u64::MAX, |_| walk.totals.episodes + 1);
        walk.drive(&mut **mind, steps.min(settings.steps - walk.totals.steps), episodes, &now)?;
        if walk.totals.steps == settings.steps {
            mind.wind_up(walk.lanes(), &now);
        }
        mind.rest(&mut walk.totals)
    }

    /// The share of the run that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let Totals { steps, episodes, .. } = self.walk.totals;
        let by_episodes = self.settings.episodes.map_or(0.0, |all| episodes as f64 / all as f64);
        by_episodes.max(steps as f64 / self.settings.steps as f64)
    }

    /// What the run has done so far.
    pub fn totals(&self) -> Totals {
        self.walk.totals
    }

    /// The greedy policy and the values, as they stand.
    ///
    /// Certainty equivalence and R-max solve their learnt model for this, among the actions that
    /// they have tried and with no optimism.
    pub fn estimate(&self) -> Result<Estimate, Error> {
        let mut estimate = self.mind.estimate()?;
        // The last entries are for the end of an episode.
        estimate.policy.pop();
        for entries in [&mut estimate.values, &mut estimate.q_values, &mut estimate.updates] {
            entries.pop();
        }
        Ok(estimate)
    }

    /// Gives the simulator back.
    pub fn into_simulator(self) -> S {
        self.walk.into_simulator()
    }
}

fn count_actions(simulator: &impl Simulator) -> Result<Vec<u32>, Error> {
    if !(1..=MAX_PAIRS).contains(&simulator.states()) {
        return Err(Error::Size);
    }
    let mut room = MAX_PAIRS;
    let count = |state| match simulator.actions(state) {
        0 => Err(Error::NoAction(state)),
        count => {
            room = room.checked_sub(count).ok_or(Error::Size)?;
            Ok(count as u32)
        }
    };
    (0..simulator.states()).map(count).collect()
}

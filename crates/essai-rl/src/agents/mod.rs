//! The agents. [`Agent`](crate::Agent) gives the equation of each.

mod actor;
mod arbiter;
mod certain;
mod chain;
mod dyna;
mod evaluation;
mod experience;
mod planner;
mod solving;
mod sweeping;
mod trajectory;
mod values;

pub(crate) use actor::{ActorCritic, Reinforce};
pub(crate) use arbiter::Arbiter;
pub(crate) use certain::Certain;
pub(crate) use dyna::Dyna;
pub(crate) use evaluation::{MeanReturn, Td0, TdLambda};
pub(crate) use sweeping::Sweeping;
pub(crate) use values::{DoubleQ, ExpectedSarsa, MonteCarlo, QLearning, Sarsa};

use crate::simulator::DRAWS;
use crate::{Error, Estimate, Generator, Rule, Settings, Totals};

/// The settings as their schedules have them at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub discount: f64,
    pub alpha: f64,
    pub decay: f64,
    pub actor_rate: f64,
    pub rule: Rule<f64>,
    pub epsilon: f64,
    /// ε, as the number of 32-bit draws that explore.
    pub explore: u64,
}

impl Now {
    pub fn new(settings: &Settings, share: f64) -> Self {
        let rule = settings.rule.at(share);
        let epsilon = if let Rule::EpsilonGreedy(epsilon) = rule { epsilon } else { 0.0 };
        Self {
            discount: settings.discount,
            alpha: settings.alpha.at(share),
            decay: settings.alpha_decay,
            actor_rate: settings.actor_rate.at(share),
            rule,
            epsilon,
            explore: (epsilon * DRAWS) as u64,
        }
    }
}

/// One real step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Transition {
    pub state: usize,
    pub action: usize,
    pub reward: f64,
    /// The state after the simulator's last stands for a true end, never for a time limit.
    pub next: usize,
}

/// The part of a learner that differs from one agent to the next.
pub(crate) trait Mind {
    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize;

    /// Fetches from memory what learning from `step` will need.
    fn foresee(&self, step: Transition);

    /// The episode of `lane` has reached `state`, and is about to be learnt from.
    fn arrive(&mut self, _lane: usize, _state: usize, _now: &Now, _rng: &mut Generator) {}

    fn learn(&mut self, lane: usize, step: Transition, now: &Now, rng: &mut Generator);

    /// Each of this many lanes has been learnt from once more.
    fn reflect(&mut self, _lanes: usize, _now: &Now, _rng: &mut Generator) {}

    /// The episode of `lane` has stopped in the state `last`.
    fn close(&mut self, _lane: usize, _last: usize, _now: &Now) {}

    /// Called between stretches of steps, for work that is done seldom and to report on planning.
    fn rest(&mut self, _totals: &mut Totals) -> Result<(), Error> {
        Ok(())
    }

    fn estimate(&self) -> Result<Estimate, Error>;
}

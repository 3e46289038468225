//! The agents. [`Agent`](crate::Agent) gives the equation of each.

mod actor;
mod arbiter;
mod certain;
mod chain;
mod dyna;
mod episodes;
mod evaluation;
mod experience;
mod planner;
mod rounds;
mod solving;
mod sweeping;
mod values;

pub(crate) use rounds::Rounds;

use self::actor::ActorCritic;
use self::arbiter::Arbiter;
use self::certain::Certain;
use self::dyna::Dyna;
use self::episodes::ByEpisode;
use self::evaluation::Evaluator;
use self::rounds::Staged;
use self::sweeping::Sweeping;
use self::values::{DoubleQ, ExpectedSarsa, QLearning, Sarsa};
use crate::simulator::DRAWS;
use crate::table::{Narrow, Rows, Wide};
use crate::walk::FAR;
use crate::{Agent, Error, Estimate, Generator, Rule, Settings, Totals};

/// The agent of `settings`, for states that offer these numbers of `actions`. The last is the end
/// of an episode.
pub(crate) fn new(actions: &[u32], initial: f64, settings: &Settings) -> Box<dyn Rounds> {
    let plans = matches!(settings.agent, Agent::DynaQ | Agent::PrioritisedSweeping | Agent::RMax);
    match actions.iter().max() {
        // A lone episode waits for each choice, and a best action that is known comes sooner.
        _ if settings.lanes == 1 && !plans => with_rows::<Wide>(actions, initial, settings),
        Some(..=4) => with_rows::<Narrow<4>>(actions, initial, settings),
        Some(..=6) => with_rows::<Narrow<6>>(actions, initial, settings),
        Some(..=8) => with_rows::<Narrow<8>>(actions, initial, settings),
        _ => with_rows::<Wide>(actions, initial, settings),
    }
}

fn with_rows<R: Rows>(actions: &[u32], initial: f64, settings: &Settings) -> Box<dyn Rounds> {
    let averages = settings.alpha.ends() == [1.0; 2] && settings.alpha_decay == 1.0;
    match settings.agent {
        Agent::MonteCarloEvaluation if averages => {
            let base = Evaluator::summing(actions, initial);
            staged(ByEpisode::new(base, Evaluator::add_returns), actions)
        }
        Agent::MonteCarloEvaluation => td_lambda(actions, initial, 1.0),
        Agent::Td0 => staged(Evaluator::new(actions, initial), actions),
        Agent::TdLambda => td_lambda(actions, initial, settings.lambda),
        Agent::MonteCarlo => {
            let base = QLearning::<R>::new(actions, initial);
            staged(ByEpisode::new(base, QLearning::learn_returns), actions)
        }
        Agent::Sarsa => staged(Sarsa::<R>::new(actions, initial), actions),
        Agent::ExpectedSarsa => staged(ExpectedSarsa::<R>::new(actions, initial), actions),
        Agent::QLearning => staged(QLearning::<R>::new(actions, initial), actions),
        Agent::DoubleQLearning => staged(DoubleQ::<R>::new(actions, initial), actions),
        Agent::ActorCritic => staged(ActorCritic::new(actions, initial), actions),
        Agent::Reinforce => {
            let base = ActorCritic::new(actions, initial);
            staged(ByEpisode::new(base, ActorCritic::learn_returns), actions)
        }
        Agent::CertaintyEquivalence => {
            staged(Certain::<R>::new(actions, initial, settings), actions)
        }
        Agent::DynaQ => staged(Dyna::<R>::new(actions, initial, settings), actions),
        Agent::PrioritisedSweeping | Agent::RMax => {
            staged(Sweeping::<R>::new(actions, initial, settings), actions)
        }
        Agent::Arbiter => staged(Arbiter::<R>::new(actions, initial, settings), actions),
    }
}

fn td_lambda(actions: &[u32], initial: f64, lambda: f64) -> Box<dyn Rounds> {
    let mind = ByEpisode::new(Evaluator::new(actions, initial), move |base, episode, now| {
        base.learn_lambda_returns(episode, lambda, now);
    });
    staged(mind, actions)
}

fn staged(mind: impl Mind + Send + 'static, actions: &[u32]) -> Box<dyn Rounds> {
    Box::new(Staged(mind, actions.iter().sum::<u32>() as usize >= FAR))
}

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
trait Mind {
    /// An episode of `lane` begins in `state`.
    fn begin(&mut self, _lane: usize, _state: usize, _now: &Now, _rng: &mut Generator) {}

    fn act(&mut self, lane: usize, state: usize, now: &Now, rng: &mut Generator) -> usize;

    /// Fetches from memory what learning from `step` will need.
    fn foresee(&self, step: Transition);

    /// The episode of `lane` has reached `state`, and is about to be learnt from.
    fn arrive(&mut self, _lane: usize, _state: usize, _now: &Now, _rng: &mut Generator) {}

    fn learn(&mut self, lane: usize, step: Transition, now: &Now);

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

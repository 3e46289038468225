//! Exact solvers. Each criterion has its certificate; the methods only propose values for it.

mod average;
mod bellman;
mod discounted;
mod end_components;
mod error;
mod evaluation;
mod gauss_seidel;
mod graph;
mod horizon;
mod in_place;
mod monitor;
mod plateau;
mod regroup;
mod schedule;
mod screen;
mod search;
mod settings;
mod shared;
mod shortest_path;
mod total;
mod vector;

use std::ops::ControlFlow;

pub use error::SolveError;
use monitor::Monitor;
pub use monitor::Progress;
pub use settings::{Criterion, MAX_HORIZON, MAX_STAGE_VALUES, Method, Settings, Tolerance};

use crate::{Model, Policy};

/// Why a solver stopped with an answer. Any other reason is a [`SolveError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The error bound came within the tolerance.
    Converged,
    /// Backward induction reached the first stage.
    Horizon,
}

/// The values and actions at one stage of a finite horizon.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stage {
    /// Each state's value with the remaining steps to go.
    pub values: Vec<f64>,
    /// Each state's action.
    pub policy: Vec<usize>,
}

/// An answer with its evidence. The bounds allow for rounding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// Each state's optimal expected reward, or cost: per step for the average, and at the first
    /// stage for a finite horizon.
    pub values: Vec<f64>,
    /// Each state's action, as an index into [`Model::actions`].
    pub policy: Vec<usize>,
    /// No value is further than this from the optimum.
    pub error_bound: f64,
    /// From no state does following the policy lose more than this against the optimum.
    pub loss_bound: f64,
    /// Why the solver stopped.
    pub stop: Stop,
    /// The second and later stages of a finite horizon; only the second, unless they were kept.
    pub later_stages: Vec<Stage>,
    /// For the average, where the model's structure gives all states one gain: how much better
    /// each state is than the first. No bound covers it.
    pub bias: Option<Vec<f64>>,
    /// How the solver got there; thinned after 100 iterations. The last entry has the totals.
    pub history: Vec<Progress>,
}

/// A criterion's answer, in rewards and pairs.
#[derive(Default)]
struct Answer {
    values: Vec<f64>,
    policy: Vec<u32>,
    /// The policy's value also lies within this of `values`.
    error_bound: f64,
    later: Vec<(Vec<f64>, Vec<u32>)>,
    bias: Option<Vec<f64>>,
}

/// Notices a bound that has come down to the rounding errors and no longer falls.
#[derive(Default)]
struct Stall {
    best: Option<f64>,
    rounds: u32,
}

impl Stall {
    fn check(&mut self, bound: f64, floor: f64, tolerance: f64) -> Result<(), SolveError> {
        let best = self.best.get_or_insert(bound);
        if bound < *best * (1.0 - 1e-9) {
            (*best, self.rounds) = (bound, 0);
        } else if bound < 100.0 * floor {
            self.rounds += 1;
        }
        // The floor can halve as the values are centred, but no more.
        if self.rounds > 200 || bound < 2.0 * floor && tolerance < floor / 4.0 {
            let floor = if self.rounds > 200 { *best } else { floor };
            return Err(SolveError::Precision { tolerance, floor });
        }
        Ok(())
    }
}

/// Names the true cause if a relative tolerance failed for being a fraction of next to nothing.
fn blame_zero_values(error: SolveError, asked: Tolerance, rewards: &[f64]) -> SolveError {
    let sizes = rewards.iter().map(|reward| reward.abs()).filter(|&size| size > 0.0);
    let least_reward = sizes.fold(f64::MAX, f64::min);
    match (&error, asked) {
        (
            SolveError::Precision { tolerance, .. } | SolveError::LongEpisodes { tolerance },
            Tolerance::Relative(fraction),
        ) if tolerance / fraction < 1e-3 * least_reward => SolveError::RelativeToZero,
        _ => error,
    }
}

/// Finds the optimal values and a policy.
///
/// Large models use the current rayon pool, whose size never changes the result.
pub fn solve(model: &Model, settings: &Settings) -> Result<Solution, SolveError> {
    solve_with(model, settings, |_| ControlFlow::Continue(()))
}

/// Like [`solve`], calling `observer` at the start and every few milliseconds' worth of work, or
/// after each pass over a larger model. It cancels by breaking.
pub fn solve_with(
    model: &Model,
    settings: &Settings,
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Solution, SolveError> {
    settings.check()?;
    let (dynamics, mut settings) = (&model.dynamics, *settings);
    if let Tolerance::Relative(fraction) = settings.tolerance
        && dynamics.reward.iter().all(|&reward| reward == 0.0)
    {
        settings.tolerance = Tolerance::Absolute(fraction);
    }
    let (stop, cap) = match settings.criterion {
        Criterion::Horizon { .. } => (Stop::Horizon, u64::MAX),
        _ => (Stop::Converged, settings.max_sweeps),
    };
    let mut monitor = Monitor::new(dynamics, cap, &mut observer);
    let answer = match settings.criterion {
        Criterion::Total | Criterion::Discounted(1.0) => {
            total::solve(model, &settings, &mut monitor)
        }
        Criterion::Discounted(gamma) => discounted::solve(dynamics, gamma, &settings, &mut monitor),
        Criterion::Horizon { steps, discount } => {
            horizon::solve(dynamics, steps, discount, &settings, &mut monitor)
        }
        Criterion::Average => average::solve(dynamics, &settings, &mut monitor),
    }
    .map_err(|error| blame_zero_values(error, settings.tolerance, &dynamics.reward))?;
    // Adding zero turns the −0 of a cost into 0.
    let signed =
        |values: Vec<f64>| values.into_iter().map(|v| model.sense().sign() * v + 0.0).collect();
    let stage = |(values, pairs): (Vec<f64>, Vec<u32>)| {
        let action = |(state, &pair): (usize, &u32)| model.action_of(state, pair as usize);
        Stage { values: signed(values), policy: pairs.iter().enumerate().map(action).collect() }
    };
    let Stage { values, policy } = stage((answer.values, answer.policy));
    Ok(Solution {
        values,
        policy,
        error_bound: answer.error_bound,
        loss_bound: 2.0 * answer.error_bound,
        stop,
        later_stages: answer.later.into_iter().map(stage).collect(),
        bias: answer.bias.map(signed),
        history: monitor.finish(answer.error_bound),
    })
}

impl Solution {
    /// The policy, in the form that [`Model::under`] takes.
    pub fn to_policy(&self) -> Policy {
        Policy::deterministic(&self.policy)
    }
}

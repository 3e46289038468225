//! The total reward at discount 1: a stochastic shortest path.
//!
//! Sets of states in which a policy can stay for ever at no reward are first merged, each into one
//! state that may also stop for nothing. The certificate is then a pair of vectors:
//!
//! - `U` with `TU < U` in every state. No policy earns more than `U`, and one that never ends
//!   loses without limit.
//! - `L` with `L < T_π L`, for a policy π that is sure to end. It earns at least `L`.
//!
//! `U` is found as the optimum when each step pays a small bonus, and `L` as the value of `U`'s
//! greedy policy when each step pays as much less. The answer lies half way between them.

use super::bellman::noise;
use super::end_components::EndComponents;
use super::evaluation::{Chain, Goal};
use super::graph::{descend, trap};
use super::monitor::{Monitor, sweep_work};
use super::regroup::Quotient;
use super::search::Search;
use super::vector::{Spread, update};
use super::{Answer, Method, Settings, SolveError, Tolerance};
use crate::Model;
use crate::model::Dynamics;
use crate::model::rows::ROUNDOFF;

/// A bonus is lost in rounding unless it is this many times the noise.
const LEAST_BONUS: f64 = 8.0;
/// Attempts to close the gap by a solve, after which it is taken to be rounding.
const REFINEMENTS: usize = 30;

pub(super) fn solve(
    model: &Model,
    settings: &Settings,
    monitor: &mut Monitor,
) -> Result<Answer, SolveError> {
    let dynamics = &model.dynamics;
    let name = |state| model.states().name(state).into_owned();
    let ends = EndComponents::find(dynamics, |pair| dynamics.reward[pair] == 0.0);
    let quotient = Quotient::new(dynamics, &ends, |pair| dynamics.reward[pair], |_| 0.0)
        .map_err(|state| SolveError::NeverEnds { state: name(state) })?;
    let paying = |class: usize| {
        let state = quotient.class.iter().position(|&own| own as usize == class);
        SolveError::PayingLoop { state: name(state.unwrap_or_default()) }
    };
    let answer =
        shortest_path(&quotient.model, settings.method, settings.tolerance, paying, monitor)?;
    let stay =
        |state| dynamics.pairs(state).find(|&pair| ends.inside[pair]).unwrap_or_default() as u32;
    Ok(Answer {
        values: quotient.class.iter().map(|&class| answer.values[class as usize]).collect(),
        policy: quotient.lift(dynamics, &ends, &answer.policy, stay),
        ..answer
    })
}

/// Solves a [`Quotient`]'s model. `paying` makes the error for a state on a loop that pays.
pub(super) fn shortest_path(
    model: &Dynamics,
    method: Method,
    tolerance: Tolerance,
    paying: impl Fn(usize) -> SolveError,
    monitor: &mut Monitor,
) -> Result<Answer, SolveError> {
    let states = model.states();
    let mut policy: Vec<u32> = (0..states).map(|x| descend(model, x, |y| y, |_| true)).collect();
    let mut search = Search::new(model, 1.0, method);
    // The first guess is that episodes last up to a thousand steps.
    let typical_reward = model.reward.iter().fold(0.0, |most, reward| reward.abs().max(most));
    let mut bonus = tolerance.at(typical_reward) / 4096.0;
    let mut lower = vec![0.0; states];
    bound_below(model, &policy, bonus, &mut lower, &mut search, monitor)?;
    loop {
        search.values.copy_from_slice(&lower);
        let (least_bonus, trapped) = bound_above(model, bonus, method, &mut search, monitor)?;
        let (mut size, mut gap) = (Spread::of(&lower).size(), f64::INFINITY);
        if trapped.is_none() {
            policy.copy_from_slice(&search.policy);
            let mut values = search.values.clone();
            lower.copy_from_slice(&values);
            bound_below(model, &policy, bonus, &mut lower, &mut search, monitor)?;
            let widest = values.iter().zip(&lower).fold(0.0, |most, (u, l)| (u - l).max(most));
            size = update(&mut values, |state, upper| upper.midpoint(lower[state])).size();
            gap = widest / 2.0 + 4.0 * ROUNDOFF * (size + widest);
            monitor.now.error_bound = gap;
            if gap <= tolerance.at(size - gap) {
                return Ok(Answer { values, policy, error_bound: gap, ..Answer::default() });
            }
        }
        if bonus <= least_bonus || size == 0.0 && trapped.is_none() {
            let pays = |&state: &usize| model.reward[search.policy[state] as usize] > 0.0;
            let (tolerance, floor) =
                (tolerance.at(size), if gap.is_finite() { gap } else { bonus });
            let witness = trapped.and_then(|class| class.into_iter().find(pays));
            return Err(witness.map_or(SolveError::Precision { tolerance, floor }, &paying));
        }
        bonus *= (tolerance.at(size) / gap / 4.0).clamp(1e-4, 0.25);
    }
}

/// Raises the search's values until they are a `U` and the greedy policy is sure to end, or until
/// that policy is caught in a class of states, which it then gives. As the values rise from below,
/// such a class loses no more than the bonus. Also gives the least bonus that would tell.
fn bound_above(
    model: &Dynamics,
    bonus: f64,
    method: Method,
    search: &mut Search,
    monitor: &mut Monitor,
) -> Result<(f64, Option<Vec<usize>>), SolveError> {
    let evaluates = matches!(method, Method::Auto | Method::PolicyIteration);
    let mut round = 0_u64;
    loop {
        let backup = search.backup(monitor)?;
        monitor.record(backup.residual.width(), monitor.now.error_bound);
        let least_bonus = LEAST_BONUS * backup.noise;
        let bonus = bonus.max(least_bonus);
        let above = backup.residual.high + backup.noise < 0.0;
        round += 1;
        if above || evaluates || round.is_power_of_two() {
            monitor.spend(sweep_work(model) / 2)?;
            let trapped = trap(model, &search.policy);
            if above || trapped.is_some() {
                return Ok((least_bonus, trapped));
            }
        }
        search.offset = -bonus;
        search.advance(&backup, bonus / 4.0, monitor)?;
    }
}

/// Makes `values` an `L` for `policy`, which must be sure to end.
fn bound_below(
    model: &Dynamics,
    policy: &[u32],
    penalty: f64,
    values: &mut [f64],
    search: &mut Search,
    monitor: &mut Monitor,
) -> Result<(), SolveError> {
    let chain = Chain::new(&model.rows, policy, 1.0);
    let rewards: Vec<f64> = policy.iter().map(|&pair| model.reward[pair as usize]).collect();
    let (mut size, mut noisy) = (Spread::of(values).size(), 0.0);
    for _ in 0..REFINEMENTS {
        monitor.spend(chain.work)?;
        let residual =
            chain.apply(&rewards, values, &mut search.image, |x, image| image - values[x]);
        noisy = noise(model, size, residual.size());
        let penalty = penalty.max(LEAST_BONUS * noisy);
        if !(noisy + residual.sum).is_finite() {
            return Err(SolveError::Overflow);
        } else if residual.low > noisy && residual.high <= 2.0 * penalty {
            return Ok(());
        }
        let spread = update(&mut search.image, |_, residual| residual - penalty);
        let goal = Goal { rough: 0.0, fine: penalty / 4.0, budget: u64::MAX };
        let step = search.evaluator.solve(&chain, (&search.image, spread), true, goal, monitor)?.x;
        size = update(values, |state, value| value + step[state]).size();
    }
    Err(SolveError::Precision { tolerance: penalty, floor: noisy })
}

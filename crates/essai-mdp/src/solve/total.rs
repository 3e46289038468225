//! The total reward at discount 1: a stochastic shortest path.
//!
//! Sets of states in which a policy can stay for ever at no reward are first merged, each into one
//! state that may also stop for nothing. Every loop that is left is then paid or charged.

use super::end_components::EndComponents;
use super::monitor::Monitor;
use super::regroup::Quotient;
use super::{Answer, Settings, SolveError, shortest_path};
use crate::Model;

impl Model {
    /// Whether a policy can stay for ever, at no reward, in states where it could do something
    /// else. At discount 1, Bellman's equation then has more than one solution.
    pub fn has_free_loop(&self) -> bool {
        let dynamics = &self.dynamics;
        let ends = EndComponents::find(dynamics, |pair| dynamics.reward[pair] == 0.0);
        let has_choice = |&x: &u32| ends.inside[dynamics.pairs(x as usize)].contains(&false);
        ends.members.iter().flatten().any(has_choice)
    }
}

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
    let answer = shortest_path::solve(
        &quotient.model,
        settings.method,
        settings.tolerance,
        paying,
        monitor,
    )?;
    let stay =
        |state| dynamics.pairs(state).find(|&pair| ends.inside[pair]).unwrap_or_default() as u32;
    Ok(Answer {
        values: quotient.class.iter().map(|&class| answer.values[class as usize]).collect(),
        policy: quotient.lift(dynamics, &ends, &answer.policy, stay),
        ..answer
    })
}

//! Runs a method, and sets its true loss beside the bounds at each iteration.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::bounds::Ledger;
use super::error::{Error, check_finite, check_length, require};
use super::finding::{Mark, RECALLED, RUNAWAY, fingerprint};
use super::method::{Aim, Step};
use super::process::{Exact, Greedy, Process, pair_of};
use super::vector::{distance, largest};
use super::{Errors, Finding, MAX_ITERATIONS, Method, Norm, Points, Problem};
use crate::ModelError;

/// How long to iterate, from where, and in which norm to measure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The number of fits. Only divergence ends them sooner: the bounds go on tightening after the
    /// values have settled.
    pub iterations: usize,
    /// How many of the last fits to analyse; all by default. The bounds then start from the function
    /// before those.
    pub analysed: usize,
    /// The norm of the L_p bounds; L2 by default.
    pub norm: Norm,
    /// V_0, for value iteration on a finite model; zero by default.
    pub first_values: Option<Vec<f64>>,
    /// Each state's action in π_0, for policy iteration; greedy for V_0 by default.
    pub first_policy: Option<Vec<usize>>,
}

impl Plan {
    /// The defaults, with this many fits.
    pub fn new(iterations: usize) -> Self {
        Self {
            iterations,
            analysed: MAX_ITERATIONS,
            norm: Norm::L2,
            first_values: None,
            first_policy: None,
        }
    }

    /// Analyses only the last fits, which on a large model saves most of the time.
    pub fn analysed(self, fits: usize) -> Self {
        Self { analysed: fits, ..self }
    }

    /// Sets the norm.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Sets V_0.
    pub fn first_values(self, values: Vec<f64>) -> Self {
        Self { first_values: Some(values), ..self }
    }

    /// Sets π_0.
    pub fn first_policy(self, actions: Vec<usize>) -> Self {
        Self { first_policy: Some(actions), ..self }
    }
}

/// Where things stand after fit n, which gave V_n and its greedy policy π_n.
///
/// Every bound holds at this very iteration, allows for rounding, and makes no use of V*.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Iteration {
    /// The error of the fit, over all states and under μ: of `TV_(n−1) − V_n` in value iteration,
    /// `V^π_(n−1) − V_n` in policy iteration, and `TV_n − V_n` in residual minimisation.
    pub errors: Errors,
    /// `‖V* − V^π_n‖∞`, from the exact solver.
    pub loss: f64,
    /// A bound on `loss` from the L∞ errors.
    pub linf_bound: f64,
    /// A bound on `loss` from the L_p errors and C(μ).
    pub lp_bound: f64,
    /// A bound on `loss` from the Bellman residual of V_n alone, in the better of the two norms.
    pub residual_bound: f64,
    /// `‖V* − V^π_n‖_p,ν`.
    pub weighted_loss: f64,
    /// A bound on `weighted_loss` from the L_p errors and c(m).
    pub weighted_bound: f64,
    /// `‖V* − V_n‖∞`.
    pub value_error: f64,
    /// `‖V_n‖∞`.
    pub size: f64,
    /// `‖V_n − V_(n−1)‖∞`.
    pub change: f64,
}

impl Iteration {
    /// The least of the three bounds on `loss`.
    pub fn bound(&self) -> f64 {
        self.linf_bound.min(self.lp_bound).min(self.residual_bound)
    }
}

/// The course and the end of one run of a method.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// The fits that were analysed; never empty.
    pub iterations: Vec<Iteration>,
    /// How many came before them.
    pub skipped: usize,
    /// How it ended.
    pub finding: Finding,
    /// The last function at each state, as a reward or a cost like the model's.
    pub values: Vec<f64>,
    /// Its greedy action in each state.
    pub policy: Vec<usize>,
    /// What that policy really earns, or costs, from each state.
    pub policy_values: Vec<f64>,
    /// The time that the method's own steps took, without their analysis.
    pub fit_time: Duration,
}

impl Analysis {
    /// The last iteration.
    pub fn last(&self) -> &Iteration {
        &self.iterations[self.iterations.len() - 1]
    }
}

/// The latest function and policy.
pub(super) struct Current {
    pub values: Vec<f64>,
    pub policy: Vec<u32>,
    /// The policy's value.
    pub worth: Exact,
    /// Whether the policy differs from the one before.
    pub is_new: bool,
}

/// A method under way.
struct Course<'a> {
    process: &'a Process,
    aim: Aim,
    step: Step<'a>,
    current: Current,
    /// The function before the current one.
    spare: Vec<f64>,
    /// The largest size that values have reason to reach.
    scale: f64,
    /// The size of the first fit's values, and of the latest.
    first_size: f64,
    size: f64,
    fits: usize,
    time: Duration,
    ran_away: bool,
}

impl Course<'_> {
    fn fit(&mut self) -> Result<(), Error> {
        let clock = Instant::now();
        (self.step)(&self.current, &mut self.spare)?;
        (self.time, self.fits) = (self.time + clock.elapsed(), self.fits + 1);
        std::mem::swap(&mut self.current.values, &mut self.spare);
        let values = &self.current.values;
        self.size = largest(values);
        if !self.size.is_finite() {
            check_finite("fitted values", values, values.len())?;
        }
        if self.fits == 1 {
            (self.first_size, self.scale) = (self.size, self.scale.max(self.size));
        }
        // Only value iteration feeds on its own values.
        self.ran_away |= self.aim == Aim::Image && self.size > RUNAWAY * self.scale;
        Ok(())
    }

    /// Describes the latest fit, with its policy if that has been `improved` since.
    fn mark(&self, optimum: &Exact, improved: bool) -> Mark {
        let Current { values, policy, .. } = &self.current;
        Mark {
            size: self.size,
            change: distance(values, &self.spare),
            value_error: distance(values, &optimum.values),
            policy: improved.then(|| fingerprint(policy)),
        }
    }

    /// Moves on to the greedy policy, and finds its value.
    fn improve(&mut self) -> Result<Greedy, Error> {
        let (mut greedy, current) = (self.process.greedy(&self.current.values), &mut self.current);
        current.is_new = greedy.policy != current.policy;
        if current.is_new {
            current.policy = std::mem::take(&mut greedy.policy);
            current.worth = self.process.evaluate(&current.policy)?;
        }
        Ok(greedy)
    }
}

/// The place of each action among those that its state offers.
fn slots(problem: &Problem, actions: &[usize]) -> Result<Vec<u32>, Error> {
    check_length("actions in the first policy", actions.len(), problem.process.count())?;
    let slot = |(state, &action): (usize, &usize)| {
        let slot = match problem.model() {
            Some(model) => model.choices(state).position(|choice| choice.action == action),
            None => (action < 2).then_some(action),
        };
        let cause = || format!("the first policy's action is not offered in row {state} (from 0)");
        slot.map(|slot| slot as u32).ok_or_else(|| ModelError::Invalid(cause()).into())
    };
    actions.iter().enumerate().map(slot).collect()
}

/// Runs `method` on `problem`, whose states the regressor sees as the rows of `points`.
///
/// The points may be [`Problem::coordinates`] or, for a finite model, any of your own.
pub fn analyse(
    problem: &Problem,
    points: &Points,
    method: Method,
    plan: &Plan,
) -> Result<Analysis, Error> {
    analyse_with(problem, points, method, plan, |_| ControlFlow::Continue(()))
}

/// Like [`analyse`], calling `observer` after each fit with the number done. It cancels by
/// breaking.
pub fn analyse_with(
    problem: &Problem,
    points: &Points,
    method: Method,
    plan: &Plan,
    mut observer: impl FnMut(usize) -> ControlFlow<()>,
) -> Result<Analysis, Error> {
    run(problem, points, method, plan, &mut observer)
}

fn run(
    problem: &Problem,
    points: &Points,
    method: Method,
    plan: &Plan,
    observer: &mut dyn FnMut(usize) -> ControlFlow<()>,
) -> Result<Analysis, Error> {
    let (process, count, aim) = (&problem.process, problem.process.count(), method.aim());
    let within = (1..=MAX_ITERATIONS).contains(&plan.iterations);
    require(within, "the number of iterations", "from 1 to 100000", plan.iterations as f64)?;
    require(plan.analysed >= 1, "the number of analysed fits", "at least 1", 0.0)?;
    check_length("rows of features", points.nrows(), count)?;
    check_finite("features and coordinates", points.as_slice(), count)?;
    if problem.model().is_none()
        && (plan.first_values.is_some() || *points != problem.coordinates())
    {
        return Err(Error::Unsupported(
            "continuous states keep their own coordinates, and start from V = 0",
        ));
    }
    let values = plan.first_values.as_ref().map_or(vec![0.0; count], |given| problem.signed(given));
    check_length("first values", values.len(), count)?;
    check_finite("first values", &values, count)?;
    let policy = match &plan.first_policy {
        Some(actions) => slots(problem, actions)?,
        None => process.greedy(&values).policy,
    };
    let scale = process.scale.max(largest(&values));
    let current = Current { worth: process.evaluate(&policy)?, values, policy, is_new: true };
    let (spare, clock) = (current.values.clone(), Instant::now());
    let step = method.into_step(problem, points)?;
    let mut course = Course {
        process,
        aim,
        step,
        current,
        spare,
        scale,
        first_size: 0.0,
        size: 0.0,
        fits: 0,
        time: clock.elapsed(),
        ran_away: false,
    };
    let mut report = |fits: usize| observer(fits).continue_value().ok_or(Error::Cancelled);

    let (unanalysed, mut marks) = (plan.iterations.saturating_sub(plan.analysed), Vec::new());
    while course.fits < unanalysed && !course.ran_away {
        course.fit()?;
        if aim == Aim::PolicyValue {
            course.improve()?;
        }
        if course.fits + RECALLED > unanalysed {
            marks.push(course.mark(&problem.optimum, aim == Aim::PolicyValue));
        }
        report(course.fits)?;
    }
    let (skipped, greedy) = (course.fits, process.greedy(&course.current.values));
    let mut ledger = Ledger::new(problem, plan.norm, aim, &course.current, greedy);
    let mut iterations = Vec::new();
    while iterations.is_empty() || course.fits < plan.iterations && !course.ran_away {
        course.fit()?;
        let (greedy, mark) = (course.improve()?, course.mark(&problem.optimum, true));
        iterations.push(ledger.enter(&course.current, greedy, mark));
        marks.push(mark);
        report(course.fits)?;
    }
    let Course { current, scale, first_size, time: fit_time, ran_away, .. } = course;
    let action = |(state, &slot): (usize, &u32)| match problem.model() {
        Some(model) => model.action_of(state, pair_of(&model.dynamics, state, slot)),
        None => slot as usize,
    };
    Ok(Analysis {
        finding: if ran_away { Finding::Diverged } else { Finding::of(&marks, first_size, scale) },
        iterations,
        skipped,
        values: problem.signed(&current.values),
        policy: current.policy.iter().enumerate().map(action).collect(),
        policy_values: problem.signed(&current.worth.values),
        fit_time,
    })
}

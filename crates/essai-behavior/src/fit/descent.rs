//! Bounded quasi-Newton searches that advance together.
//!
//! Every search proposes one point a round, and all the points go through the trials side by side
//! in vector lanes. That is why this is not a library's optimiser, which would call the objective
//! for one search at a time.
//!
//! A step minimises a quadratic model within the bounds and a trust region. While the objective
//! falls fast, the model's curvature is the outer-product estimate; near the optimum it follows BFGS
//! updates (the hybrid of Fletcher and Xu 1987).

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::objective::{Local, Objective};
use crate::likelihood::Want;
use crate::trace::Precision;

/// A rough end within this many nats of the best may yet overtake it.
const CONTENDING: f64 = 1.0;
/// A search is dropped if it would need more rounds than this to catch up at its pace.
const PATIENCE: f64 = 30.0;
/// A fall of more nats than this shows that the old curvature is out of date.
const FAST_FALL: f64 = 0.3;
const MAX_ROUNDS: usize = 400;
const MAX_RADIUS: f64 = 4.0;
/// A search that heads this near to a better one, in every coordinate, is bound for the same optimum.
const SAME_BASIN: f64 = 0.15;

/// Where a subject's best search ended.
#[derive(Clone, Debug)]
pub(super) struct Optimum {
    pub x: Vec<f64>,
    pub height: f64,
    pub converged: bool,
    /// Whether some parameter has no effect there, as `beta` has none when `alpha` is 0.
    pub on_plateau: bool,
}

struct Search {
    subject: usize,
    x: DVector<f64>,
    here: Local,
    /// The point to try next, and scratch space for the objective there.
    next: DVector<f64>,
    there: Local,
    step: DVector<f64>,
    /// What the model expects the step to gain.
    promised: f64,
    /// The gain of a round, as recently made or promised.
    pace: f64,
    radius: f64,
    /// By how much the outer-product estimate was last flattened.
    boldness: f64,
    running: bool,
}

impl Search {
    fn new(subject: usize, start: &[f64]) -> Self {
        let (size, x) = (start.len(), DVector::from_column_slice(start));
        let (here, there, step) = (Local::new(size), Local::new(size), DVector::zeros(size));
        Self {
            subject,
            next: x.clone(),
            x,
            here,
            there,
            step,
            promised: 0.0,
            pace: 0.0,
            radius: 1.0,
            boldness: 1.0,
            running: true,
        }
    }

    /// Prepares to measure the same point again, keeping only the curvature that was learnt.
    fn resume(&mut self) {
        self.next.copy_from(&self.x);
        (self.here.value, self.radius) = (f64::INFINITY, 1.0);
    }

    /// Learns from the objective at `next`, which is in `there`, and proposes another point.
    fn advance(&mut self, limits: &[(f64, f64)], tolerance: f64) {
        let first = self.here.value == f64::INFINITY;
        let fall =
            if self.there.is_finite() { self.here.value - self.there.value } else { f64::NAN };
        if first && fall.is_nan() {
            self.running = false;
            return;
        }
        if !first {
            let length = self.step.amax();
            self.radius = match fall / self.promised {
                ratio if ratio > 0.6 => self.radius.max(2.0 * length).min(MAX_RADIUS),
                ratio if ratio > 0.1 => self.radius,
                _ => length * 0.4,
            };
        }
        let resumed = first && self.here.curvature.amax() > 0.0;
        if resumed || fall <= FAST_FALL && self.update_curvature() {
            self.there.curvature.copy_from(&self.here.curvature);
            self.boldness = 1.0;
        } else if fall <= FAST_FALL {
            // The objective bends down, so start again from a flatter model each time.
            self.boldness = (self.boldness * 4.0).min(1e6);
            self.there.curvature /= self.boldness;
        }
        if fall > 0.0 {
            std::mem::swap(&mut self.here, &mut self.there);
            self.x.copy_from(&self.next);
        }
        self.propose(limits);
        self.pace = (self.pace / 2.0).max(self.promised).max(if first { 0.0 } else { fall });
        self.running = self.promised > tolerance && self.radius > 1e-9;
    }

    /// The BFGS update, if the objective bent upwards along the step.
    fn update_curvature(&mut self) -> bool {
        let expected = &self.here.curvature * &self.step;
        let change = &self.there.gradient - &self.here.gradient;
        let (along, found) = (self.step.dot(&expected), self.step.dot(&change));
        let convex = along > 1e-300 && found > 1e-3 * self.step.norm() * change.norm();
        if convex {
            self.here.curvature.ger(-1.0 / along, &expected, &expected, 1.0);
            self.here.curvature.ger(1.0 / found, &change, &change, 1.0);
        }
        convex
    }

    /// Heads for the model's minimum, and holds each coordinate that meets a limit on the way.
    fn propose(&mut self, limits: &[(f64, f64)]) {
        let Local { gradient, curvature, .. } = &self.here;
        let room = |at: usize, upwards: bool| match upwards {
            true => (limits[at].1 - self.x[at]).min(self.radius),
            false => (limits[at].0 - self.x[at]).max(-self.radius),
        };
        let size = self.x.len();
        let mut held: u128 =
            (0..size).filter(|&at| room(at, gradient[at] < 0.0) == 0.0).map(|at| 1 << at).sum();
        let mut slope = gradient.clone();
        self.step.fill(0.0);
        while let Some(direction) = newton(curvature, &slope, held) {
            let reach = |at: usize| (room(at, direction[at] > 0.0) - self.step[at]) / direction[at];
            let moving = (0..size).filter(|&at| direction[at] != 0.0);
            let blocked = moving.map(|at| (reach(at), at)).min_by(|a, b| a.0.total_cmp(&b.0));
            let blocked = blocked.filter(|&(share, _)| share < 1.0);
            let share = blocked.map_or(1.0, |(share, _)| share.max(0.0));
            self.step.axpy(share, &direction, 1.0);
            slope.gemv(share, curvature, &direction, 1.0);
            let Some((_, at)) = blocked else { break };
            held |= 1 << at;
        }
        self.promised = -0.5 * (self.step.dot(gradient) + self.step.dot(&slope));
        for (at, &(low, high)) in limits.iter().enumerate() {
            let x = self.x[at] + self.step[at];
            self.next[at] = if x < low + 1e-12 {
                low
            } else if x > high - 1e-12 {
                high
            } else {
                x
            };
        }
    }
}

/// The Newton step in the coordinates whose bit is not set in `held`.
fn newton(curvature: &DMatrix<f64>, slope: &DVector<f64>, held: u128) -> Option<DVector<f64>> {
    let is_held = |at: usize| held >> at & 1 == 1;
    let factor = [1e-10, 1e-6, 1e-2, 1e2].into_iter().find_map(|damping| {
        let entry = |row, column, entry: f64| match (row == column, is_held(row) || is_held(column))
        {
            (true, _) => entry.abs() * (1.0 + damping) + damping,
            (false, true) => 0.0,
            (false, false) => entry,
        };
        curvature.map_with_location(entry).cholesky()
    })?;
    let mut step = slope.map_with_location(|at, _, slope| if is_held(at) { 0.0 } else { -slope });
    factor.solve_mut(&mut step);
    Some(step)
}

/// Descends from each subject's starts, of which there is at least one, and keeps the best end.
///
/// A rough descent is followed by an exact one, from each end that could still be the best.
pub(super) fn descend(
    objective: &Objective<'_>,
    first: Precision,
    starts: &[(usize, Vec<Vec<f64>>)],
) -> Vec<Optimum> {
    let mut races: Vec<Vec<Search>> = (starts.iter())
        .map(|(subject, starts)| starts.iter().map(|start| Search::new(*subject, start)).collect())
        .collect();
    if first == Precision::Rough {
        run(objective, Precision::Rough, &mut races);
        for race in &mut races {
            let cutoff = race[0].here.value
                + CONTENDING
                + 20.0 * tolerance(objective, first, race[0].subject);
            race.retain(|search| search.here.value <= cutoff);
            race.iter_mut().for_each(|search| search.running = true);
            drop_followers(race);
            race.iter_mut().for_each(Search::resume);
        }
    }
    run(objective, Precision::Exact, &mut races);
    let best = |race: &Vec<Search>| {
        let Search { x, here, running, .. } = &race[0];
        Optimum {
            x: x.as_slice().to_vec(),
            height: here.value,
            converged: !running && here.is_finite(),
            on_plateau: here.gradient.iter().any(|&slope| slope == 0.0),
        }
    };
    races.iter().map(best).collect()
}

/// A search ends when its model promises fewer nats than this. Rounding errors add up over trials.
fn tolerance(objective: &Objective<'_>, precision: Precision, subject: usize) -> f64 {
    let trials = objective.likelihood.data.series()[subject].fitted_span as f64;
    match precision {
        Precision::Rough => 1e-3 + 3e-6 * trials * (trials / 4000.0).max(1.0).sqrt(),
        Precision::Exact => 1e-8,
    }
}

fn run(objective: &Objective<'_>, precision: Precision, races: &mut [Vec<Search>]) {
    let width = objective.likelihood.width(Want::Curvature);
    for _ in 0..MAX_ROUNDS {
        let mut running: Vec<&mut Search> =
            races.iter_mut().flatten().filter(|search| search.running).collect();
        if running.is_empty() {
            break;
        }
        let results = objective.survey(
            precision,
            running.iter().map(|search| (search.subject, search.next.as_slice())),
        );
        running.par_iter_mut().zip(results.par_chunks(width)).with_min_len(64).for_each(
            |(search, results)| {
                objective.local(search.next.as_slice(), results, &mut search.there);
                search.advance(&objective.limits, tolerance(objective, precision, search.subject));
            },
        );
        races.iter_mut().for_each(drop_followers);
    }
}

/// Puts the best search first, and drops each that has come next to a better one or cannot catch up.
fn drop_followers(race: &mut Vec<Search>) {
    if !race.is_sorted_by_key(|search| search.here.value) {
        race.sort_by(|a, b| a.here.value.total_cmp(&b.here.value));
    }
    for at in (1..race.len()).rev() {
        let near = |leader: &Search| {
            leader.x.iter().zip(&race[at].next).all(|(a, b)| (a - b).abs() < SAME_BASIN)
        };
        let hopeless =
            race[at].here.value - race[0].here.value > CONTENDING + PATIENCE * race[at].pace;
        if race[at].running && (hopeless || race[..at].iter().any(near)) {
            race.remove(at);
        }
    }
}

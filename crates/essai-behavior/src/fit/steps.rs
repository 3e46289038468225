//! Hunts for a narrow step, with the smooth parameters held still.
//!
//! A smooth parameter such as `epsilon` only prices the choices that a greedy model gets wrong. With
//! it held, every evaluation goes into the few dimensions that decide which those are.

use rand::{Rng, RngExt};

use super::descent::Optimum;
use super::objective::Objective;
use super::starts::unit_points;
use crate::trace::Precision;

/// The hunts that must end on the best step, to within `SAME_STEP` nats, for it to be trusted.
const AGREEING: usize = 3;
const SAME_STEP: f64 = 1e-3;
const MAX_HUNTS: usize = 12;
/// A subject's hunts, times their trials. A long series has too many steps for hunts to agree, and
/// one step matters less to it.
const HUNTED_TRIALS: usize = 4000;
/// The batches of evenly spread points that are tried first.
const SCANS: usize = 12;
/// After each stage of climbing, the worse half drop out and leave their jumps to the others.
const STAGES: usize = 4;
/// The batches of jumps in a stage, for each of up to three stepwise parameters.
const ROUNDS: usize = 6;
/// The smallest scale of a jump, as a power of ten of the parameter's range.
const FINEST: f64 = -4.0;

#[derive(Clone)]
struct Climber {
    x: Vec<f64>,
    height: f64,
}

struct Hunt<'a> {
    objective: &'a Objective<'a>,
    subjects: &'a [usize],
    stepwise: Vec<usize>,
    /// Each subject's climbers.
    teams: Vec<Vec<Climber>>,
}

impl Hunt<'_> {
    /// Tries each move on a team's members in turn, and shows `learn` the member, point and height.
    ///
    /// A move has a share of the range of each stepwise parameter. It counts from the member's place
    /// if `relative`, and else from the lower bound.
    fn attempt(
        &mut self,
        moves: &[Vec<f64>],
        relative: bool,
        learn: impl Fn(&mut Vec<Climber>, usize, &[f64], f64),
    ) {
        let (limits, mut points) = (&self.objective.limits, Vec::new());
        for (member, shares) in self.teams.iter().flat_map(|team| team.iter().cycle().zip(moves)) {
            let first = points.len();
            points.extend(&member.x);
            for (&at, share) in self.stepwise.iter().zip(shares) {
                let ((low, high), x) = (limits[at], &mut points[first + at]);
                *x = (if relative { *x } else { low } + share * (high - low)).clamp(low, high);
            }
        }
        let owners = self.subjects.iter().flat_map(|&own| std::iter::repeat_n(own, moves.len()));
        let points = points.chunks(limits.len());
        let heights = self.objective.heights(Precision::Exact, owners.zip(points.clone()));
        let mut tried = points.zip(heights);
        for team in &mut self.teams {
            for (member, (x, height)) in (0..team.len()).cycle().take(moves.len()).zip(&mut tried) {
                learn(team, member, x, height);
            }
        }
    }

    fn keep_best(&mut self, count: usize) {
        for team in &mut self.teams {
            team.sort_by(|a, b| a.height.total_cmp(&b.height));
            team.truncate(count);
        }
    }
}

/// Hunts again and again for each subject, until enough hunts agree on the best step or theirs run out.
///
/// Subjects share the draws, so that no fit depends on who else is in the file.
pub(super) fn refine(
    objective: &Objective<'_>,
    subjects: &[usize],
    optima: &mut [Optimum],
    batch: usize,
    rng: &mut impl Rng,
) {
    let allowed = |at: usize| {
        let trials = objective.likelihood.data.series()[subjects[at]].fitted_span;
        (HUNTED_TRIALS / trials).clamp(1, MAX_HUNTS)
    };
    let mut open: Vec<usize> = (0..subjects.len()).collect();
    let mut finds = vec![0; subjects.len()];
    let mut done = 0;
    while !open.is_empty() {
        done += 1;
        let (who, from): (Vec<_>, Vec<_>) =
            open.iter().map(|&at| (subjects[at], &optima[at].x[..])).unzip();
        for (&at, end) in open.iter().zip(hunt(objective, &who, &from, batch, rng)) {
            let gain = optima[at].height - end.height;
            finds[at] =
                if gain > SAME_STEP { 1 } else { finds[at] + usize::from(gain > -SAME_STEP) };
            if gain > 0.0 {
                (optima[at].x, optima[at].height) = (end.x, end.height);
            }
        }
        open.retain(|&at| finds[at] < AGREEING && done < allowed(at));
    }
    for (at, optimum) in optima.iter_mut().enumerate() {
        optimum.converged &= finds[at] >= AGREEING || allowed(at) < AGREEING;
    }
}

/// Scans the stepwise parameters, `batch` points at a time, and lets the best points climb by random
/// jumps of every size. `from` gives each subject's smooth parameters.
fn hunt(
    objective: &Objective<'_>,
    subjects: &[usize],
    from: &[&[f64]],
    batch: usize,
    rng: &mut impl Rng,
) -> Vec<Climber> {
    let free = &objective.likelihood.free;
    let stepwise: Vec<usize> = (0..free.len()).filter(|&at| free[at].is_stepwise()).collect();
    let teams = from.iter().map(|x| vec![Climber { x: x.to_vec(), height: f64::INFINITY }]);
    let (size, mut count) = (stepwise.len(), batch / 2);
    let mut hunt = Hunt { objective, subjects, stepwise, teams: teams.collect() };

    let mut units = unit_points(size, SCANS * batch);
    let shifts: Vec<f64> = (0..size).map(|_| rng.random()).collect();
    for (share, shift) in units.iter_mut().flat_map(|unit| unit.iter_mut().zip(&shifts)) {
        // Stretched, so that some points lie on each bound.
        *share = (*share + shift).fract() * 1.04 - 0.02;
    }
    for units in units.chunks(batch) {
        hunt.attempt(units, false, |team, _, x, height| {
            if team.get(count - 1).is_none_or(|worst| height < worst.height) {
                team.push(Climber { x: x.to_vec(), height });
            }
        });
        hunt.keep_best(count);
    }
    for _ in 0..STAGES {
        for _ in 0..ROUNDS * size.min(3) {
            let mut jump =
                |_| 10_f64.powf(rng.random_range(FINEST..0.0)) * rng.random_range(-1.0..1.0);
            let jumps: Vec<Vec<f64>> =
                (0..batch).map(|_| (0..size).map(&mut jump).collect()).collect();
            hunt.attempt(&jumps, true, |team, member, x, height| {
                // Equals replace too, which lets a climber wander along a step.
                if height <= team[member].height {
                    team[member].height = height;
                    team[member].x.copy_from_slice(x);
                }
            });
        }
        count = count.div_ceil(2);
        hunt.keep_best(count);
    }
    hunt.teams.into_iter().map(|mut team| team.swap_remove(0)).collect()
}

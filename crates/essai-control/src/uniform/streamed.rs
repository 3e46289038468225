//! Modified policy iteration that never stores the whole chain.
//!
//! Each round looks ahead from every node, which gives the residual `TV − V` and the branches of
//! the greedy steps. It then adds to `V` a rough solution of `δ = (TV − V) + Pδ`. Only that
//! correction sees the branches, so they can be kept in `f32` without moving the fixed point.

use rayon::prelude::*;

use crate::chain::{BLOCK, blocks, in_order};
use crate::progress::report;
use crate::{
    Error, Grid, Limits, LookAhead, MAX_DIMENSION, Observer, Problem, Scheme, Solved, ValueFunction,
};

const MAX_ROUNDS: usize = 1000;
const MAX_SWEEPS_A_ROUND: usize = 500;
/// A correction is done when a sweep changes it by less than this share of the residual.
const FORCING: f64 = 0.01;

pub(super) fn bytes_per_node(problem: &dyn Problem, scheme: Scheme) -> f64 {
    (4 * scheme.most_branches(problem) * problem.domain().dimension() + size_of::<Greedy>() + 24)
        as f64
}

/// A node's best step.
#[derive(Clone, Copy)]
struct Greedy {
    residual: f64,
    weight: f32,
    /// How many coordinates its branches have in all.
    length: u32,
}

/// The best steps of consecutive nodes.
struct Steps {
    greedy: Vec<Greedy>,
    /// The same room for each node's branches, as offsets from the low corner of the box.
    branches: Vec<f32>,
}

pub(super) fn solve(
    problem: &dyn Problem,
    grid: &Grid,
    scheme: Scheme,
    limits: Limits,
    observer: Observer<'_>,
) -> Result<Solved<Vec<f64>>, Error> {
    let mut values = coarse_values(problem, grid, scheme, limits, observer)?;
    let gap = -(-problem.domain().discount_rate * scheme.step).exp_m1();
    let mut first_bound = None;
    for _ in 0..MAX_ROUNDS {
        let steps = improve(problem, grid, scheme, &values)?;
        let residuals = steps.iter().flat_map(|steps| &steps.greedy).map(|greedy| greedy.residual);
        let residual = largest(residuals);
        let (error_bound, target) =
            (residual / gap, limits.tolerance * largest(values.iter().copied()));
        if !error_bound.is_finite() {
            return Err(Error::Solve(essai_mdp::SolveError::Overflow));
        } else if error_bound <= target {
            return Ok(Solved { values, error_bound });
        }
        let first = *first_bound.get_or_insert(error_bound);
        let done = (first / error_bound).log(first / target).clamp(0.0, 1.0);
        let enough = (FORCING * residual).max(0.5 * gap * target);
        let (mut correction, mut next) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        for _ in 0..MAX_SWEEPS_A_ROUND {
            report(observer, if done.is_nan() { 0.0 } else { done })?;
            let change = sweep(problem, grid, &steps, &correction, &mut next);
            std::mem::swap(&mut correction, &mut next);
            if change <= enough {
                break;
            }
        }
        values.iter_mut().zip(correction).for_each(|(value, correction)| *value += correction);
    }
    Err(Error::NotConverged(format!("{MAX_ROUNDS} rounds were not enough; try a longer step")))
}

/// The largest magnitude, or NaN if there is one.
fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The solution on a grid half as fine, to start from.
fn coarse_values(
    problem: &dyn Problem,
    grid: &Grid,
    scheme: Scheme,
    limits: Limits,
    observer: Observer<'_>,
) -> Result<Vec<f64>, Error> {
    let halved: Vec<usize> = grid.nodes().iter().map(|nodes| nodes / 2 + 1).collect();
    if halved.iter().all(|&nodes| nodes < 5) {
        return Ok(vec![0.0; grid.count()]);
    }
    let (coarse, rough) = (Grid::new(problem.domain(), &halved)?, limits.tolerance(1e-3));
    let coarse = super::solve(problem, &coarse, scheme, rough, &mut |_| observer(0.0))?.values;
    let spread = |nodes| {
        let points = grid.points(nodes);
        points.chunks_exact(halved.len()).map(|x| coarse.value(x)).collect::<Vec<_>>()
    };
    Ok(blocks(grid.count()).flat_map_iter(spread).collect())
}

fn improve(
    problem: &dyn Problem,
    grid: &Grid,
    scheme: Scheme,
    values: &[f64],
) -> Result<Vec<Steps>, Error> {
    let axes = &problem.domain().axes;
    let room = scheme.most_branches(problem) * axes.len();
    in_order(blocks(grid.count()).map(|nodes| {
        let none = Greedy { residual: f64::NEG_INFINITY, weight: 0.0, length: 0 };
        let mut steps =
            Steps { greedy: vec![none; nodes.len()], branches: vec![0.0; nodes.len() * room] };
        LookAhead::new(problem, scheme)?.for_each(&grid.points(nodes.clone()), |node, step| {
            let ahead = step.branches.chunks_exact(axes.len()).map(|y| grid.interpolate(values, y));
            let residual =
                step.reward + step.weight * ahead.sum::<f64>() - values[nodes.start + node];
            if residual > steps.greedy[node].residual {
                let (weight, length) = (step.weight as f32, step.branches.len() as u32);
                steps.greedy[node] = Greedy { residual, weight, length };
                let offsets = step.branches.iter().zip(axes.iter().cycle());
                for (kept, (y, axis)) in steps.branches[node * room..].iter_mut().zip(offsets) {
                    *kept = (y - axis.low) as f32;
                }
            }
        })?;
        Ok(steps)
    }))
}

/// Writes `residual + P correction` into `next`, and returns the largest change.
fn sweep(
    problem: &dyn Problem,
    grid: &Grid,
    steps: &[Steps],
    correction: &[f64],
    next: &mut [f64],
) -> f64 {
    let axes = &problem.domain().axes;
    let parts = next.par_chunks_mut(BLOCK).zip(correction.par_chunks(BLOCK)).zip(steps);
    let changes = parts.map(|((next, before), steps)| {
        let rooms = steps.branches.chunks_exact(steps.branches.len() / next.len());
        let mut y = [0.0; MAX_DIMENSION];
        for ((next, greedy), room) in next.iter_mut().zip(&steps.greedy).zip(rooms) {
            let mut ahead = 0.0;
            for offsets in room[..greedy.length as usize].chunks_exact(axes.len()) {
                for ((y, &offset), axis) in y.iter_mut().zip(offsets).zip(axes) {
                    *y = axis.low + f64::from(offset);
                }
                ahead += grid.interpolate(correction, &y);
            }
            *next = greedy.residual + f64::from(greedy.weight) * ahead;
        }
        largest(next.iter().zip(before).map(|(next, before)| next - before))
    });
    changes.reduce(|| 0.0, f64::max)
}

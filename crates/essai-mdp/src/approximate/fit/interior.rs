//! Absolute, ε-insensitive and minimax fits, as linear programs.
//!
//! With `r = y − Φw`, minimise `Σ μ t` subject to `t + ε − r ≥ 0`, `t + ε + r ≥ 0` and, if ε > 0,
//! `t ≥ 0`. For minimax all points share one t. Mehrotra's predictor-corrector method eliminates t
//! and the slacks, so that a step costs one weighted Gram matrix of the features.

use std::array::from_fn;

use essai_simd::{dispatch, level};

use super::{Fitter, Loss, excess};
use crate::approximate::design::column_mut;
use crate::approximate::vector::{add_scaled, combine, dot, largest, update};

const MOST_STEPS: usize = 200;
/// The duality gap at which to stop, as a share of the least-squares fit's loss.
const GAP: f64 = 1e-12;
/// How much of the way to the boundary a step goes.
const REACH: f64 = 0.9995;
/// How each constraint's slack moves with the fitted value.
const SIDE: [f64; 3] = [1.0, -1.0, 0.0];

/// One number for each of `N` constraints at each point.
type Columns<const N: usize> = [Vec<f64>; N];

/// The correction that fits `targets` best, with `N` = 3 constraints a point if `width` > 0, else 2.
pub(super) fn fit<const N: usize>(fitter: &Fitter, targets: &[f64], width: f64) -> Vec<f64> {
    let (design, points, shared) = (&fitter.design, targets.len(), fitter.loss == Loss::Minimax);
    let mu = fitter.mu.weights();
    let loss =
        |residuals: &[f64]| if shared { largest(residuals) } else { excess(residuals, mu, width) };
    let mut weights = vec![0.0; design.features()];
    let (mut residuals, first_loss) = (targets.to_vec(), loss(targets));
    let mut best = (first_loss, weights.clone());
    if first_loss == 0.0 {
        return weights;
    }

    // A feasible start, with every product of a slack and its multiplier of about one size.
    let cost: Vec<f64> = mu.iter().map(|weight| weight.max(1e-14 / points as f64)).collect();
    let margin = if shared { 0.1 } else { excess(targets, mu, 0.0) / points as f64 };
    let top = |i: usize| if shared { 1.0 + margin } else { targets[i].abs() + margin / cost[i] };
    let mut slack: Columns<N> = from_fn(|j| {
        (0..points).map(|i| top(i) + SIDE[j].abs() * width - SIDE[j] * targets[i]).collect()
    });
    let mut dual: Columns<N> = from_fn(|_| cost.iter().map(|cost| cost / N as f64).collect());

    let zeros = || vec![0.0; points];
    let [mut ratio, mut pull, mut slack_step, mut dual_step, mut inverse]: [Columns<N>; 5] =
        from_fn(|_| from_fn(|_| zeros()));
    let [mut total, mut tilt, mut surplus, mut scratch, mut moved] = from_fn(|_| zeros());
    for _ in 0..MOST_STEPS {
        let gap: f64 = (0..N).map(|j| dot(&slack[j], &dual[j])).sum();
        if gap.is_nan() || gap < GAP * first_loss {
            break;
        }
        for j in 0..N {
            update(&mut inverse[j], &slack[j], |_, slack| 1.0 / slack);
            combine(&mut ratio[j], &dual[j], &inverse[j], |dual, inverse| dual * inverse);
            pull[j].fill(0.0);
        }
        combine(&mut total, &ratio[0], &ratio[1], |a, b| a + b);
        combine(&mut tilt, &ratio[0], &ratio[1], |a, b| a - b);
        let (mut all_total, mut all_tilt) = (0.0, Vec::new());
        let factor = fitter.newton(if shared {
            let mut gram = design.gram(&total);
            (all_total, all_tilt) = (sum(&total), design.transposed_times(&tilt));
            for (j, tilt) in all_tilt.iter().enumerate() {
                add_scaled(column_mut(&mut gram, j), -tilt / all_total, &all_tilt);
            }
            gram
        } else {
            // (a + b) − (a − b)²/(a + b + c), in a form that does not cancel.
            combine(&mut scratch, &ratio[0], &ratio[1], |a, b| 4.0 * a * b);
            if let Some(third) = ratio.get(2) {
                combine(&mut moved, third, &total, |c, sides| c * sides);
                add_scaled(&mut scratch, 1.0, &moved);
                add_scaled(&mut total, 1.0, third);
            }
            total.iter_mut().for_each(|total| *total = 1.0 / *total);
            update(&mut scratch, &total, |product, inverse| product * inverse);
            update(&mut tilt, &total, |tilt, inverse| tilt * inverse);
            design.gram(&scratch)
        });

        for corrects in [false, true] {
            update(&mut surplus, &cost, |_, cost| -cost);
            pull.iter().for_each(|pull| add_scaled(&mut surplus, 1.0, pull));
            combine(&mut scratch, &pull[0], &pull[1], |a, b| a - b);
            // `surplus` becomes the step of t.
            let step = if shared {
                let (mut right, lift) =
                    (design.transposed_times(&scratch), sum(&surplus) / all_total);
                add_scaled(&mut right, -lift, &all_tilt);
                let step = factor.solve(right);
                design.times(&step, &mut moved);
                surplus.fill(lift - dot(&all_tilt, &step) / all_total);
                step
            } else {
                subtract_product(&mut scratch, &tilt, &surplus);
                let step = factor.solve(design.transposed_times(&scratch));
                design.times(&step, &mut moved);
                update(&mut surplus, &total, |surplus, inverse| surplus * inverse);
                subtract_product(&mut surplus, &tilt, &moved);
                step
            };
            let (mut slack_fall, mut dual_fall) = (0.0_f64, 0.0_f64);
            for j in 0..N {
                combine(&mut slack_step[j], &surplus, &moved, |t, moved| t + SIDE[j] * moved);
                combine(&mut dual_step[j], &pull[j], &dual[j], |pull, dual| pull - dual);
                subtract_product(&mut dual_step[j], &ratio[j], &slack_step[j]);
                combine(&mut scratch, &slack_step[j], &inverse[j], |step, by| (step * by).min(0.0));
                slack_fall = slack_fall.max(largest(&scratch));
                combine(&mut scratch, &dual_step[j], &dual[j], |step, dual| (step / dual).min(0.0));
                dual_fall = dual_fall.max(largest(&scratch));
            }
            let [along, dual_along] = [slack_fall, dual_fall].map(|fall| (REACH / fall).min(1.0));
            if corrects {
                for j in 0..N {
                    add_scaled(&mut slack[j], along, &slack_step[j]);
                    add_scaled(&mut dual[j], dual_along, &dual_step[j]);
                }
                add_scaled(&mut weights, along, &step);
                add_scaled(&mut residuals, -along, &moved);
            } else {
                let change = |j: usize| {
                    along * dot(&slack_step[j], &dual[j])
                        + dual_along * dot(&slack[j], &dual_step[j])
                        + along * dual_along * dot(&slack_step[j], &dual_step[j])
                };
                let left = 1.0 + (0..N).map(change).sum::<f64>() / gap;
                let centre = left.powi(3) * gap / (N * points) as f64;
                for j in 0..N {
                    combine(&mut pull[j], &slack_step[j], &dual_step[j], |s, z| centre - s * z);
                    update(&mut pull[j], &inverse[j], |pull, inverse| pull * inverse);
                }
            }
        }
        let reached = loss(&residuals);
        if reached <= best.0 {
            best = (reached, weights.clone());
        }
    }
    best.1
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

/// `y ← y − a b`.
fn subtract_product(y: &mut [f64], a: &[f64], b: &[f64]) {
    dispatch!(level(), _simd => y.iter_mut().zip(a).zip(b).for_each(|((y, a), b)| *y -= a * b));
}

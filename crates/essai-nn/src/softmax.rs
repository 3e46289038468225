use essai_simd::{Real, dispatch, exp, level, prelude::*};

use crate::lanes::{first, lanes, load, splat, store};
use crate::matrix::ViewMut;

/// Turns each row of scores into probabilities. A score of −∞ gets probability 0.
pub fn softmax<T: Real>(mut scores: ViewMut<T>) {
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(simd: S, scores: &mut ViewMut<T>) {
        let cols = scores.cols;
        for i in 0..scores.rows {
            normalize(simd, scores.padded_row(i), cols, T::ONE);
        }
    }
    dispatch!(level(), simd => kernel(simd, &mut scores));
}

/// Writes `−ln softmax(row i)[labels[i]]` to `losses[i]`, and replaces the scores by the gradient
/// of `Σ weights[i] losses[i]`, which is `weights[i] (softmax − onehot)`.
#[track_caller]
pub fn softmax_cross_entropy<T: Real>(
    mut scores: ViewMut<T>,
    labels: &[usize],
    weights: &[T],
    losses: &mut [T],
) {
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(
        simd: S,
        scores: &mut ViewMut<T>,
        labels: &[usize],
        weights: &[T],
        losses: &mut [T],
    ) {
        let cols = scores.cols;
        for (i, loss) in losses.iter_mut().enumerate() {
            let row = scores.padded_row(i);
            let right = row[..cols][labels[i]];
            let (largest, sum) = normalize(simd, row, cols, weights[i]);
            row[labels[i]] -= weights[i];
            *loss = largest - right + sum.ln();
        }
    }
    assert_eq!([labels.len(), weights.len(), losses.len()], [scores.rows; 3], "one for each row");
    dispatch!(level(), simd => kernel(simd, &mut scores, labels, weights, losses));
}

/// The position of the largest value; the first one on a tie.
#[inline]
pub fn argmax<T: Real>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

/// Replaces a padded row by `total` times its softmax. Returns its largest score `m` and the sum
/// of `exp(score − m)`.
#[inline(always)]
fn normalize<S: Simd, T: Real>(simd: S, row: &mut [T], cols: usize, total: T) -> (T, T) {
    let nothing = T::from_f64(f64::NEG_INFINITY);
    let lanes = lanes::<S, T>();
    let vectors = cols.div_ceil(lanes);
    let mut largest = splat(simd, nothing);
    for at in (0..vectors).map(|v| v * lanes) {
        largest = largest.max(first::<S, T>(cols - at, load(simd, row, at), nothing));
    }
    let largest = largest.reduce_max();
    let mut sum = splat(simd, T::ZERO);
    for at in (0..vectors).map(|v| v * lanes) {
        let share = first::<S, T>(cols - at, exp(load(simd, row, at) - largest), T::ZERO);
        store::<S, T>(row, at, share);
        sum += share;
    }
    let sum = sum.reduce_sum();
    let scale = total / sum;
    for at in (0..vectors).map(|v| v * lanes) {
        store::<S, T>(row, at, load(simd, row, at) * scale);
    }
    (largest, sum)
}

use essai_simd::{Real, Vector, dispatch, exp, level, prelude::*};

use crate::lanes::first;
use crate::matrix::ViewMut;

/// Turns each row of scores into probabilities. A score of −∞ gets probability 0.
pub fn softmax<T: Real>(mut scores: ViewMut<T>) {
    dispatch!(level(), simd => normalize(simd, &mut scores, |_, _, _| {}, |_, _| T::ONE));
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
    assert_eq!([labels.len(), weights.len(), losses.len()], [scores.rows; 3], "one for each row");
    let losses = std::cell::Cell::from_mut(losses).as_slice_of_cells();
    let on_largest = |i: usize, row: &[T], largest: T| losses[i].set(largest - row[labels[i]]);
    let on_sum = |i: usize, sum: T| {
        losses[i].update(|loss| loss + sum.ln());
        weights[i]
    };
    dispatch!(level(), simd => normalize(simd, &mut scores, on_largest, on_sum));
    for (i, (&label, &weight)) in labels.iter().zip(weights).enumerate() {
        scores.row_mut(i)[label] -= weight;
    }
}

/// The position of the largest value; the first one on a tie.
#[inline]
pub fn argmax<T: Real>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

/// Replaces each row by a multiple of its softmax. `on_largest` sees the row and its largest score
/// `m`; `on_sum` sees the sum of `exp(score − m)`, and returns the multiple.
#[inline(always)]
fn normalize<S: Simd, T: Real>(
    simd: S,
    scores: &mut ViewMut<T>,
    on_largest: impl Fn(usize, &[T], T),
    on_sum: impl Fn(usize, T) -> T,
) {
    // A policy has few actions, and a short vector is summed faster.
    if scores.cols <= T::Short::<S>::LEN {
        passes::<S, T, T::Short<S>>(simd, scores, 1, on_largest, on_sum);
    } else {
        let vectors = scores.cols.div_ceil(Vector::<S, T>::LEN);
        passes::<S, T, Vector<S, T>>(simd, scores, vectors, on_largest, on_sum);
    }
}

/// Three short loops, not one long one: the CPU then works on several rows at once.
#[inline(always)]
fn passes<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(
    simd: S,
    scores: &mut ViewMut<T>,
    vectors: usize,
    on_largest: impl Fn(usize, &[T], T),
    on_sum: impl Fn(usize, T) -> T,
) {
    let (cols, width, nothing) = (scores.cols, vectors * V::LEN, T::from_f64(f64::NEG_INFINITY));
    for i in 0..scores.rows {
        let row = &mut scores.padded_row(i)[..width];
        let mut largest = V::splat(simd, nothing);
        for (v, part) in row.chunks_exact(V::LEN).enumerate() {
            largest = largest.max(first(cols - v * V::LEN, V::from_slice(simd, part), nothing));
        }
        let largest = largest.reduce_max();
        on_largest(i, &row[..cols], largest);
        for (v, part) in row.chunks_exact_mut(V::LEN).enumerate() {
            first(cols - v * V::LEN, V::from_slice(simd, part) - largest, nothing)
                .store_slice(part);
        }
    }
    for i in 0..scores.rows {
        for part in scores.padded_row(i)[..width].chunks_exact_mut(V::LEN) {
            exp(V::from_slice(simd, part)).store_slice(part);
        }
    }
    for i in 0..scores.rows {
        let row = &mut scores.padded_row(i)[..width];
        let mut sum = V::splat(simd, T::ZERO);
        for part in row.chunks_exact(V::LEN) {
            sum += V::from_slice(simd, part);
        }
        let sum = sum.reduce_sum();
        let scale = on_sum(i, sum) / sum;
        for part in row.chunks_exact_mut(V::LEN) {
            (V::from_slice(simd, part) * scale).store_slice(part);
        }
    }
}

//! Chebyshev polynomials of one coordinate, whose products need no matrix of features.
//!
//! The recurrence `T_(k+1) = 2x T_k − T_(k−1)` runs in registers, which is faster than reading its
//! results back from memory.

use std::array::from_fn;

use essai_simd::{Vector, dispatch, level, prelude::*};
use nalgebra::DMatrix;

/// Vectors that go through the recurrence together, to hide its latency.
const WAYS: usize = 8;
/// The most numbers in that many vectors.
const MOST: usize = WAYS * 8;

type Pack<S> = [Vector<S, f64>; WAYS];

/// Loads up to a pack's worth of `values`, padded with zeros.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> Pack<S> {
    let (lanes, mut pack) = (Vector::<S, f64>::LEN, [Vector::<S, f64>::splat(simd, 0.0); WAYS]);
    let mut padded;
    let values = if values.len() >= WAYS * lanes {
        values
    } else {
        padded = [0.0; MOST];
        padded[..values.len()].copy_from_slice(values);
        &padded
    };
    for (way, vector) in pack.iter_mut().enumerate() {
        *vector = Vector::<S, f64>::from_slice(simd, &values[way * lanes..][..lanes]);
    }
    pack
}

#[inline(always)]
fn sum_with<S: Simd>(
    simd: S,
    weights: &[f64],
    xs: &[f64],
    [scale, least]: [f64; 2],
    out: &mut [f64],
) {
    let (lanes, zero) = (Vector::<S, f64>::LEN, Vector::<S, f64>::splat(simd, 0.0));
    for (xs, out) in xs.chunks(WAYS * lanes).zip(out.chunks_mut(WAYS * lanes)) {
        let (mut twice, mut last, mut before) = (load(simd, xs), [zero; WAYS], [zero; WAYS]);
        for x in &mut twice {
            *x = (*x - least) * (2.0 * scale) - 2.0;
        }
        for &weight in weights[1..].iter().rev() {
            let weight = Vector::<S, f64>::splat(simd, weight);
            for way in 0..WAYS {
                (last[way], before[way]) =
                    (twice[way].mul_add(last[way], weight - before[way]), last[way]);
            }
        }
        let mut sums = [0.0; MOST];
        for way in 0..WAYS {
            let sum = (twice[way] * 0.5).mul_add(last[way], -before[way]) + weights[0];
            sum.store_slice(&mut sums[way * lanes..][..lanes]);
        }
        match out.len() == WAYS * lanes {
            true => out[..WAYS * lanes].copy_from_slice(&sums[..WAYS * lanes]),
            false => out.copy_from_slice(&sums[..out.len()]),
        }
    }
}

/// Writes `Σ weights[k] T_k(x)` by Clenshaw's rule, where `x = (given − least) scale − 1` for each
/// of `given`.
pub(super) fn sum(weights: &[f64], given: &[f64], [scale, least]: [f64; 2], out: &mut [f64]) {
    dispatch!(level(), simd => sum_with(simd, weights, given, [scale, least], out));
}

#[inline(always)]
fn moments_with<S: Simd>(simd: S, count: usize, xs: &[f64], values: &[f64]) -> Vec<f64> {
    let lanes = Vector::<S, f64>::LEN;
    let mut sums = vec![Vector::<S, f64>::splat(simd, 0.0); count];
    for (xs, values) in xs.chunks(WAYS * lanes).zip(values.chunks(WAYS * lanes)) {
        let (mut twice, mut last) = (load(simd, xs), load(simd, values));
        // T_(−1) = x starts the recurrence.
        let mut before = last;
        for way in 0..WAYS {
            (before[way], twice[way]) = (last[way] * twice[way], twice[way] * 2.0);
        }
        for sum in &mut sums {
            let [a, b, c, d, e, f, g, h] = last;
            *sum += ((a + b) + (c + d)) + ((e + f) + (g + h));
            for way in 0..WAYS {
                (last[way], before[way]) = (twice[way].mul_sub(last[way], before[way]), last[way]);
            }
        }
    }
    let mut totals = vec![0.0; count];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}

/// `Σ values[i] T_k(xs[i])` for each k below `count`.
pub(super) fn moments(count: usize, xs: &[f64], values: &[f64]) -> Vec<f64> {
    dispatch!(level(), simd => moments_with(simd, count, xs, values))
}

/// `Σ weights T_i T_j`, from `2 T_i T_j = T_(i+j) + T_|i−j|`.
pub(super) fn gram(count: usize, xs: &[f64], weights: &[f64]) -> DMatrix<f64> {
    let moments = moments(2 * count - 1, xs, weights);
    DMatrix::from_fn(count, count, |i, j| (moments[i + j] + moments[i.abs_diff(j)]) / 2.0)
}

/// The polynomials written out, a column for each.
pub(super) fn matrix(count: usize, xs: &[f64]) -> DMatrix<f64> {
    let mut columns = vec![1.0; xs.len() * count];
    for k in 1..count {
        let (earlier, rest) = columns.split_at_mut(k * xs.len());
        let [last, before] =
            from_fn(|back| k.checked_sub(back + 1).map_or(xs, |k| &earlier[k * xs.len()..]));
        for (((entry, x), last), before) in rest.iter_mut().zip(xs).zip(last).zip(before) {
            *entry = 2.0 * x * last - before;
        }
    }
    DMatrix::from_vec(xs.len(), count, columns)
}

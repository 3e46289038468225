//! Sums `eˣ` over a slice, with the widest vectors that this CPU has.

use essai_simd::{Vector, dispatch, exp, level, prelude::*};

/// The length of `values` must be a multiple of 8, the most lanes that a vector of `f64` has.
#[inline(always)]
fn sum_of_exponentials<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut sum = Vector::<S, f64>::splat(simd, 0.0);
    for part in values.chunks_exact(Vector::<S, f64>::LEN) {
        sum += exp(Vector::<S, f64>::from_slice(simd, part));
    }
    sum.reduce_sum()
}

fn main() {
    let values: Vec<f64> = (0..64).map(|k| -f64::from(k)).collect();
    let sum = dispatch!(level(), simd => sum_of_exponentials(simd, &values));
    let geometric = 1.0 / (1.0 - f64::exp(-1.0));
    assert!((sum - geometric).abs() < 1e-14);
    println!("the sum is {sum}");
}

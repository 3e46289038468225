//! Loads, stores and masks for kernels that walk a padded row one vector at a time.

use essai_simd::{Real, Vector, prelude::*};

#[inline(always)]
pub(crate) const fn lanes<S: Simd, T: Real>() -> usize {
    Vector::<S, T>::LEN
}

#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: T) -> Vector<S, T> {
    Vector::<S, T>::splat(simd, value)
}

#[inline(always)]
pub(crate) fn load<S: Simd, T: Real>(simd: S, row: &[T], at: usize) -> Vector<S, T> {
    Vector::<S, T>::from_slice(simd, &row[at..at + lanes::<S, T>()])
}

#[inline(always)]
pub(crate) fn store<S: Simd, T: Real>(row: &mut [T], at: usize, value: Vector<S, T>) {
    value.store_slice(&mut row[at..at + lanes::<S, T>()]);
}

#[inline(always)]
pub(crate) fn add<S: Simd, T: Real>(row: &mut [T], at: usize, value: Vector<S, T>) {
    store::<S, T>(row, at, load(value.token(), row, at) + value);
}

/// `value` in its first `count` lanes and `other` in the rest.
#[inline(always)]
pub(crate) fn first<S: Simd, V: SimdBase<S>>(count: usize, value: V, other: V::Element) -> V {
    let (simd, bits) = (value.token(), (1 << count.min(V::LEN)) - 1);
    V::Mask::from_bitmask(simd, bits).select(value, V::splat(simd, other))
}

/// Sums each run of `run` lanes, a power of two. The sums of all the vectors end up one after the
/// other in the first few.
#[inline(always)]
pub(crate) fn add_neighbours<S: Simd, T: Real>(vectors: &mut [Vector<S, T>], run: usize) {
    for round in 1..run.ilog2() + 1 {
        for i in 0..vectors.len() >> round {
            let (even, odd) = vectors[2 * i].deinterleave(vectors[2 * i + 1]);
            vectors[i] = even + odd;
        }
    }
}

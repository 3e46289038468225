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
pub(crate) fn first<S: Simd, T: Real>(count: usize, value: Vector<S, T>, other: T) -> Vector<S, T> {
    let simd = value.token();
    let bits = (1 << count.min(lanes::<S, T>())) - 1;
    <Vector<S, T> as SimdBase<S>>::Mask::from_bitmask(simd, bits).select(value, splat(simd, other))
}

//! Elementary functions on vectors of any width, good to a few units in the last place.
//!
//! One definition serves every instruction set; `f32` uses shorter series than `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::Real;

/// ln 2 split so that any exponent times the first part is exact, in `f32` too.
const LN_2_HIGH: f64 = 0.693_359_375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// 1/1!, 1/2!, ...
const EXP_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] / (k + 1) as f64;
        k += 1;
    }
    series
};

/// 2/1, 2/3, 2/5, ...
const LN_SERIES: [f64; 11] = {
    let mut series = [0.0; 11];
    let mut k = 0;
    while k < series.len() {
        series[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    series
};

/// A minimax fit of `tanh(x) / x` on [0, 9] as a ratio of polynomials in `x²`, good to 2.2e-8.
const TANH_NUMERATOR: [f64; 5] = [1.0, 0.133_839_8, 3.498_996_1e-3, 2.066_126_6e-5, 1.341_982_6e-8];
const TANH_DENOMINATOR: [f64; 5] = [1.0, 0.467_173, 2.589_020_7e-2, 3.291_038_7e-4, 7.804_731e-7];

/// A vector of the same type as `like`, with `value` in every lane.
#[inline(always)]
pub fn constant<S: Simd, V: SimdFloat<S, Element: Real>>(like: V, value: f64) -> V {
    V::splat(like.token(), V::Element::from_f64(value))
}

/// Horner's rule. `f32` needs only the first `single_terms` coefficients.
#[inline(always)]
fn series<S: Simd, V: SimdFloat<S, Element: Real>>(x: V, all: &[f64], single_terms: usize) -> V {
    let terms = if size_of::<V::Element>() == 4 { single_terms } else { all.len() };
    let mut sum = constant(x, all[terms - 1]);
    for k in (0..terms - 1).rev() {
        sum = sum.mul_add(x, constant(x, all[k]));
    }
    sum
}

/// `(s, q)` such that `eˣ = s (1 + q)` and `s` is a power of two, which must be a normal number.
#[inline(always)]
fn exp_parts<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> (V, V) {
    let (bits, bias) = (V::Element::FRACTION_BITS, V::Element::EXPONENT_BIAS);
    // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
    let rounder = constant(x, ((3_u64 << (bits - 1)) + u64::from(bias)) as f64);
    let rounded = x.mul_add(constant(x, LOG2_E), rounder);
    let n = rounded - rounder;
    let r = n.mul_add(constant(x, -LN_2_LOW), n.mul_add(constant(x, -LN_2_HIGH), x));
    (V::from_bits(rounded.to_bits() << bits), r * series(r, &EXP_SERIES, 7))
}

/// `eˣ`. Results too small to be normal numbers are 0, and those in the top binade are infinite.
#[inline(always)]
pub fn exp<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> V {
    let bias = f64::from(V::Element::EXPONENT_BIAS);
    let (scale, q) = exp_parts(x);
    let y = scale.mul_add(q, scale);
    let y = x.simd_gt(constant(x, bias * LN_2)).select(constant(x, f64::INFINITY), y);
    x.simd_lt(constant(x, (1.0 - bias) * LN_2)).select(constant(x, 0.0), y)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> V {
    if size_of::<V::Element>() == 4 {
        // The networks' hottest function: this has half the latency of going through exp.
        let x = x.clamp(constant(x, -9.0), constant(x, 9.0));
        return x * series(x * x, &TANH_NUMERATOR, 5) / series(x * x, &TANH_DENOMINATOR, 5);
    }
    let (scale, q) = exp_parts((x + x).clamp(constant(x, -40.0), constant(x, 40.0)));
    let minus_one = scale.mul_add(q, scale - constant(x, 1.0));
    minus_one / (minus_one + constant(x, 2.0))
}

/// The natural logarithm: −∞ at 0, and NaN below.
#[inline(always)]
pub fn ln<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> V {
    let (bits, bias) = (V::Element::FRACTION_BITS, f64::from(V::Element::EXPONENT_BIAS));
    let (zero, one) = (constant(x, 0.0), constant(x, 1.0));
    let unit = constant(x, (1_u64 << bits) as f64);
    let tiny = x.is_subnormal();
    let normal = tiny.select(x * unit, x).to_bits();

    // Write x as 2ⁿ m, with m between 1/√2 and √2.
    let biased = (normal + (one.to_bits() - constant(x, FRAC_1_SQRT_2).to_bits())) >> bits;
    let m = V::from_bits(normal - (biased << bits) + one.to_bits());
    let offset = tiny.select(constant(x, bias + f64::from(bits)), constant(x, bias));
    let n = V::from_bits(biased | unit.to_bits()) - unit - offset;

    let s = (m - one) / (m + one);
    let rest = s.mul_add(series(s * s, &LN_SERIES, 5), n * constant(x, LN_2_LOW));
    let y = x.is_finite().select(n.mul_add(constant(x, LN_2_HIGH), rest), x);
    let y = x.simd_eq(zero).select(constant(x, f64::NEG_INFINITY), y);
    x.simd_lt(zero).select(constant(x, f64::NAN), y)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Vector, dispatch, level};

    /// exp, tanh and ln of `x`.
    fn ours<T: Real>(x: f64) -> [f64; 3] {
        #[inline(always)]
        fn all<S: Simd, T: Real>(simd: S, x: T) -> [f64; 3] {
            let x = Vector::<S, T>::splat(simd, x);
            [exp(x), tanh(x), ln(x)].map(|y| y[0].to_f64())
        }
        dispatch!(level(), simd => all(simd, T::from_f64(x)))
    }

    fn agrees_with_std<T: Real>(tolerance: f64) {
        for k in -4000..4000 {
            let x = T::from_f64(f64::from(k).powi(3) * 1.2e-9).to_f64();
            let exact = [x.exp(), x.tanh(), x.ln()];
            for (ours, exact) in ours::<T>(x).into_iter().zip(exact) {
                let close = ours == exact || (ours - exact).abs() <= tolerance * exact.abs();
                assert!(close || ours.is_nan() && exact.is_nan(), "at {x}: {ours} for {exact}");
            }
        }
    }

    #[test]
    fn agrees_with_the_standard_library() {
        agrees_with_std::<f32>(4.0 * f64::from(f32::EPSILON));
        agrees_with_std::<f64>(4.0 * f64::EPSILON);
    }

    #[test]
    fn extremes_saturate_and_nan_spreads() {
        for ours in [ours::<f32>, ours::<f64>] {
            assert_eq!(ours(f64::INFINITY), [f64::INFINITY, 1.0, f64::INFINITY]);
            assert_eq!(ours(f64::NEG_INFINITY)[..2], [0.0, -1.0]);
            assert!(ours(f64::NAN).iter().all(|y| y.is_nan()));
        }
        assert!((ours::<f64>(1e-320)[2] - 1e-320_f64.ln()).abs() < 1e-12);
        assert!((ours::<f64>(700.0)[0] / 700_f64.exp() - 1.0).abs() < 1e-15);
    }
}

use fearless_simd::{Simd, SimdFloat, SimdFloatElement, f32x4, f64x2};

/// The CPU's widest vector of `T`.
pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// The 128-bit vector.
    type Short<S: Simd>: SimdFloat<S, Element = Self>;

    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// Bits of the significand that are stored.
    const FRACTION_BITS: u32;
    /// What is added to the exponent before it is stored.
    const EXPONENT_BIAS: u32;

    /// The nearest value to `x`.
    fn from_f64(x: f64) -> Self;
    /// The same value, exactly.
    fn to_f64(self) -> f64;
    /// The natural logarithm, from the standard library.
    fn ln(self) -> Self;
}

macro_rules! real {
    ($float:ty, $short:ident) => {
        impl Real for $float {
            type Short<S: Simd> = $short<S>;

            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: u32 = <$float>::MAX_EXP as u32 - 1;

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn ln(self) -> Self {
                <$float>::ln(self)
            }
        }
    };
}

real!(f32, f32x4);
real!(f64, f64x2);

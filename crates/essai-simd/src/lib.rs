//! Run-time CPU detection and vector maths shared by the essai crates.
//!
//! A kernel is written once, generic over the instruction set `S` and the float type, and marked
//! `#[inline(always)]` down to its last closure. [`dispatch!`] compiles it for each instruction set
//! and [`level`] picks one.
//!
//! ```
//! use essai_simd::{Real, Vector, dispatch, exp, level, prelude::*};
//!
//! #[inline(always)]
//! fn exp_of_first<S: Simd, T: Real>(simd: S, x: T) -> T {
//!     exp(Vector::<S, T>::splat(simd, x))[0]
//! }
//!
//! let e = dispatch!(level(), simd => exp_of_first(simd, 1.0_f64));
//! assert!((e - std::f64::consts::E).abs() < 1e-15);
//! ```

mod cpu;
mod maths;
mod real;

pub use cpu::level;
pub use fearless_simd::{self, Level, dispatch, prelude};
pub use maths::{constant, exp, ln, sigmoid, tanh};
pub use real::{Real, Vector};

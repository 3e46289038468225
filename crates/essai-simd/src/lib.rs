#![doc = include_str!("../README.md")]

mod adam;
mod cpu;
mod maths;
mod real;

pub use adam::Adam;
pub use cpu::{level, prefetch};
#[cfg(not(target_arch = "x86_64"))]
pub use fearless_simd::dispatch;
pub use fearless_simd::{self, Level, prelude};
pub use maths::{constant, exp, ln, tanh};
pub use real::{Real, Vector};

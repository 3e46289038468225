//! Rules that turn a noisy gradient into a step uphill.

use essai_simd::fearless_simd::f64x2;
use essai_simd::{dispatch, level, prelude::*};

/// Adam, with a rate for each parameter.
#[derive(Clone, Debug)]
pub(crate) struct Adam {
    /// Running means of the gradient and of its square.
    moments: Vec<[f64; 2]>,
    steps: u32,
}

impl Adam {
    pub fn new(parameters: usize) -> Self {
        Self { moments: vec![[0.0; 2]; parameters], steps: 0 }
    }

    pub fn step(&mut self, parameters: &mut [f64], gradient: &[f64], rate: impl Fn(usize) -> f64) {
        self.steps += 1;
        let rule = essai_simd::Adam::step(self.steps);
        dispatch!(level(), simd => for (i, kept) in self.moments.iter_mut().enumerate() {
            let mut moments = kept.map(|moment| f64x2::splat(simd, moment));
            parameters[i] += rule.change(rate(i), f64x2::splat(simd, gradient[i]), &mut moments)[0];
            *kept = moments.map(|moment| moment[0]);
        });
    }
}

/// `α += length · g / |g|`.
pub(crate) fn normalised_step(parameters: &mut [f64], gradient: &[f64], length: f64) {
    let norm = gradient.iter().map(|g| g * g).sum::<f64>().sqrt();
    if norm > 0.0 {
        parameters.iter_mut().zip(gradient).for_each(|(alpha, g)| *alpha += length * g / norm);
    }
}

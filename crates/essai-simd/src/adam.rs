use fearless_simd::prelude::*;

use crate::{Real, constant};

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

/// One step of Adam (Kingma and Ba, 2015), with β₁ = 0.9, β₂ = 0.999 and ε = 10⁻⁸.
///
/// The caller keeps each parameter's `m` and `v`, the running means of its gradient and of the
/// square of that. They start at zero.
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// The corrections for that start, moved out of the root and the quotient.
    size: f64,
    epsilon: f64,
}

impl Adam {
    /// Step `number`, counted from 1.
    pub fn step(number: u32) -> Self {
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(number.min(1 << 20) as i32));
        Self { size: second.sqrt() / first, epsilon: EPSILON * second.sqrt() }
    }

    /// Takes `gradient` into `m` and `v`, and gives `rate m̂ / (√v̂ + ε)`.
    #[inline(always)]
    pub fn change<S: Simd, V: SimdFloat<S, Element: Real>>(
        self,
        rate: f64,
        gradient: V,
        [m, v]: &mut [V; 2],
    ) -> V {
        let g = gradient;
        *m = m.mul_add(constant(g, BETAS[0]), g * constant(g, 1.0 - BETAS[0]));
        *v = v.mul_add(constant(g, BETAS[1]), g * g * constant(g, 1.0 - BETAS[1]));
        *m * constant(g, rate * self.size) / (v.sqrt() + constant(g, self.epsilon))
    }
}

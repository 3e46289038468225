//! Random numbers, one at a time or one for each lane.

use rand::{Rng, RngExt};

use crate::Number;

/// Giles's (2010) polynomials for the inverse error function, highest power first.
const ERFINV_CENTRE: [f64; 9] = [
    2.81022636e-08,
    3.43273939e-07,
    -3.5233877e-06,
    -4.39150654e-06,
    0.00021858087,
    -0.00125372503,
    -0.00417768164,
    0.246640727,
    1.50140941,
];
const ERFINV_TAIL: [f64; 9] = [
    -0.000200214257,
    0.000100950558,
    0.00134934322,
    -0.00367342844,
    0.00573950773,
    -0.0076224613,
    0.00943887047,
    1.00167406,
    2.83297682,
];

#[inline(always)]
fn polynomial<R: Number>(coefficients: &[f64], x: R) -> R {
    let mut sum = x.constant(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

pub(crate) trait Draw<R: Number> {
    /// Uniform on `[0, 1)`.
    fn uniform(&mut self) -> R;

    /// Whether any lane is positive.
    fn any(flags: R) -> bool;

    /// Standard normal, by inverting the distribution function.
    #[inline(always)]
    fn normal(&mut self) -> R {
        let u = self.uniform();
        let edge = 1.0 - f64::from(f32::EPSILON);
        let x = (u * 2.0 - 1.0).within(-edge, edge);
        let w = -(x.complement() * (x + 1.0)).ln();
        let centre = polynomial(&ERFINV_CENTRE, w - 2.5);
        let tail = polynomial(&ERFINV_TAIL, w.max(u.constant(0.0)).sqrt() - 3.0);
        (w - 5.0).select(tail, centre) * x * std::f64::consts::SQRT_2
    }

    /// Gamma with a shape of at least 1, by Marsaglia and Tsang's (2000) rejection method.
    #[inline(always)]
    fn gamma(&mut self, shape: R) -> R {
        let d = shape - 1.0 / 3.0;
        let spread = shape.constant(1.0) / (d * 9.0).sqrt();
        let (mut sample, mut pending) = (d, shape.constant(1.0));
        while Self::any(pending) {
            let z = self.normal();
            let root = (z * spread + 1.0).max(z.constant(1e-9));
            let v = root * root * root;
            let ceiling = z * z * 0.5 + d * (v.complement() + v.ln());
            sample = pending.select(d * v, sample);
            pending = pending * self.uniform().complement().ln().above(ceiling);
        }
        sample
    }
}

/// Draws for a single agent, from the caller's generator.
pub(crate) struct Single<'a, G: ?Sized>(pub &'a mut G);

impl<G: Rng + ?Sized> Draw<f64> for Single<'_, G> {
    fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    fn any(flag: f64) -> bool {
        flag > 0.0
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg64;
    use statrs::distribution::{ContinuousCDF, Gamma, Normal};

    use super::*;

    /// Kolmogorov's distance, which for 20,000 true draws exceeds 0.014 once in a thousand.
    fn distance(mut draw: impl FnMut() -> f64, cdf: impl Fn(f64) -> f64) -> f64 {
        let mut levels: Vec<f64> = (0..20_000).map(|_| cdf(draw())).collect();
        levels.sort_by(f64::total_cmp);
        let gaps = levels.iter().enumerate().map(|(i, p)| (p - i as f64 / 20_000.0).abs());
        gaps.fold(0.0, f64::max)
    }

    #[test]
    fn draws_follow_their_distributions() {
        let mut rng = Pcg64::seed_from_u64(1);
        let mut source = Single(&mut rng);
        assert!(distance(|| source.normal(), |x| Normal::standard().cdf(x)) < 0.014);
        for shape in [1.0, 2.5, 400.0] {
            let law = Gamma::new(shape, 1.0).unwrap();
            assert!(distance(|| source.gamma(shape), |x| law.cdf(x)) < 0.014, "shape {shape}");
        }
    }

    #[test]
    fn normal_inverts_the_distribution_function_in_the_tails() {
        struct Fixed(f64);
        impl Draw<f64> for Fixed {
            fn uniform(&mut self) -> f64 {
                self.0
            }
            fn any(_: f64) -> bool {
                false
            }
        }
        for u in [1e-6, 1e-4, 0.01, 0.3, 0.5, 0.9, 0.9999] {
            assert!((Fixed(u).normal() - Normal::standard().inverse_cdf(u)).abs() < 1e-5);
        }
    }
}

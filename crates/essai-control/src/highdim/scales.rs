//! The typical speeds of a problem, from which default settings follow.

use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::problem::{drift, noise};
use crate::{Domain, Error, Problem};

const PROBES: usize = 1024;

/// A uniform point of the box.
pub(super) fn uniform_point(domain: &Domain, rng: &mut impl Rng) -> Vec<f64> {
    domain.axes.iter().map(|axis| axis.at(rng.random())).collect()
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scales {
    /// The time in which the fastest coordinate typically crosses the box, or the discount ends
    /// the future if that is sooner.
    pub time: f64,
    /// The mean variance that the noise adds to a coordinate in unit time, on the unit cube.
    pub diffusion: f64,
}

impl Scales {
    pub fn of(problem: &dyn Problem) -> Result<Self, Error> {
        let domain = problem.domain();
        domain.check_stationary()?;
        let (d, mut rng) = (domain.dimension(), Pcg64::seed_from_u64(0));
        let (mut f, mut sigma) = (vec![0.0; d], vec![0.0; d * domain.noises]);
        let (mut squares, mut diffusion) = (vec![0.0; d], 0.0);
        for u in domain.actions.iter().cycle().take(PROBES) {
            let x = uniform_point(domain, &mut rng);
            if problem.is_terminal(&x) {
                continue;
            }
            drift(problem, &x, u, &mut f)?;
            noise(problem, &x, u, &mut sigma)?;
            for (k, axis) in domain.axes.iter().enumerate() {
                let share = |entry: &f64| (entry / axis.width()).powi(2) / PROBES as f64;
                squares[k] += share(&f[k]);
                diffusion += sigma.iter().skip(k).step_by(d).map(share).sum::<f64>() / d as f64;
            }
        }
        let speed = squares.into_iter().fold(0.0, f64::max).sqrt();
        let rate = speed.max(10.0 * diffusion).max(domain.discount_rate / 2.0);
        Ok(Self { time: if rate.is_normal() { rate.recip() } else { 1.0 }, diffusion })
    }
}

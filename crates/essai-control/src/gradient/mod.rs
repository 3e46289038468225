//! The gradient of a policy's return from its trajectories alone, with no model of the dynamics.
//!
//! A control `A ~ π_α(·|t,X)` is held for `Δt`, and the state moves by `ΔX`. The sensitivity
//! `Z ≈ ∂x/∂α` follows
//!
//! ```text
//! Z ← Z + ΔX [∇_α log π + Z' ∇_x log π]' + Δt Ĵ Z
//! ```
//!
//! where `Ĵ` is a running least-squares estimate of `∇_x f`, and the *pathwise* gradient is
//! `Σ e^(−ρt) Z'∇r Δt + e^(−ρT) Z'∇R`. Its variance falls as `Δt`, while that of the
//! likelihood-ratio estimator, `return × Σ ∇_α log π`, grows as `1/Δt`. The method is from Munos,
//! *Policy gradient in continuous time* (2006). The dynamics must be deterministic and the horizon
//! fixed.
//!
//! ```
//! use essai_control::builtin::Pendulum;
//! use essai_control::gradient::Estimator;
//! use essai_control::rand::SeedableRng;
//! use std::ops::ControlFlow::Continue;
//!
//! let (problem, policy) = (Pendulum::default(), Pendulum::first_policy());
//! let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
//! let all = Estimator::new(0.01).compare(&problem, &policy, 50, &mut rng, &mut |_| Continue(()))?;
//! assert!(all.pathwise.variance < all.likelihood_ratio.variance / 100.0);
//! # Ok::<(), essai_control::Error>(())
//! ```

mod episode;
mod jacobian;
mod limit;
mod plant;
mod policy;

use rand::Rng;

pub use policy::{Family, MAX_PARAMETERS, Policy};

use crate::ascent::{Adam, normalised_step};
use crate::progress::report;
use crate::sample::{MAX_EPISODES, Mean, check_episodes, repeat};
use crate::{Error, Observer, Problem};
use episode::Sample;
use plant::Plant;

/// The most time steps in an episode.
pub const MAX_STEPS: usize = 10_000_000;
/// The most episodes times parameters that a comparison keeps.
const MAX_SAMPLED: usize = 20_000_000;

/// How an episode is run and read.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimator {
    /// Δt, rounded so that a whole number of steps fills the horizon.
    pub time_step: f64,
    /// λ: the share of its past that the estimate of `∇_x f` keeps at each update.
    pub forgetting: f64,
    /// For how many first steps `Z` stays at zero, while that estimate settles.
    pub warm_up: usize,
}

/// What an estimator gave over many episodes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean gradient.
    pub mean: Vec<f64>,
    /// The trace of the covariance of one episode's gradient.
    pub variance: f64,
}

impl Estimate {
    fn of(samples: &[Sample], slope: impl Fn(&Sample, usize) -> f64) -> Self {
        let mean = |i| Mean::of(samples.iter().map(|sample| slope(sample, i)));
        let means: Vec<Mean> = (0..samples[0].score.len()).map(mean).collect();
        let variance = means.iter().map(|mean| mean.error.powi(2) * samples.len() as f64).sum();
        Self { mean: means.iter().map(|mean| mean.value).collect(), variance }
    }

    /// `|mean − truth| / |truth|`.
    pub fn relative_error(&self, truth: &[f64]) -> f64 {
        let miss: f64 = self.mean.iter().zip(truth).map(|(a, b)| (a - b).powi(2)).sum();
        (miss / truth.iter().map(|b| b * b).sum::<f64>()).sqrt()
    }
}

/// Three estimators on the same episodes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The return.
    pub total: Mean,
    /// The pathwise gradient.
    pub pathwise: Estimate,
    /// `return × Σ ∇_α log π`.
    pub likelihood_ratio: Estimate,
    /// The same, with the mean return of the other episodes taken from the return.
    pub with_baseline: Estimate,
}

/// How an episode's gradient `g` moves the parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ascent {
    /// By this length, along `g / |g|`.
    Normalised(f64),
    /// By Adam, with these rates: one for each parameter.
    Adam(Vec<f64>),
}

impl Ascent {
    /// Refuses rates that are not positive, or not one for each parameter of `policy`.
    pub fn check(&self, policy: &Policy) -> Result<(), Error> {
        match self {
            Self::Normalised(length) => Error::unless_positive("rate", *length),
            Self::Adam(rates) if rates.len() != policy.parameters.len() => {
                let (needed, given) = (policy.parameters.len(), rates.len());
                let cause = format!("the policy has {needed} parameters, and {given} are given");
                Err(Error::invalid("scales", cause))
            }
            Self::Adam(rates) => rates.iter().try_for_each(|&r| Error::unless_positive("rate", r)),
        }
    }
}

/// A learned policy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learned {
    /// The policy after the last episode.
    pub policy: Policy,
    /// The return of each episode.
    pub returns: Vec<f64>,
}

impl Estimator {
    /// This time step, with λ = 0.9 and no warm-up.
    pub fn new(time_step: f64) -> Self {
        Self { time_step, forgetting: 0.9, warm_up: 0 }
    }

    /// Sets λ.
    pub fn forgetting(self, forgetting: f64) -> Self {
        Self { forgetting, ..self }
    }

    /// Sets the warm-up.
    pub fn warm_up(self, warm_up: usize) -> Self {
        Self { warm_up, ..self }
    }

    /// Refuses settings out of range, and a problem or policy that does not suit the method.
    pub fn check(&self, problem: &dyn Problem, policy: &Policy) -> Result<(), Error> {
        self.check_for(problem, policy).map(drop)
    }

    fn check_for<'a>(&self, problem: &'a dyn Problem, policy: &Policy) -> Result<Plant<'a>, Error> {
        let plant = Plant::new(problem)?;
        policy.check(plant.domain)?;
        Error::unless_positive("time_step", self.time_step)?;
        let steps = self.steps(plant.horizon).0;
        if !(2..=MAX_STEPS).contains(&steps) {
            let cause = format!("the horizon must hold from 2 to {MAX_STEPS} of them, not {steps}");
            return Err(Error::invalid("time_step", cause));
        }
        if !(self.forgetting > 0.0 && self.forgetting <= 1.0) {
            let cause = format!("must be above 0 and at most 1, got {}", self.forgetting);
            return Err(Error::invalid("forgetting", cause));
        }
        Error::unless_within("warm_up", self.warm_up, 0..=steps - 1)?;
        Ok(plant)
    }

    /// Runs `episodes`, at least two, and reads the gradient from them in three ways.
    pub fn compare(
        &self,
        problem: &dyn Problem,
        policy: &Policy,
        episodes: usize,
        rng: &mut impl Rng,
        observer: Observer<'_>,
    ) -> Result<Comparison, Error> {
        let plant = self.check_for(problem, policy)?;
        let most = MAX_EPISODES.min(MAX_SAMPLED / policy.parameters.len());
        Error::unless_within("episodes", episodes, 2..=most)?;
        let all = repeat(episodes, rng, observer, |mut rng| self.episode(plant, policy, &mut rng))?;
        let total = Mean::of(all.iter().map(|sample| sample.total));
        let others = episodes as f64 / (episodes - 1) as f64;
        let ratio = |one: &Sample, i: usize, gain: f64| gain * one.score[i] + one.direct[i];
        Ok(Comparison {
            total,
            pathwise: Estimate::of(&all, |one, i| one.pathwise[i]),
            likelihood_ratio: Estimate::of(&all, |one, i| ratio(one, i, one.total)),
            with_baseline: Estimate::of(&all, |one, i| {
                ratio(one, i, others * (one.total - total.value))
            }),
        })
    }

    /// Climbs the pathwise gradient from `policy`, one step after each episode.
    pub fn learn(
        &self,
        problem: &dyn Problem,
        mut policy: Policy,
        ascent: &Ascent,
        episodes: usize,
        rng: &mut impl Rng,
        observer: Observer<'_>,
    ) -> Result<Learned, Error> {
        let plant = self.check_for(problem, &policy)?;
        ascent.check(&policy).and(check_episodes(episodes))?;
        let mut adam = Adam::new(policy.parameters.len());
        let mut returns = Vec::with_capacity(episodes);
        for episode in 0..episodes {
            report(observer, episode as f64 / episodes as f64)?;
            let Sample { total, pathwise, .. } = self.episode(plant, &policy, rng)?;
            returns.push(total);
            let parameters = &mut policy.parameters;
            match ascent {
                Ascent::Normalised(length) => normalised_step(parameters, &pathwise, *length),
                Ascent::Adam(rates) => adam.step(parameters, &pathwise, |i| rates[i]),
            }
        }
        Ok(Learned { policy, returns })
    }
}

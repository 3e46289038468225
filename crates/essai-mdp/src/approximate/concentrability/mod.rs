//! How far the dynamics can concentrate weight where μ has little (Munos, 2007).

mod reach;

use super::Distribution;
use super::error::{Error, check_discount, check_length};
use crate::Model;
use crate::model::Dynamics;

/// The most steps for which c(m) is kept. Later ones share one bound.
const MOST_STEPS: usize = 20_000;
/// The share of C1 and C2 that may be left to that bound.
const TAIL: f64 = 1e-7;

/// The concentrability coefficients of a model, for the distributions μ and ν.
///
/// `c(m)` is the largest ratio `(ν P_1 … P_m)(y) / μ(y)` over all states `y` and all sequences of
/// `m` policies. A ratio is infinite where μ is zero and the other term is not.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Concentrability {
    /// C(μ), the largest `p(y|x,a) / μ(y)`.
    pub c: f64,
    /// The least C(μ) over all μ: `Σ_y max p(y|x,a)`.
    pub least: f64,
    /// `C1 = (1−γ) Σ_(m≥0) γ^m c(m)`, or an upper bound on it.
    pub c1: f64,
    /// `C2 = (1−γ)² Σ_(m≥1) m γ^(m−1) c(m)`, or an upper bound on it.
    pub c2: f64,
    /// `c(m)` from `m = 0`, as far as the discount makes it matter.
    pub steps: Vec<f64>,
    /// No later `c(m)` is larger than this.
    pub later: f64,
    /// The first this many of `steps` are exact. The others are upper bounds.
    pub exact_steps: usize,
    /// Whether `c1` and `c2` are exact, to six digits. If not, they are upper bounds.
    pub exact: bool,
}

/// `a / b`, with `0 / 0 = 0`.
fn ratio(a: f64, b: f64) -> f64 {
    if a == 0.0 { 0.0 } else { a / b }
}

fn largest_ratio(above: &[f64], mu: &[f64]) -> f64 {
    above.iter().zip(mu).map(|(&a, &b)| ratio(a, b)).fold(0.0, f64::max)
}

/// For each `y`, the largest `p(y|x,a)` over these `x`.
fn peaks(model: &Dynamics, from: impl Iterator<Item = usize>) -> Vec<f64> {
    let mut peaks = vec![0.0_f64; model.states()];
    for pair in from.flat_map(|state| model.pairs(state)) {
        model
            .rows
            .row(pair)
            .entries()
            .for_each(|(y, p)| peaks[y as usize] = peaks[y as usize].max(p));
    }
    peaks
}

/// `Σ_x weights(x) max_a p(y|x,a)` for each `y`: the most that one step can bring there.
fn one_step(model: &Dynamics, from: &[u32], weights: &[f64]) -> Vec<f64> {
    let (mut sums, mut peak) = (vec![0.0; model.states()], vec![0.0_f64; model.states()]);
    for state in from.iter().map(|&state| state as usize) {
        let entries = || model.pairs(state).flat_map(|pair| model.rows.row(pair).entries());
        entries().for_each(|(y, p)| peak[y as usize] = peak[y as usize].max(p));
        for y in entries().map(|(y, _)| y as usize) {
            sums[y] += weights[state] * std::mem::take(&mut peak[y]);
        }
    }
    sums
}

/// The states that some policy reaches from ν, ascending.
fn reachable(model: &Dynamics, nu: &[f64]) -> Vec<u32> {
    let mut seen: Vec<bool> = nu.iter().map(|&weight| weight > 0.0).collect();
    let marked =
        |seen: &[bool]| (0..).zip(seen).filter(|x| *x.1).map(|x| x.0).collect::<Vec<u32>>();
    let mut pending = if seen.contains(&false) { marked(&seen) } else { Vec::new() };
    while let Some(state) = pending.pop() {
        let next = model.pairs(state as usize).flat_map(|pair| model.rows.row(pair).next);
        pending.extend(next.filter(|&&y| !std::mem::replace(&mut seen[y as usize], true)));
    }
    marked(&seen)
}

impl Distribution {
    /// The μ whose C(μ) is least: `μ(y) ∝ max p(y|x,a)`. It is zero where no transition leads, and
    /// uniform if every transition ends the episode.
    pub fn least_concentrated(model: &Model) -> Self {
        let states = model.states().count();
        Self::new(peaks(&model.dynamics, 0..states)).unwrap_or_else(|_| Self::uniform(states))
    }
}

impl Concentrability {
    /// An `effort` that takes about a second.
    pub const EFFORT: u64 = 500_000_000;

    /// Finds the coefficients. The dynamic program for `c(m)` visits about `effort` transitions at
    /// most, on the current rayon pool; what it has not reached by then is bounded from above.
    pub fn new(
        model: &Model,
        discount: f64,
        mu: &Distribution,
        nu: &Distribution,
        effort: u64,
    ) -> Result<Self, Error> {
        let (model, mu, nu) = (&model.dynamics, mu.weights(), nu.weights());
        check_discount(discount)?;
        check_length("weights of μ", mu.len(), model.states())?;
        check_length("weights of ν", nu.len(), model.states())?;
        let all_peaks = peaks(model, 0..model.states());
        let (c, least) = (largest_ratio(&all_peaks, mu), all_peaks.iter().sum());
        let states = reachable(model, nu);
        let ceiling = match states.len() == model.states() {
            true => c,
            false => largest_ratio(&peaks(model, states.iter().map(|&x| x as usize)), mu),
        };
        let leak = 1.0 - discount;
        let tail = |m: usize| discount.powi(m as i32) * (1.0 + m as f64 * leak) * ceiling.min(1e30);
        let horizon = (1..MOST_STEPS).find(|&m| tail(m) <= TAIL).unwrap_or(MOST_STEPS);

        let found = reach::explore(model, &states, [nu, mu], horizon, effort);
        let [mut steps, mut from_mu] = found.ratios;
        let mut known = found.depth;
        steps[0] = largest_ratio(nu, mu);
        if known == 0 {
            [steps[1], from_mu[1]] =
                [nu, mu].map(|w| largest_ratio(&one_step(model, &states, w), mu));
            known = 1;
        }
        // After m − k steps the distribution is below c(m − k) μ, and k more multiply μ by no more
        // than the coefficient that has μ in the place of ν.
        for m in known + 1..=horizon {
            steps[m] = steps[m].min(ceiling).min(steps[m - known] * from_mu[known]);
        }
        let later = found.later.min(ceiling);
        let mut found = Self { c, least, steps, later, exact_steps: known + 1, ..Self::flat(c) };
        found.sum_up(discount);
        Ok(found)
    }

    /// All that C(μ) alone tells, for ν = μ.
    pub(super) fn flat(c: f64) -> Self {
        Self { c, least: c, c1: c, c2: c, steps: vec![1.0], later: c, exact_steps: 1, exact: false }
    }

    /// Fills in C1, C2 and whether they are exact.
    pub(super) fn sum_up(&mut self, discount: f64) {
        let (leak, count) = (1.0 - discount, self.steps.len());
        let power = |m: usize| discount.powi(m as i32);
        let first = |m: usize| (leak * power(m), power(m));
        let second = |m: usize| match m {
            0 => (0.0, 1.0),
            _ => (
                leak * leak * m as f64 * power(m - 1),
                power(m - 1) * (1.0 + (m - 1) as f64 * leak),
            ),
        };
        // Each gives the weight of step m, and of all steps from m on.
        let series = |weights: &dyn Fn(usize) -> (f64, f64)| {
            let term = |weight: f64, c: f64| if weight > 0.0 { weight * c } else { 0.0 };
            let terms = self.steps.iter().enumerate().map(|(m, &c)| term(weights(m).0, c));
            let sure: f64 = terms.clone().take(self.exact_steps).sum();
            let sum = terms.sum::<f64>() + term(weights(count).1, self.later);
            (sum, sum <= sure + 1e-6 * sure.max(1.0))
        };
        let ((c1, c1_exact), (c2, c2_exact)) = (series(&first), series(&second));
        (self.c1, self.c2, self.exact) = (c1, c2, c1_exact && c2_exact);
    }
}

//! Checks values against what their own controller earns.
//!
//! Along a path of the greedy look-ahead, `return − V(x₀) = Σ discount × (Q(x,a) − V(x))` in
//! expectation. The right side is summed, since the noise of the path cancels out of it.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::progress::report;
use crate::{Error, LookAhead, Observer, Problem, Scheme, ValueFunction};

/// The largest gap that is accepted by default.
pub const MAX_GAP: f64 = 0.25;
const STARTS: u64 = 32;
/// A path is followed until the rest of it has this weight, or for this many steps.
const NEGLIGIBLE: f64 = 0.03;
const MAX_STEPS: usize = 2000;

/// The mean of `|V − return|` over that of `|return|`, from fixed random states in the middle half
/// of each axis. The return is that of the controller which looks ahead on `values` by `scheme`.
pub fn gap(
    problem: &dyn Problem,
    scheme: Scheme,
    values: &(impl ValueFunction + ?Sized),
    observer: Observer<'_>,
) -> Result<f64, Error> {
    report(observer, 0.0)?;
    let follow = |start| follow(problem, scheme, values, Pcg64Mcg::seed_from_u64(start));
    let (mut missed, mut earned) = (0.0, 0.0);
    for path in (0..STARTS).into_par_iter().map(follow).collect::<Vec<_>>() {
        let (predicted, surplus) = path?;
        missed += surplus.abs();
        earned += (predicted + surplus).abs();
    }
    Ok(if missed == 0.0 { 0.0 } else { missed / earned })
}

/// Passes a `gap` within `max_gap`, and otherwise suggests `remedy`.
pub(super) fn judge(gap: f64, max_gap: f64, remedy: &str) -> Result<f64, Error> {
    (gap <= max_gap).then_some(gap).ok_or_else(|| {
        Error::NotConverged(format!(
            "the values are {:.0}% off what their own controller earns, and max_gap allows {:.0}%; \
             {remedy}",
            100.0 * gap,
            100.0 * max_gap
        ))
    })
}

/// The value of a random start, and how much more the controller earns from there.
fn follow(
    problem: &dyn Problem,
    scheme: Scheme,
    values: &(impl ValueFunction + ?Sized),
    mut rng: Pcg64Mcg,
) -> Result<(f64, f64), Error> {
    let (mut look_ahead, domain) = (LookAhead::new(problem, scheme)?, problem.domain());
    let mut x: Vec<f64> = domain.axes.iter().map(|a| a.at(rng.random_range(0.25..0.75))).collect();
    let (predicted, d) = (values.value(&x), x.len());
    let (mut surplus, mut weight, mut branches) = (0.0, 1.0, Vec::new());
    for _ in 0..MAX_STEPS {
        let (mut best, mut goes_on) = (f64::NEG_INFINITY, 0.0);
        look_ahead.for_each(&x, |_, step| {
            let ahead: f64 = step.branches.chunks_exact(d).map(|y| values.value(y)).sum();
            if step.reward + step.weight * ahead > best {
                best = step.reward + step.weight * ahead;
                goes_on = step.weight * (step.branches.len() / d) as f64;
                step.branches.clone_into(&mut branches);
            }
        })?;
        surplus += weight * (best - values.value(&x));
        weight *= goes_on;
        if weight < NEGLIGIBLE {
            return Ok((predicted, surplus));
        }
        x.copy_from_slice(&branches[d * rng.random_range(0..branches.len() / d)..][..d]);
    }
    // Without a discount, a path that never ends has not earned what was promised for its end.
    let promised = if domain.discount_rate == 0.0 { weight * values.value(&x) } else { 0.0 };
    Ok((predicted, surplus - promised))
}

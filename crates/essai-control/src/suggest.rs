//! Default schemes, from how fast a problem's states move.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::problem::noise;
use crate::{Error, Problem, Scheme};

const PROBES: usize = 256;
/// The most holds to suggest. The longest, of 32 steps, sets the cost.
const MOST_HOLDS: u32 = 6;

impl Scheme {
    /// A scheme for a grid with this many `cells` on an axis, and these `holds` or else the best
    /// number.
    ///
    /// With `T` the [`crossing_time`], that is one hold of `T/√cells`. But without noise, and with a
    /// constant reward, only where and when the episode ends counts, so switches must be timed well.
    /// Then there are several holds, the shortest of `T/cells`, or `T/8√cells` past 64 cells; or
    /// one of `T/3√cells`. Exits are trimmed.
    pub fn suggested(
        problem: &dyn Problem,
        cells: usize,
        holds: Option<usize>,
    ) -> Result<Self, Error> {
        let Survey { crossing, reward_varies } = survey(problem)?;
        // Elsewhere, a choice among holds mostly picks out the most flattering interpolation.
        let (is_race, cells) = (problem.domain().noises == 0 && !reward_varies, cells.max(2));
        let holds =
            holds.unwrap_or(if is_race { cells.ilog2().min(MOST_HOLDS) as usize } else { 1 });
        let step = match (holds, is_race) {
            (1, false) => crossing / (cells as f64).sqrt(),
            (1, true) => crossing / (3.0 * (cells as f64).sqrt()),
            _ => crossing / (cells as f64).min(8.0 * (cells as f64).sqrt()),
        };
        Ok(Self::new(step).holds(holds).trim(true))
    }
}

/// The time to cross the box along the fastest axis, at the mean speed over states and actions.
/// It is at most four times the discount's own time, `1/ρ`.
pub fn crossing_time(problem: &dyn Problem) -> Result<f64, Error> {
    Ok(survey(problem)?.crossing)
}

/// What random states and actions tell of a problem.
struct Survey {
    crossing: f64,
    reward_varies: bool,
}

fn survey(problem: &dyn Problem) -> Result<Survey, Error> {
    /// Noise counts as having crossed an axis when it has spread over this share of it.
    const SPREAD: f64 = 0.25;
    let domain = problem.domain();
    domain.check()?;
    let (d, mut rng) = (domain.dimension(), Pcg64::seed_from_u64(0));
    let (mut rates, mut sigma) = (vec![0.0; d + 1], vec![0.0; d * domain.noises]);
    let (mut total, mut count) = (0.0, 0.0_f64);
    let (mut first_reward, mut reward_varies) = (None, false);
    for _ in 0..PROBES {
        let x: Vec<f64> = domain.axes.iter().map(|axis| axis.at(rng.random())).collect();
        let u = &domain.actions[rng.random_range(0..domain.actions.len())];
        if problem.is_terminal(&x) {
            continue;
        }
        problem.rates_of(1, &x, u, &mut rates);
        domain.finite_rates(&rates, &x, u)?;
        reward_varies |= *first_reward.get_or_insert(rates[d]) != rates[d];
        noise(problem, &x, u, &mut sigma)?;
        let speeds = domain.axes.iter().enumerate().map(|(k, axis)| {
            let variance: f64 = sigma.iter().skip(k).step_by(d).map(|entry| entry * entry).sum();
            (rates[k].abs() / axis.width()).max(variance / (SPREAD * axis.width()).powi(2))
        });
        total += speeds.fold(0.0, f64::max);
        count += 1.0;
    }
    let speed = (total / count.max(1.0)).max(domain.discount_rate / 4.0);
    Ok(Survey { crossing: if speed.is_normal() { 1.0 / speed } else { 1.0 }, reward_varies })
}

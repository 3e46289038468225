//! A finite model as a generative one.

use rand::distr::weighted::WeightedIndex;
use rand::{Rng, RngExt};

use super::{Distribution, Error, Sampling};
use crate::model::Dynamics;
use crate::model::rows::Row;

/// Up to this many successors, counting the draws below each boundary beats a search for each draw.
const SHORT_ROW: usize = 32;
/// How many values a draw can take.
const RANGE: f64 = (1_u64 << 32) as f64;

pub(super) struct Draws<'a> {
    model: &'a Dynamics,
    discount: f64,
    sampling: Sampling,
    /// None if μ is uniform.
    by_weight: Option<WeightedIndex<f64>>,
}

impl<'a> Draws<'a> {
    pub fn new(
        model: &'a Dynamics,
        discount: f64,
        sampling: Sampling,
        mu: &Distribution,
    ) -> Result<Self, Error> {
        let weights = mu.weights();
        let uneven = weights.iter().any(|&weight| weight != weights[0]);
        let by_weight =
            uneven.then(|| WeightedIndex::new(weights)).transpose().map_err(|_| Error::NoWeight)?;
        Ok(Self { model, discount, sampling, by_weight })
    }

    /// K states drawn from μ, and the sampled Bellman image of `values` at each.
    pub fn draw(&self, values: &[f64], rng: &mut dyn Rng) -> (Vec<usize>, Vec<f64>) {
        let Sampling { states, successors } = self.sampling;
        let state = |_| match &self.by_weight {
            Some(by_weight) => rng.sample(by_weight),
            None => rng.random_range(0..values.len()),
        };
        let mut states: Vec<usize> = (0..states).map(state).collect();
        // In order, the model is read in one direction.
        states.sort_unstable();
        let (mut draws, mut bounds) = ([0_u32; 1024], Vec::new());
        let (mut used, share) = (draws.len(), self.discount / successors as f64);
        let mut q_value = |pair: usize| {
            let (row, mut sum, mut left) = (self.model.rows.row(pair), 0.0, successors);
            while left > 0 {
                if used == draws.len() {
                    rng.fill(&mut draws[..]);
                    used = 0;
                }
                let count = left.min(draws.len() - used);
                sum += add_up(row, values, &draws[used..used + count], &mut bounds);
                (used, left) = (used + count, left - count);
            }
            self.model.reward[pair] + share * sum
        };
        let target =
            |&state: &usize| self.model.pairs(state).map(&mut q_value).fold(f64::MIN, f64::max);
        let targets = states.iter().map(target).collect();
        (states, targets)
    }
}

/// The sum of the values of the successors that `draws` select. Past the last, the episode ends.
#[inline]
fn add_up(row: Row, values: &[f64], draws: &[u32], bounds: &mut Vec<u32>) -> f64 {
    let mut below = 0.0;
    // The last draw that selects each successor, or an earlier one.
    let mut bound = |probability: f64| {
        below += probability;
        (below * RANGE - 0.5) as u32
    };
    if row.next.len() <= SHORT_ROW {
        let (mut sum, mut taken) = (0.0, 0);
        for (next, probability) in row.entries() {
            let bound = bound(probability);
            let within: u32 = draws.iter().map(|&draw| u32::from(draw <= bound)).sum();
            sum +=
                f64::from(within - std::mem::replace(&mut taken, within)) * values[next as usize];
        }
        return sum;
    }
    bounds.clear();
    bounds.extend(row.probability.iter().map(|&probability| bound(probability)));
    let selected = |draw: &u32| row.next.get(bounds.partition_point(|bound| bound < draw));
    draws.iter().filter_map(selected).map(|&next| values[next as usize]).sum()
}

//! A finite model as a generative one.

use essai_simd::fearless_simd::u32x16;
use essai_simd::{dispatch, level, prelude::*};
use rand::distr::weighted::WeightedIndex;
use rand::distr::{Distribution as _, Uniform};
use rand::{Rng, RngExt};

use super::{Distribution, Error, Sampling};
use crate::model::Dynamics;
use crate::model::rows::Row;

/// Up to this many successors, counting the draws below each boundary beats a search for each draw.
const SHORT_ROW: usize = 48;
/// How many values a draw can take.
const RANGE: f64 = (1_u64 << 32) as f64;
/// Draws that are compared at once.
const LANES: usize = 16;
/// Draws that are made at once.
const STOCK: usize = 1024;
/// States whose rows are fetched together.
const BATCH: usize = 64;

enum States {
    Even(Uniform<u32>),
    Weighted(WeightedIndex<f64>),
}

pub(super) struct Draws<'a> {
    model: &'a Dynamics,
    discount: f64,
    sampling: Sampling,
    states: States,
}

impl<'a> Draws<'a> {
    pub fn new(
        model: &'a Dynamics,
        discount: f64,
        sampling: Sampling,
        mu: &Distribution,
    ) -> Result<Self, Error> {
        let weights = mu.weights();
        let states = match weights.iter().all(|&weight| weight == weights[0]) {
            true => Uniform::new(0, weights.len() as u32).ok().map(States::Even),
            false => WeightedIndex::new(weights).ok().map(States::Weighted),
        };
        Ok(Self { model, discount, sampling, states: states.ok_or(Error::NoWeight)? })
    }

    /// K states drawn from μ, and the sampled Bellman image of `values` at each.
    pub fn draw(&self, values: &[f64], rng: &mut dyn Rng) -> (Vec<usize>, Vec<f64>) {
        let state = |_| match &self.states {
            States::Even(even) => even.sample(rng) as usize,
            States::Weighted(weighted) => weighted.sample(rng),
        };
        let states: Vec<usize> = (0..self.sampling.states).map(state).collect();
        let targets = dispatch!(level(), simd => self.back_up(simd, &states, values, rng));
        (states, targets)
    }

    #[inline(always)]
    fn back_up<S: Simd>(
        &self,
        simd: S,
        states: &[usize],
        values: &[f64],
        rng: &mut dyn Rng,
    ) -> Vec<f64> {
        let (model, successors) = (self.model, self.sampling.successors);
        let (mut stock, mut used, share) =
            ([0_u32; STOCK + LANES], STOCK, self.discount / successors as f64);
        let (mut targets, mut pairs, mut bounds) =
            (Vec::with_capacity(states.len()), Vec::new(), Vec::new());
        for states in states.chunks(BATCH) {
            // A large model's rows are loaded ahead, where the loads can overlap.
            if model.rows.next.len() > 1 << 15 {
                pairs.clear();
                states
                    .iter()
                    .for_each(|&state| pairs.extend(model.pairs(state).map(|pair| pair as u32)));
                model.rows.touch(&pairs);
                let ahead = |&pair: &u32| {
                    model.rows.row(pair as usize).next.first().map_or(0.0, |&y| values[y as usize])
                };
                std::hint::black_box(
                    pairs
                        .iter()
                        .map(|pair| model.reward[*pair as usize] + ahead(pair))
                        .sum::<f64>(),
                );
            }
            for &state in states {
                let mut best = f64::NEG_INFINITY;
                for pair in model.pairs(state) {
                    let (row, mut sum, mut left) = (model.rows.row(pair), 0.0, successors);
                    while left > 0 {
                        let count = left.min(STOCK);
                        if used + count > STOCK {
                            rng.fill(&mut stock[..STOCK]);
                            used = 0;
                        }
                        sum += match row.next.len() <= SHORT_ROW {
                            true => by_counting(
                                simd,
                                row,
                                model.rows.end(pair) > 0.0,
                                values,
                                &stock[used..],
                                count,
                            ),
                            false => {
                                by_search(row, values, &stock[used..used + count], &mut bounds)
                            }
                        };
                        (used, left) = (used + count, left - count);
                    }
                    let q = model.reward[pair] + share * sum;
                    best = if q > best { q } else { best };
                }
                targets.push(best);
            }
        }
        targets
    }
}

/// The last draw that selects a successor, if it and those before it have this probability.
#[inline(always)]
fn boundary(probability: f64) -> u32 {
    (probability * RANGE - 0.5) as u32
}

/// The sum of the values of the successors that the first `count` of `draws` select. Past the last
/// successor, the episode ends.
#[inline(always)]
fn by_counting<S: Simd>(
    simd: S,
    row: Row,
    can_end: bool,
    values: &[f64],
    draws: &[u32],
    count: usize,
) -> f64 {
    let (mut sum, mut below, mut taken) = (0.0, 0.0, 0);
    for (at, (next, probability)) in row.entries().enumerate() {
        below += probability;
        let mut within = count as u32;
        if can_end || at + 1 < row.next.len() {
            within = 0;
            for first in (0..count).step_by(LANES) {
                let draws = u32x16::from_slice(simd, &draws[first..first + LANES]);
                let wanted = (1 << (count - first).min(LANES)) - 1;
                within += (draws.simd_le(boundary(below)).to_bitmask() & wanted).count_ones();
            }
        }
        sum += f64::from(within - std::mem::replace(&mut taken, within)) * values[next as usize];
    }
    sum
}

/// The same sum, for a long row.
fn by_search(row: Row, values: &[f64], draws: &[u32], boundaries: &mut Vec<u32>) -> f64 {
    let mut below = 0.0;
    boundaries.clear();
    boundaries.extend(row.probability.iter().map(|probability| {
        below += probability;
        boundary(below)
    }));
    let selected = |draw: &u32| row.next.get(boundaries.partition_point(|last| last < draw));
    draws.iter().filter_map(selected).map(|&next| values[next as usize]).sum()
}

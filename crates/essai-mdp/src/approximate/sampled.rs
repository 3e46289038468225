//! Fitted value iteration from a generative model (Munos and Szepesvári, 2008).
//!
//! Each step draws K states `x` from μ and, for each action, M successors `y`, and fits the next
//! function to `max_a (1/M) Σ r + γ V(y)`.

use rand::Rng;

use super::error::{Error, check_discount, check_length, require};
use super::vector::{add_scaled, update};
use super::{Data, Distribution, MAX_FEATURE_VALUES, Points, Regressor};

/// States that are simulated together: enough to pay for a call, few enough to stay in the cache.
const BATCH: usize = 4096;

/// How many draws one step of fitted value iteration makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// K, the states.
    pub states: usize,
    /// M, the successors for each state and action.
    pub successors: usize,
}

impl Sampling {
    pub(super) fn check(self, dimension: usize) -> Result<(), Error> {
        require(self.states >= 1, "the number of sampled states", "at least 1", 0.0)?;
        require(self.successors >= 1, "the number of successors", "at least 1", 0.0)?;
        let fits = self.states.saturating_mul(dimension) <= MAX_FEATURE_VALUES;
        if fits { Ok(()) } else { Err(Error::TooManyFeatures) }
    }
}

/// One transition from each of a batch of states, for a [`Simulator`] to fill in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transitions {
    /// The next states, a row for each.
    pub next: Points,
    /// The rewards. −∞ marks a state that does not offer the action.
    pub rewards: Vec<f64>,
    /// Whether each transition ends the episode; false on entry.
    pub ends: Vec<bool>,
}

/// A generative model whose states are points. It works on batches, with a state in each row.
pub trait Simulator {
    /// The coordinates of a state.
    fn dimension(&self) -> usize;

    /// The number of actions.
    fn actions(&self) -> usize;

    /// Fills each row with a state drawn from μ.
    fn draw_states(&self, rng: &mut dyn Rng, states: &mut Points);

    /// Draws what `action` does in each of `states`.
    fn step(&self, states: &Points, action: usize, rng: &mut dyn Rng, drawn: &mut Transitions);
}

/// Fitted value iteration on a [`Simulator`], one step at a time, from `V = 0`.
///
/// ```
/// use essai_mdp::approximate::*;
/// use essai_mdp::rand::{Rng, RngExt, SeedableRng};
///
/// /// Wait for a new price, uniform on [0, 1), or sell at this one.
/// struct Market;
///
/// impl Simulator for Market {
///     fn dimension(&self) -> usize { 1 }
///     fn actions(&self) -> usize { 2 }
///     fn draw_states(&self, rng: &mut dyn Rng, prices: &mut Points) {
///         prices.iter_mut().for_each(|price| *price = rng.random());
///     }
///     fn step(&self, prices: &Points, sells: usize, rng: &mut dyn Rng, drawn: &mut Transitions) {
///         self.draw_states(rng, &mut drawn.next);
///         for (row, price) in prices.iter().enumerate() {
///             (drawn.rewards[row], drawn.ends[row]) = (sells as f64 * price, sells == 1);
///         }
///     }
/// }
///
/// let basis = Basis::new(Features::Chebyshev { degree: 8 }, &Domain::new(&[(0.0, 1.0)])?)?;
/// let mut values = Linear::new(basis, Loss::Squared)?;
/// let mut fitted = FittedIteration::new(&Market, 0.8, Sampling { states: 500, successors: 20 })?;
/// let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
/// for _ in 0..20 {
///     fitted.step(&mut values, rng)?;
/// }
/// // It pays to sell above 0.5.
/// let prices = Points::from_column_slice(2, 1, &[0.3, 0.7]);
/// assert_eq!(fitted.greedy(&values, &prices, rng)?, [0, 1]);
/// # Ok::<(), Error>(())
/// ```
pub struct FittedIteration<'a> {
    simulator: &'a dyn Simulator,
    discount: f64,
    successors: usize,
    states: Points,
    targets: Vec<f64>,
    even: Distribution,
    fitted: bool,
}

impl<'a> FittedIteration<'a> {
    /// The discount must be below 1.
    pub fn new(
        simulator: &'a dyn Simulator,
        discount: f64,
        sampling: Sampling,
    ) -> Result<Self, Error> {
        check_discount(discount)?;
        sampling.check(simulator.dimension())?;
        require(simulator.actions() >= 1, "the number of actions", "at least 1", 0.0)?;
        Ok(Self {
            simulator,
            discount,
            successors: sampling.successors,
            states: Points::zeros(sampling.states, simulator.dimension()),
            targets: vec![0.0; sampling.states],
            even: Distribution::uniform(sampling.states),
            fitted: false,
        })
    }

    /// Draws new states and successors, and fits `values` to their sampled Bellman image. Returns
    /// what it was fitted to.
    pub fn step(
        &mut self,
        values: &mut dyn Regressor,
        rng: &mut dyn Rng,
    ) -> Result<Data<'_>, Error> {
        self.simulator.draw_states(rng, &mut self.states);
        let mut targets = std::mem::take(&mut self.targets);
        targets.clear();
        targets.resize(self.states.nrows(), f64::NEG_INFINITY);
        self.sample_actions(values, &self.states, rng, |_, first, q| {
            update(&mut targets[first..], q, |best, q| if q <= best { best } else { q });
        })?;
        self.targets = targets;
        let data = Data::new(&self.states, &self.even, &self.targets)?;
        values.fit(&data)?;
        self.fitted = true;
        Ok(data)
    }

    /// The action at each of `states` that looks best on M successors.
    pub fn greedy(
        &self,
        values: &dyn Regressor,
        states: &Points,
        rng: &mut dyn Rng,
    ) -> Result<Vec<usize>, Error> {
        check_length("coordinates", states.ncols(), self.states.ncols())?;
        let mut best = vec![(f64::NEG_INFINITY, 0); states.nrows()];
        self.sample_actions(values, states, rng, |action, first, q| {
            for (best, &q) in best[first..].iter_mut().zip(q).filter(|(best, q)| **q > best.0) {
                *best = (q, action);
            }
        })?;
        Ok(best.into_iter().map(|(_, action)| action).collect())
    }

    /// Calls `report(action, first row, Q-values)` for each action and batch of states.
    fn sample_actions(
        &self,
        values: &dyn Regressor,
        states: &Points,
        rng: &mut dyn Rng,
        mut report: impl FnMut(usize, usize, &[f64]),
    ) -> Result<(), Error> {
        let (dimension, share) = (states.ncols(), 1.0 / self.successors as f64);
        for first in (0..states.nrows()).step_by(BATCH) {
            let count = BATCH.min(states.nrows() - first);
            // Few states are repeated, so that a batch is full however many successors there are.
            let repeats = (1..=BATCH / count).rfind(|&r| self.successors.is_multiple_of(r));
            let rows = count * repeats.unwrap_or(1);
            let mut batch = Points::zeros(rows, dimension);
            for row in (0..rows).step_by(count) {
                batch.rows_mut(row, count).copy_from(&states.rows(first, count));
            }
            let (next, rewards) = (Points::zeros(rows, dimension), vec![0.0; rows]);
            let mut drawn = Transitions { next, rewards, ends: vec![false; rows] };
            let (mut future, mut q) = (vec![0.0; rows], vec![0.0; count]);
            for action in 0..self.simulator.actions() {
                q.fill(0.0);
                for _ in 0..self.successors * count / rows {
                    drawn.ends.fill(false);
                    self.simulator.step(&batch, action, rng, &mut drawn);
                    if self.fitted {
                        values.predict(&drawn.next, &mut future)?;
                    }
                    if drawn.ends.iter().fold(false, |any, ends| any | ends) {
                        let ended = future.iter_mut().zip(&drawn.ends).filter(|(_, ends)| **ends);
                        ended.for_each(|(future, _)| *future = 0.0);
                    }
                    add_scaled(&mut drawn.rewards, self.discount, &future);
                    drawn.rewards.chunks(count).for_each(|each| add_scaled(&mut q, share, each));
                }
                report(action, first, &q);
            }
        }
        Ok(())
    }
}

//! How errors spread along the greedy policy's chain: variance backwards, influence forwards.

use crate::Step;
use crate::chain::{Chain, expect};

/// The sweeps stop at this change, as a share of the largest entry. They only rank cells.
const TOLERANCE: f64 = 1e-6;
const MAX_SWEEPS: usize = 2000;

/// What the weights of an option leave out: its discount, and its branches that end the episode.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ending {
    discount: f64,
    /// Sums over those branches of the weight, and of it times the exit reward and its square.
    moments: [f64; 3],
}

impl Ending {
    pub fn of(step: &Step<'_>, d: usize) -> Self {
        let moment = |power| step.exits.iter().map(|exit| step.weight * exit.powi(power)).sum();
        let branches = step.branches.len() / d + step.exits.len();
        Self { discount: step.weight * branches as f64, moments: [0, 1, 2].map(moment) }
    }
}

/// The greedy option of each node.
pub(super) struct Greedy<'a> {
    pub actions: Vec<usize>,
    rows: Vec<(&'a [(u32, f64)], Ending)>,
}

/// Calls `update` on the nodes, upwards and downwards in turn, until the changes that it returns
/// are small beside the `numbers`.
fn relax(numbers: &mut [f64], mut update: impl FnMut(usize, &mut [f64]) -> f64) {
    let count = numbers.len();
    for sweep in 0..MAX_SWEEPS {
        let order = (0..count).map(|at| if sweep % 2 == 0 { at } else { count - 1 - at });
        let change = order.map(|node| update(node, numbers)).fold(0.0, f64::max);
        if change <= TOLERANCE * numbers.iter().copied().fold(0.0, f64::max) {
            break;
        }
    }
}

impl<'a> Greedy<'a> {
    pub fn new(chain: &'a Chain, endings: &[Ending], policy: &[usize], holds: usize) -> Self {
        let options = endings.len() / policy.len();
        let row = |(node, &option): (usize, &usize)| {
            let entries = chain.option(node, option).map_or(&[][..], |offered| offered.1);
            (entries, endings[node * options + option])
        };
        let actions = policy.iter().map(|option| option / holds).collect();
        Self { actions, rows: policy.iter().enumerate().map(row).collect() }
    }

    /// The standard deviation `s` of the return: `s² = β² Var V(next) + β² E s²(next)`.
    pub fn deviation(&self, values: &[f64]) -> Vec<f64> {
        let local = |&(entries, Ending { discount, moments: [ends, first, second] }): &(
            &[(u32, f64)],
            _,
        )| {
            if discount == 0.0 {
                return 0.0;
            }
            let mean = (expect(entries, values) + first) / discount;
            let square =
                |&(next, weight): &(u32, f64)| weight * (values[next as usize] - mean).powi(2);
            let exits = (second - 2.0 * mean * first + mean * mean * ends).max(0.0);
            discount * (entries.iter().map(square).sum::<f64>() + exits)
        };
        let local: Vec<f64> = self.rows.iter().map(local).collect();
        let mut variance = local.clone();
        relax(&mut variance, |node, variance| {
            let (entries, ending) = self.rows[node];
            let new = local[node] + ending.discount * expect(entries, variance);
            new - std::mem::replace(&mut variance[node], new)
        });
        variance.into_iter().map(f64::sqrt).collect()
    }

    /// How much `Σ weights × V` grows with each node's reward: `I = weights + (βP)' I`.
    pub fn influence(&self, weights: Vec<f64>) -> Vec<f64> {
        let (mut influence, mut pending) = (vec![0.0; weights.len()], weights);
        relax(&mut influence, |node, influence| {
            let arrived = std::mem::take(&mut pending[node]);
            influence[node] += arrived;
            if arrived > 0.0 {
                self.rows[node]
                    .0
                    .iter()
                    .for_each(|&(next, weight)| pending[next as usize] += weight * arrived);
            }
            arrived
        });
        influence
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use approx::assert_relative_eq;
    use rand::{RngExt, SeedableRng};

    use super::super::{Tree, chain};
    use super::*;
    use crate::chain::Block;
    use crate::{Problem, Scheme, builtin::Regulator};

    fn solve(chain: &Chain) -> (Vec<f64>, Vec<usize>) {
        let (solved, policy) = chain.solve(1e-12, &mut |_| ControlFlow::Continue(())).unwrap();
        (solved.values, policy)
    }

    #[test]
    fn influence_is_the_derivative_of_the_weighted_values_by_each_reward() {
        let problem = Regulator::new(2).unwrap();
        let tree = Tree::new(&problem.domain().axes, 6).unwrap();
        let (chain, endings) = chain(&problem, &tree, Scheme::new(0.3)).unwrap();
        let (values, policy) = solve(&chain);
        let weights: Vec<f64> = (0..tree.count()).map(|node| f64::from(node % 5 == 0)).collect();
        let influence = Greedy::new(&chain, &endings, &policy, 1).influence(weights.clone());
        for raised in [3, 17, 24, 40] {
            let mut block = Block::new(tree.count(), 17);
            for (node, option) in (0..tree.count() * 17).map(|pair| (pair / 17, pair % 17)) {
                let ((reward, entries), mark) = (chain.option(node, option).unwrap(), block.mark());
                entries.iter().for_each(|&(next, weight)| block.push(next as usize, weight));
                block.close(node, option, reward + 1e-6 * f64::from(node == raised), mark);
            }
            let moved = solve(&Chain::new(tree.count(), vec![block])).0;
            let gain: f64 =
                (0..tree.count()).map(|at| weights[at] * (moved[at] - values[at])).sum();
            assert_relative_eq!(
                influence[raised],
                gain / 1e-6,
                max_relative = 1e-3,
                epsilon = 1e-3
            );
        }
    }

    #[test]
    fn the_deviation_is_that_of_simulated_returns() {
        // Node 0 pays 1 and goes to node 1 or stays; node 1 pays −2, and goes back or exits for 5.
        let (discount, mut block) = (0.9, Block::new(2, 1));
        block.push(0, 0.3 * discount);
        block.push(1, 0.7 * discount);
        block.close(0, 0, 1.0, 0);
        block.push(0, 0.5 * discount);
        block.close(1, 0, -2.0 + 0.5 * discount * 5.0, 2);
        let exit =
            Ending { discount, moments: [1.0, 5.0, 25.0].map(|power| 0.5 * discount * power) };
        let chain = Chain::new(2, vec![block]);
        let (values, policy) = solve(&chain);
        let endings = [Ending { discount, moments: [0.0; 3] }, exit];
        let deviation = Greedy::new(&chain, &endings, &policy, 1).deviation(&values);

        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        let mut squared_surprise = || {
            let (mut node, mut total, mut weight) = (0, 0.0, 1.0);
            while node < 2 {
                total += weight * [1.0, -2.0][node];
                weight *= discount;
                node = if rng.random_bool([0.3, 0.5][node]) { 0 } else { node + 1 };
            }
            (total + weight * 5.0 - values[0]).powi(2)
        };
        let variance = (0..100_000).map(|_| squared_surprise()).sum::<f64>() / 1e5;
        assert_relative_eq!(deviation[0], variance.sqrt(), max_relative = 0.02);
    }
}

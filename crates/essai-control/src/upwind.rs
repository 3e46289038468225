//! The upwind finite-difference chain of Kushner and Dupuis, *Numerical Methods for Stochastic
//! Control Problems in Continuous Time* (2001).
//!
//! With `a = σσ'` and spacings `h`, a node jumps by `±h_k` at the rate
//! `f_k^±/h_k + a_kk/2h_k² − Σ_(j≠k) |a_kj|/2h_k h_j`, and along the diagonal of axes `k` and `j`
//! that has the sign of `a_kj` at the rate `|a_kj|/2h_k h_j` each way. So
//! `V = max (r + Σ rate × V(next)) / (ρ + Σ rate)`. It needs no time step, and is first-order in `h`.

use rayon::prelude::*;

use crate::chain::{BYTES_PER_TRANSITION, Block, Chain, blocks, in_order};
use crate::problem::{exit_reward, noise};
use crate::{Error, Grid, GridValues, Limits, Observer, Problem, Solved};

/// Refuses, without allocating, what [`solve`] would refuse before its work.
pub fn check(problem: &dyn Problem, grid: &Grid, limits: Limits) -> Result<(), Error> {
    let domain = problem.domain();
    domain.check_stationary()?;
    grid.check(domain, grid.count())?;
    let d = domain.dimension();
    let jumps = if domain.noises == 0 { d } else { d * (d + 1) };
    limits.admit(
        "nodes",
        grid.count(),
        (domain.actions.len() * (jumps + 1)) as f64 * BYTES_PER_TRANSITION,
    )
}

/// Solves the chain. Noise so correlated that a rate would be negative is refused.
pub fn solve(
    problem: &dyn Problem,
    grid: &Grid,
    limits: Limits,
    observer: Observer<'_>,
) -> Result<Solved<GridValues>, Error> {
    check(problem, grid, limits)?;
    let domain = problem.domain();
    let blocks = blocks(grid.count()).map(|nodes| {
        let mut block = Block::new(nodes.len(), domain.actions.len());
        let mut stencil = Stencil::new(problem, grid);
        for (node, x) in grid.points(nodes).chunks_exact(domain.dimension()).enumerate() {
            if problem.is_terminal(x) {
                block.close(node, 0, exit_reward(problem, x)?, block.mark());
                continue;
            }
            for (action, u) in domain.actions.iter().enumerate() {
                let mark = block.mark();
                let reward = stencil.push(x, u, &mut block)?;
                block.close(node, action, reward, mark);
            }
        }
        Ok(block)
    });
    let chain = Chain::new(grid.count(), in_order(blocks)?);
    let Solved { values, error_bound } = chain.solve(limits.tolerance, observer)?.0;
    Ok(Solved { values: GridValues { grid: grid.clone(), values }, error_bound })
}

/// A rate, and a move of so many cells along each of two axes.
type Jump = (f64, [(usize, f64); 2]);

struct Stencil<'a> {
    problem: &'a dyn Problem,
    grid: &'a Grid,
    rates: Vec<f64>,
    sigma: Vec<f64>,
    jumps: Vec<Jump>,
    target: Vec<f64>,
}

impl<'a> Stencil<'a> {
    fn new(problem: &'a dyn Problem, grid: &'a Grid) -> Self {
        let (d, m) = (problem.domain().dimension(), problem.domain().noises);
        let (rates, sigma, target) = (vec![0.0; d + 1], vec![0.0; d * m], vec![0.0; d]);
        Self { problem, grid, rates, sigma, jumps: Vec::new(), target }
    }

    /// Pushes the successors of `x` under `u`, and returns the reward.
    fn push(&mut self, x: &[f64], u: &[f64], block: &mut Block) -> Result<f64, Error> {
        let domain = self.problem.domain();
        self.find_jumps(x, u)?;
        let mut total = domain.discount_rate + self.jumps.iter().map(|jump| jump.0).sum::<f64>();
        if total == 0.0 {
            // A state at rest without a discount stays where it is, a unit of time at once.
            self.jumps.push((1.0, [(0, 0.0); 2]));
            total = 1.0;
        }
        let mut reward = self.rates[x.len()];
        for &(rate, moves) in self.jumps.iter().filter(|jump| jump.0 > 0.0) {
            self.target.copy_from_slice(x);
            moves.iter().for_each(|&(k, cells)| self.target[k] += cells * self.grid.spacing(k));
            match self.grid.nearest(&self.target) {
                Some(next) => block.push(next, rate / total),
                None => reward += rate * exit_reward(self.problem, &self.target)?,
            }
        }
        Ok(reward / total)
    }

    fn find_jumps(&mut self, x: &[f64], u: &[f64]) -> Result<(), Error> {
        let (domain, d) = (self.problem.domain(), x.len());
        self.problem.rates_of(1, x, u, &mut self.rates);
        domain.finite_rates(&self.rates, x, u)?;
        noise(self.problem, x, u, &mut self.sigma)?;
        let spread = |k: usize, j: usize| {
            let covariance: f64 =
                self.sigma.chunks_exact(d).map(|column| column[k] * column[j]).sum();
            covariance / (2.0 * self.grid.spacing(k) * self.grid.spacing(j))
        };
        self.jumps.clear();
        for k in 0..d {
            let shared: f64 = (0..d).filter(|&j| j != k).map(|j| spread(k, j).abs()).sum();
            if shared > spread(k, k) * (1.0 + 1e-9) {
                let cause = format!(
                    "the noise on `{}` is too correlated for the upwind chain at {}; use the uniform one",
                    domain.axes[k].name,
                    domain.describe(x, u)
                );
                return Err(Error::invalid("method", cause));
            }
            let own = (spread(k, k) - shared).max(0.0);
            for side in [-1.0, 1.0] {
                let carried = (side * self.rates[k]).max(0.0) / self.grid.spacing(k);
                self.jumps.push((carried + own, [(k, side), (k, 0.0)]));
                for j in 0..k {
                    let both = spread(k, j);
                    self.jumps.push((both.abs(), [(k, side), (j, side * both.signum())]));
                }
            }
        }
        Ok(())
    }
}

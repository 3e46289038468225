//! The look-ahead's Markov chain on a uniform grid, with Kuhn weights as its probabilities.
//!
//! Interpolation adds up to `h²/4` of variance on each axis at every step, so the chain is
//! consistent when `τ → 0` and `h²/τ → 0`. Its values then converge to the viscosity solution
//! (Munos, 2000).

mod streamed;

use rayon::prelude::*;

use crate::chain::{BYTES_PER_TRANSITION, Block, Chain, blocks, in_order};
use crate::{Error, Grid, GridValues, Limits, LookAhead, Observer, Problem, Scheme, Solved};

/// Past this many transitions, recomputing them is faster than storing them.
pub(crate) const MOST_STORED: f64 = 8e6;

/// Refuses, without allocating, what [`solve`] would refuse before its work.
pub fn check(
    problem: &dyn Problem,
    grid: &Grid,
    scheme: Scheme,
    limits: Limits,
) -> Result<(), Error> {
    scheme.check(problem)?;
    grid.check(problem.domain(), grid.count())?;
    let bytes = if is_stored(problem, grid, scheme, limits) {
        scheme.transitions(problem) * BYTES_PER_TRANSITION
    } else {
        streamed::bytes_per_node(problem, scheme)
    };
    limits.admit("nodes", grid.count(), bytes)
}

/// Only a stored chain can be certified without a discount.
fn is_stored(problem: &dyn Problem, grid: &Grid, scheme: Scheme, limits: Limits) -> bool {
    let transitions = grid.count() as f64 * scheme.transitions(problem);
    problem.domain().discount_rate == 0.0
        || transitions <= MOST_STORED.min(limits.memory / BYTES_PER_TRANSITION)
}

/// Solves the chain, in the current rayon pool, whose size never changes the result.
///
/// A small chain is stored and goes to `essai-mdp`. Of a large one, only the steps of one policy
/// are ever kept.
pub fn solve(
    problem: &dyn Problem,
    grid: &Grid,
    scheme: Scheme,
    limits: Limits,
    observer: Observer<'_>,
) -> Result<Solved<GridValues>, Error> {
    check(problem, grid, scheme, limits)?;
    let Solved { values, error_bound } = if is_stored(problem, grid, scheme, limits) {
        chain(problem, grid, scheme)?.solve(limits.tolerance, observer)?.0
    } else {
        streamed::solve(problem, grid, scheme, limits, observer)?
    };
    Ok(Solved { values: GridValues { grid: grid.clone(), values }, error_bound })
}

fn chain(problem: &dyn Problem, grid: &Grid, scheme: Scheme) -> Result<Chain, Error> {
    let d = problem.domain().dimension();
    let blocks = blocks(grid.count()).map(|nodes| {
        let mut block = Block::new(nodes.len(), scheme.options(problem));
        LookAhead::new(problem, scheme)?.for_each(&grid.points(nodes), |node, step| {
            let mark = block.mark();
            for branch in step.branches.chunks_exact(d) {
                grid.weights(branch, |next, weight| block.push(next, weight * step.weight));
            }
            block.close(node, step.action * scheme.holds + step.hold, step.reward, mark);
        })?;
        Ok(block)
    });
    Ok(Chain::new(grid.count(), in_order(blocks)?))
}

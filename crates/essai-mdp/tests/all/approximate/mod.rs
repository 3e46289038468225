//! Tests of approximate dynamic programming.

mod bounds;
mod concentrability;
mod fits;
mod inputs;
mod published;
mod sampling;

use essai_mdp::approximate::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn rng(seed: u64) -> Pcg64 {
    Pcg64::seed_from_u64(seed)
}

fn linear(features: Features, points: &Points, loss: Loss) -> Linear {
    Linear::new(Basis::new(features, &Domain::around(points).unwrap()).unwrap(), loss).unwrap()
}

/// Uneven weights, some of them zero if `gaps`.
fn random_weights(count: usize, gaps: bool, rng: &mut Pcg64) -> Distribution {
    let sure = rng.random_range(0..count);
    let weight = |at| match gaps && at != sure && rng.random_bool(0.3) {
        true => 0.0,
        false => rng.random_range(0.1..1.0_f64).powi(3),
    };
    Distribution::new((0..count).map(weight).collect()).unwrap()
}

/// Value iteration on the problem's own coordinates.
fn iterate(problem: &Problem, features: Features, loss: Loss, plan: &Plan) -> Analysis {
    let points = problem.coordinates();
    let mut values = linear(features, &points, loss);
    analyse(problem, &points, Method::ValueIteration(&mut values), plan).unwrap()
}

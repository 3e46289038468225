//! How errors add up to a bound on the loss.
//!
//! In value and in policy iteration alike, the error `e_k` of fit k reaches the loss after fit n
//! through two products of m transition matrices for each `m > n − k`, each weighted by `γ^m`. Such
//! a product takes `‖e‖_p,μ` to at most `c(m)^(1/p)` times that. So with
//! `S(i) = Σ_(m≥i) γ^m c(m)^(1/p)`, the errors cost at most `2 Σ_k S(n − k + 1) ‖e_k‖_p,μ`, and a
//! Bellman residual d costs at most `2 S(1) ‖d‖_p,μ`. Putting C in the place of c(m) bounds the loss
//! in the worst state.

use super::analysis::Current;
use super::finding::Mark;
use super::method::Aim;
use super::process::{Exact, Greedy};
use super::vector::{difference, distance, largest};
use super::{Errors, Iteration, Norm, Problem};

/// Covers the rounding in the bounds' own sums, and in the coefficients.
const MARGIN: f64 = 1.0 + 1e-9;

/// The sum `2 Σ_k S(n − k + 1) ε_k`, as errors come in.
#[derive(Clone, Debug)]
struct Propagation {
    discount: f64,
    /// `2 S(i)` from `i = 1`. Past the last it falls by γ a step.
    weights: Vec<f64>,
    errors: Vec<f64>,
    /// The errors that are old enough for the last weight, each discounted for its further age.
    old: f64,
}

impl Propagation {
    /// `coefficients` are c(1), c(2) and so on, and `later` bounds all that follow.
    fn new(discount: f64, norm: Norm, coefficients: &[f64], later: f64) -> Self {
        let term = |m: usize, c: f64| match norm.root(c) {
            // Not even an error of zero under μ says anything about a state that μ leaves out.
            f64::INFINITY => f64::INFINITY,
            root => 2.0 * discount.powi(m as i32) * root,
        };
        let mut weights = vec![term(coefficients.len() + 1, later) / (1.0 - discount)];
        for (before, &c) in coefficients.iter().enumerate().rev() {
            weights.push(weights[weights.len() - 1] + term(before + 1, c));
        }
        weights.reverse();
        Self { discount, weights, errors: Vec::new(), old: 0.0 }
    }

    /// What a Bellman residual of this size can cost.
    fn of_residual(&self, size: f64) -> f64 {
        if self.weights[0].is_finite() { self.weights[0] * size } else { f64::INFINITY }
    }

    /// What the errors so far can cost, once one of this size has joined them.
    fn add(&mut self, size: f64) -> f64 {
        self.errors.push(size);
        let young = self.weights.len() - 1;
        if let Some(aged) = self.errors.len().checked_sub(young + 1) {
            self.old = self.discount * self.old + self.errors[aged];
        }
        let recent =
            self.errors.iter().rev().zip(&self.weights[..young]).map(|(e, weight)| e * weight);
        let sum = recent.sum::<f64>() + self.old * self.weights[young];
        if self.weights[0].is_finite() { sum } else { f64::INFINITY }
    }
}

/// The running state of the bounds.
pub(super) struct Ledger<'a> {
    problem: &'a Problem,
    norm: Norm,
    aim: Aim,
    /// For the L∞, the L_p and the weighted bound.
    sums: [Propagation; 3],
    /// What the start, ties and rounding can cost by now.
    carried: f64,
    /// What the next function is measured against.
    target: Exact,
}

impl<'a> Ledger<'a> {
    pub fn new(
        problem: &'a Problem,
        norm: Norm,
        aim: Aim,
        first: &Current,
        greedy: Greedy,
    ) -> Self {
        let (process, found) = (&problem.process, problem.concentrability());
        let (discount, leak) = (process.discount, 1.0 - process.discount);
        let residual =
            |values: &[f64], greedy: &Greedy| distance(&greedy.image, values) + greedy.noise;
        let (carried, target) = match aim {
            Aim::PolicyValue => {
                let worth = &first.worth;
                let loss = residual(&worth.values, &process.greedy(&worth.values)) / leak;
                (loss + worth.error, worth.clone())
            }
            Aim::Image | Aim::OwnImage => {
                let error = residual(&first.values, &greedy) / leak;
                (2.0 * discount / leak * error, Exact { values: greedy.image, error: greedy.noise })
            }
        };
        let sums = [
            Propagation::new(discount, Norm::SUP, &[], 1.0),
            Propagation::new(discount, norm, &[], found.c),
            Propagation::new(discount, norm, &found.steps[1..], found.later),
        ];
        Self { problem, norm, aim, sums, carried, target }
    }

    /// Accounts for a new function, whose policy is in `current`.
    pub fn enter(&mut self, current: &Current, greedy: Greedy, mark: Mark) -> Iteration {
        let Self { problem, norm, .. } = *self;
        let (discount, optimum, values) =
            (problem.process.discount, &problem.optimum, &current.values);
        let leak = 1.0 - discount;
        let sizes = |errors: &Errors| [errors.linf, errors.lp, errors.lp];

        // The loss is itself measured no more closely than this.
        let doubt = optimum.error + current.worth.error;
        let mut gaps = difference(&optimum.values, &current.worth.values);
        gaps.iter_mut().filter(|gap| **gap <= doubt).for_each(|gap| *gap = 0.0);

        let residual = Errors::of(&difference(&greedy.image, values), norm, problem.mu());
        let unsure = (greedy.slack + 4.0 * greedy.noise) / leak;
        let from_residual: [f64; 3] = std::array::from_fn(|k| {
            MARGIN * (self.sums[k].of_residual(sizes(&residual)[k]) + unsure + doubt)
        });
        let (errors, [linf_bound, lp_bound, weighted_bound]) = if self.aim == Aim::OwnImage {
            (residual, from_residual)
        } else {
            let errors = Errors::of(&difference(&self.target.values, values), norm, problem.mu());
            self.carried = discount * self.carried + unsure + 2.0 * self.target.error / leak;
            let bound =
                |k: usize| MARGIN * (self.sums[k].add(sizes(&errors)[k]) + self.carried + doubt);
            (errors, std::array::from_fn(bound))
        };
        self.target = match self.aim {
            Aim::PolicyValue => current.worth.clone(),
            _ => Exact { values: greedy.image, error: greedy.noise },
        };
        Iteration {
            errors,
            loss: largest(&gaps),
            linf_bound,
            lp_bound,
            residual_bound: from_residual[0].min(from_residual[1]),
            weighted_loss: norm.of(&gaps, problem.nu()),
            weighted_bound,
            value_error: mark.value_error,
            size: mark.size,
            change: mark.change,
        }
    }
}

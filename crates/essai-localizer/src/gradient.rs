//! The backward pass over a grown [`Forest`].
//!
//! With `w(n)` a node's weight, `Δ(n)` its cross-entropy, `H` the entropy of π and a bar for a
//! constant, the loss of one pose is
//!
//! ```text
//! Σ_n u(n) ((1 − s) w̄(n) + s / nodes at that depth) Δ(n)  +  λ Σ_leaves w(n) (Δ̄(n) − β Σ_path H)
//! ```
//!
//! where `u` is 1 at a leaf. The second sum is differentiated through `∇w = w ∇log P`, which is
//! exact when `w` is a probability and unbiased when it is a share of the draws. So one pass serves
//! the thesis's estimator and both forms of the default recipe.

use essai_nn::{Gradients, Real, softmax_cross_entropy};

use crate::forest::{Forest, Layer};
use crate::network::{Body, Network};

#[cfg(test)]
mod tests;

/// The coefficients of the loss above.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Objective {
    /// Multiplies the whole.
    pub scale: f64,
    /// `u` before the last step.
    pub early: f64,
    /// `s`.
    pub spread: f64,
    /// `λ`.
    pub policy_weight: f64,
    /// `β`.
    pub entropy: f64,
    pub baseline: Baseline,
}

/// What is taken from a leaf's cost before it multiplies `∇log P`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Baseline {
    Fixed(f64),
    /// The mean cost of the pose's other draws, or its expected cost if nothing was drawn.
    Others,
}

/// Working memory of the backward pass.
#[derive(Debug, Default)]
pub(crate) struct Backward<T> {
    labels: Vec<usize>,
    weights: Vec<T>,
    losses: Vec<T>,
    /// By node of one layer, and of the one before: a sum along or under it.
    sums: [Vec<T>; 2],
    /// By pose.
    means: Vec<T>,
}

impl<T: Real> Backward<T> {
    /// Adds the gradient of the loss, and returns `Σ_leaves w Δ`. `label` gives a pose's class.
    pub fn run(
        &mut self,
        forest: &mut Forest<T>,
        network: &Network<T>,
        objective: &Objective,
        label: impl Fn(u32) -> usize,
        gradients: &mut Gradients<T>,
    ) -> f64 {
        let (params, budget) = (&network.params, forest.depth);
        self.score(forest, network, objective, &label, budget);
        let leaves = forest.layers[budget].nodes.iter().zip(&self.losses);
        let loss = leaves.map(|(leaf, &loss)| leaf.weight * loss).sum::<T>().to_f64();

        let body = match (&network.body, &mut forest.joined) {
            (Body::Recurrent(body), _) => body,
            (Body::Concatenation { perceptron, .. }, joined) => {
                if let Some((joined, pass)) = joined {
                    perceptron.backward(params, gradients, joined.view(), pass);
                }
                return loss;
            }
        };
        self.credit_leaves(forest, objective);
        forest.steps[budget].clear_gradient();
        for depth in (0..=budget).rev() {
            let is_scored = depth == budget || depth > 0 && objective.early > 0.0;
            if is_scored && depth < budget {
                self.score(forest, network, objective, &label, depth);
            }
            if let [layer, children, ..] = &mut forest.layers[depth..=budget] {
                self.credit_parents(layer, children, objective);
            }

            let (layer, (before, from)) = (&forest.layers[depth], forest.steps.split_at_mut(depth));
            let step = &mut from[0];
            let heads = [
                (is_scored, body.classes, &layer.scores),
                (depth < budget && layer.has_choice, body.policy, &layer.policy),
            ];
            for (_, head, gradient) in heads.into_iter().filter(|head| head.0) {
                head.backward(gradients, step.state(), gradient.view());
                if depth > 0 {
                    head.backward_input(
                        params,
                        gradients,
                        gradient.view(),
                        step.state_gradient_mut(),
                    );
                }
            }
            if let Some(previous) = before.last_mut() {
                let stage = body.stage(depth - 1);
                stage.cell.backward(params, gradients, previous, step);
                for (action, rows) in &layer.groups {
                    let gradient = step.drive_gradient().slice(rows.clone());
                    stage.inputs[*action].backward(
                        gradients,
                        layer.readings[*action].view(),
                        gradient,
                    );
                }
            }
        }
        loss
    }

    /// Leaves `Δ` in `self.losses`, and the gradient of the first sum in place of the scores.
    fn score(
        &mut self,
        forest: &mut Forest<T>,
        network: &Network<T>,
        objective: &Objective,
        label: impl Fn(u32) -> usize,
        depth: usize,
    ) {
        let nodes = &forest.layers[depth].nodes;
        let u = objective.scale * if depth == forest.depth { 1.0 } else { objective.early };
        let even = forest.layers[0].nodes.len() as f64 / nodes.len() as f64;
        let [slope, floor] =
            [1.0 - objective.spread, objective.spread * even].map(|x| T::from_f64(u * x));
        self.labels.clear();
        self.labels.extend(nodes.iter().map(|node| label(node.root)));
        self.weights.clear();
        self.weights.extend(nodes.iter().map(|node| slope * node.weight + floor));
        self.losses.resize(nodes.len(), T::ZERO);
        let scores = forest.classify(network, depth);
        softmax_cross_entropy(scores, &self.labels, &self.weights, &mut self.losses);
    }

    /// Leaves in `self.sums[0]` the factor of each leaf's `∇log P`.
    fn credit_leaves(&mut self, forest: &Forest<T>, objective: &Objective) {
        let (layers, [costs, above]) = (&forest.layers[..=forest.depth], &mut self.sums);
        let leaves = &layers[forest.depth].nodes;
        costs.clear();
        if objective.entropy > 0.0 {
            let beta = T::from_f64(objective.entropy);
            costs.resize(layers[0].nodes.len(), T::ZERO);
            for [layer, children] in layers.array_windows() {
                std::mem::swap(costs, above);
                if layer.has_choice {
                    for (row, cost) in above.iter_mut().enumerate() {
                        *cost -= beta * entropy(layer.policy.row(row));
                    }
                }
                costs.clear();
                costs.extend(children.nodes.iter().map(|child| above[child.parent as usize]));
            }
        }
        costs.resize(leaves.len(), T::ZERO);
        costs.iter_mut().zip(&self.losses).for_each(|(cost, &loss)| *cost += loss);

        let mut factor = objective.scale * objective.policy_weight;
        self.means.clear();
        match objective.baseline {
            Baseline::Fixed(value) => self.means.resize(layers[0].nodes.len(), T::from_f64(value)),
            Baseline::Others => {
                self.means.resize(layers[0].nodes.len(), T::ZERO);
                for (leaf, &cost) in leaves.iter().zip(costs.iter()) {
                    self.means[leaf.root as usize] += leaf.weight * cost;
                }
                // A draw is M / (M − 1) times further from the mean of the others than from all.
                factor *= f64::from(forest.draws) / f64::from((forest.draws - 1).max(1));
            }
        }
        for (leaf, cost) in leaves.iter().zip(costs) {
            *cost = T::from_f64(factor) * leaf.weight * (*cost - self.means[leaf.root as usize]);
        }
    }

    /// Sums the children's credit into `layer`, and replaces its π by the gradient of its scores.
    fn credit_parents(&mut self, layer: &mut Layer<T>, children: &Layer<T>, objective: &Objective) {
        self.sums.swap(0, 1);
        let [credits, below] = &mut self.sums;
        credits.clear();
        credits.resize(layer.nodes.len(), T::ZERO);
        for (child, &credit) in children.nodes.iter().zip(below.iter()) {
            credits[child.parent as usize] += credit;
        }
        if !layer.has_choice {
            return;
        }
        let beta = T::from_f64(objective.scale * objective.policy_weight * objective.entropy);
        for (row, (node, &credit)) in layer.nodes.iter().zip(credits.iter()).enumerate() {
            let policy = layer.policy.row_mut(row);
            if beta > T::ZERO {
                let (entropy, beta) = (entropy(policy), beta * node.weight);
                policy
                    .iter_mut()
                    .for_each(|p| *p = *p * (beta * entropy - credit) + beta * x_ln_x(*p));
            } else {
                policy.iter_mut().for_each(|p| *p *= -credit);
            }
        }
        for (child, &credit) in children.nodes.iter().zip(below.iter()) {
            layer.policy.row_mut(child.parent as usize)[child.action as usize] += credit;
        }
    }
}

fn x_ln_x<T: Real>(x: T) -> T {
    if x > T::ZERO && x < T::ONE { x * x.ln() } else { T::ZERO }
}

fn entropy<T: Real>(policy: &[T]) -> T {
    -policy.iter().map(|&p| x_ln_x(p)).sum::<T>()
}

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

use essai_nn::{Dense, Gradients, Params, Real, Tape, View, softmax_cross_entropy};

use crate::forest::{Forest, Layer, Memory};
use crate::network::Network;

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
    /// The forest is unwound to its roots.
    pub fn run(
        &mut self,
        forest: &mut Forest<T>,
        network: &Network<T>,
        objective: &Objective,
        label: impl Fn(u32) -> usize,
        gradients: &mut Gradients<T>,
    ) -> f64 {
        let (params, budget) = (&network.params, forest.depth);
        self.score(forest, network, objective, &label, 1.0);
        let leaves = forest.layers[budget].nodes.iter().zip(&self.losses);
        let loss = leaves.map(|(leaf, &loss)| leaf.weight * loss).sum::<T>().to_f64();

        self.credit_leaves(forest, objective);

        for depth in (0..=budget).rev() {
            forest.depth = depth;
            let is_scored_early = (1..budget).contains(&depth) && objective.early > 0.0;
            if is_scored_early {
                self.score(forest, network, objective, &label, objective.early);
            }
            let (body, tape, scores) = match &mut forest.memory {
                Memory::Recurrent { body, tape, scores } => (body, tape, scores),
                Memory::Concatenation { perceptron, joined, pass } => {
                    perceptron.backward(params, gradients, joined.view(), pass);
                    break;
                }
            };
            match &mut forest.layers[depth..=budget] {
                [layer, children, ..] => self.credit_parents(layer, children, objective),
                _ => tape.start_backward(),
            }

            let layer = &forest.layers[depth];
            if depth == budget || is_scored_early {
                through_head(body.classes, params, gradients, scores.view(), tape);
            }
            match (depth, layer.has_choice && depth < budget) {
                (_, false) => {}
                (0, true) => body.policy.backward_bias(gradients, layer.policy.view()),
                (_, true) => {
                    through_head(body.policy, params, gradients, layer.policy.view(), tape)
                }
            }
            if depth > 0 {
                let stage = body.stage(depth - 1);
                stage.cell.backward(params, gradients, tape);
                for &(action, ref rows) in &layer.groups {
                    let gradient = tape.drive_gradient().slice(rows.clone());
                    stage.inputs[action].backward(
                        gradients,
                        layer.readings[action].view(),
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
        u: f64,
    ) {
        let (nodes, u) = (&forest.layers[forest.depth].nodes, objective.scale * u);
        let even = forest.layers[0].nodes.len() as f64 / nodes.len() as f64;
        let [slope, floor] =
            [1.0 - objective.spread, objective.spread * even].map(|x| T::from_f64(u * x));
        self.labels.clear();
        self.labels.extend(nodes.iter().map(|node| label(node.root)));
        self.weights.clear();
        self.weights.extend(nodes.iter().map(|node| slope * node.weight + floor));
        self.losses.resize(nodes.len(), T::ZERO);
        let scores = forest.classify(network);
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
        let credits = &mut credits[..];
        for (child, &credit) in children.nodes.iter().zip(below.iter()) {
            credits[child.parent as usize] += credit;
        }
        if !layer.has_choice {
            return;
        }
        let beta = T::from_f64(objective.scale * objective.policy_weight * objective.entropy);
        let mut policy = layer.policy.view_mut();
        if beta > T::ZERO {
            for (row, (node, &credit)) in layer.nodes.iter().zip(credits.iter()).enumerate() {
                let policy = policy.row_mut(row);
                let (entropy, beta) = (entropy(policy), beta * node.weight);
                policy
                    .iter_mut()
                    .for_each(|p| *p = *p * (beta * entropy - credit) + beta * x_ln_x(*p));
            }
        } else {
            policy.scale_rows(credits.iter().map(|&credit| -credit));
        }
        for (child, &credit) in children.nodes.iter().zip(below.iter()) {
            policy.row_mut(child.parent as usize)[child.action as usize] += credit;
        }
    }
}

/// Takes `gradient` back through a layer over the last states of `tape`.
fn through_head<T: Real>(
    head: Dense,
    params: &Params<T>,
    gradients: &mut Gradients<T>,
    gradient: View<T>,
    tape: &mut Tape<T>,
) {
    head.backward(gradients, tape.state(), gradient);
    head.backward_input(params, gradients, gradient, tape.state_gradient_mut());
}

fn x_ln_x<T: Real>(x: T) -> T {
    if x > T::ZERO && x < T::ONE { x * x.ln() } else { T::ZERO }
}

fn entropy<T: Real>(policy: &[T]) -> T {
    -policy.iter().map(|&p| x_ln_x(p)).sum::<T>()
}

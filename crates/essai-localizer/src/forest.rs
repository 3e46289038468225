//! The forward pass: a batch of episodes, grown one action at a time as one tree for each pose.
//!
//! Exact training grows every open branch, sampled training those that were drawn, and scoring the
//! likeliest. Draws that agree so far share a node, so each distinct prefix is computed once. A
//! layer is sorted by action, so only the rows that read pay for a product with `W_a`.

use std::ops::Range;

use essai_nn::{Matrix, Pass, Real, Step, ViewMut, softmax};

use crate::network::{Body, Network};
use crate::plan::Plan;

/// One start of one episode.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node<T> {
    /// Which pose of the batch.
    pub root: u32,
    /// A row of the layer before.
    pub parent: u32,
    pub action: u32,
    /// Left turns from the start heading.
    pub heading: u32,
    /// Its node in a listed plan.
    place: u32,
    /// How many of the pose's draws came this way.
    draws: u32,
    /// The probability of coming this way, or the share of the draws that did.
    pub weight: T,
}

/// The nodes at one depth.
#[derive(Clone, Debug)]
pub(crate) struct Layer<T> {
    pub nodes: Vec<Node<T>>,
    /// The rows of each action that some node took.
    pub groups: Vec<(usize, Range<usize>)>,
    /// By action, a row for each node of its group.
    pub readings: Vec<Matrix<T>>,
    /// π at each node, if `has_choice`.
    pub policy: Matrix<T>,
    pub has_choice: bool,
    pub scores: Matrix<T>,
}

/// Which children a node gets.
pub(crate) enum Branching<F> {
    All,
    /// Each draw takes the action that `F` picks, given π.
    Draws(F),
}

/// Names a [`Branching::All`] without a picker.
#[cfg(test)]
pub(crate) type Unused<T> = fn(&[T]) -> usize;

#[derive(Clone, Debug)]
pub(crate) struct Forest<T> {
    pub layers: Vec<Layer<T>>,
    /// The cell's memory at each depth; empty for the concatenation baseline.
    pub steps: Vec<Step<T>>,
    /// The concatenation baseline's input and memory.
    pub joined: Option<(Matrix<T>, Pass<T>)>,
    /// Actions taken so far.
    pub depth: usize,
    /// For each pose.
    pub draws: u32,
    unsorted: Vec<Node<T>>,
    /// By action.
    counts: Vec<u32>,
}

impl<T: Real> Forest<T> {
    pub fn new(network: &Network<T>) -> Self {
        let (actions, layers) = (&network.repertoire().actions, network.blueprint.budget + 1);
        let layer = Layer {
            nodes: Vec::new(),
            groups: Vec::new(),
            readings: actions.iter().map(|action| Matrix::zeros(0, action.width)).collect(),
            policy: Matrix::zeros(0, actions.len()),
            has_choice: false,
            scores: Matrix::zeros(0, network.blueprint.classes),
        };
        let (steps, joined) = match &network.body {
            Body::Recurrent(body) => (vec![body.stage(0).cell.step(); layers], None),
            Body::Concatenation { perceptron, inputs } => {
                (Vec::new(), Some((Matrix::zeros(0, *inputs), perceptron.pass())))
            }
        };
        let (layers, counts) = (vec![layer; layers], vec![0; actions.len()]);
        Self { layers, steps, joined, depth: 0, draws: 1, unsorted: Vec::new(), counts }
    }

    /// Runs whole episodes. `read` writes what a node's action reads.
    pub fn grow(
        &mut self,
        network: &Network<T>,
        poses: usize,
        draws: u32,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
        mut read: impl FnMut(&Node<T>, &mut [T]),
    ) {
        self.start(poses, draws);
        for _ in 0..network.blueprint.budget {
            self.choose(network, branching);
            self.sense(network, &mut read);
        }
    }

    pub fn start(&mut self, poses: usize, draws: u32) {
        (self.depth, self.draws) = (0, draws);
        let root = |root| Node { root, draws, weight: T::ONE, ..Node::default() };
        self.layers[0].nodes.clear();
        self.layers[0].nodes.extend((0..poses as u32).map(root));
        if let Some(step) = self.steps.first_mut() {
            step.start(poses);
        }
    }

    /// Lists the nodes of the next layer.
    pub fn choose(
        &mut self,
        network: &Network<T>,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
    ) {
        self.weigh_actions(network);
        let Self { layers, unsorted, counts, depth, .. } = self;
        let (layer, repertoire) = (&layers[*depth], network.repertoire());
        let tree = if let Plan::Listed(tree) = &network.plan { Some(tree) } else { None };
        let share = T::from_f64(f64::from(self.draws).recip());
        unsorted.clear();
        for (row, node) in layer.nodes.iter().enumerate() {
            let places = tree.map(|tree| tree.children(node.place));
            let child = |action: usize, draws, weight| Node {
                root: node.root,
                parent: row as u32,
                action: action as u32,
                heading: repertoire.turned(node.heading, action),
                place: places.map_or(0, |places| places[action]),
                draws,
                weight,
            };
            let open = (0..counts.len()).filter(|&a| places.is_none_or(|places| places[a] != 0));
            if !layer.has_choice {
                unsorted.extend(open.map(|action| child(action, node.draws, node.weight)));
                continue;
            }
            let policy = layer.policy.row(row);
            match branching {
                Branching::All => {
                    unsorted.extend(open.map(|a| child(a, 1, node.weight * policy[a])))
                }
                Branching::Draws(pick) => {
                    let first = unsorted.len();
                    for _ in 0..node.draws {
                        let action = pick(policy);
                        match unsorted[first..].iter_mut().find(|c| c.action as usize == action) {
                            Some(same) => {
                                (same.draws, same.weight) = (same.draws + 1, same.weight + share)
                            }
                            None => unsorted.push(child(action, 1, share)),
                        }
                    }
                }
            }
        }
        layers[*depth + 1].fill_sorted(unsorted, counts);
    }

    /// Computes π at the current depth, unless the plan leaves nothing to choose.
    fn weigh_actions(&mut self, network: &Network<T>) {
        let depth = self.depth;
        let (past, [layer, ..]) = self.layers.split_at_mut(depth) else { return };
        layer.has_choice = !matches!(&network.plan, Plan::Listed(tree) if !tree.branches_at(depth));
        let (Body::Recurrent(body), true) = (&network.body, layer.has_choice) else { return };
        layer.policy.set_rows(layer.nodes.len());
        body.policy.forward(&network.params, self.steps[depth].state(), layer.policy.view_mut());

        let never = T::from_f64(f64::NEG_INFINITY);
        match &network.plan {
            Plan::Any => {}
            Plan::Listed(tree) => {
                for (row, node) in layer.nodes.iter().enumerate() {
                    let scores =
                        layer.policy.row_mut(row).iter_mut().zip(tree.children(node.place));
                    scores.filter(|pair| *pair.1 == 0).for_each(|pair| *pair.0 = never);
                }
            }
            Plan::Unwasted => {
                let is_last = depth + 1 == network.blueprint.budget;
                for (row, node) in layer.nodes.iter().enumerate() {
                    let history = lineage(past, node).map(|n| (n.action as usize, n.heading));
                    let scores = layer.policy.row_mut(row);
                    network.repertoire().mask(history, is_last, |action| scores[action] = never);
                }
            }
        }
        softmax(layer.policy.view_mut());
    }

    /// Takes the readings of the layer that [`Self::choose`] listed, and computes its states.
    pub fn sense(&mut self, network: &Network<T>, mut read: impl FnMut(&Node<T>, &mut [T])) {
        self.depth += 1;
        let Layer { nodes, groups, readings, .. } = &mut self.layers[self.depth];
        for (action, rows) in groups.iter() {
            let readings = &mut readings[*action];
            readings.set_rows(rows.len());
            if network.repertoire().actions[*action].reads() {
                for (row, node) in nodes[rows.clone()].iter().enumerate() {
                    read(node, readings.row_mut(row));
                }
            }
        }
        let Body::Recurrent(body) = &network.body else { return };
        let [previous, next, ..] = &mut self.steps[self.depth - 1..] else { return };
        let stage = body.stage(self.depth - 1);
        next.follow(nodes.iter().map(|node| node.parent));
        for (action, rows) in groups.iter() {
            let drive = next.drive_mut().slice(rows.clone());
            stage.inputs[*action].forward(&network.params, readings[*action].view(), drive);
        }
        stage.cell.forward(&network.params, previous, next);
    }

    /// The class scores of the nodes at `depth`.
    pub fn classify(&mut self, network: &Network<T>, depth: usize) -> ViewMut<'_, T> {
        let rows = self.layers[depth].nodes.len();
        match (&network.body, &mut self.joined) {
            (Body::Concatenation { perceptron, .. }, Some((joined, pass))) => {
                joined.set_rows(rows);
                joined.clear();
                let mut column = 0;
                // The sequence is forced, so a layer has one group, in the order of the poses.
                for layer in &self.layers[1..=depth] {
                    let readings = &layer.readings[layer.groups[0].0];
                    let width = readings.shape().1;
                    for row in 0..rows {
                        joined.row_mut(row)[column..][..width].copy_from_slice(readings.row(row));
                    }
                    column += width;
                }
                perceptron.forward(&network.params, joined.view(), pass)
            }
            (body, _) => {
                let scores = &mut self.layers[depth].scores;
                scores.set_rows(rows);
                if let Body::Recurrent(body) = body {
                    body.classes.forward(
                        &network.params,
                        self.steps[depth].state(),
                        scores.view_mut(),
                    );
                }
                scores.view_mut()
            }
        }
    }
}

/// `node` and its ancestors but the root, the latest first. `past` is the layers before its own.
pub(crate) fn lineage<'a, T>(
    past: &'a [Layer<T>],
    node: &'a Node<T>,
) -> impl Iterator<Item = &'a Node<T>> {
    past.iter()
        .rev()
        .scan(node, |node, layer| Some(std::mem::replace(node, &layer.nodes[node.parent as usize])))
}

impl<T: Real> Layer<T> {
    /// A counting sort by action, which keeps the order within each.
    fn fill_sorted(&mut self, nodes: &[Node<T>], counts: &mut [u32]) {
        counts.fill(0);
        nodes.iter().for_each(|node| counts[node.action as usize] += 1);
        self.groups.clear();
        let mut start = 0;
        for (action, count) in counts.iter_mut().enumerate().filter(|pair| *pair.1 > 0) {
            let end = start + *count;
            self.groups.push((action, start as usize..end as usize));
            (*count, start) = (start, end);
        }
        self.nodes.resize(nodes.len(), Node::default());
        for node in nodes {
            let next = &mut counts[node.action as usize];
            self.nodes[*next as usize] = *node;
            *next += 1;
        }
    }
}

/// The action that a uniform `share` in [0, 1) falls on. Never one of probability 0.
#[inline]
pub(crate) fn draw<T: Real>(policy: &[T], share: T) -> usize {
    // Without branches: the outcome is random, so they would be mispredicted.
    let (mut action, mut below) = (0, T::ZERO);
    for (index, &probability) in policy.iter().enumerate() {
        action = std::hint::select_unpredictable(
            (below <= share) & (probability > T::ZERO),
            index,
            action,
        );
        below += probability;
    }
    action
}

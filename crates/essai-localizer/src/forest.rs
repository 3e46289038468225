//! The forward pass: a batch of episodes, grown one action at a time as one tree for each pose.
//!
//! Exact training grows every open branch, sampled training those that were drawn, and scoring the
//! likeliest. Draws that agree so far share a node, so each distinct prefix is computed once. A
//! layer is sorted by action, so only the rows that read pay for a product with `W_a`.

use std::ops::Range;

use essai_nn::{Matrix, Pass, Perceptron, Real, Tape, ViewMut, softmax};

use crate::network::{Body, Network, Recurrent};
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

/// A child that is yet to be sorted into its layer.
#[derive(Clone, Copy, Debug)]
struct Pick<T> {
    parent: u32,
    action: u32,
    draws: u32,
    weight: T,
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
}

/// Which children a node gets.
pub(crate) enum Branching<F> {
    All,
    /// Each draw takes the action that `F` picks, given π.
    Draws(F),
}

/// A network's layers, with their working memory.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one in a forest")]
pub(crate) enum Memory<T> {
    Recurrent { body: Recurrent, tape: Tape<T>, scores: Matrix<T> },
    Concatenation { perceptron: Perceptron, joined: Matrix<T>, pass: Pass<T> },
}

#[derive(Clone, Debug)]
pub(crate) struct Forest<T> {
    pub layers: Vec<Layer<T>>,
    pub memory: Memory<T>,
    /// Actions taken so far.
    pub depth: usize,
    /// For each pose.
    pub draws: u32,
    picks: Vec<Pick<T>>,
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
        };
        let memory = match network.body.clone() {
            Body::Recurrent(body) => {
                let scores = Matrix::zeros(0, network.blueprint.classes);
                Memory::Recurrent { tape: body.stage(0).cell.tape(), body, scores }
            }
            Body::Concatenation { perceptron, inputs } => Memory::Concatenation {
                joined: Matrix::zeros(0, inputs),
                pass: perceptron.pass(),
                perceptron,
            },
        };
        let (layers, counts) = (vec![layer; layers], vec![0; actions.len()]);
        Self { layers, memory, depth: 0, draws: 1, picks: Vec::new(), counts }
    }

    /// Runs whole episodes. `read` writes a row for each of some nodes that took one action.
    pub fn grow(
        &mut self,
        network: &Network<T>,
        poses: usize,
        draws: u32,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
        mut read: impl FnMut(&[Node<T>], ViewMut<T>),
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
        if let Memory::Recurrent { tape, .. } = &mut self.memory {
            tape.start(poses);
        }
    }

    /// Lists the nodes of the next layer.
    pub fn choose(
        &mut self,
        network: &Network<T>,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
    ) {
        self.weigh_actions(network);
        let Self { layers, picks, counts, depth, .. } = self;
        let [layer, next, ..] = &mut layers[*depth..] else { return };
        let (policy, parents) = (layer.policy.view(), (0..).zip(&layer.nodes));
        let share = T::from_f64(f64::from(self.draws).recip());
        picks.clear();
        match branching {
            Branching::Draws(pick) if layer.has_choice && self.draws == 1 => {
                picks.extend(parents.map(|(parent, _)| {
                    let action = pick(policy.row(parent as usize)) as u32;
                    Pick { parent, action, draws: 1, weight: T::ONE }
                }));
            }
            Branching::Draws(pick) if layer.has_choice => {
                for (parent, node) in parents {
                    counts.fill(0);
                    (0..node.draws).for_each(|_| counts[pick(policy.row(parent as usize))] += 1);
                    for (action, &draws) in (0..).zip(counts.iter()).filter(|pair| *pair.1 > 0) {
                        picks.push(Pick {
                            parent,
                            action,
                            draws,
                            weight: share * T::from_f64(draws.into()),
                        });
                    }
                }
            }
            _ => {
                for (parent, node) in parents {
                    for action in 0..counts.len() {
                        if network.plan.child(node.place, action).is_some() {
                            let chance = if layer.has_choice {
                                policy.row(parent as usize)[action]
                            } else {
                                T::ONE
                            };
                            let (action, weight) = (action as u32, node.weight * chance);
                            picks.push(Pick { parent, action, draws: node.draws, weight });
                        }
                    }
                }
            }
        }
        next.fill_sorted(network, &layer.nodes, picks, counts);
    }

    /// Computes π at the current depth, unless the plan leaves nothing to choose.
    fn weigh_actions(&mut self, network: &Network<T>) {
        let depth = self.depth;
        let (past, [layer, ..]) = self.layers.split_at_mut(depth) else { return };
        layer.has_choice = !matches!(&network.plan, Plan::Listed(tree) if !tree.branches_at(depth));
        let (Memory::Recurrent { body, tape, .. }, true) = (&self.memory, layer.has_choice) else {
            return;
        };
        layer.policy.set_rows(layer.nodes.len());
        if depth == 0 {
            body.policy.forward_bias(&network.params, layer.policy.view_mut());
        } else {
            body.policy.forward(&network.params, tape.state(), layer.policy.view_mut());
        }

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
    pub fn sense(&mut self, network: &Network<T>, mut read: impl FnMut(&[Node<T>], ViewMut<T>)) {
        self.depth += 1;
        let Layer { nodes, groups, readings, .. } = &mut self.layers[self.depth];
        for (action, rows) in groups.iter() {
            let readings = &mut readings[*action];
            readings.set_rows(rows.len());
            if network.repertoire().actions[*action].reads() {
                read(&nodes[rows.clone()], readings.view_mut());
            }
        }
        let Memory::Recurrent { body, tape, .. } = &mut self.memory else { return };
        let stage = body.stage(self.depth - 1);
        tape.push(nodes.iter().map(|node| node.parent));
        for (action, rows) in groups.iter() {
            let drive = tape.drive_mut().slice(rows.clone());
            if network.repertoire().actions[*action].reads() {
                stage.inputs[*action].forward(&network.params, readings[*action].view(), drive);
            } else {
                stage.inputs[*action].forward_bias(&network.params, drive);
            }
        }
        stage.cell.forward(&network.params, tape);
    }

    /// The class scores of the nodes at the current depth.
    pub fn classify(&mut self, network: &Network<T>) -> ViewMut<'_, T> {
        let rows = self.layers[self.depth].nodes.len();
        match &mut self.memory {
            Memory::Recurrent { body, tape, scores } => {
                scores.set_rows(rows);
                body.classes.forward(&network.params, tape.state(), scores.view_mut());
                scores.view_mut()
            }
            Memory::Concatenation { perceptron, joined, pass } => {
                joined.set_rows(rows);
                joined.clear();
                let mut column = 0;
                // The sequence is forced, so a layer has one group, in the order of the poses.
                for layer in &self.layers[1..=self.depth] {
                    let readings = &layer.readings[layer.groups[0].0];
                    let width = readings.shape().1;
                    for row in 0..rows {
                        joined.row_mut(row)[column..][..width].copy_from_slice(readings.row(row));
                    }
                    column += width;
                }
                perceptron.forward(&network.params, joined.view(), pass)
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
    fn fill_sorted(
        &mut self,
        network: &Network<T>,
        parents: &[Node<T>],
        picks: &[Pick<T>],
        counts: &mut [u32],
    ) {
        counts.fill(0);
        picks.iter().for_each(|pick| counts[pick.action as usize] += 1);
        self.groups.clear();
        let mut start = 0;
        for (action, count) in counts.iter_mut().enumerate().filter(|pair| *pair.1 > 0) {
            let end = start + *count;
            self.groups.push((action, start as usize..end as usize));
            (*count, start) = (start, end);
        }
        self.nodes.resize(picks.len(), Node::default());
        let nodes = &mut self.nodes[..];
        for &Pick { parent, action, draws, weight } in picks {
            let (next, Node { root, heading, place, .. }) =
                (&mut counts[action as usize], parents[parent as usize]);
            let heading = network.repertoire().turned(heading, action as usize);
            let place = network.plan.child(place, action as usize).unwrap_or(0);
            nodes[*next as usize] = Node { root, parent, action, heading, place, draws, weight };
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

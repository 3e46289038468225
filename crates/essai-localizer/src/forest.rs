//! The forward pass: a batch of episodes, grown one action at a time as one tree for each pose.
//!
//! Exact training grows every open branch, sampled training those that were drawn, and scoring the
//! likeliest. Draws that agree so far share a node, so each distinct prefix is computed once. A
//! layer is sorted by action, so only the rows that read pay for a product with `W_a`. An episode
//! that has ended has no row in the layers after it.

use std::ops::Range;

use essai_nn::{Matrix, Pass, Perceptron, Real, ViewMut, softmax};
use essai_world::{Pose, World};

use crate::network::{Body, Network, Recurrent};
use crate::plan::Plan;
use crate::probe::{Probe, Prober};
use crate::settings::Model;
use crate::state::States;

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
    pub place: u32,
    /// How many of the pose's draws came this way.
    draws: u32,
    /// The probability of coming this way, or the share of the draws that did.
    pub weight: T,
}

/// A child that is yet to be sorted into its layer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick<T> {
    pub parent: u32,
    pub action: u32,
    pub draws: u32,
    pub weight: T,
}

/// The nodes at one depth.
#[derive(Clone, Debug)]
pub(crate) struct Layer<T> {
    /// Those that episodes reach, then those that are only probed.
    pub nodes: Vec<Node<T>>,
    /// How many episodes reach.
    pub reached: usize,
    /// Runs of rows that took one action.
    pub groups: Vec<(usize, Range<usize>)>,
    /// By action, a row for each node of its groups.
    pub readings: Vec<Matrix<T>>,
    /// π at each node reached, if `has_choice`. A stop comes after the world's actions.
    pub policy: Matrix<T>,
    pub has_choice: bool,
    /// The part of each reached node's weight that ends there; empty if none does.
    pub ends: Vec<T>,
    /// The actions tried from its nodes, in their order.
    pub probes: Vec<Probe<T>>,
    /// The class scores, if `is_scored`.
    pub scores: Matrix<T>,
    pub is_scored: bool,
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
    Recurrent { body: Recurrent, states: States<T> },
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
    /// Whether the classes are scored after every action, and not only where episodes end.
    pub scores_steps: bool,
    pub prober: Option<Prober>,
    /// By pose, the actions that cannot be taken there. It may be short of poses that have none.
    pub missing: Vec<Vec<usize>>,
    picks: Vec<Pick<T>>,
    /// The row that each pick became; kept only for probes.
    rows: Vec<u32>,
    drawn: Vec<u32>,
    /// By action.
    counts: Vec<u32>,
    /// By node of the current layer, then as π. Kept only for probes, or if episodes can end early.
    open: Vec<bool>,
}

impl<T: Real> Forest<T> {
    pub fn new(network: &Network<T>) -> Self {
        let (blueprint, actions) = (&network.blueprint, &network.repertoire().actions);
        let layer = Layer {
            nodes: Vec::new(),
            reached: 0,
            groups: Vec::new(),
            readings: actions.iter().map(|a| Matrix::zeros(0, blueprint.inputs(a))).collect(),
            policy: Matrix::zeros(0, blueprint.options()),
            has_choice: false,
            ends: Vec::new(),
            probes: Vec::new(),
            scores: Matrix::zeros(0, blueprint.classes),
            is_scored: false,
        };
        let memory = match network.body.clone() {
            Body::Recurrent(body) => {
                Memory::Recurrent { states: States::new(&body.core, blueprint.hidden), body }
            }
            Body::Concatenation { perceptron, inputs } => Memory::Concatenation {
                joined: Matrix::zeros(0, inputs),
                pass: perceptron.pass(),
                perceptron,
            },
        };
        Self {
            layers: vec![layer; blueprint.budget + 1],
            memory,
            depth: 0,
            draws: 1,
            scores_steps: false,
            prober: None,
            missing: Vec::new(),
            picks: Vec::new(),
            rows: Vec::new(),
            drawn: Vec::new(),
            counts: vec![0; actions.len()],
            open: Vec::new(),
        }
    }

    /// A forest with all the memory that any one episode needs.
    pub fn for_one_episode(network: &Network<T>) -> Self {
        let mut forest = Self::new(network);
        let options = network.blueprint.options();
        forest.missing.push(Vec::with_capacity(options));
        forest.open.reserve(options);
        forest.picks.reserve(1);
        forest.drawn.reserve(1);
        for layer in &mut forest.layers {
            layer.nodes.reserve(1);
            layer.groups.reserve(1);
            layer.ends.reserve(1);
            let matrices = layer.readings.iter_mut().chain([&mut layer.policy, &mut layer.scores]);
            matrices.for_each(|matrix| matrix.set_rows(1));
        }
        forest.start(1, 1);
        forest.classify(network);
        if let Memory::Recurrent { states, .. } = &mut forest.memory {
            for taken in 0..network.blueprint.budget {
                states.push(0..1);
                states.forward(&network.params, taken);
            }
        }
        forest
    }

    /// Notes what `world` lacks at the poses of the next batch.
    pub fn find_missing(&mut self, world: &World, poses: &[Pose]) {
        if world.has_missing() {
            self.missing.resize(poses.len(), Vec::new());
            for (missing, &pose) in self.missing.iter_mut().zip(poses) {
                missing.clear();
                missing.extend((0..self.counts.len()).filter(|&a| world.is_missing(pose, a)));
            }
        }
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
        loop {
            self.choose(network, branching);
            if self.next_nodes().is_empty() {
                return;
            }
            let is_wanted = self.prober.is_some() || self.scores_steps && self.depth > 0;
            let layer = &mut self.layers[self.depth];
            layer.is_scored = is_wanted || !layer.ends.is_empty();
            if layer.is_scored {
                self.classify(network);
            }
            self.sense(network, &mut read);
        }
    }

    /// The nodes that [`Self::choose`] listed; none once every episode has ended.
    pub fn next_nodes(&self) -> &[Node<T>] {
        self.layers.get(self.depth + 1).map_or(&[], |layer| &layer.nodes)
    }

    pub fn start(&mut self, poses: usize, draws: u32) {
        (self.depth, self.draws) = (0, draws);
        let root = |root| Node { root, draws, weight: T::ONE, ..Node::default() };
        self.layers[0].nodes.clear();
        self.layers[0].nodes.extend((0..poses as u32).map(root));
        self.layers[0].reached = poses;
        if let Memory::Recurrent { states, .. } = &mut self.memory {
            states.start(poses);
        }
    }

    /// Lists the episodes that end at the current depth, and the nodes of the next layer.
    pub fn choose(
        &mut self,
        network: &Network<T>,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
    ) {
        let layer = &mut self.layers[self.depth];
        layer.ends.clear();
        layer.probes.clear();
        (layer.has_choice, layer.is_scored) = (false, false);
        if self.depth == network.blueprint.budget {
            return layer.ends.extend(layer.nodes[..layer.reached].iter().map(|node| node.weight));
        }
        let can_end = matches!(self.memory, Memory::Recurrent { .. })
            && (network.blueprint.is_flexible() || self.missing.iter().any(|m| !m.is_empty()));
        self.weigh_actions(network, can_end);
        self.pick(network, branching, can_end);

        let Self { layers, picks, rows, counts, open, depth, prober, .. } = self;
        let [layer, next, ..] = &mut layers[*depth..] else { return };
        next.nodes.clear();
        next.groups.clear();
        next.reached = picks.len();
        let Some(prober) = prober.as_mut().filter(|_| layer.has_choice) else {
            return next.append_sorted(network, &layer.nodes, picks, counts, |_| {});
        };
        prober.probe(layer, open, counts.len(), picks);
        rows.clear();
        for picks in <[_; 2]>::from(picks.split_at(next.reached)) {
            next.append_sorted(network, &layer.nodes, picks, counts, |row| rows.push(row));
        }
        for child in layer.probes.iter_mut().filter_map(|probe| probe.child.as_mut()) {
            *child = rows[*child as usize];
        }
    }

    /// Shares out each node's weight among `self.picks` and the layer's `ends`.
    fn pick(
        &mut self,
        network: &Network<T>,
        branching: &mut Branching<impl FnMut(&[T]) -> usize>,
        can_end: bool,
    ) {
        let Self { layers, picks, drawn, open, depth, .. } = self;
        let Layer { nodes, reached, policy, has_choice, ends, .. } = &mut layers[*depth];
        let (policy, parents) = (policy.view(), (0..).zip(&nodes[..*reached]));
        picks.clear();
        if let Branching::Draws(pick) = branching
            && (*has_choice && self.draws == 1 && !can_end)
        {
            return picks.extend(parents.map(|(parent, _)| {
                let action = pick(policy.row(parent as usize)) as u32;
                Pick { parent, action, draws: 1, weight: T::ONE }
            }));
        }
        let (options, stop) = (network.blueprint.options(), self.counts.len());
        let share = T::from_f64(f64::from(self.draws).recip());
        for (parent, node) in parents {
            let row = parent as usize;
            let mut take = |action: usize, draws: u32, weight: T| {
                if action == stop {
                    ends.resize(*reached, T::ZERO);
                    ends[row] = weight;
                } else {
                    picks.push(Pick { parent, action: action as u32, draws, weight });
                }
            };
            if can_end && !open[row * options..][..options].contains(&true) {
                take(stop, node.draws, node.weight);
            } else if let (Branching::Draws(pick), true) = (&mut *branching, *has_choice) {
                drawn.clear();
                drawn.extend((0..node.draws).map(|_| pick(policy.row(row)) as u32));
                drawn.sort_unstable();
                for same in drawn.chunk_by(u32::eq) {
                    let draws = same.len() as u32;
                    take(same[0] as usize, draws, share * T::from_f64(draws.into()));
                }
            } else {
                let is_open = |&action: &usize| match can_end {
                    true => open[row * options + action],
                    false => network.plan.child(node.place, action).is_some(),
                };
                for action in (0..options).filter(is_open) {
                    let chance = if *has_choice { policy.row(row)[action] } else { T::ONE };
                    take(action, node.draws, node.weight * chance);
                }
            }
        }
    }

    /// Computes π at the current depth, unless the plan leaves nothing to choose.
    fn weigh_actions(&mut self, network: &Network<T>, can_end: bool) {
        let depth = self.depth;
        let (past, [layer, ..]) = self.layers.split_at_mut(depth) else { return };
        let is_set = matches!(&network.plan, Plan::Listed(tree) if !tree.branches_at(depth));
        layer.has_choice = layer.reached > 0 && (can_end || !is_set);
        let (Memory::Recurrent { body, states }, true) = (&self.memory, layer.has_choice) else {
            return;
        };
        layer.policy.set_rows(layer.reached);
        if depth == 0 {
            body.policy.forward_bias(&network.params, layer.policy.view_mut());
        } else {
            let states = states.last().slice(0..layer.reached);
            body.policy.forward(&network.params, states, layer.policy.view_mut());
        }

        let nodes = || layer.nodes[..layer.reached].iter().enumerate();
        let history = |node| lineage(past, node).map(|n| (n.action as usize, n.heading));
        if !matches!(network.plan, Plan::Any) {
            for (row, node) in nodes() {
                network.mask_waste(node.place, depth, history(node), layer.policy.row_mut(row));
            }
        }
        self.open.clear();
        if can_end || self.prober.is_some() {
            for (row, node) in nodes() {
                let missing = self.missing.get(node.root as usize).map_or(&[][..], Vec::as_slice);
                let (taken, scores) = (history(node).map(|step| step.0), layer.policy.row_mut(row));
                network.mask_limits(depth, taken, missing, scores);
                let never = T::from_f64(f64::NEG_INFINITY);
                self.open.extend(scores.iter().map(|&score| score != never));
            }
        }
        softmax(layer.policy.view_mut());
        if can_end {
            let rows = self.open.chunks_exact(network.blueprint.options()).enumerate();
            for (row, _) in rows.filter(|(_, open)| !open.contains(&true)) {
                layer.policy.row_mut(row).fill(T::ZERO);
            }
        }
    }

    /// Takes the readings of the layer that [`Self::choose`] listed, and computes its states.
    pub fn sense(&mut self, network: &Network<T>, mut read: impl FnMut(&[Node<T>], ViewMut<T>)) {
        self.depth += 1;
        let Layer { nodes, reached, groups, readings, .. } = &mut self.layers[self.depth];
        let (actions, params) = (&network.repertoire().actions, &network.params);
        if let Memory::Recurrent { states, .. } = &mut self.memory {
            states.push(nodes.iter().map(|node| node.parent));
        }
        groups.iter().for_each(|group| readings[group.0].set_rows(0));
        for &(action, ref rows) in groups.iter() {
            let (readings, width) = (&mut readings[action], actions[action].width);
            readings.set_rows(readings.shape().0 + rows.len());
            let own = reading_rows(readings, rows, *reached);
            if width > 0 {
                let mut out = readings.view_mut().slice(own.clone());
                read(&nodes[rows.clone()], out.reborrow());
                if network.blueprint.model == Model::Set {
                    out.rows_mut().for_each(|row| fold(row, width));
                }
            }
            let Memory::Recurrent { body, states } = &mut self.memory else { continue };
            let input = body.inputs(self.depth - 1)[action];
            let drive = states.drive_mut().slice(rows.clone());
            if width > 0 {
                input.forward(params, readings.view().slice(own), drive);
            } else {
                input.forward_bias(params, drive);
            }
        }
        if let Memory::Recurrent { states, .. } = &mut self.memory {
            states.forward(params, self.depth - 1);
        }
    }

    /// The class scores at `depth`: the current one, or an earlier one that `is_scored`.
    pub fn scores_at(&mut self, network: &Network<T>, depth: usize) -> ViewMut<'_, T> {
        if depth == self.depth {
            self.classify(network)
        } else {
            self.layers[depth].scores.view_mut()
        }
    }

    /// The class scores of the nodes at the current depth.
    pub fn classify(&mut self, network: &Network<T>) -> ViewMut<'_, T> {
        let rows = self.layers[self.depth].nodes.len();
        match &mut self.memory {
            Memory::Recurrent { body, states } => {
                let scores = &mut self.layers[self.depth].scores;
                scores.set_rows(rows);
                body.classes.forward(&network.params, states.last(), scores.view_mut());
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

/// Where the group of nodes `rows` has its readings. Probes come after the nodes reached.
pub(crate) fn reading_rows<T: Real>(
    readings: &Matrix<T>,
    rows: &Range<usize>,
    reached: usize,
) -> Range<usize> {
    let start = if rows.start < reached { 0 } else { readings.shape().0 - rows.len() };
    start..start + rows.len()
}

/// Follows the `width` values `o` with `2 |o| − 1`, so that a drive can single out middling ones.
fn fold<T: Real>(row: &mut [T], width: usize) {
    let (values, folded) = row.split_at_mut(width);
    for (folded, &x) in folded.iter_mut().zip(&*values) {
        let size = if x < T::ZERO { -x } else { x };
        *folded = size + size - T::ONE;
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
    /// A counting sort by action, which keeps the order within each. `place_at` gets each pick's row.
    fn append_sorted(
        &mut self,
        network: &Network<T>,
        parents: &[Node<T>],
        picks: &[Pick<T>],
        counts: &mut [u32],
        mut place_at: impl FnMut(u32),
    ) {
        counts.fill(0);
        picks.iter().for_each(|pick| counts[pick.action as usize] += 1);
        let mut start = self.nodes.len() as u32;
        for (action, count) in counts.iter_mut().enumerate().filter(|pair| *pair.1 > 0) {
            let end = start + *count;
            self.groups.push((action, start as usize..end as usize));
            (*count, start) = (start, end);
        }
        self.nodes.resize(start as usize, Node::default());
        let nodes = &mut self.nodes[..];
        for &Pick { parent, action, draws, weight } in picks {
            let (next, Node { root, heading, place, .. }) =
                (&mut counts[action as usize], parents[parent as usize]);
            let heading = network.repertoire().turned(heading, action as usize);
            let place = network.plan.child(place, action as usize).unwrap_or(0);
            nodes[*next as usize] = Node { root, parent, action, heading, place, draws, weight };
            place_at(*next);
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

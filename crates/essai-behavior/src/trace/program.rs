//! Lays a graph out as instructions on numbered slots, few enough to stay in the nearest cache.

use super::graph::{Carry, Graph, Id, Input, Node, Op, ZERO};

/// `slots[to] = op(slots[from[0]], slots[from[1]], slots[from[2]])`.
///
/// For [`Op::Delay`], `from[2]` numbers the history that it keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Instruction {
    pub op: Op,
    pub to: u32,
    pub from: [u32; 3],
}

/// What to compute once, and then on each trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Program {
    pub(super) slots: usize,
    pub(super) histories: usize,
    /// Slots and their first values: the constants and the states.
    pub(super) starts: Vec<(usize, f64)>,
    /// Slots and the index of the parameter that each holds.
    pub(super) parameters: Vec<(usize, usize)>,
    pub(super) inputs: Vec<(usize, Input)>,
    /// What depends on the parameters alone.
    pub(super) setup: Vec<Instruction>,
    pub(super) trial: Vec<Instruction>,
    /// Updates the states that `trial` could not update in place.
    pub(super) carry: Vec<Instruction>,
    pub(super) outputs: Vec<usize>,
}

type Step = (Id, Op, [Id; 3]);

impl Program {
    /// The program that computes `outputs`, and nothing that they do not need.
    pub fn new(graph: &Graph, outputs: &[Id]) -> Self {
        for carry in graph.carries() {
            // A state may be overwritten before another has taken its value.
            if carry.next != carry.node && matches!(graph.node(carry.next), Node::State(_)) {
                graph.set(carry.node, graph.apply(Op::Copy, [carry.next, ZERO, ZERO]));
            }
        }
        let needed = graph.needed(&[outputs, &[ZERO]].concat(), true);
        let mut carries = graph.carries();
        carries.retain(|carry| needed[carry.node]);

        let mut program = Self::default();
        let mut slot = vec![0; needed.len()];
        let mut fixed = vec![false; needed.len()];
        let mut steps: Vec<Step> = Vec::new();
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            let (node, own) = (graph.node(id), program.slots);
            fixed[id] = match node {
                Node::Constant(_) | Node::Parameter(_) => true,
                Node::Input(_) | Node::State(_) | Node::Apply(Op::Delay, _) => false,
                Node::Apply(_, operands) => operands.iter().all(|&operand| fixed[operand]),
            };
            match node {
                Node::Constant(bits) => program.starts.push((own, f64::from_bits(bits))),
                Node::Parameter(index) => program.parameters.push((own, index)),
                Node::Input(input) => program.inputs.push((own, input)),
                Node::State(_) => {}
                Node::Apply(op, operands) if fixed[id] => {
                    program.setup.push(instruction(op, own, operands.map(|id| slot[id])));
                }
                Node::Apply(op, operands) => {
                    steps.push((id, op, operands));
                    continue;
                }
            }
            (slot[id], program.slots) = (own, own + 1);
        }
        program.starts.extend(carries.iter().map(|carry| (slot[carry.node], carry.start)));

        let kept: Vec<Id> =
            carries.iter().map(|carry| carry.next).chain(outputs.to_vec()).collect();
        program.place(
            &postpone_ends(fuse(steps, &kept, needed.len()), needed.len()),
            &carries,
            &kept,
            &mut slot,
        );
        program.carry = (carries.iter().filter(|carry| slot[carry.next] != slot[carry.node]))
            .map(|carry| instruction(Op::Copy, slot[carry.node], [slot[carry.next], 0, 0]))
            .collect();
        program.outputs = outputs.iter().map(|&id| slot[id]).collect();
        program
    }

    /// Gives each step a slot: its state's if the old value is done with, else one that is free.
    fn place(&mut self, steps: &[Step], carries: &[Carry], kept: &[Id], slot: &mut [usize]) {
        let mut last_use = vec![0; slot.len()];
        for (at, (_, _, operands)) in steps.iter().enumerate() {
            operands.iter().for_each(|&operand| last_use[operand] = at);
        }
        kept.iter().for_each(|&id| last_use[id] = usize::MAX);
        let mut state_of = vec![None; slot.len()];
        carries.iter().for_each(|carry| state_of[carry.next] = Some(carry.node));

        let (first_temporary, mut free) = (self.slots, Vec::new());
        for (at, &(id, op, operands)) in steps.iter().enumerate() {
            let mut from = operands.map(|operand| slot[operand]);
            for (operand, place) in operands.into_iter().zip(from) {
                if last_use[operand] == at && place >= first_temporary && !free.contains(&place) {
                    free.push(place);
                }
            }
            let state = state_of[id].filter(|&state| last_use[state] <= at);
            slot[id] = state.map(|state| slot[state]).or_else(|| free.pop()).unwrap_or_else(|| {
                self.slots += 1;
                self.slots - 1
            });
            if op == Op::Delay {
                (from[2], self.histories) = (self.histories, self.histories + 1);
            }
            self.trial.push(instruction(op, slot[id], from));
        }
    }
}

fn instruction(op: Op, to: usize, from: [usize; 3]) -> Instruction {
    Instruction { op, to: to as u32, from: from.map(|slot| slot as u32) }
}

/// Moves the steps that no other step needs to the end, the latest first.
///
/// Those are the states' updates. A state is then read for the last time before it is written, and
/// derivatives, which are made later and read the states, go before the states themselves.
fn postpone_ends(steps: Vec<Step>, nodes: usize) -> Vec<Step> {
    let mut used = vec![false; nodes];
    steps.iter().flat_map(|step| step.2).for_each(|id| used[id] = true);
    let (mut inner, ends): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| used[step.0]);
    inner.extend(ends.into_iter().rev());
    inner
}

/// Merges a step that has one use into that use, where one instruction can do both.
fn fuse(mut steps: Vec<Step>, kept: &[Id], nodes: usize) -> Vec<Step> {
    let mut uses = vec![0; nodes];
    steps.iter().flat_map(|step| &step.2).chain(kept).for_each(|&id| uses[id] += 1);
    let (mut single, mut merged) = (vec![None::<(Op, [Id; 3])>; nodes], vec![false; nodes]);
    for (id, op, operands) in &mut steps {
        let [x, y, _] = *operands;
        let (fused, inner, [a, b, _], other) = match (*op, single[x], single[y]) {
            (Op::Add, _, Some((Op::Mul, pair))) => (Op::MulAdd, y, pair, x),
            (Op::Add, Some((Op::Mul, pair)), _) => (Op::MulAdd, x, pair, y),
            (Op::Sub, _, Some((Op::Mul, pair))) => (Op::SubMul, y, pair, x),
            (Op::Sub, Some((Op::Mul, pair)), _) => (Op::MulSub, x, pair, y),
            (Op::Exp, Some((Op::Sub, pair)), _) => (Op::ExpSub, x, pair, ZERO),
            (Op::Copy, Some((inner, all)), _) => (inner, x, all, all[2]),
            _ => {
                single[*id] = (uses[*id] == 1).then_some((*op, *operands));
                continue;
            }
        };
        (*op, *operands, merged[inner]) = (fused, [a, b, other], true);
    }
    steps.retain(|step| !merged[step.0]);
    steps
}

//! The part of a graph that some outputs need, as a list of instructions.
//!
//! On a batch, each instruction runs over a whole row of states, so its dispatch costs little.

use std::cell::RefCell;

use super::graph::{Graph, Node};
use super::operation::{Operand, Operation};
use crate::flow::LANES;

thread_local! {
    /// A number for each slot, and a row for each that varies with the state.
    static ROOM: RefCell<(Vec<f64>, Vec<f64>)> = RefCell::default();
}

/// The slots hold the constants, the control, what follows from those, the state, and the rest.
#[derive(Clone, Debug)]
pub(super) struct Program {
    constants: Vec<f64>,
    controls: usize,
    /// The instructions that do not depend on the state.
    shared: Vec<(Operation, usize, usize)>,
    states: usize,
    varying: Vec<(Operation, usize, usize)>,
    outputs: Vec<usize>,
}

impl Program {
    pub fn new(graph: &Graph, outputs: &[usize], states: usize, controls: usize) -> Self {
        let mut needed = vec![false; graph.nodes.len()];
        outputs.iter().for_each(|&node| needed[node] = true);
        for (at, node) in graph.nodes.iter().enumerate().rev() {
            if let (true, &Node::Apply(_, a, b)) = (needed[at], node) {
                (needed[a], needed[b]) = (true, true);
            }
        }
        let nodes = || graph.nodes.iter().copied().enumerate().filter(|&(at, _)| needed[at]);
        let constants: Vec<f64> = nodes().filter_map(|(at, _)| graph.constant(at)).collect();
        let is_shared =
            |&(at, node): &(usize, Node)| matches!(node, Node::Apply(..)) && !graph.uses[at].0;
        let first_state = constants.len() + controls + nodes().filter(is_shared).count();
        let (mut slots, mut shared, mut varying) = (vec![0; needed.len()], Vec::new(), Vec::new());
        let mut next_constant = 0..;
        for (at, node) in nodes() {
            slots[at] = match node {
                Node::Constant(_) => next_constant.next().unwrap_or_default(),
                Node::Control(k) => constants.len() + k,
                Node::State(k) => first_state + k,
                Node::Apply(operation, a, b) => {
                    let (list, first) = if graph.uses[at].0 {
                        (&mut varying, first_state + states)
                    } else {
                        (&mut shared, constants.len() + controls)
                    };
                    list.push((operation, slots[a], slots[b]));
                    first + list.len() - 1
                }
            };
        }
        let outputs = outputs.iter().map(|&node| slots[node]).collect();
        Self { constants, controls, shared, states, varying, outputs }
    }

    /// Fills the slots that come before the state.
    fn prepare(&self, u: &[f64], slots: &mut Vec<f64>) {
        slots.clone_from(&self.constants);
        slots.extend((0..self.controls).map(|k| u.get(k).copied().unwrap_or(f64::NAN)));
        run(&self.shared, slots);
    }

    /// Writes the outputs at one state.
    pub fn at(&self, x: &[f64], u: &[f64], outputs: &mut [f64]) {
        ROOM.with_borrow_mut(|(slots, _)| {
            self.prepare(u, slots);
            slots.extend((0..self.states).map(|k| x.get(k).copied().unwrap_or(f64::NAN)));
            run(&self.varying, slots);
            outputs.iter_mut().zip(&self.outputs).for_each(|(output, &slot)| *output = slots[slot]);
        });
    }

    /// The first output at one state.
    pub fn first_at(&self, x: &[f64], u: &[f64]) -> f64 {
        let mut output = [0.0];
        self.at(x, u, &mut output);
        output[0]
    }

    /// Evaluates `n` states, given as a row for each axis. `write(output, first, numbers)` gets an
    /// output's numbers for the states from `first` on.
    pub fn over(
        &self,
        n: usize,
        x: &[f64],
        u: &[f64],
        mut write: impl FnMut(usize, usize, &[f64]),
    ) {
        ROOM.with_borrow_mut(|(slots, rows)| {
            self.prepare(u, slots);
            rows.resize(rows.len().max(self.varying.len() * LANES), 0.0);
            for first in (0..n).step_by(LANES) {
                let width = LANES.min(n - first);
                for (at, &(operation, a, b)) in self.varying.iter().enumerate() {
                    let (done, row) = rows.split_at_mut(at * LANES);
                    let operand = |slot| self.operand(slot, slots, &x[first..], n, done, width);
                    operation.apply_to_rows(operand(a), operand(b), &mut row[..width]);
                }
                for (output, &slot) in self.outputs.iter().enumerate() {
                    match self.operand(slot, slots, &x[first..], n, rows, width) {
                        Operand::One(number) => write(output, first, &[number; LANES][..width]),
                        Operand::Row(row) => write(output, first, row),
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn operand<'a>(
        &self,
        slot: usize,
        slots: &[f64],
        x: &'a [f64],
        n: usize,
        rows: &'a [f64],
        width: usize,
    ) -> Operand<'a> {
        match slot.checked_sub(slots.len()) {
            None => Operand::One(slots[slot]),
            Some(k) if k < self.states => Operand::Row(&x[k * n..][..width]),
            Some(k) => Operand::Row(&rows[(k - self.states) * LANES..][..width]),
        }
    }
}

fn run(instructions: &[(Operation, usize, usize)], slots: &mut Vec<f64>) {
    for &(operation, a, b) in instructions {
        slots.push(operation.apply(slots[a], slots[b]));
    }
}

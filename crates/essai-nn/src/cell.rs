//! Recurrent cells, unrolled over sequences or over trees.

use essai_simd::Real;
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::gates;
use crate::gradients::Gradients;
use crate::panel::Onto;
use crate::params::{Block, Params};
use crate::product::product;
use crate::tape::Tape;

/// How a cell turns its state `z` and a drive `x` into the next state.
///
/// `u = z U`. Where there are several gates, `u` and `x` are split into equal parts, in the order
/// that the formulas use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CellKind {
    /// `z' = tanh(u + x)` (Elman, 1990).
    Rnn,
    /// `r = σ(u₁ + x₁)`, `k = σ(u₂ + x₂)`, `z' = k z + (1 − k) tanh(x₃ + r u₃)` (Cho et al., 2014,
    /// with the reset gate applied after `U`).
    Gru,
    /// `i = σ(u₁ + x₁)`, `f = σ(u₂ + x₂)`, `c' = f c + i tanh(u₃ + x₃)`, `z' = σ(u₄ + x₄) tanh c'`
    /// (Hochreiter and Schmidhuber, 1997, with a forget gate).
    Lstm,
}

impl CellKind {
    /// How many times wider than the state the drive is.
    pub fn gates(self) -> usize {
        match self {
            Self::Rnn => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }
}

/// A recurrent cell. Its drive comes from outside, usually from a [`Dense`](crate::Dense) layer
/// over the input, so that different kinds of input can share one state.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    kind: CellKind,
    hidden: usize,
    /// `U`, stored as `<name>.weight`.
    pub weight: Block,
}

impl Cell {
    /// A cell with a state of `hidden` values, and `U` uniform in ±1/√`hidden`.
    pub fn new<T: Real>(
        params: &mut Params<T>,
        name: &str,
        kind: CellKind,
        hidden: usize,
        rng: &mut impl Rng,
    ) -> Self {
        let weight = params.add(format!("{name}.weight"), hidden, kind.gates() * hidden);
        params.randomize(weight, hidden, rng);
        Self { kind, hidden, weight }
    }

    /// The width of the drive.
    pub fn drive_width(&self) -> usize {
        self.kind.gates() * self.hidden
    }

    /// Working memory for cells of this kind and size, to be reused from one batch to the next.
    pub fn tape<T: Real>(&self) -> Tape<T> {
        Tape::new(self.kind, self.hidden)
    }

    /// Computes the states of the step that [`Tape::push`] added, from its drive and its parents.
    #[track_caller]
    pub fn forward<T: Real>(&self, params: &Params<T>, tape: &mut Tape<T>) {
        self.prepare(tape);
        if tape.depth == 1 {
            tape.carry.clear();
        } else {
            let (state, weight) =
                (tape.steps[tape.depth - 1].state.view(), params[self.weight].view());
            product(tape.carry.view_mut(), Onto::Zero, state, weight);
        }
        gates::forward(tape);
    }

    /// Takes the state gradient back through the last step of `tape`, and removes that step. It
    /// adds to the gradient of `U`, and leaves [`Tape::drive_gradient`] and the gradient of the
    /// states before, to which the caller then adds that of any loss there.
    #[track_caller]
    pub fn backward<T: Real>(
        &self,
        params: &Params<T>,
        gradients: &mut Gradients<T>,
        tape: &mut Tape<T>,
    ) {
        self.prepare(tape);
        tape.carry.clear();
        tape.drive.set_rows(tape.rows(tape.depth));
        tape.d_parent.set_rows(tape.rows(tape.depth - 1));
        let mut onto = Onto::Zero;
        if self.kind != CellKind::Rnn {
            // Gated cells also pass gradient straight to the state.
            tape.d_parent.clear();
            onto = Onto::Output;
        }
        gates::backward(tape);
        tape.depth -= 1;
        std::mem::swap(&mut tape.d_state, &mut tape.d_parent);
        if tape.depth > 0 {
            let (state, d_carry) = (tape.steps[tape.depth].state.view(), tape.carry.view());
            gradients.add_product(self.weight, state, d_carry);
            gradients.pull_back(params, self.weight, d_carry, tape.d_state.view_mut(), onto);
        }
    }

    #[track_caller]
    fn prepare<T: Real>(&self, tape: &mut Tape<T>) {
        assert_eq!(
            (self.kind, self.hidden),
            (tape.kind, tape.hidden),
            "the tape is another cell's"
        );
        assert!(tape.depth > 0, "the tape has no step");
        tape.carry.set_rows(tape.rows(tape.depth - 1));
    }
}

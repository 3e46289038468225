//! Recurrent cells, unrolled over sequences or over trees.

use essai_simd::Real;
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::gates;
use crate::matrix::{Matrix, View, ViewMut, padded};
use crate::params::{Block, Gradients, Params};
use crate::product::{Onto, add_transposed_product, product};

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

/// A batch of states at one time step, with what the backward pass needs.
///
/// Each row continues some row of the step before, its parent. Rows may share a parent, and then
/// share the product `z U` too: a tree of futures costs far less than its paths one by one.
#[derive(Clone, Debug)]
pub struct Step<T> {
    pub(crate) hidden: usize,
    pub(crate) parents: Vec<u32>,
    /// `x` before the forward pass, and its gradient after the backward one.
    pub(crate) drive: Matrix<T>,
    /// Gate values, each padded.
    pub(crate) gates: Matrix<T>,
    /// `z`, then the LSTM's `c`, each padded.
    pub(crate) state: Matrix<T>,
    pub(crate) d_state: Matrix<T>,
    /// `z U`.
    pub(crate) carry: Matrix<T>,
    pub(crate) d_carry: Matrix<T>,
    /// The state is zero, so no product with it is needed.
    is_start: bool,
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

    /// Working memory for one time step, to be reused from one batch to the next.
    pub fn step<T: Real>(&self) -> Step<T> {
        let (width, part) = (self.drive_width(), padded(self.hidden));
        // Gates are packed, so the last vector of the last gate can reach past the usual padding.
        let drive = Matrix::with_room(width, width - self.hidden + part);
        let (kept, states) = match self.kind {
            CellKind::Rnn => (0, 1),
            CellKind::Gru => (3, 1),
            CellKind::Lstm => (5, 2),
        };
        let state = Matrix::with_room(self.hidden, states * part);
        Step {
            hidden: self.hidden,
            parents: Vec::new(),
            gates: Matrix::zeros(0, kept * part),
            d_state: state.clone(),
            state,
            carry: drive.clone(),
            d_carry: drive.clone(),
            drive,
            is_start: false,
        }
    }

    /// Computes the states of `next` from its drive and from its parents in `previous`.
    pub fn forward<T: Real>(&self, params: &Params<T>, previous: &mut Step<T>, next: &mut Step<T>) {
        previous.carry.set_rows(previous.rows());
        if previous.is_start {
            previous.carry.clear();
        } else {
            let weight = params[self.weight].view();
            product(previous.carry.view_mut(), Onto::Zero, previous.state.view(), weight);
        }
        gates::forward(self.kind, previous, next);
    }

    /// Takes the state gradient of `next` back through the cell. It adds to the gradient of `U`,
    /// replaces the drive of `next` by its gradient, and overwrites the state gradient of
    /// `previous`, to which the caller then adds that of any loss at that step.
    pub fn backward<T: Real>(
        &self,
        params: &Params<T>,
        gradients: &mut Gradients<T>,
        previous: &mut Step<T>,
        next: &mut Step<T>,
    ) {
        previous.d_carry.set_rows(previous.rows());
        previous.d_carry.clear();
        let onto = if self.kind == CellKind::Rnn {
            previous.d_state.set_rows(previous.rows());
            Onto::Zero
        } else {
            // Gated cells also pass gradient straight to the state.
            previous.clear_gradient();
            Onto::Output
        };
        gates::backward(self.kind, previous, next);
        if !previous.is_start {
            let (state, d_carry) = (previous.state.view(), previous.d_carry.view());
            add_transposed_product(gradients.values[self.weight.0].view_mut(), state, d_carry);
            let transposed = gradients.transposed(params, self.weight);
            product(previous.d_state.view_mut(), onto, d_carry, transposed);
        }
    }
}

impl<T: Real> Step<T> {
    /// Makes this the start of `rows` sequences: every state is zero.
    pub fn start(&mut self, rows: usize) {
        self.state.set_rows(rows);
        self.state.clear();
        self.is_start = true;
    }

    /// Gives this step one row for each of `parents`, the rows of the previous step that they
    /// continue. Plain sequences use `0..rows`.
    pub fn follow(&mut self, parents: impl IntoIterator<Item = u32>) {
        self.parents.clear();
        self.parents.extend(parents);
        for matrix in [&mut self.drive, &mut self.gates, &mut self.state] {
            matrix.set_rows(self.parents.len());
        }
        self.is_start = false;
    }

    /// The number of states.
    pub fn rows(&self) -> usize {
        self.state.shape().0
    }

    /// The drive, to be written before [`Cell::forward`].
    pub fn drive_mut(&mut self) -> ViewMut<'_, T> {
        self.drive.view_mut()
    }

    /// The gradient of the drive, after [`Cell::backward`].
    pub fn drive_gradient(&self) -> View<'_, T> {
        self.drive.view()
    }

    /// The states `z`.
    pub fn state(&self) -> View<'_, T> {
        self.state.view()
    }

    /// Zeroes the gradient of the states. The backward pass starts so, at the last step.
    pub fn clear_gradient(&mut self) {
        self.d_state.set_rows(self.rows());
        self.d_state.clear();
    }

    /// The gradient of the states `z`, for losses to add to.
    pub fn state_gradient_mut(&mut self) -> ViewMut<'_, T> {
        self.d_state.view_mut()
    }
}

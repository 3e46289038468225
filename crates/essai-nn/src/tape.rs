use essai_simd::Real;

use crate::cell::CellKind;
use crate::matrix::{Matrix, View, ViewMut, padded};

/// A batch of sequences as a [`Cell`](crate::Cell) unrolls them: a stack of time steps that the
/// forward pass pushes and the backward pass pops.
///
/// Each row of a step continues some row of the step before, its parent. Rows may share a parent,
/// and then share the product `z U` too: a tree of futures costs far less than its paths.
#[derive(Clone, Debug)]
pub struct Tape<T> {
    pub(crate) kind: CellKind,
    pub(crate) hidden: usize,
    /// Those past `depth` are spare. The first holds the zero states.
    pub(crate) steps: Vec<Step<T>>,
    pub(crate) depth: usize,
    // All steps share the rest, which so stays in the cache.
    /// `x` going forward, and its gradient going backward. An RNN works in place instead, in the
    /// state and in its gradient.
    pub(crate) drive: Matrix<T>,
    /// The parents' `z U` going forward, and its gradient going backward.
    pub(crate) carry: Matrix<T>,
    pub(crate) d_state: Matrix<T>,
    pub(crate) d_parent: Matrix<T>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step<T> {
    pub parents: Vec<u32>,
    /// What the backward pass needs of the gates, each padded.
    pub kept: Matrix<T>,
    /// `z`, then the LSTM's `c`, each padded.
    pub state: Matrix<T>,
}

impl<T: Real> Tape<T> {
    pub(crate) fn new(kind: CellKind, hidden: usize) -> Self {
        let (width, part) = (kind.gates() * hidden, padded(hidden));
        // Gates are packed, so the last vector of the last gate can reach past the usual padding.
        let drive = Matrix::with_room(width, width - hidden + part);
        let (kept, states) = match kind {
            CellKind::Rnn => (0, 1),
            CellKind::Gru => (4, 1),
            CellKind::Lstm => (5, 2),
        };
        let state = Matrix::with_room(hidden, states * part);
        let (d_state, d_parent, carry) = (state.clone(), state.clone(), drive.clone());
        let steps = vec![Step { parents: Vec::new(), kept: Matrix::zeros(0, kept * part), state }];
        Self { kind, hidden, steps, depth: 0, drive, carry, d_state, d_parent }
    }

    /// Starts `rows` sequences, each from a zero state.
    pub fn start(&mut self, rows: usize) {
        self.depth = 0;
        self.steps[0].state.set_rows(rows);
    }

    /// Adds a step with one row for each of `parents`, the rows of the last step that they
    /// continue; plain sequences use `0..rows`. Write its drive, then call
    /// [`Cell::forward`](crate::Cell::forward).
    pub fn push(&mut self, parents: impl IntoIterator<Item = u32>) {
        self.depth += 1;
        if self.depth == self.steps.len() {
            self.steps.push(self.steps[0].clone());
        }
        let step = &mut self.steps[self.depth];
        step.parents.clear();
        step.parents.extend(parents);
        for matrix in [&mut self.drive, &mut step.kept, &mut step.state] {
            matrix.set_rows(step.parents.len());
        }
    }

    /// The drive of the step just pushed.
    pub fn drive_mut(&mut self) -> ViewMut<'_, T> {
        match self.kind {
            CellKind::Rnn => self.steps[self.depth].state.view_mut(),
            _ => self.drive.view_mut(),
        }
    }

    /// The states `z` of the last step.
    pub fn state(&self) -> View<'_, T> {
        self.steps[self.depth].state.view()
    }

    /// Begins the backward pass: the gradient of the last step's states is zero.
    pub fn start_backward(&mut self) {
        self.d_state.set_rows(self.rows(self.depth));
        self.d_state.clear();
    }

    /// The gradient of the last step's states, for losses to add to.
    pub fn state_gradient_mut(&mut self) -> ViewMut<'_, T> {
        self.d_state.view_mut()
    }

    /// The gradient of the drive of the step that [`Cell::backward`](crate::Cell::backward) has
    /// just removed.
    pub fn drive_gradient(&self) -> View<'_, T> {
        match self.kind {
            CellKind::Rnn => self.d_parent.view(),
            _ => self.drive.view(),
        }
    }

    pub(crate) fn rows(&self, depth: usize) -> usize {
        self.steps[depth].state.shape().0
    }
}

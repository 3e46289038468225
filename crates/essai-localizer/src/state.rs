//! How an episode's state follows from the drives of its actions: through a recurrent cell, or
//! through their sum.

use essai_nn::{Cell, Dense, Gradients, Matrix, Params, Real, Tape, View, ViewMut};
use essai_simd::{dispatch, level};

/// The layers between the drives and the state.
#[derive(Clone, Debug)]
pub(crate) enum Core {
    /// One for each step in the independent model, else one for all.
    Cells(Vec<Cell>),
    /// `z = relu(relu(Σ x) U + u)`.
    Set(Dense),
}

/// The states of a forest, as a stack of layers. Its methods are those of [`Tape`] and [`Cell`].
#[derive(Clone, Debug)]
pub(crate) enum States<T> {
    Cells(Vec<Cell>, Tape<T>),
    Set(Dense, Sums<T>),
}

#[derive(Clone, Debug)]
pub(crate) struct Sums<T> {
    /// Those past `depth` are spare. The first holds zeros.
    steps: Vec<Step<T>>,
    depth: usize,
    d_state: Matrix<T>,
    d_sum: Matrix<T>,
    /// What the children of the last step's rows pass back to their sums.
    d_passed: Matrix<T>,
}

#[derive(Clone, Debug)]
struct Step<T> {
    parents: Vec<u32>,
    sum: Matrix<T>,
    rectified: Matrix<T>,
    state: Matrix<T>,
}

impl<T: Real> States<T> {
    pub fn new(core: &Core, hidden: usize) -> Self {
        match core {
            Core::Cells(cells) => Self::Cells(cells.clone(), cells[0].tape()),
            Core::Set(layer) => {
                let [sum, rectified, state, d_state, d_sum, d_passed] =
                    std::array::from_fn(|_| Matrix::zeros(0, hidden));
                let steps = vec![Step { parents: Vec::new(), sum, rectified, state }];
                Self::Set(*layer, Sums { steps, depth: 0, d_state, d_sum, d_passed })
            }
        }
    }

    pub fn start(&mut self, rows: usize) {
        match self {
            Self::Cells(_, tape) => tape.start(rows),
            Self::Set(_, sums) => {
                sums.depth = 0;
                sums.steps[0].set_rows(rows);
            }
        }
    }

    pub fn push(&mut self, parents: impl Iterator<Item = u32>) {
        match self {
            Self::Cells(_, tape) => tape.push(parents),
            Self::Set(_, sums) => {
                sums.depth += 1;
                if sums.depth == sums.steps.len() {
                    sums.steps.push(sums.steps[0].clone());
                }
                let step = &mut sums.steps[sums.depth];
                step.parents.clear();
                step.parents.extend(parents);
                step.set_rows(step.parents.len());
            }
        }
    }

    pub fn drive_mut(&mut self) -> ViewMut<'_, T> {
        match self {
            Self::Cells(_, tape) => tape.drive_mut(),
            Self::Set(_, sums) => sums.steps[sums.depth].sum.view_mut(),
        }
    }

    /// Computes the states that follow `taken` earlier actions and the one just pushed.
    pub fn forward(&mut self, params: &Params<T>, taken: usize) {
        match self {
            Self::Cells(cells, tape) => cells[taken.min(cells.len() - 1)].forward(params, tape),
            Self::Set(layer, sums) => sums.forward(*layer, params),
        }
    }

    pub fn last(&self) -> View<'_, T> {
        match self {
            Self::Cells(_, tape) => tape.state(),
            Self::Set(_, sums) => sums.steps[sums.depth].state.view(),
        }
    }

    pub fn start_backward(&mut self) {
        match self {
            Self::Cells(_, tape) => tape.start_backward(),
            Self::Set(_, sums) => sums.clear_gradients(),
        }
    }

    pub fn gradient_mut(&mut self) -> ViewMut<'_, T> {
        match self {
            Self::Cells(_, tape) => tape.state_gradient_mut(),
            Self::Set(_, sums) => sums.d_state.view_mut(),
        }
    }

    pub fn backward(&mut self, params: &Params<T>, gradients: &mut Gradients<T>, taken: usize) {
        match self {
            Self::Cells(cells, tape) => {
                cells[taken.min(cells.len() - 1)].backward(params, gradients, tape);
            }
            Self::Set(layer, sums) => sums.backward(*layer, params, gradients),
        }
    }

    pub fn drive_gradient(&self) -> View<'_, T> {
        match self {
            Self::Cells(_, tape) => tape.drive_gradient(),
            Self::Set(_, sums) => sums.d_sum.view(),
        }
    }
}

impl<T: Real> Step<T> {
    fn set_rows(&mut self, rows: usize) {
        for matrix in [&mut self.sum, &mut self.rectified, &mut self.state] {
            matrix.set_rows(rows);
        }
    }
}

/// `x` where the rectifier's output `y` is positive, else 0.
#[inline(always)]
fn gated<T: Real>(y: T, x: T) -> T {
    if y > T::ZERO { x } else { T::ZERO }
}

// The loops are plain, and the compiler vectorises them for each instruction set.
impl<T: Real> Sums<T> {
    fn forward(&mut self, layer: Dense, params: &Params<T>) {
        let [before, step, ..] = &mut self.steps[self.depth - 1..] else { return };
        dispatch!(level(), _simd => {
            for (row, &parent) in step.parents.iter().enumerate() {
                let values = step.sum.row_mut(row).iter_mut().zip(step.rectified.row_mut(row));
                for ((sum, rectified), &earlier) in values.zip(before.sum.row(parent as usize)) {
                    *sum += earlier;
                    *rectified = gated(*sum, *sum);
                }
            }
        });
        layer.forward(params, step.rectified.view(), step.state.view_mut());
        dispatch!(level(), _simd => {
            for row in 0..step.parents.len() {
                for z in step.state.row_mut(row) {
                    *z = gated(*z, *z);
                }
            }
        });
    }

    fn clear_gradients(&mut self) {
        self.d_state.set_rows(self.steps[self.depth].state.shape().0);
        self.d_state.clear();
        self.d_passed.set_rows(0);
    }

    fn backward(&mut self, layer: Dense, params: &Params<T>, gradients: &mut Gradients<T>) {
        let Self { steps, depth, d_state, d_sum, d_passed } = self;
        let step = &steps[*depth];
        let gate = |gradient: &mut Matrix<T>, outputs: &Matrix<T>| {
            dispatch!(level(), _simd => {
                for row in 0..step.parents.len() {
                    for (d, &y) in gradient.row_mut(row).iter_mut().zip(outputs.row(row)) {
                        *d = gated(y, *d);
                    }
                }
            });
        };
        gate(d_state, &step.state);
        layer.backward(gradients, step.rectified.view(), d_state.view());
        d_sum.set_rows(step.parents.len());
        d_sum.clear();
        layer.backward_input(params, gradients, d_state.view(), d_sum.view_mut());
        gate(d_sum, &step.rectified);
        add_rows(d_sum, 0..d_passed.shape().0 as u32, d_passed);

        *depth -= 1;
        self.clear_gradients();
        let parents = &self.steps[self.depth + 1].parents;
        self.d_passed.set_rows(parents.iter().max().map_or(0, |&last| last as usize + 1));
        self.d_passed.clear();
        add_rows(&mut self.d_passed, parents.iter().copied(), &self.d_sum);
    }
}

/// Adds each row of `terms` to the row of `sums` that `targets` names.
fn add_rows<T: Real>(sums: &mut Matrix<T>, targets: impl Iterator<Item = u32>, terms: &Matrix<T>) {
    dispatch!(level(), _simd => {
        for (row, target) in targets.enumerate() {
            for (sum, &term) in sums.row_mut(target as usize).iter_mut().zip(terms.row(row)) {
                *sum += term;
            }
        }
    });
}

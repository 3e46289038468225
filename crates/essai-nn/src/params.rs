//! A network's weights, and the gradient of a loss with respect to them.

use essai_simd::{Real, dispatch, level, prelude::*};
use rand::{Rng, RngExt};

use crate::lanes::{lanes, load, splat};
use crate::matrix::{MAX_LANES, Matrix, View, ViewMut};
use crate::panel::Onto;
use crate::product::{add_dot_products, product, transpose};

/// Rows of a gradient for which transposing the weights does not pay.
const FEW_ROWS: usize = 2;

/// Names one matrix of a [`Params`], and the matching one of its [`Gradients`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block(pub(crate) usize);

/// Every weight of a network, as named matrices.
#[derive(Clone, Debug, Default)]
pub struct Params<T> {
    names: Vec<String>,
    pub(crate) values: Vec<Matrix<T>>,
}

impl<T: Real> Params<T> {
    /// No weights yet: layers add theirs when they are made.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a matrix of zeros, under a name not used yet.
    #[track_caller]
    pub fn add(&mut self, name: String, rows: usize, cols: usize) -> Block {
        assert!(!self.names.contains(&name), "two blocks are named {name}");
        self.names.push(name);
        self.values.push(Matrix::zeros(rows, cols));
        Block(self.values.len() - 1)
    }

    /// Draws a block's values uniformly in ±1/√`fan_in`.
    pub fn randomize(&mut self, block: Block, fan_in: usize, rng: &mut impl Rng) {
        let bound = (fan_in.max(1) as f64).sqrt().recip();
        let matrix = &mut self[block];
        for i in 0..matrix.shape().0 {
            matrix.row_mut(i).fill_with(|| T::from_f64(rng.random_range(-bound..bound)));
        }
    }

    /// Every block, in the order they were added.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<T> {
        (0..self.values.len()).map(Block)
    }

    /// The name that a block has in files.
    pub fn name(&self, block: Block) -> &str {
        &self.names[block.0]
    }

    /// Whether no weight is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|matrix| matrix.values().all(|x| x.to_f64().is_finite()))
    }
}

impl<T> std::ops::Index<Block> for Params<T> {
    type Output = Matrix<T>;

    #[inline]
    fn index(&self, block: Block) -> &Matrix<T> {
        &self.values[block.0]
    }
}

impl<T> std::ops::IndexMut<Block> for Params<T> {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut Matrix<T> {
        &mut self.values[block.0]
    }
}

/// The gradient at one setting of the weights. Backward passes add to it.
///
/// [`Optimizer::step`](crate::Optimizer::step) clears it. After changing the weights in any other
/// way, call [`clear`](Self::clear).
#[derive(Clone, Debug)]
pub struct Gradients<T> {
    pub(crate) values: Vec<Matrix<T>>,
    /// Backward passes multiply by transposed weights; each is made once between two updates.
    transposes: Vec<Matrix<T>>,
    transposed: Vec<bool>,
}

impl<T: Real> Gradients<T> {
    /// Zeros, for the blocks that `params` has now.
    pub fn new(params: &Params<T>) -> Self {
        let shapes = || params.values.iter().map(Matrix::shape);
        Self {
            values: shapes().map(|(rows, cols)| Matrix::zeros(rows, cols)).collect(),
            transposes: shapes().map(|(rows, _)| Matrix::zeros(0, rows)).collect(),
            transposed: vec![false; params.values.len()],
        }
    }

    /// Starts again from zero.
    pub fn clear(&mut self) {
        self.values.iter_mut().for_each(Matrix::clear);
        self.forget_weights();
    }

    /// The Euclidean norm over all blocks.
    pub fn norm(&self) -> f64 {
        #[inline(always)]
        fn squares<S: Simd, T: Real>(simd: S, matrix: View<T>) -> f64 {
            let mut sum = splat(simd, T::ZERO);
            for values in matrix.data.chunks_exact(lanes::<S, T>()) {
                let x = load(simd, values, 0);
                sum += x * x;
            }
            sum.reduce_sum().to_f64()
        }
        let blocks =
            self.values.iter().map(|m| dispatch!(level(), simd => squares(simd, m.view())));
        blocks.sum::<f64>().sqrt()
    }

    pub(crate) fn forget_weights(&mut self) {
        self.transposed.fill(false);
    }

    /// Adds `dy Wᵀ` to `dx`, or with [`Onto::Zero`] overwrites it. `W` is a block of `params`.
    #[track_caller]
    pub(crate) fn pull_back(
        &mut self,
        params: &Params<T>,
        block: Block,
        dy: View<T>,
        dx: ViewMut<T>,
        onto: Onto<T>,
    ) {
        if dy.rows <= FEW_ROWS && dy.cols >= MAX_LANES && !self.transposed[block.0] {
            if let Onto::Zero = onto {
                dx.data.fill(T::ZERO);
            }
            return add_dot_products(dx, dy, params[block].view());
        }
        let copy = &mut self.transposes[block.0];
        if !std::mem::replace(&mut self.transposed[block.0], true) {
            copy.set_rows(params[block].shape().1);
            transpose(copy.view_mut(), params[block].view());
        }
        product(dx, onto, dy, copy.view());
    }
}

impl<T> std::ops::Index<Block> for Gradients<T> {
    type Output = Matrix<T>;

    fn index(&self, block: Block) -> &Matrix<T> {
        &self.values[block.0]
    }
}

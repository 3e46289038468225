use essai_simd::Real;
use rand::Rng;

use crate::gradients::Gradients;
use crate::matrix::{View, ViewMut};
use crate::panel::Onto;
use crate::params::{Block, Params};
use crate::product::{product, repeat_row};

/// The affine layer `y = x W + b`. With no inputs it is just its bias.
#[derive(Clone, Copy, Debug)]
pub struct Dense {
    /// `W`: one row for each input, stored as `<name>.weight`.
    pub weight: Block,
    /// `b`: one row, stored as `<name>.bias`.
    pub bias: Block,
}

impl Dense {
    /// A layer with weights uniform in ±1/√`inputs` and no bias yet.
    pub fn new<T: Real>(
        params: &mut Params<T>,
        name: &str,
        inputs: usize,
        outputs: usize,
        rng: &mut impl Rng,
    ) -> Self {
        let layer = Self::zeros(params, name, inputs, outputs);
        params.randomize(layer.weight, inputs, rng);
        layer
    }

    /// A layer of zeros.
    pub fn zeros<T: Real>(
        params: &mut Params<T>,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Self {
        Self {
            weight: params.add(format!("{name}.weight"), inputs, outputs),
            bias: params.add(format!("{name}.bias"), 1, outputs),
        }
    }

    /// Overwrites `y`.
    #[track_caller]
    pub fn forward<T: Real>(&self, params: &Params<T>, x: View<T>, y: ViewMut<T>) {
        product(y, Onto::Row(params[self.bias].view().data), x, params[self.weight].view());
    }

    /// [`Self::forward`] for an input of zeros, without the product.
    #[track_caller]
    pub fn forward_bias<T: Real>(&self, params: &Params<T>, y: ViewMut<T>) {
        repeat_row(y, params[self.bias].view());
    }

    /// [`Self::backward`] for an input of zeros, without the product.
    #[track_caller]
    pub fn backward_bias<T: Real>(&self, gradients: &mut Gradients<T>, dy: View<T>) {
        gradients.add_rows(self.bias, dy);
    }

    /// Adds to the gradients of `W` and `b`, given `dy`, the gradient of the output.
    #[track_caller]
    pub fn backward<T: Real>(&self, gradients: &mut Gradients<T>, x: View<T>, dy: View<T>) {
        gradients.add_product(self.weight, x, dy);
        self.backward_bias(gradients, dy);
    }

    /// Adds `dy Wᵀ` to `dx`, the gradient of the input.
    #[track_caller]
    pub fn backward_input<T: Real>(
        &self,
        params: &Params<T>,
        gradients: &mut Gradients<T>,
        dy: View<T>,
        dx: ViewMut<T>,
    ) {
        gradients.pull_back(params, self.weight, dy, dx, Onto::Output);
    }
}

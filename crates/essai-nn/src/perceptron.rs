use essai_simd::{Real, constant, dispatch, level, prelude::*, tanh};
use rand::Rng;

use crate::dense::Dense;
use crate::gates::through_tanh;
use crate::gradients::Gradients;
use crate::lanes::{lanes, load, store};
use crate::matrix::{Matrix, View, ViewMut};
use crate::params::Params;

/// The function applied between the layers of a [`Perceptron`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// The hyperbolic tangent.
    Tanh,
    /// `max(0, x)`.
    Relu,
}

impl Activation {
    #[inline(always)]
    pub(crate) fn forward<S: Simd, T: Real>(self, simd: S, values: &mut [T]) {
        for values in values.chunks_exact_mut(lanes::<S, T>()) {
            let x = load(simd, values, 0);
            let y = match self {
                Self::Tanh => tanh(x),
                Self::Relu => x.simd_lt(T::ZERO).select(constant(x, 0.0), x),
            };
            store::<S, T>(values, 0, y);
        }
    }

    #[inline(always)]
    pub(crate) fn backward<S: Simd, T: Real>(self, simd: S, outputs: &[T], gradient: &mut [T]) {
        for at in (0..outputs.len()).step_by(lanes::<S, T>()) {
            let (y, dy) = (load(simd, outputs, at), load(simd, gradient, at));
            let dx = match self {
                Self::Tanh => through_tanh::<S, T>(y, dy),
                Self::Relu => y.simd_gt(T::ZERO).select(dy, constant(y, 0.0)),
            };
            store::<S, T>(gradient, at, dx);
        }
    }
}

/// Dense layers with an activation after each but the last.
#[derive(Clone, Debug)]
pub struct Perceptron {
    layers: Vec<Dense>,
    widths: Vec<usize>,
    activation: Activation,
}

/// What a [`Perceptron`] keeps from a forward pass for the backward one.
#[derive(Clone, Debug)]
pub struct Pass<T> {
    outputs: Vec<Matrix<T>>,
    gradients: Vec<Matrix<T>>,
}

impl Perceptron {
    /// `widths` lists the input, the hidden layers and the output. Layer `k` is named `<name>.k`.
    #[track_caller]
    pub fn new<T: Real>(
        params: &mut Params<T>,
        name: &str,
        widths: &[usize],
        activation: Activation,
        rng: &mut impl Rng,
    ) -> Self {
        assert!(widths.len() >= 2, "a perceptron needs an input and an output width");
        let layers = (widths.windows(2).enumerate())
            .map(|(k, pair)| Dense::new(params, &format!("{name}.{k}"), pair[0], pair[1], rng))
            .collect();
        Self { layers, widths: widths[1..].to_vec(), activation }
    }

    /// Working memory, to be reused from one batch to the next.
    pub fn pass<T: Real>(&self) -> Pass<T> {
        let outputs: Vec<_> = self.widths.iter().map(|&width| Matrix::zeros(0, width)).collect();
        Pass { gradients: outputs[..outputs.len() - 1].to_vec(), outputs }
    }

    /// The outputs. To learn, overwrite them with their gradient and call [`Self::backward`].
    #[track_caller]
    pub fn forward<'a, T: Real>(
        &self,
        params: &Params<T>,
        input: View<T>,
        pass: &'a mut Pass<T>,
    ) -> ViewMut<'a, T> {
        let last = self.layers.len() - 1;
        for (k, layer) in self.layers.iter().enumerate() {
            let (before, after) = pass.outputs.split_at_mut(k);
            let y = &mut after[0];
            y.set_rows(input.rows);
            layer.forward(params, before.last().map_or(input, Matrix::view), y.view_mut());
            if k < last {
                dispatch!(level(), simd => self.activation.forward(simd, y.view_mut().data));
            }
        }
        pass.outputs[last].view_mut()
    }

    /// Adds to `gradients`, taking the outputs in `pass` as the gradient of the loss.
    #[track_caller]
    pub fn backward<T: Real>(
        &self,
        params: &Params<T>,
        gradients: &mut Gradients<T>,
        input: View<T>,
        pass: &mut Pass<T>,
    ) {
        for (k, layer) in self.layers.iter().enumerate().rev() {
            let (below, above) = pass.gradients.split_at_mut(k);
            let dy = above.first().unwrap_or(&pass.outputs[k]).view();
            let Some(dx) = below.last_mut() else {
                return layer.backward(gradients, input, dy);
            };
            let x = pass.outputs[k - 1].view();
            layer.backward(gradients, x, dy);
            dx.set_rows(input.rows);
            dx.clear();
            layer.backward_input(params, gradients, dy, dx.view_mut());
            dispatch!(level(), simd => self.activation.backward(simd, x.data, dx.view_mut().data));
        }
    }
}

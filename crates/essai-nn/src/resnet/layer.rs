//! A convolution and its batch norm, folded together and laid out for speed.

use essai_simd::{Vector, dispatch, level, prelude::*};

use super::{Finish, winograd};
use crate::file::{FileError, WeightFile};
use crate::images::{Images, Kernel};
use crate::lanes::{lanes, load, splat, store};
use crate::matrix::Matrix;
use crate::norm::EPSILON;
use crate::panel::Onto;
use crate::patches::{Lines, Patches};
use crate::product::product;

/// Output channels in one product. Weights are stored in strips of this width, so that a product
/// reads them in one stream.
pub(super) const STRIP: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Layer {
    kernel: Kernel,
    /// Laid out as a [`Conv`](crate::Conv)'s weights, or as [`winograd::filters`] gives them.
    pub strips: Vec<Matrix<f32>>,
    pub bias: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(super) struct Scratch {
    patches: Patches<f32>,
    pub tiles: Matrix<f32>,
    pub products: Matrix<f32>,
}

impl Default for Scratch {
    fn default() -> Self {
        let (tiles, products) = (Matrix::zeros(0, 0), Matrix::zeros(0, STRIP));
        Self { patches: Patches::default(), tiles, products }
    }
}

impl Layer {
    pub fn read(
        file: &WeightFile,
        conv: &str,
        norm: &str,
        [inputs, outputs]: [usize; 2],
        kernel: Kernel,
    ) -> Result<Self, FileError> {
        let [height, width] = kernel.size;
        let weights = file.tensor(&format!("{conv}.weight"), &[outputs, inputs, height, width])?;
        let part = |name: &str| file.tensor(&format!("{norm}.{name}"), &[outputs]);
        let (mut scale, mut bias) = (part("weight")?, part("bias")?);
        let (mean, variance) = (part("running_mean")?, part("running_var")?);
        if variance.iter().any(|&variance| variance < 0.0) {
            return Err(FileError::Variance(format!("{norm}.running_var")));
        }
        for c in 0..outputs {
            scale[c] /= (variance[c] + EPSILON as f32).sqrt();
            bias[c] -= scale[c] * mean[c];
        }
        let taps = height * width;
        let strip = |(weights, scale): (&[f32], &[f32])| {
            let mut strip = Matrix::zeros(taps * inputs, STRIP);
            for from in 0..taps * inputs {
                let row = strip.row_mut(from % taps * inputs + from / taps);
                for (c, weight) in row.iter_mut().enumerate() {
                    *weight = scale[c] * weights[c * taps * inputs + from];
                }
            }
            if kernel == winograd::KERNEL { winograd::filters(&strip) } else { strip }
        };
        let strips = weights.chunks(STRIP * taps * inputs).zip(scale.chunks(STRIP)).map(strip);
        Ok(Self { kernel, strips: strips.collect(), bias })
    }

    pub fn apply(
        &self,
        x: &Images<f32>,
        y: &mut Images<f32>,
        finish: Finish,
        scratch: &mut Scratch,
    ) {
        if self.kernel == winograd::KERNEL {
            y.reshape(self.kernel.output(x.shape(), self.bias.len()));
            winograd::convolve(self, x, y, finish, scratch);
        } else {
            self.direct(x, y, finish, scratch);
        }
    }

    /// The convolution as a product of patches and weights.
    pub fn direct(
        &self,
        x: &dyn Lines<f32>,
        y: &mut Images<f32>,
        finish: Finish,
        scratch: &mut Scratch,
    ) {
        y.reshape(self.kernel.output(x.shape(), self.bias.len()));
        let (out, products) = (y.pixels_mut(), &mut scratch.products);
        scratch.patches.unfold(self.kernel, x, &mut |first, patches| {
            products.set_rows(patches.rows);
            for (left, strip) in (0..).step_by(STRIP).zip(&self.strips) {
                product(products.view_mut(), Onto::Row(&self.bias[left..]), patches, strip.view());
                let rows = products.view().data.as_chunks::<STRIP>().0;
                dispatch!(level(), simd => for (i, row) in (first..).zip(rows) {
                    finish.write_strip(simd, row, &mut out.data[i * out.stride + left..][..STRIP]);
                });
            }
        });
    }
}

impl Finish {
    #[inline(always)]
    fn write_strip<S: Simd>(self, simd: S, values: &[f32; STRIP], out: &mut [f32]) {
        for at in (0..STRIP).step_by(lanes::<S, f32>()) {
            self.write(simd, load(simd, values, at), out, at);
        }
    }

    #[inline(always)]
    pub fn write<S: Simd>(self, simd: S, mut value: Vector<S, f32>, out: &mut [f32], at: usize) {
        if self.adds {
            value += load(simd, out, at);
        }
        store::<S, f32>(out, at, value.max(splat(simd, self.floor)));
    }
}

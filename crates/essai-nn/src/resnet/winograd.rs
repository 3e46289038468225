//! 3 x 3 convolutions with a quarter of the multiplications, by Winograd's F(4 x 4, 3 x 3).
//!
//! A tile `d` of 6 x 6 pixels and a filter `g` give 4 x 4 outputs as `Aᵀ ((G g Gᵀ) ⊙ (Bᵀ d B)) A`.
//! Summed over the input channels, each of the 36 elementwise products is a matrix product over
//! many tiles. Lavin and Gray, *Fast algorithms for convolutional neural networks*, 2016.
//!
//! The three transforms evaluate and interpolate polynomials at 0, ±`P`, ±`Q` and infinity.
#![allow(clippy::needless_range_loop, reason = "constant bounds unroll into registers")]

use essai_simd::{Vector, dispatch, level, prelude::*};

use super::Finish;
use super::layer::{Layer, STRIP, Scratch};
use crate::images::{Images, Kernel};
use crate::lanes::{lanes, load, splat, store};
use crate::matrix::{Matrix, View, ViewMut};
use crate::panel::Onto;
use crate::product::product;

pub(super) const KERNEL: Kernel = Kernel::square(3, 1, 1);

/// These are exact in binary, and lose less to rounding than the usual 1 and 2.
const P: f32 = 0.625;
const Q: f32 = 1.5;
const PP: f32 = P * P;
const QQ: f32 = Q * Q;
const POINTS: usize = 36;

type V<S> = Vector<S, f32>;

/// `G g`.
#[inline(always)]
fn spread<S: Simd>(g: [V<S>; 3]) -> [V<S>; 6] {
    let (p_even, q_even) = (g[2].mul_add(PP, g[0]), g[2].mul_add(QQ, g[0]));
    let (p_scale, q_scale) = (2.0 * PP * (PP - QQ), 2.0 * QQ * (QQ - PP));
    [
        g[0] / (PP * QQ),
        g[1].mul_add(P, p_even) / p_scale,
        g[1].mul_add(-P, p_even) / p_scale,
        g[1].mul_add(Q, q_even) / q_scale,
        g[1].mul_add(-Q, q_even) / q_scale,
        g[2],
    ]
}

/// `Bᵀ d`.
#[inline(always)]
fn mix<S: Simd>(d: [V<S>; 6]) -> [V<S>; 6] {
    let (p_even, p_odd) = (d[2].mul_add(-QQ, d[4]), d[1].mul_add(-QQ, d[3]));
    let (q_even, q_odd) = (d[2].mul_add(-PP, d[4]), d[1].mul_add(-PP, d[3]));
    [
        d[0].mul_add(PP * QQ, d[2].mul_add(-PP - QQ, d[4])),
        p_odd.mul_add(P, p_even),
        p_odd.mul_add(-P, p_even),
        q_odd.mul_add(Q, q_even),
        q_odd.mul_add(-Q, q_even),
        d[1].mul_add(PP * QQ, d[3].mul_add(-PP - QQ, d[5])),
    ]
}

/// `Aᵀ m`.
#[inline(always)]
fn gather<S: Simd>(m: [V<S>; 6]) -> [V<S>; 4] {
    let (p_even, p_odd, q_even, q_odd) = (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
    [
        m[0] + p_even + q_even,
        p_odd.mul_add(P, q_odd * Q),
        p_even.mul_add(PP, q_even * QQ),
        p_odd.mul_add(PP * P, q_odd.mul_add(QQ * Q, m[5])),
    ]
}

/// Applies `transform` down the columns and along the rows of the square that `read` gives by row
/// and column, and hands the result to `write` in the same way.
#[inline(always)]
fn both_ways<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    transform: impl Fn([V<S>; FROM]) -> [V<S>; TO],
    read: impl Fn(usize, usize) -> V<S>,
    mut write: impl FnMut(usize, usize, V<S>),
) {
    let mut half = [[splat(simd, 0.0_f32); FROM]; TO];
    for j in 0..FROM {
        let mut column = [splat(simd, 0.0_f32); FROM];
        for i in 0..FROM {
            column[i] = read(i, j);
        }
        let column = transform(column);
        for i in 0..TO {
            half[i][j] = column[i];
        }
    }
    for i in 0..TO {
        let row = transform(half[i]);
        for j in 0..TO {
            write(i, j, row[j]);
        }
    }
}

/// From a row for each tap and input channel, to a row for each of the 36 points and input channel.
pub(super) fn filters(strip: &Matrix<f32>) -> Matrix<f32> {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, from: &[f32], to: &mut [f32]) {
        let plane = from.len() / 9;
        for at in (0..plane).step_by(lanes::<S, f32>()) {
            both_ways::<S, 3, 6>(
                simd,
                #[inline(always)]
                |g| spread::<S>(g),
                #[inline(always)]
                |i, j| load(simd, from, (3 * i + j) * plane + at),
                #[inline(always)]
                |i, j, value| store::<S, f32>(to, (6 * i + j) * plane + at, value),
            );
        }
    }
    let mut out = Matrix::zeros(strip.shape().0 / 9 * POINTS, STRIP);
    dispatch!(level(), simd => kernel(simd, strip.view().data, out.view_mut().data));
    out
}

/// The image, line and column of the first output of a tile.
fn corner([_, height, width, _]: [usize; 4], tile: usize) -> [usize; 3] {
    let (down, across) = (height.div_ceil(4), width.div_ceil(4));
    [tile / across / down, tile / across % down * 4, tile % across * 4]
}

/// `y` has its shape already.
pub(super) fn convolve(
    layer: &Layer,
    x: &Images<f32>,
    y: &mut Images<f32>,
    finish: Finish,
    Scratch { tiles, products, .. }: &mut Scratch,
) {
    let [count, height, width, inputs] = x.shape();
    let total = count * height.div_ceil(4) * width.div_ceil(4);
    // Few tiles at a time stay in cache, but more weights need more tiles to pay for their reading.
    let most = if inputs <= STRIP { 12 } else { 60 };
    let step = total.div_ceil(total.div_ceil(most)).next_multiple_of(6);
    for first in (0..total).step_by(step) {
        let rows = step.min(total - first);
        // An odd distance between the 36 matrices spreads them over the cache's sets.
        let pitch = rows | 1;
        tiles.reshape(POINTS * pitch, inputs);
        products.set_rows(POINTS * pitch);
        dispatch!(level(), simd => for row in 0..rows {
            mix_tile(simd, x, first + row, tiles.view_mut().slice(row..POINTS * pitch), pitch);
        });
        for (left, strip) in (0..).step_by(STRIP).zip(&layer.strips) {
            for point in 0..POINTS {
                let own = point * pitch..point * pitch + rows;
                let (out, tiles) =
                    (products.view_mut().slice(own.clone()), tiles.view().slice(own));
                product(
                    out,
                    Onto::Zero,
                    tiles,
                    strip.view().slice(point * inputs..(point + 1) * inputs),
                );
            }
            let strip = Strip { left, bias: &layer.bias[left..], finish, pitch };
            dispatch!(level(), simd => for row in 0..rows {
                strip.gather_tile(simd, products.view().slice(row..POINTS * pitch), first + row, y);
            });
        }
    }
}

/// Writes the 36 points of one tile to rows of `out` that are `pitch` apart.
#[inline(always)]
fn mix_tile<S: Simd>(simd: S, x: &Images<f32>, tile: usize, out: ViewMut<f32>, pitch: usize) {
    let ([_, height, width, _], pixels) = (x.shape(), x.pixels());
    let [image, top, left] = corner(x.shape(), tile);
    let mut rows: [[&[f32]; 6]; 6] = [[&[]; 6]; 6];
    for v in top.max(1)..(top + 6).min(height + 1) {
        for u in left.max(1)..(left + 6).min(width + 1) {
            rows[v - top][u - left] = pixels.row(x.index(image, v - 1, u - 1));
        }
    }
    for at in (0..pixels.cols).step_by(lanes::<S, f32>()) {
        both_ways::<S, 6, 6>(
            simd,
            #[inline(always)]
            |d| mix::<S>(d),
            #[inline(always)]
            |i, j| match rows[i][j].get(at..at + lanes::<S, f32>()) {
                Some(inside) => load(simd, inside, 0),
                None => splat(simd, 0.0_f32),
            },
            #[inline(always)]
            |i, j, value| store::<S, f32>(out.data, (6 * i + j) * pitch * out.stride + at, value),
        );
    }
}

/// Some output channels, from `left` on.
struct Strip<'a> {
    left: usize,
    bias: &'a [f32],
    finish: Finish,
    pitch: usize,
}

impl Strip<'_> {
    /// Writes the outputs of one tile, from rows of `products` that are `pitch` apart.
    #[inline(always)]
    fn gather_tile<S: Simd>(&self, simd: S, products: View<f32>, tile: usize, y: &mut Images<f32>) {
        let ([_, height, width, _], [image, top, left]) = (y.shape(), corner(y.shape(), tile));
        let (first, out) = (y.index(image, top, left), y.pixels_mut());
        for at in (0..STRIP).step_by(lanes::<S, f32>()) {
            let bias = load(simd, self.bias, at);
            both_ways::<S, 6, 4>(
                simd,
                #[inline(always)]
                |m| gather::<S>(m),
                #[inline(always)]
                |i, j| load(simd, products.data, (6 * i + j) * self.pitch * STRIP + at),
                #[inline(always)]
                |i, j, value| {
                    if top + i < height && left + j < width {
                        let at = (first + i * width + j) * out.stride + self.left + at;
                        self.finish.write(simd, value + bias, out.data, at);
                    }
                },
            );
        }
    }
}

//! The inner loops of a matrix product: tiles of sums held in registers.

use essai_simd::{Real, Vector, prelude::*};

use crate::lanes::{add, lanes, load, splat, store};
use crate::matrix::View;

/// Terms summed in one pass, so that a panel of the right factor stays in the first-level cache.
pub(crate) const DEPTH: usize = 128;

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a, T> {
    Zero,
    /// The same padded row, for every row of the result.
    Row(&'a [T]),
    Output,
}

/// A product over at most [`DEPTH`] terms, filled from left to right.
pub(crate) struct Panel<'a, T> {
    pub out: &'a mut [T],
    pub out_stride: usize,
    pub rows: usize,
    /// The first column not filled yet.
    pub column: usize,
    pub onto: Onto<'a, T>,
    /// The left factor as it is stored, and its first column that counts.
    pub a: &'a [T],
    pub a_stride: usize,
    pub a_first: usize,
    /// The right factor, one row for each term, and its first column that counts.
    pub b: View<'a, T>,
    pub b_first: usize,
}

impl<T: Real> Panel<'_, T> {
    /// Fills `vectors` vectors of every row from `column` on, and moves `column` past them.
    #[inline(always)]
    pub(crate) fn fill_vectors<S: Simd, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
        mut vectors: usize,
    ) {
        // A tile keeps its sums in registers. AVX-512 and NEON have 32 of them, older x86 only 16.
        let roomy = const { size_of::<Vector<S, T>>() == 64 || cfg!(target_arch = "aarch64") };
        let widest = if roomy { 4 } else { 3 };
        while vectors > 0 {
            let width = if vectors == widest + 1 { widest - 1 } else { vectors.min(widest) };
            match (width, roomy) {
                (1, _) => self.fill::<S, 8, 1, TRANSPOSED>(simd),
                (2, true) => self.fill::<S, 8, 2, TRANSPOSED>(simd),
                (3, true) => self.fill::<S, 8, 3, TRANSPOSED>(simd),
                (_, true) => self.fill::<S, 6, 4, TRANSPOSED>(simd),
                (2, false) => self.fill::<S, 6, 2, TRANSPOSED>(simd),
                (_, false) => self.fill::<S, 4, 3, TRANSPOSED>(simd),
            }
            self.column += width * lanes::<S, T>();
            vectors -= width;
        }
    }

    // A function of its own for each tile shape gives each all the registers.
    #[inline(never)]
    fn fill<S: Simd, const ROWS: usize, const WIDTH: usize, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let row = self.tiles::<S, ROWS, WIDTH, TRANSPOSED>(simd, 0);
                let row = self.tiles::<S, 4, WIDTH, TRANSPOSED>(simd, row);
                let row = self.tiles::<S, 2, WIDTH, TRANSPOSED>(simd, row);
                self.tiles::<S, 1, WIDTH, TRANSPOSED>(simd, row);
            },
        );
    }

    /// Fills as many whole tiles as fit from `row` on, and returns the first row left.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll into registers")]
    fn tiles<S: Simd, const ROWS: usize, const WIDTH: usize, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
        mut row: usize,
    ) -> usize {
        let Self { out_stride, rows, column, onto, a, a_stride, a_first, b, b_first, .. } = *self;
        let lanes = lanes::<S, T>();
        let mut start = [splat(simd, T::ZERO); WIDTH];
        while row + ROWS <= rows {
            if let Onto::Row(bias) = onto {
                for j in 0..WIDTH {
                    start[j] = load(simd, &bias[column..][..WIDTH * lanes], j * lanes);
                }
            }
            let mut sums = [start; ROWS];
            // A small tile would wait on its own last sum, so its terms take turns among several.
            let extra = if TRANSPOSED { 0 } else { (8 / (ROWS * WIDTH)).clamp(1, 4) - 1 };
            let mut waiting = [[[splat(simd, T::ZERO); WIDTH]; ROWS]; 3];
            let mut a_rows = [a; ROWS];
            if !TRANSPOSED {
                for i in 0..ROWS {
                    a_rows[i] = &a[(row + i) * a_stride + a_first..][..b.rows];
                }
            }
            let (mut a_rest, mut b_rest) = (a, b.data);
            for k in 0..b.rows {
                let b_row;
                (b_row, b_rest) = b_rest.split_at(b.stride);
                let b_row = &b_row[b_first + column..][..WIDTH * lanes];
                let mut a_column = a;
                if TRANSPOSED {
                    (a_column, a_rest) = a_rest.split_at(a_stride);
                    a_column = &a_column[a_first + row..][..ROWS];
                }
                for i in 0..ROWS {
                    let factor = splat(simd, if TRANSPOSED { a_column[i] } else { a_rows[i][k] });
                    for j in 0..WIDTH {
                        sums[i][j] = factor.mul_add(load(simd, b_row, j * lanes), sums[i][j]);
                    }
                }
                for other in &mut waiting[..extra] {
                    std::mem::swap(&mut sums, other);
                }
            }
            for other in &waiting[..extra] {
                for i in 0..ROWS {
                    for j in 0..WIDTH {
                        sums[i][j] += other[i][j];
                    }
                }
            }
            let out = &mut self.out[row * out_stride..];
            match onto {
                Onto::Output => write::<S, T, ROWS, WIDTH>(out, out_stride, column, &sums, true),
                _ => write::<S, T, ROWS, WIDTH>(out, out_stride, column, &sums, false),
            }
            row += ROWS;
        }
        row
    }
}

#[inline(always)]
fn write<S: Simd, T: Real, const ROWS: usize, const WIDTH: usize>(
    mut out: &mut [T],
    stride: usize,
    column: usize,
    tile: &[[Vector<S, T>; WIDTH]; ROWS],
    accumulate: bool,
) {
    for sums in tile {
        let row;
        (row, out) = out.split_at_mut(stride);
        let row = &mut row[column..][..WIDTH * lanes::<S, T>()];
        for (j, &sum) in sums.iter().enumerate() {
            if accumulate {
                add::<S, T>(row, j * lanes::<S, T>(), sum);
            } else {
                store::<S, T>(row, j * lanes::<S, T>(), sum);
            }
        }
    }
}

//! The inner loops of a matrix product: tiles of sums held in registers.

use essai_simd::{Real, Vector, prefetch_far, prelude::*};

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
    /// Whether the right factor is part of a long stream from memory, whose next rows should be
    /// fetched while these are used.
    pub streams: bool,
}

/// A tile keeps its sums in registers. AVX-512 and NEON have 32 of them, older x86 only 16.
pub(crate) const fn has_32_registers<S: Simd, T: Real>() -> bool {
    size_of::<Vector<S, T>>() == 64 || cfg!(target_arch = "aarch64")
}

/// Runs `kernel` as a function of its own, which gives it all the registers.
#[inline(never)]
pub(crate) fn apart<S: Simd>(simd: S, kernel: impl FnOnce()) {
    simd.vectorize(kernel);
}

impl<T: Real> Panel<'_, T> {
    /// Fills `vectors` vectors of every row from `column` on, and moves `column` past them.
    #[inline(always)]
    pub(crate) fn fill_vectors<S: Simd, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
        mut vectors: usize,
    ) {
        let widest = if has_32_registers::<S, T>() { 4 } else { 3 };
        while vectors > 0 {
            let width = if vectors == widest + 1 { widest - 1 } else { vectors.min(widest) };
            // A constant condition keeps the other CPUs' tiles from being compiled at all.
            if width == 1 {
                self.fill::<S, 8, 1, TRANSPOSED>(simd);
            } else if const { has_32_registers::<S, T>() } {
                match width {
                    2 => self.fill::<S, 8, 2, TRANSPOSED>(simd),
                    3 => self.fill::<S, 8, 3, TRANSPOSED>(simd),
                    _ => self.fill::<S, 6, 4, TRANSPOSED>(simd),
                }
            } else if width == 2 {
                self.fill::<S, 6, 2, TRANSPOSED>(simd);
            } else {
                self.fill::<S, 4, 3, TRANSPOSED>(simd);
            }
            self.column += width * lanes::<S, T>();
            vectors -= width;
        }
    }

    #[inline(always)]
    fn fill<S: Simd, const ROWS: usize, const WIDTH: usize, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
    ) {
        apart(
            simd,
            #[inline(always)]
            || {
                let row = self.tiles::<S, ROWS, WIDTH, TRANSPOSED>(simd, 0);
                let row = match const { ROWS > 4 } {
                    true => self.tiles::<S, 4, WIDTH, TRANSPOSED>(simd, row),
                    false => row,
                };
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
        let Self { rows, column, a, a_stride, a_first, b, b_first, .. } = *self;
        let lanes = lanes::<S, T>();
        while row + ROWS <= rows {
            // Each tile fetches one of the four vectors of every row that follows this panel.
            let ahead = if self.streams { b.data.len() + row / 6 % 4 * lanes } else { 0 };
            let mut sums = [self.first_sums::<S, WIDTH>(simd); ROWS];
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
                if WIDTH == 4 && !TRANSPOSED {
                    prefetch_far(b_row, ahead);
                }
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
            self.write::<S, ROWS, WIDTH>(row, 0, &sums);
            row += ROWS;
        }
        row
    }

    /// What the sums of a row start from: the bias, or zero.
    #[inline(always)]
    pub(crate) fn first_sums<S: Simd, const WIDTH: usize>(&self, simd: S) -> [Vector<S, T>; WIDTH] {
        let mut sums = [splat(simd, T::ZERO); WIDTH];
        if let Onto::Row(bias) = self.onto {
            let bias = &bias[self.column..][..WIDTH * lanes::<S, T>()];
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, bias, j * lanes::<S, T>());
            }
        }
        sums
    }

    /// Puts a tile that begins at row `top` in the output, but for its first `skip` rows.
    #[inline(always)]
    pub(crate) fn write<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &mut self,
        top: usize,
        skip: usize,
        tile: &[[Vector<S, T>; WIDTH]; ROWS],
    ) {
        let (stride, column, lanes) = (self.out_stride, self.column, lanes::<S, T>());
        let mut rest = &mut self.out[top * stride..];
        let mut each_row = {
            #[inline(always)]
            |accumulate: bool| {
                for (i, sums) in tile.iter().enumerate() {
                    let row;
                    (row, rest) = std::mem::take(&mut rest).split_at_mut(stride);
                    let row = &mut row[column..][..WIDTH * lanes];
                    for (j, &sum) in sums.iter().enumerate() {
                        match (i < skip, accumulate) {
                            (true, _) => {}
                            (false, true) => add::<S, T>(row, j * lanes, sum),
                            (false, false) => store::<S, T>(row, j * lanes, sum),
                        }
                    }
                }
            }
        };
        match self.onto {
            Onto::Output => each_row(true),
            Onto::Zero | Onto::Row(_) => each_row(false),
        }
    }
}

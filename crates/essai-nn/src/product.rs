//! Matrix products and transposition.
//!
//! Training a small network is a stream of products that each take under a microsecond, so a
//! general library's set-up, packing and edge handling would dominate. Padded rows remove all
//! three, and the bias is the starting value of the sums.

use essai_simd::{Real, Vector, dispatch, level, prelude::*};

use crate::lanes::{add, lanes, load, splat, store};
use crate::matrix::{MAX_LANES, View, ViewMut};

/// Terms summed in one pass, so that a panel of the right factor stays in the first-level cache.
const DEPTH: usize = 128;

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a, T> {
    Zero,
    /// The same padded row, for every row of the result.
    Row(&'a [T]),
    Output,
}

/// `out = onto + a b`.
#[track_caller]
pub(crate) fn product<T: Real>(out: ViewMut<T>, onto: Onto<T>, a: View<T>, b: View<T>) {
    assert_eq!((a.rows, a.cols, b.cols), (out.rows, b.rows, out.cols), "shapes do not fit");
    dispatch!(level(), simd => panels::<_, T, false>(simd, out, onto, a, b));
}

/// `out += aᵀ b`.
#[track_caller]
pub(crate) fn add_transposed_product<T: Real>(out: ViewMut<T>, a: View<T>, b: View<T>) {
    assert_eq!((a.cols, a.rows, b.cols), (out.rows, b.rows, out.cols), "shapes do not fit");
    dispatch!(level(), simd => panels::<_, T, true>(simd, out, Onto::Output, a, b));
}

/// The part of a product that fills a few vectors of every row, from a range of terms.
struct Panel<'a, T> {
    out: &'a mut [T],
    out_stride: usize,
    rows: usize,
    column: usize,
    onto: Onto<'a, T>,
    /// The left factor, from the first term on.
    a: &'a [T],
    a_stride: usize,
    /// The rows of the right factor for these terms.
    b: View<'a, T>,
}

#[inline(always)]
fn panels<S: Simd, T: Real, const TRANSPOSED: bool>(
    simd: S,
    out: ViewMut<T>,
    mut onto: Onto<T>,
    a: View<T>,
    b: View<T>,
) {
    if out.rows == 0 {
        return;
    }
    // A tile keeps its sums in registers. AVX-512 and NEON have 32 of them, older x86 only 16.
    let roomy = size_of::<Vector<S, T>>() == 64 || cfg!(target_arch = "aarch64");
    let widest = if roomy { 4 } else { 3 };
    let vectors = out.cols.div_ceil(lanes::<S, T>());
    let mut first = 0;
    loop {
        let last = b.rows.min(first + DEPTH);
        let mut done = 0;
        while done < vectors {
            let left = vectors - done;
            let width = if left == widest + 1 { widest - 1 } else { left.min(widest) };
            let panel = &mut Panel {
                out: &mut *out.data,
                out_stride: out.stride,
                rows: out.rows,
                column: done * lanes::<S, T>(),
                onto,
                a: &a.data[if TRANSPOSED { first * a.stride } else { first }..],
                a_stride: a.stride,
                b: b.slice(first..last),
            };
            match (width, roomy) {
                (1, _) => panel.fill::<S, 8, 1, TRANSPOSED>(simd),
                (2, true) => panel.fill::<S, 8, 2, TRANSPOSED>(simd),
                (3, true) => panel.fill::<S, 8, 3, TRANSPOSED>(simd),
                (_, true) => panel.fill::<S, 6, 4, TRANSPOSED>(simd),
                (2, false) => panel.fill::<S, 6, 2, TRANSPOSED>(simd),
                (_, false) => panel.fill::<S, 4, 3, TRANSPOSED>(simd),
            }
            done += width;
        }
        if last == b.rows {
            return;
        }
        (first, onto) = (last, Onto::Output);
    }
}

impl<T: Real> Panel<'_, T> {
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
        let Self { out_stride, rows, column, onto, a, a_stride, b, .. } = *self;
        let lanes = lanes::<S, T>();
        let columns = column..column + WIDTH * lanes;
        while row + ROWS <= rows {
            let mut sums = [[splat(simd, T::ZERO); WIDTH]; ROWS];
            let mut a_rows = [a; ROWS];
            if !TRANSPOSED {
                for i in 0..ROWS {
                    a_rows[i] = &a[(row + i) * a_stride..][..b.rows];
                }
            }
            let (mut a_rest, mut b_rest) = (a, b.data);
            for k in 0..b.rows {
                let b_row;
                (b_row, b_rest) = b_rest.split_at(b.stride);
                let b_row = &b_row[columns.clone()];
                let mut a_column = a;
                if TRANSPOSED {
                    (a_column, a_rest) = a_rest.split_at(a_stride);
                    a_column = &a_column[row..row + ROWS];
                }
                for i in 0..ROWS {
                    let factor = splat(simd, if TRANSPOSED { a_column[i] } else { a_rows[i][k] });
                    for j in 0..WIDTH {
                        sums[i][j] = factor.mul_add(load(simd, b_row, j * lanes), sums[i][j]);
                    }
                }
            }
            for i in 0..ROWS {
                let out = &mut self.out[(row + i) * out_stride..][columns.clone()];
                let start = match onto {
                    Onto::Zero => None,
                    Onto::Row(bias) => Some(&bias[columns.clone()]),
                    Onto::Output => Some(&*out),
                };
                if let Some(start) = start {
                    for j in 0..WIDTH {
                        sums[i][j] += load(simd, start, j * lanes);
                    }
                }
                for j in 0..WIDTH {
                    store::<S, T>(out, j * lanes, sums[i][j]);
                }
            }
            row += ROWS;
        }
        row
    }
}

/// Adds every row of `rows` to the one row of `out`.
pub(crate) fn add_rows<T: Real>(out: ViewMut<T>, rows: View<T>) {
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(simd: S, out: ViewMut<T>, rows: View<T>) {
        for at in (0..out.cols).step_by(lanes::<S, T>()) {
            let mut sum = splat(simd, T::ZERO);
            for i in 0..rows.rows {
                sum += load(simd, rows.data, i * rows.stride + at);
            }
            add::<S, T>(out.data, at, sum);
        }
    }
    dispatch!(level(), simd => kernel(simd, out, rows));
}

/// `out = matrixᵀ`.
pub(crate) fn transpose<T: Real>(out: ViewMut<T>, matrix: View<T>) {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll into registers")]
    fn kernel<S: Simd, T: Real>(simd: S, out: ViewMut<T>, matrix: View<T>) {
        let n = lanes::<S, T>();
        for left in (0..matrix.cols).step_by(n) {
            for top in (0..matrix.rows).step_by(n) {
                let mut square = [splat(simd, T::ZERO); MAX_LANES];
                for i in 0..n {
                    if top + i < matrix.rows {
                        square[i] = load(simd, matrix.data, (top + i) * matrix.stride + left);
                    }
                }
                // Each perfect shuffle moves one bit of the row index into the lane index.
                for _ in 0..n.ilog2() {
                    let old = square;
                    for i in 0..n / 2 {
                        (square[2 * i], square[2 * i + 1]) = old[i].interleave(old[i + n / 2]);
                    }
                }
                for i in 0..n {
                    if left + i < out.rows {
                        store::<S, T>(out.data, (left + i) * out.stride + top, square[i]);
                    }
                }
            }
        }
    }
    dispatch!(level(), simd => kernel(simd, out, matrix));
}

//! The last few columns of a product, which would leave most lanes of a vector idle.
//!
//! A state of 50 values is three AVX-512 vectors and two columns, and a policy has three columns.
//! Here the lanes run along the sums instead, for a quarter of the multiplications or fewer.

use arrayvec::ArrayVec;
use essai_simd::{Real, Vector, prelude::*};

use crate::lanes::{add_neighbours, lanes, load, splat, store};
use crate::matrix::View;
use crate::panel::{DEPTH, Onto, Panel};

type Block<S, T> = <Vector<S, T> as SimdBase<S>>::Block;

/// Rows in a tile. With fewer, rearranging the right factor costs more than it saves.
const ROWS: usize = 8;
const MAX_COLUMNS: usize = 4;

/// Whether `columns` last columns are better done here, when the left factor has `rows` rows.
#[inline(always)]
pub(crate) fn pays<S: Simd, T: Real>(columns: usize, rows: usize) -> bool {
    let blocks = lanes::<S, T>() / Block::<S, T>::LEN;
    blocks > 1 && (1..=blocks).contains(&columns) && rows >= ROWS
}

#[repr(align(64))]
struct Aligned<T>([T; MAX_COLUMNS * DEPTH]);

impl<T: Real> Panel<'_, T> {
    /// Fills the last `columns` columns, for which [`pays`] holds.
    #[inline(never)]
    pub(crate) fn finish<S: Simd, const TRANSPOSED: bool>(&mut self, simd: S, columns: usize) {
        simd.vectorize(
            #[inline(always)]
            || {
                if TRANSPOSED {
                    self.add_narrow_transposed(simd, columns)
                } else {
                    self.fill_narrow(simd)
                }
            },
        );
    }

    /// `a b`: each 128-bit block of a vector holds a few terms of one column.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll into registers")]
    fn fill_narrow<S: Simd>(&mut self, simd: S) {
        let (lanes, block) = (lanes::<S, T>(), Block::<S, T>::LEN);
        let Self { out_stride, rows, column, onto, a, a_stride, a_first, b, .. } = *self;
        let (blocks, groups) = (lanes / block, b.rows.div_ceil(block));
        let mut packed = ArrayVec::<_, { DEPTH / 2 }>::new();
        let (mut rest, part) = (b.data, column..column + lanes);
        assert!(part.start < part.end && part.end <= b.stride);
        for _ in 0..groups {
            let mut rows = [splat(simd, T::ZERO); 4];
            for k in 0..block {
                let Some((row, after)) = rest.split_at_checked(b.stride) else { break };
                (rows[k], rest) = (load(simd, &row[part.clone()], 0), after);
            }
            for round in 1..=block.ilog2() {
                for k in 0..block >> round {
                    rows[k] = rows[k].zip_low(rows[k + (block >> round)]);
                }
            }
            packed.push(rows[0]);
        }
        let mut done = 0;
        while done < rows {
            // The last tile overlaps the one before, and keeps only its new rows.
            let top = done.min(rows - ROWS);
            let mut sums = [splat(simd, T::ZERO); ROWS];
            let mut a_rows = [a; ROWS];
            let mut rest = &a[top * a_stride..];
            for i in 0..ROWS {
                (a_rows[i], rest) = rest.split_at(a_stride);
                a_rows[i] = &a_rows[i][a_first..][..groups * block];
            }
            let mut k = 0;
            for &terms in &packed {
                for i in 0..ROWS {
                    let factors = Block::<S, T>::from_slice(simd, &a_rows[i][k..k + block]);
                    sums[i] = terms.mul_add(Vector::<S, T>::block_splat(factors), sums[i]);
                }
                k += block;
            }
            add_neighbours::<S, T>(&mut sums, block);
            let mut totals = [T::ZERO; ROWS * MAX_COLUMNS];
            for i in 0..ROWS / block {
                store::<S, T>(&mut totals, i * lanes, sums[i]);
            }
            let mut rest = &mut self.out[top * out_stride..];
            for i in 0..ROWS {
                let out;
                (out, rest) = rest.split_at_mut(out_stride);
                if top + i < done {
                    continue;
                }
                let out = &mut out[column..][..blocks];
                let mut row = [T::ZERO; MAX_COLUMNS];
                match onto {
                    Onto::Zero => {}
                    Onto::Row(bias) => row[..blocks].copy_from_slice(&bias[column..][..blocks]),
                    Onto::Output => row[..blocks].copy_from_slice(out),
                }
                for c in 0..blocks {
                    out[c] = row[c] + totals[i * blocks + c];
                }
            }
            done = top + ROWS;
        }
    }

    /// Adds `aᵀ b` as the transpose of `bᵀ a`, whose rows are few and long.
    #[inline(always)]
    fn add_narrow_transposed<S: Simd>(&mut self, simd: S, columns: usize) {
        let Self { out_stride, rows, column, a, a_stride, b, .. } = *self;
        let Aligned(flipped) = &mut Aligned([T::ZERO; MAX_COLUMNS * DEPTH]);
        for top in (0..rows).step_by(DEPTH) {
            let count = DEPTH.min(rows - top);
            let part =
                View { data: &a[..b.rows * a_stride], rows: b.rows, cols: rows, stride: a_stride };
            let mut panel = Panel {
                out: flipped,
                out_stride: DEPTH,
                rows: columns,
                column: 0,
                onto: Onto::Zero,
                a: b.data,
                a_stride: b.stride,
                a_first: column,
                b: part,
                b_first: top,
            };
            panel.fill_vectors::<S, true>(simd, count.div_ceil(lanes::<S, T>()));
            let outs = self.out[top * out_stride..].chunks_exact_mut(out_stride);
            for (i, out) in outs.take(DEPTH).enumerate() {
                // Every block's column, so that this is one short vector; those not filled are zero.
                let out = &mut out[column..][..lanes::<S, T>() / Block::<S, T>::LEN];
                out.iter_mut().enumerate().for_each(|(c, out)| *out += flipped[c * DEPTH + i]);
            }
        }
    }
}

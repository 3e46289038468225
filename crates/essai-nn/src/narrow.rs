//! The last few columns of a product, which would leave most lanes of a vector idle.
//!
//! A state of 50 values is three AVX-512 vectors and two columns, and a policy has three columns.
//! Here the lanes run along the sums instead, for a quarter of the multiplications or fewer.

use std::sync::atomic::{Ordering, compiler_fence};

use arrayvec::ArrayVec;
use essai_simd::{Real, Vector, prelude::*};

use crate::lanes::{add_neighbours, lanes, load, splat, store};
use crate::matrix::View;
use crate::panel::{DEPTH, Onto, Panel, apart, has_32_registers};

type Block<S, T> = <Vector<S, T> as SimdBase<S>>::Block;

/// With fewer rows, rearranging the right factor costs more than it saves.
const MIN_ROWS: usize = 8;
const MAX_COLUMNS: usize = 4;

/// Whether `columns` last columns are better done here, when the left factor has `rows` rows.
#[inline(always)]
pub(crate) fn pays<S: Simd, T: Real>(columns: usize, rows: usize) -> bool {
    let blocks = lanes::<S, T>() / Block::<S, T>::LEN;
    blocks > 1 && (1..=blocks).contains(&columns) && rows >= MIN_ROWS
}

#[repr(align(64))]
struct Aligned<T>([T; MAX_COLUMNS * DEPTH]);

impl<T: Real> Panel<'_, T> {
    /// Fills `vectors` whole vectors and then the last `columns` columns, for which [`pays`] holds.
    #[inline(always)]
    pub(crate) fn fill_narrow<S: Simd, const TRANSPOSED: bool>(
        &mut self,
        simd: S,
        vectors: usize,
        columns: usize,
    ) {
        // Given the registers, the last three vectors share a loop with the narrow part, and their
        // multiplications hide its bookkeeping.
        let shares = !TRANSPOSED && has_32_registers::<S, T>() && vectors >= 3;
        self.fill_vectors::<S, TRANSPOSED>(simd, if shares { vectors - 3 } else { vectors });
        if TRANSPOSED {
            apart(
                simd,
                #[inline(always)]
                || self.add_narrow_transposed(simd, columns),
            );
        } else if const { has_32_registers::<S, T>() } && shares {
            apart(
                simd,
                #[inline(always)]
                || self.narrow_tiles::<S, 4, 3>(simd),
            );
        } else {
            apart(
                simd,
                #[inline(always)]
                || self.narrow_tiles::<S, 8, 0>(simd),
            );
        }
    }

    /// `a b` over `WIDTH` vectors and the narrow part. For that part, each 128-bit block of a
    /// vector holds a few terms of one column.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll into registers")]
    fn narrow_tiles<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, simd: S) {
        let (lanes, block) = (lanes::<S, T>(), Block::<S, T>::LEN);
        let Self { out_stride, rows, column, onto, a, a_stride, a_first, b, .. } = *self;
        let (blocks, narrow) = (lanes / block, column + WIDTH * lanes);
        let mut packed = ArrayVec::new();
        pack::<S, T>(simd, b, narrow, &mut packed);
        let mut done = 0;
        while done < rows {
            // The last tile overlaps the one before, and keeps only its new rows.
            let top = done.min(rows - ROWS);
            let (mut a_rows, mut rest) = ([a; ROWS], &a[top * a_stride..]);
            for i in 0..ROWS {
                (a_rows[i], rest) = rest.split_at(a_stride);
                a_rows[i] = &a_rows[i][a_first..][..packed.len() * block];
            }
            let mut wide = [self.first_sums::<S, WIDTH>(simd); ROWS];
            let (mut sums, mut b_rest) = ([splat(simd, T::ZERO); ROWS], b.data);
            for (group, &terms) in packed.iter().enumerate() {
                let k = group * block;
                for i in 0..ROWS {
                    let factors = Block::<S, T>::from_slice(simd, &a_rows[i][k..k + block]);
                    sums[i] = terms.mul_add(Vector::<S, T>::block_splat(factors), sums[i]);
                }
                // Else the compiler takes the factors below from those above, by slower shuffles.
                compiler_fence(Ordering::SeqCst);
                for step in 0..if WIDTH > 0 { block } else { 0 } {
                    let Some((b_row, after)) = b_rest.split_at_checked(b.stride) else { break };
                    let b_row = &b_row[column..][..WIDTH * lanes];
                    for i in 0..ROWS {
                        let factor = splat(simd, a_rows[i][k..k + block][step]);
                        for j in 0..WIDTH {
                            wide[i][j] = factor.mul_add(load(simd, b_row, j * lanes), wide[i][j]);
                        }
                    }
                    b_rest = after;
                }
            }
            self.write::<S, ROWS, WIDTH>(top, done - top, &wide);

            add_neighbours::<S, T>(&mut sums, block);
            let mut totals = [T::ZERO; MIN_ROWS * MAX_COLUMNS];
            for i in 0..ROWS / block {
                store::<S, T>(&mut totals, i * lanes, sums[i]);
            }
            for i in (0..ROWS).filter(|i| top + i >= done) {
                let out = &mut self.out[(top + i) * out_stride + narrow..][..blocks];
                let mut row = [T::ZERO; MAX_COLUMNS];
                match onto {
                    Onto::Zero => {}
                    Onto::Row(bias) => row[..blocks].copy_from_slice(&bias[narrow..][..blocks]),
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
                streams: false,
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

/// For each few rows of `b`, one vector whose blocks are their values in `column`, the next, ...
#[inline(always)]
fn pack<S: Simd, T: Real>(
    simd: S,
    b: View<T>,
    column: usize,
    packed: &mut ArrayVec<Vector<S, T>, { DEPTH / 2 }>,
) {
    let (block, part) = (Block::<S, T>::LEN, column..column + lanes::<S, T>());
    assert!(part.start < part.end && part.end <= b.stride);
    let mut rest = b.data;
    for _ in 0..b.rows.div_ceil(block) {
        let mut rows = [splat(simd, T::ZERO); 4];
        for slot in &mut rows[..block] {
            let Some((row, after)) = rest.split_at_checked(b.stride) else { break };
            (*slot, rest) = (load(simd, &row[part.clone()], 0), after);
        }
        for round in 1..=block.ilog2() {
            for k in 0..block >> round {
                rows[k] = rows[k].zip_low(rows[k + (block >> round)]);
            }
        }
        packed.push(rows[0]);
    }
}

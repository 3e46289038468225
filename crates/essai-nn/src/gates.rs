//! The element-wise half of each cell, forward and backward; [`CellKind`] has the formulas.
//!
//! In a drive or a carry the gates are packed without padding, which shortens the products. The
//! last vector of one gate thus overlaps the next gate. Going forward those lanes are masked. Going
//! backward they are zero, and a row is written from its end, so that true values land last.

use essai_simd::{Real, dispatch, level, prelude::*, sigmoid, tanh};

use crate::cell::{CellKind, Step};
use crate::lanes::{add, first, lanes, load, store};
use crate::matrix::padded;

pub(crate) fn forward<T: Real>(kind: CellKind, previous: &Step<T>, next: &mut Step<T>) {
    match kind {
        CellKind::Rnn => dispatch!(level(), s => forward_rows(s, CellKind::Rnn, previous, next)),
        CellKind::Gru => dispatch!(level(), s => forward_rows(s, CellKind::Gru, previous, next)),
        CellKind::Lstm => dispatch!(level(), s => forward_rows(s, CellKind::Lstm, previous, next)),
    }
}

pub(crate) fn backward<T: Real>(kind: CellKind, previous: &mut Step<T>, next: &mut Step<T>) {
    match kind {
        CellKind::Rnn => dispatch!(level(), s => backward_rows(s, CellKind::Rnn, previous, next)),
        CellKind::Gru => dispatch!(level(), s => backward_rows(s, CellKind::Gru, previous, next)),
        CellKind::Lstm => dispatch!(level(), s => backward_rows(s, CellKind::Lstm, previous, next)),
    }
}

#[inline(always)]
fn forward_rows<S: Simd, T: Real>(simd: S, kind: CellKind, previous: &Step<T>, next: &mut Step<T>) {
    let (hidden, part, lanes) = (next.hidden, padded(next.hidden), lanes::<S, T>());
    let (carries, olds, drives) = (previous.carry.view(), previous.state.view(), next.drive.view());
    let (mut all_kept, mut states) = (next.gates.view_mut(), next.state.view_mut());
    for (row, &parent) in next.parents.iter().enumerate() {
        let (carry, old) = (carries.padded_row(parent as usize), olds.padded_row(parent as usize));
        let drive = drives.padded_row(row);
        let (kept, state) = (all_kept.padded_row(row), states.padded_row(row));
        for at in (0..hidden.div_ceil(lanes)).map(|v| v * lanes) {
            let u = {
                #[inline(always)]
                |gate: usize| load(simd, carry, gate * hidden + at)
            };
            let x = {
                #[inline(always)]
                |gate: usize| load(simd, drive, gate * hidden + at)
            };
            let z = match kind {
                CellKind::Rnn => tanh(u(0) + x(0)),
                CellKind::Gru => {
                    let (r, k) = (sigmoid(u(0) + x(0)), sigmoid(u(1) + x(1)));
                    let n = tanh(r.mul_add(u(2), x(2)));
                    store_parts::<S, T, 3>(kept, at, part, [r, k, n]);
                    k.mul_add(load(simd, old, at) - n, n)
                }
                CellKind::Lstm => {
                    let (i, f) = (sigmoid(u(0) + x(0)), sigmoid(u(1) + x(1)));
                    let (g, o) = (tanh(u(2) + x(2)), sigmoid(u(3) + x(3)));
                    let c = f.mul_add(load(simd, old, part + at), i * g);
                    let squashed = tanh(c);
                    store_parts::<S, T, 5>(kept, at, part, [i, f, g, o, squashed]);
                    store::<S, T>(state, part + at, c);
                    o * squashed
                }
            };
            store::<S, T>(state, at, first::<S, T>(hidden - at, z, T::ZERO));
        }
    }
}

#[inline(always)]
fn backward_rows<S: Simd, T: Real>(
    simd: S,
    kind: CellKind,
    previous: &mut Step<T>,
    next: &mut Step<T>,
) {
    let (hidden, part, lanes) = (next.hidden, padded(next.hidden), lanes::<S, T>());
    let (carries, olds) = (previous.carry.view(), previous.state.view());
    let (mut d_carries, mut d_olds) = (previous.d_carry.view_mut(), previous.d_state.view_mut());
    let (all_kept, states, d_states) = (next.gates.view(), next.state.view(), next.d_state.view());
    let mut d_drives = next.drive.view_mut();
    for (row, &parent) in next.parents.iter().enumerate() {
        let parent = parent as usize;
        let (carry, old) = (carries.padded_row(parent), olds.padded_row(parent));
        let (d_carry, d_old) = (d_carries.padded_row(parent), d_olds.padded_row(parent));
        let (kept, state) = (all_kept.padded_row(row), states.padded_row(row));
        let (d_state, d_drive) = (d_states.padded_row(row), d_drives.padded_row(row));
        for at in (0..hidden.div_ceil(lanes)).rev().map(|v| v * lanes) {
            let gate = {
                #[inline(always)]
                |gate: usize| load(simd, kept, gate * part + at)
            };
            let dz = load(simd, d_state, at);
            match kind {
                CellKind::Rnn => {
                    let dx = through_tanh::<S, T>(load(simd, state, at), dz);
                    store::<S, T>(d_drive, at, dx);
                    add::<S, T>(d_carry, at, dx);
                }
                CellKind::Gru => {
                    let (r, k, n) = (gate(0), gate(1), gate(2));
                    let dn = through_tanh::<S, T>(n, dz - dz * k);
                    let dr = through_sigmoid::<S, T>(r, dn * load(simd, carry, 2 * hidden + at));
                    let dk = through_sigmoid::<S, T>(k, dz * (load(simd, old, at) - n));
                    store_parts::<S, T, 3>(d_drive, at, hidden, [dr, dk, dn]);
                    add_parts::<S, T, 3>(d_carry, at, hidden, [dr, dk, dn * r]);
                    add::<S, T>(d_old, at, dz * k);
                }
                CellKind::Lstm => {
                    let (i, f, g, o, squashed) = (gate(0), gate(1), gate(2), gate(3), gate(4));
                    let dc =
                        load(simd, d_state, part + at) + through_tanh::<S, T>(squashed, dz * o);
                    let dx = [
                        through_sigmoid::<S, T>(i, dc * g),
                        through_sigmoid::<S, T>(f, dc * load(simd, old, part + at)),
                        through_tanh::<S, T>(g, dc * i),
                        through_sigmoid::<S, T>(o, dz * squashed),
                    ];
                    store_parts::<S, T, 4>(d_drive, at, hidden, dx);
                    add_parts::<S, T, 4>(d_carry, at, hidden, dx);
                    add::<S, T>(d_old, part + at, dc * f);
                }
            }
        }
    }
}

type V<S, T> = essai_simd::Vector<S, T>;

/// The gradient before a tanh whose output is `y`, given the gradient `dy` after it.
#[inline(always)]
pub(crate) fn through_tanh<S: Simd, T: Real>(y: V<S, T>, dy: V<S, T>) -> V<S, T> {
    (-y).mul_add(y, T::ONE) * dy
}

#[inline(always)]
fn through_sigmoid<S: Simd, T: Real>(y: V<S, T>, dy: V<S, T>) -> V<S, T> {
    (-y).mul_add(y, y) * dy
}

#[inline(always)]
fn store_parts<S: Simd, T: Real, const N: usize>(
    row: &mut [T],
    at: usize,
    spacing: usize,
    parts: [V<S, T>; N],
) {
    for (k, part) in parts.iter().enumerate() {
        store::<S, T>(row, k * spacing + at, *part);
    }
}

#[inline(always)]
fn add_parts<S: Simd, T: Real, const N: usize>(
    row: &mut [T],
    at: usize,
    spacing: usize,
    parts: [V<S, T>; N],
) {
    for (k, part) in parts.iter().enumerate() {
        add::<S, T>(row, k * spacing + at, *part);
    }
}

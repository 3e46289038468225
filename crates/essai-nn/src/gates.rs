//! The element-wise half of each cell, forward and backward; [`CellKind`] has the formulas.
//!
//! In a drive or a carry the gates are packed without padding, which shortens the products. The
//! last vector of one gate thus overlaps the next gate. Going forward those lanes are masked. Going
//! backward they are zero, and a row is written from its end, so that true values land last.

use essai_simd::{Real, Vector as V, constant, dispatch, level, prelude::*, tanh};

use crate::cell::CellKind;
use crate::lanes::{add, first, lanes, load, store};
use crate::matrix::padded;
use crate::tape::Tape;

// Each arm passes a constant, so that each cell gets a loop of its own.
pub(crate) fn forward<T: Real>(tape: &mut Tape<T>) {
    match tape.kind {
        CellKind::Rnn => dispatch!(level(), simd => plain_forward(simd, tape)),
        CellKind::Gru => dispatch!(level(), simd => gated_forward(simd, CellKind::Gru, tape)),
        CellKind::Lstm => dispatch!(level(), simd => gated_forward(simd, CellKind::Lstm, tape)),
    }
}

pub(crate) fn backward<T: Real>(tape: &mut Tape<T>) {
    match tape.kind {
        CellKind::Rnn => dispatch!(level(), simd => plain_backward(simd, tape)),
        CellKind::Gru => dispatch!(level(), simd => gated_backward(simd, CellKind::Gru, tape)),
        CellKind::Lstm => dispatch!(level(), simd => gated_backward(simd, CellKind::Lstm, tape)),
    }
}

/// Turns the RNN's drive into its state, in place.
#[inline(always)]
fn plain_forward<S: Simd, T: Real>(simd: S, tape: &mut Tape<T>) {
    let (lanes, next) = (lanes::<S, T>(), &mut tape.steps[tape.depth]);
    let (width, carries, mut states) =
        (tape.hidden.next_multiple_of(lanes), tape.carry.view(), next.state.view_mut());
    for (row, &parent) in next.parents.iter().enumerate() {
        let carry = carries.padded_row(parent as usize)[..width].chunks_exact(lanes);
        for (x, u) in states.padded_row(row)[..width].chunks_exact_mut(lanes).zip(carry) {
            store::<S, T>(x, 0, tanh(load(simd, u, 0) + load(simd, x, 0)));
        }
    }
}

/// Turns the gradient of the RNN's state into that of its drive, in place.
#[inline(always)]
fn plain_backward<S: Simd, T: Real>(simd: S, tape: &mut Tape<T>) {
    let (lanes, next) = (lanes::<S, T>(), &tape.steps[tape.depth]);
    let (width, states) = (tape.hidden.next_multiple_of(lanes), next.state.view());
    let (mut d_carries, mut d_states) = (tape.carry.view_mut(), tape.d_state.view_mut());
    for (row, &parent) in next.parents.iter().enumerate() {
        let state = states.padded_row(row)[..width].chunks_exact(lanes);
        let d_state = d_states.padded_row(row)[..width].chunks_exact_mut(lanes);
        let d_carry = d_carries.padded_row(parent as usize)[..width].chunks_exact_mut(lanes);
        for ((z, dz), du) in state.zip(d_state).zip(d_carry) {
            let dx = through_tanh::<S, T>(load(simd, z, 0), load(simd, dz, 0));
            store::<S, T>(dz, 0, dx);
            add::<S, T>(du, 0, dx);
        }
    }
}

#[inline(always)]
fn gated_forward<S: Simd, T: Real>(simd: S, kind: CellKind, tape: &mut Tape<T>) {
    let (hidden, part, lanes) = (tape.hidden, padded(tape.hidden), lanes::<S, T>());
    let [previous, next, ..] = &mut tape.steps[tape.depth - 1..] else { return };
    let (carries, olds, drives) = (tape.carry.view(), previous.state.view(), tape.drive.view());
    let (mut all_kept, mut states) = (next.kept.view_mut(), next.state.view_mut());
    for (row, &parent) in next.parents.iter().enumerate() {
        let (carry, old) = (carries.padded_row(parent as usize), olds.padded_row(parent as usize));
        let (drive, kept, state) =
            (drives.padded_row(row), all_kept.padded_row(row), states.padded_row(row));
        for at in (0..hidden.div_ceil(lanes)).map(|v| v * lanes) {
            let u = {
                #[inline(always)]
                |gate: usize| load(simd, carry, gate * hidden + at)
            };
            let x = {
                #[inline(always)]
                |gate: usize| load(simd, drive, gate * hidden + at)
            };
            let z = if kind == CellKind::Gru {
                let (r, k) = (sigmoid(u(0) + x(0)), sigmoid(u(1) + x(1)));
                let n = tanh(r.mul_add(u(2), x(2)));
                store_parts::<S, T, 4>(kept, at, part, [r, k, n, u(2)]);
                k.mul_add(load(simd, old, at) - n, n)
            } else {
                let (i, f) = (sigmoid(u(0) + x(0)), sigmoid(u(1) + x(1)));
                let (g, o) = (tanh(u(2) + x(2)), sigmoid(u(3) + x(3)));
                let c = f.mul_add(load(simd, old, part + at), i * g);
                let squashed = tanh(c);
                store_parts::<S, T, 5>(kept, at, part, [i, f, g, o, squashed]);
                store::<S, T>(state, part + at, c);
                o * squashed
            };
            store::<S, T>(state, at, first(hidden - at, z, T::ZERO));
        }
    }
}

#[inline(always)]
fn gated_backward<S: Simd, T: Real>(simd: S, kind: CellKind, tape: &mut Tape<T>) {
    let (hidden, part, lanes) = (tape.hidden, padded(tape.hidden), lanes::<S, T>());
    let (olds, next) = (tape.steps[tape.depth - 1].state.view(), &tape.steps[tape.depth]);
    let (mut d_carries, mut d_olds) = (tape.carry.view_mut(), tape.d_parent.view_mut());
    let (all_kept, d_states, mut d_drives) =
        (next.kept.view(), tape.d_state.view(), tape.drive.view_mut());
    for (row, &parent) in next.parents.iter().enumerate() {
        let (kept, d_carry) = (all_kept.padded_row(row), d_carries.padded_row(parent as usize));
        let (d_state, d_drive) = (d_states.padded_row(row), d_drives.padded_row(row));
        let (old, d_old) = (olds.padded_row(parent as usize), d_olds.padded_row(parent as usize));
        for at in (0..hidden.div_ceil(lanes)).rev().map(|v| v * lanes) {
            let gate = {
                #[inline(always)]
                |gate: usize| load(simd, kept, gate * part + at)
            };
            let dz = load(simd, d_state, at);
            if kind == CellKind::Gru {
                let (r, k, n, u) = (gate(0), gate(1), gate(2), gate(3));
                let dn = through_tanh::<S, T>(n, dz - dz * k);
                let dr = through_sigmoid::<S, T>(r, dn * u);
                let dk = through_sigmoid::<S, T>(k, dz * (load(simd, old, at) - n));
                store_parts::<S, T, 3>(d_drive, at, hidden, [dr, dk, dn]);
                add_parts::<S, T, 3>(d_carry, at, hidden, [dr, dk, dn * r]);
                add::<S, T>(d_old, at, dz * k);
            } else {
                let (i, f, g, o, squashed) = (gate(0), gate(1), gate(2), gate(3), gate(4));
                let dc = load(simd, d_state, part + at) + through_tanh::<S, T>(squashed, dz * o);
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

/// A gate needs absolute accuracy only, and tanh gives that faster than exp.
#[inline(always)]
fn sigmoid<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> V {
    let half = constant(x, 0.5);
    tanh(x * half).mul_add(half, half)
}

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

//! Skips the rows of actions that cannot be the best, after Hastings and van Nunen (1977).
//!
//! From one `V` to the next, no `Σ p(y) V(y)` rises by more than `max (V_new − V_old)`, or above
//! `max V_new`. An action whose old sum, so raised, still leaves it short of the incumbent need not
//! be summed again. The test is exact, so a backup that uses it certifies as much as any other.

use std::ops::Range;

use rayon::prelude::*;

use super::bellman::noise;
use super::evaluation::Packed;
use super::monitor::sweep_work;
use super::vector::{Spread, chunk_of_states};
use crate::model::Dynamics;

/// Shorter rows, or fewer of them to a state, cost less to sum than to screen.
const WORTHWHILE_LENGTH: usize = 8;
const WORTHWHILE_ACTIONS: usize = 3;
/// Rows are listed for this many states before they are summed, which keeps unpredictable branches
/// from holding up the loads.
const BATCH: usize = 64;

pub(super) struct Screen {
    /// For each pair, `Σ p(y) V(y)` as computed for `seen`, or else an upper bound on it.
    expectation: Vec<f64>,
    seen: Vec<f64>,
}

impl Screen {
    pub fn new(model: &Dynamics) -> Option<Self> {
        let (states, pairs) = (model.states(), model.rows.len());
        let worthwhile = model.rows.next.len() >= WORTHWHILE_LENGTH * pairs
            && pairs >= WORTHWHILE_ACTIONS * states;
        worthwhile.then(|| Self { expectation: vec![0.0; pairs], seen: vec![0.0; states] })
    }

    /// The sum for `pair`, or a bound that leaves the pair strictly behind another of its state.
    #[inline(always)]
    pub fn expectation(&self, pair: usize) -> f64 {
        self.expectation[pair]
    }

    /// Brings the sums up to date with `values`, and tells how many entries that took. The
    /// incumbents are those of `policy`, whose rows may have copies in `packed`.
    pub fn sum(
        &mut self,
        model: &Dynamics,
        discount: f64,
        values: &[f64],
        policy: &[u32],
        packed: &Packed,
    ) -> usize {
        let (mut change, mut now, mut before) = (Spread::EMPTY, Spread::EMPTY, Spread::EMPTY);
        for (old, &new) in self.seen.iter_mut().zip(values) {
            (change, now, before) = (change.with(new - *old), now.with(new), before.with(*old));
            *old = new;
        }
        // Twice the noise covers the old sum's error, and the rounding of the rise and of adding it.
        let slack = 2.0 * noise(model, now.size() + before.size(), 0.0);
        let [rise, ceiling] = [change, now].map(|of| of.with_zero_if(model.can_end()).high + slack);
        let pass = Pass { model, discount, values, policy, packed, rise, ceiling };
        let chunk = chunk_of_states(values.len(), sweep_work(model));
        let mut rest = &mut self.expectation[..];
        let part_from = |first: usize| {
            let states = first..values.len().min(first + chunk);
            let pairs = model.first_pair[states.end] - model.first_pair[first];
            (states, rest.split_off_mut(..pairs as usize).unwrap_or_default())
        };
        let parts: Vec<_> = (0..values.len()).step_by(chunk).map(part_from).collect();
        parts.into_par_iter().map(|(states, sums)| pass.over(states, sums)).sum()
    }
}

struct Pass<'a> {
    model: &'a Dynamics,
    discount: f64,
    values: &'a [f64],
    policy: &'a [u32],
    packed: &'a Packed,
    rise: f64,
    ceiling: f64,
}

impl Pass<'_> {
    /// Updates `sums`, which are those of the pairs of `states`.
    fn over(&self, states: Range<usize>, sums: &mut [f64]) -> usize {
        let Self { model, discount, values, rise, ceiling, .. } = *self;
        let (first_pair, base) = (&model.first_pair, model.first_pair[states.start] as usize);
        let (mut incumbents, mut challengers, mut entries) = (Vec::new(), Vec::new(), 0);
        for first in states.clone().step_by(BATCH) {
            let batch = first..states.end.min(first + BATCH);
            incumbents.clear();
            incumbents.extend(batch.clone().map(|state| {
                let pair = self.policy[state].clamp(first_pair[state], first_pair[state + 1] - 1);
                let row =
                    self.packed.row(state, pair).unwrap_or_else(|| model.rows.row(pair as usize));
                entries += row.next.len();
                (pair as usize, row.expect(values, 0))
            }));
            challengers.resize((first_pair[batch.end] - first_pair[first]) as usize, 0);
            let mut count = 0;
            for (state, &(held, summed)) in batch.zip(&incumbents) {
                let (pairs, to_beat) = (model.pairs(state), model.reward[held] + discount * summed);
                let own = &mut sums[pairs.start - base..pairs.end - base];
                for ((pair, reward), sum) in pairs.clone().zip(&model.reward[pairs]).zip(own) {
                    *sum = if *sum + rise < ceiling { *sum + rise } else { ceiling };
                    let behind = reward + discount * *sum < to_beat;
                    challengers[count] = pair as u32;
                    count += usize::from(!behind & (pair != held));
                }
                sums[held - base] = summed;
            }
            entries += model.rows.touch(&challengers[..count]);
            for &pair in &challengers[..count] {
                sums[pair as usize - base] = model.rows.row(pair as usize).expect(values, 0);
            }
        }
        entries
    }
}

//! Finds identical rows, as when many pairs lead to the same post-decision state.

use bytemuck::cast_slice;

use super::monitor::work;
use super::vector::{chunk_of_states, map_chunks};
use crate::model::rows::{Row, Rows};

/// Shorter rows cost less to sum than to look up.
const WORTHWHILE_LENGTH: usize = 6;

pub(super) struct SharedRows {
    /// One pair for each distinct row.
    distinct: Vec<u32>,
    /// Each pair's place in `distinct`.
    place: Vec<u32>,
    /// Entries in the distinct rows.
    entries: usize,
    expectations: Vec<f64>,
}

/// A hash of a row's ends, which is enough to find the one candidate to compare it with.
fn fingerprint(row: Row) -> u64 {
    let next = [row.next.first(), row.next.last()].map(|next| next.map_or(0, |&y| y.into()));
    let probability = row.probability.first().map_or(0, |p| p.to_bits());
    [next[0], next[1], probability, row.next.len() as u64].iter().fold(0, |hash: u64, word| {
        (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    })
}

fn identical(a: Row, b: Row) -> bool {
    a.next == b.next && cast_slice::<_, u8>(a.probability) == cast_slice::<_, u8>(b.probability)
}

impl SharedRows {
    /// `None` unless most rows repeat an earlier one, which a sample of the first rows tells.
    pub fn find(rows: &Rows, states: usize) -> Option<Self> {
        if rows.next.len() < WORTHWHILE_LENGTH * rows.len() || rows.len() < 4 * states {
            return None;
        }
        let slots = rows.len().min(64 * states).next_power_of_two();
        let mut latest = vec![0u32; slots];
        let (mut distinct, mut place, mut entries) = (Vec::<u32>::new(), Vec::new(), 0);
        for pair in 0..rows.len() {
            let row = rows.row(pair);
            let slot = &mut latest[(fingerprint(row) >> 32) as usize & (slots - 1)];
            let candidate = distinct.get(*slot as usize);
            if !candidate.is_some_and(|&earlier| identical(row, rows.row(earlier as usize))) {
                *slot = distinct.len() as u32;
                distinct.push(pair as u32);
                entries += row.next.len();
                if distinct.len() > rows.len() / 32 + pair / 3 {
                    return None;
                }
            }
            place.push(*slot);
        }
        Some(Self { expectations: vec![0.0; distinct.len()], distinct, place, entries })
    }

    /// Sums each distinct row against `values`, and tells how many entries that took.
    pub fn sum(&mut self, rows: &Rows, values: &[f64]) -> usize {
        let chunk = chunk_of_states(self.distinct.len(), work(self.distinct.len(), self.entries));
        map_chunks(&mut self.expectations, chunk, |first, part| {
            for (expectation, &pair) in part.iter_mut().zip(&self.distinct[first..]) {
                *expectation = rows.row(pair as usize).expect(values, 0);
            }
        });
        self.entries
    }

    #[inline(always)]
    pub fn expectation(&self, pair: usize) -> f64 {
        self.expectations[self.place[pair] as usize]
    }
}

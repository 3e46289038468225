//! Numbers the distinct values of a column, however each is spelt.

use std::cmp::Ordering;
use std::collections::HashMap;

use essai_table::{bare_number, normalize};

/// The slots for short spellings.
const RECENT: usize = 64;

/// What equal labels share: `1`, `1.0` and `1,00` are one, and so are `Left` and `left`.
pub(super) fn key(label: &str) -> String {
    let word = || normalize(label).trim().to_lowercase();
    bare_number(label).map_or_else(word, |value| (value + 0.0).to_string())
}

#[derive(Default)]
pub(super) struct Labels {
    pub names: Vec<String>,
    /// Spellings of words that were taken as another's.
    pub merged: Vec<(String, u32)>,
    by_key: HashMap<String, u32>,
    by_spelling: HashMap<String, u32>,
    /// Short spellings, each packed into a number: looking here is faster than hashing.
    recent: Vec<(u64, u32)>,
}

impl Labels {
    #[inline]
    pub fn index(&mut self, spelling: &str) -> u32 {
        if spelling.len() >= size_of::<u64>() {
            return self.look_up(spelling);
        }
        let packed = spelling.bytes().fold(1, |bits, byte| bits << 8 | u64::from(byte));
        let slot = (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize % RECENT;
        if self.recent.get(slot).is_none_or(|known| known.0 != packed) {
            self.recent.resize(RECENT, (0, 0));
            self.recent[slot] = (packed, self.look_up(spelling));
        }
        self.recent[slot].1
    }

    fn look_up(&mut self, spelling: &str) -> u32 {
        if let Some(&index) = self.by_spelling.get(spelling) {
            return index;
        }
        let (key, is_number, next) =
            (key(spelling), bare_number(spelling).is_some(), self.names.len() as u32);
        let index = *self.by_key.entry(key.clone()).or_insert(next);
        if index == next {
            self.names.push(if is_number { key } else { spelling.to_owned() });
        } else if !is_number {
            self.merged.push((spelling.to_owned(), index));
        }
        self.by_spelling.insert(spelling.to_owned(), index);
        index
    }

    pub fn find(&self, spelling: &str) -> Option<u32> {
        self.by_key.get(&key(spelling)).copied()
    }

    /// The labels, numbers first and by value, and each old index's new one. Labels joined by `/`
    /// are sorted part by part.
    pub fn sorted(&self) -> (Vec<String>, Vec<u32>) {
        let rank = |part: &str| (bare_number(part).unwrap_or(f64::INFINITY), part.to_lowercase());
        let ranks: Vec<Vec<_>> =
            self.names.iter().map(|name| name.split('/').map(rank).collect()).collect();
        let mut order: Vec<usize> = (0..ranks.len()).collect();
        order.sort_by(|&a, &b| ranks[a].partial_cmp(&ranks[b]).unwrap_or(Ordering::Equal));
        let mut moved = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| moved[old] = new as u32);
        (order.iter().map(|&old| self.names[old].clone()).collect(), moved)
    }
}

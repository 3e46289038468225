//! Numbers the distinct values of a column, however each is spelt.

use std::cmp::Ordering;
use std::collections::HashMap;

use essai_table::{bare_number, normalize};

/// The slots for short spellings.
const RECENT: usize = 64;
/// The usual names of a control group or level.
const CONTROLS: [&str; 11] = [
    "baseline", "control", "ctrl", "placebo", "pre", "sal", "saline", "sham", "veh", "vehicle",
    "wt",
];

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

    /// The labels, numbers first and by value, and each old index's new one.
    pub fn sorted(&self) -> (Vec<String>, Vec<u32>) {
        self.sorted_by(|part| (bare_number(part).unwrap_or(f64::INFINITY), part.to_lowercase()))
    }

    /// The same for treatments, of which the first is the reference: a control comes first, and
    /// `3 mg` before `10 mg`.
    pub fn sorted_from_control(&self) -> (Vec<String>, Vec<u32>) {
        self.sorted_by(|part| {
            let part = part.to_lowercase();
            let (word, rest) = part.split_at(part.find(char::is_numeric).unwrap_or(part.len()));
            let digits = rest.split(|c: char| !c.is_numeric() && c != '.' && c != ',').next();
            let (word, size) = match bare_number(&part) {
                Some(number) => ("", Some(number)),
                None => (word, digits.and_then(bare_number)),
            };
            (!CONTROLS.contains(&&part[..]), word.to_owned(), size, part)
        })
    }

    /// Labels joined by `/` are ranked part by part.
    fn sorted_by<T: PartialOrd>(&self, rank: impl Fn(&str) -> T) -> (Vec<String>, Vec<u32>) {
        let ranks: Vec<Vec<_>> =
            self.names.iter().map(|name| name.split('/').map(&rank).collect()).collect();
        let mut order: Vec<usize> = (0..ranks.len()).collect();
        order.sort_by(|&a, &b| ranks[a].partial_cmp(&ranks[b]).unwrap_or(Ordering::Equal));
        let mut moved = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| moved[old] = new as u32);
        (order.iter().map(|&old| self.names[old].clone()).collect(), moved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_come_first_and_numbers_by_size() {
        let sorted = |names: &str| {
            let mut labels = Labels::default();
            names.split(';').for_each(|name| _ = labels.index(name));
            labels.sorted_from_control().0.join(";")
        };
        assert_eq!(sorted("0,5 mg/kg;10 mg/kg;3 mg/kg;Veh"), "Veh;0,5 mg/kg;3 mg/kg;10 mg/kg");
        assert_eq!(sorted("day 10;day 2;1;-1;é"), "-1;1;day 2;day 10;é");
        assert_eq!(sorted("a/post;sham/post;a/pre;sham/pre"), "sham/pre;sham/post;a/pre;a/post");
    }
}

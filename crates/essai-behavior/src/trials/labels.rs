//! Numbers the distinct values of a column, however each is spelt.

use std::collections::HashMap;

/// The value of a label that is a number, with either decimal mark.
pub(crate) fn number(label: &str) -> Option<f64> {
    label.replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

/// What equal labels share: `1`, `1.0` and `1,00` are one, and so are `Left` and `left`.
pub(super) fn key(label: &str) -> String {
    number(label).map_or_else(|| label.trim().to_lowercase(), |value| (value + 0.0).to_string())
}

#[derive(Default)]
pub(super) struct Labels {
    pub names: Vec<String>,
    /// Spellings of words that were taken as another's.
    pub merged: Vec<(String, u32)>,
    by_key: HashMap<String, u32>,
    by_spelling: HashMap<String, u32>,
    /// The first few spellings: comparing these is faster than hashing.
    common: Vec<(String, u32)>,
}

impl Labels {
    pub fn index(&mut self, spelling: &str) -> u32 {
        let common = self.common.iter().find(|(known, _)| known == spelling).map(|(_, at)| at);
        if let Some(&index) = common.or_else(|| self.by_spelling.get(spelling)) {
            return index;
        }
        let (key, is_number, next) =
            (key(spelling), number(spelling).is_some(), self.names.len() as u32);
        let index = *self.by_key.entry(key.clone()).or_insert(next);
        if index == next {
            self.names.push(if is_number { key } else { spelling.to_owned() });
        } else if !is_number {
            self.merged.push((spelling.to_owned(), index));
        }
        if self.common.len() < 4 {
            self.common.push((spelling.to_owned(), index));
        }
        self.by_spelling.insert(spelling.to_owned(), index);
        index
    }

    pub fn find(&self, spelling: &str) -> Option<u32> {
        self.by_key.get(&key(spelling)).copied()
    }

    /// The labels, numbers first and by value, and each old index's new one.
    pub fn sorted(&self) -> (Vec<String>, Vec<u32>) {
        let mut order: Vec<_> = (self.names.iter().enumerate())
            .map(|(at, name)| (number(name).unwrap_or(f64::INFINITY), name.to_lowercase(), at))
            .collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        let mut moved = vec![0; self.names.len()];
        order.iter().enumerate().for_each(|(new, entry)| moved[entry.2] = new as u32);
        (order.iter().map(|entry| self.names[entry.2].clone()).collect(), moved)
    }
}

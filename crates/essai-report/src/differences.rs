//! Each setting against its baseline, seed by seed.
//!
//! Runs with one seed share their random numbers, so much of the noise cancels in a difference.

use essai_sweep::{Record, value_text};

use crate::Estimate;
use crate::summary::{Factor, Summary};

/// The settings that others are compared with.
pub(crate) struct Baselines<'a> {
    summary: &'a Summary<'a>,
    /// By row. A baseline has none, nor has any row in a sweep of one seed.
    of: Vec<Option<usize>>,
}

impl<'a> Baselines<'a> {
    pub fn new(summary: &'a Summary<'a>) -> Self {
        let (manifest, mut of) = (summary.manifest, vec![None; summary.rows().len()]);
        let levels = &manifest.report.baseline;
        let groups = if manifest.seeds.len() < 2 {
            Vec::new()
        } else if levels.is_empty() {
            summary.results.contests()
        } else {
            let named: Vec<Factor> = levels.iter().map(|(key, _)| summary.factor(key)).collect();
            summary.group(summary.rows(), &summary.free_of(&named))
        };
        for rows in groups {
            let baseline = match levels.is_empty() {
                true => rows.iter().find(|row| summary.best.contains(row)).or(rows.first()),
                false => rows
                    .iter()
                    .find(|&&row| levels.iter().all(|it| manifest.has(row, &it.0, &it.1))),
            };
            for row in rows.iter().filter(|&row| Some(row) != baseline) {
                of[*row] = baseline.copied();
            }
        }
        Self { summary, of }
    }

    pub fn of(&self, row: usize) -> Option<usize> {
        self.of[row]
    }

    /// The runs of a row and of its baseline, for each seed that both finished.
    pub fn pairs(&self, row: usize) -> impl Iterator<Item = (&'a Record, &'a Record)> {
        let results = self.summary.results;
        let done =
            move |row| results.runs(row).map(|(_, run)| run.filter(|it| it.failure.is_none()));
        let pairs =
            self.of[row].into_iter().flat_map(move |baseline| done(row).zip(done(baseline)));
        pairs.filter_map(|(own, baseline)| own.zip(baseline))
    }

    /// The mean of a row's `metric` minus its baseline's.
    pub fn difference(&self, row: usize, metric: &str) -> Option<Estimate> {
        let gaps =
            self.pairs(row).filter_map(|it| Some(it.0.number(metric)? - it.1.number(metric)?));
        Estimate::of(&gaps.collect::<Vec<_>>())
    }

    /// Which settings are the baselines, in words.
    pub fn rule(&self) -> String {
        let levels = self.summary.manifest.report.baseline.iter();
        let levels: Vec<_> =
            levels.map(|(key, it)| format!("{key} = {}", value_text(it))).collect();
        match (levels.is_empty(), self.summary.best.is_empty()) {
            (false, _) => format!("the same setting with {}", levels.join(" and ")),
            (true, false) => "its best rival".to_owned(),
            (true, true) => "the first of its rivals".to_owned(),
        }
    }
}

//! Differences in a parameter between groups of subjects, and between levels within subjects.

use crate::{Fit, Free, Trials, stats};

/// With more groups or levels than this, each is compared with the first only.
const ALL_PAIRS_UP_TO: usize = 6;

/// A difference in one parameter. Intervals are not corrected for the number of contrasts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contrast {
    /// The parameter's name.
    pub parameter: String,
    /// Whether it is between two levels in the same subjects, and not between two groups.
    pub within_subjects: bool,
    /// The group or level that is subtracted.
    pub from: String,
    /// The group or level that it is subtracted from.
    pub to: String,
    /// The level at which groups are compared, or the group in which levels are.
    pub at: Option<String>,
    /// The difference.
    pub difference: f64,
    /// Its 95% interval.
    pub interval: (f64, f64),
    /// The two-sided p-value of a t test. A posterior has none.
    pub p: Option<f64>,
}

/// One free parameter in one group.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub group: usize,
    pub parameter: usize,
}

/// The pairs of cells that are worth comparing.
pub(crate) fn pairs(free: &[Free], groups: usize) -> Vec<(Cell, Cell)> {
    let earlier =
        |at: usize, count: usize| 0..if count <= ALL_PAIRS_UP_TO { at } else { at.min(1) };
    let mut pairs = Vec::new();
    for (parameter, own) in free.iter().enumerate() {
        let level = own.level.as_ref().map_or(0, |level| level.0);
        let levels = free.iter().filter(|other| other.name() == own.name()).count();
        for group in 0..groups.max(1) {
            let to = Cell { group, parameter };
            pairs.extend(
                earlier(level, levels)
                    .map(|other| (Cell { parameter: parameter - level + other, ..to }, to)),
            );
            pairs.extend(earlier(group, groups).map(|group| (Cell { group, ..to }, to)));
        }
    }
    pairs
}

impl Contrast {
    pub(crate) fn new(
        free: &[Free],
        groups: &[String],
        (from, to): (Cell, Cell),
        difference: f64,
        interval: (f64, f64),
        p: Option<f64>,
    ) -> Self {
        let within_subjects = from.group == to.group;
        let label = |cell: Cell, of_level: bool| match of_level {
            true => free[cell.parameter].level().map(str::to_owned),
            false => groups.get(cell.group).cloned(),
        };
        Self {
            parameter: free[to.parameter].name().to_owned(),
            from: label(from, within_subjects).unwrap_or_default(),
            to: label(to, within_subjects).unwrap_or_default(),
            at: label(to, !within_subjects),
            within_subjects,
            difference,
            interval,
            p,
        }
    }
}

impl Fit {
    /// Differences of mean estimates: Welch's t between groups, and a paired t between levels.
    ///
    /// `trials` are those that were fitted. A contrast with fewer than two subjects is left out.
    pub fn contrasts(&self, trials: &Trials) -> Vec<Contrast> {
        let values = |cell: Cell| {
            let members = self
                .subjects
                .iter()
                .zip(trials.subjects())
                .filter(move |(_, who)| who.group == cell.group);
            members.map(move |(fit, _)| {
                Some(fit.estimates[cell.parameter]).filter(|own| own.observed).map(|own| own.value)
            })
        };
        // The mean, its variance and the degrees of freedom.
        let summary = |sample: Vec<f64>| {
            let count = sample.len() as f64;
            [stats::mean(sample.iter().copied()), stats::variance(&sample) / count, count - 1.0]
        };
        let contrast = |(from, to): (Cell, Cell)| {
            let [difference, variance, freedom] = if from.group == to.group {
                summary(
                    values(to)
                        .zip(values(from))
                        .filter_map(|(to, from)| Some(to? - from?))
                        .collect(),
                )
            } else {
                let [a, b] = [from, to].map(|cell| summary(values(cell).flatten().collect()));
                [
                    b[0] - a[0],
                    a[1] + b[1],
                    (a[1] + b[1]).powi(2) / (a[1] * a[1] / a[2] + b[1] * b[1] / b[2]),
                ]
            };
            let (interval, p) = stats::student(difference, variance.sqrt(), freedom)?;
            Some(Contrast::new(
                &self.free,
                trials.groups(),
                (from, to),
                difference,
                interval,
                Some(p),
            ))
        };
        pairs(&self.free, trials.groups().len()).into_iter().filter_map(contrast).collect()
    }
}

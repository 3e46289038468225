//! Failed runs, gathered by cause.

use essai_sweep::Results;
use indexmap::IndexMap;

use crate::format::plural;

const MAX_CAUSES: usize = 20;
const RUNS_IN_TEXT: usize = 5;
const RUNS_KEPT: usize = 30;

/// The runs whose reasons differ at most in their numbers.
#[derive(Default)]
pub(crate) struct Cause<'a> {
    pub count: usize,
    /// The label and reason of the first few; never empty.
    runs: Vec<(String, &'a str)>,
}

impl Cause<'_> {
    /// The reason of the first run.
    pub fn reason(&self) -> &str {
        self.runs[0].1
    }

    /// The first few runs, each with its own reason if they are not all the same.
    pub fn runs(&self) -> impl Iterator<Item = String> {
        let alike = self.runs.iter().all(|run| run.1 == self.reason());
        let line = move |(label, reason): &(String, &str)| match alike {
            true => label.clone(),
            false => format!("{label}: {reason}"),
        };
        self.runs.iter().map(line)
    }
}

/// The reason of a failure without its numbers, which is the same for runs that failed alike.
pub fn cause_of(reason: &str) -> String {
    reason.replace(|c: char| c.is_ascii_digit() || ".-".contains(c), "")
}

/// The first causes along the grid, and how many runs failed of others.
pub(crate) fn causes(results: &Results) -> (Vec<Cause<'_>>, usize) {
    let (mut causes, mut others) = (IndexMap::<String, Cause>::new(), 0);
    let parts = results.with_reruns();
    for (part, (row, run)) in parts.flat_map(|part| part.finished().map(move |run| (part, run))) {
        let Some(reason) = &run.failure else { continue };
        let words = cause_of(reason);
        if causes.len() == MAX_CAUSES && !causes.contains_key(&words) {
            others += 1;
            continue;
        }
        let cause = causes.entry(words).or_default();
        cause.count += 1;
        if cause.count <= RUNS_KEPT {
            cause.runs.push((part.manifest().run_label(row, run.seed), reason));
        }
    }
    (causes.into_values().collect(), others)
}

/// The failed runs by cause, for a terminal. Empty if there are none.
pub fn failures_text(results: &Results) -> String {
    let (causes, others) = causes(results);
    let mut text = String::new();
    for cause in &causes {
        text += &format!("  {} failed: {}\n", plural(cause.count, "run"), cause.reason());
        text.extend(cause.runs().take(RUNS_IN_TEXT).map(|run| format!("    {run}\n")));
        if cause.count > RUNS_IN_TEXT {
            text += &format!("    and {} more\n", cause.count - RUNS_IN_TEXT);
        }
    }
    if others > 0 {
        text += &format!("  and {} for other reasons\n", plural(others, "run"));
    }
    text
}

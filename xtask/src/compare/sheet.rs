//! What the comparisons write: their own tables as they go, and one table of all their ratios.

use std::fmt::Arguments;
use std::io::{self, Write};

use crate::markdown::header;

/// Something that essai and a peer both do.
#[derive(Clone, Copy, PartialEq)]
pub struct Job {
    pub name: &'static str,
    pub peer: &'static str,
    /// How many times as fast as the peer we mean to be, in every case.
    pub target: f64,
}

pub struct Sheet {
    details: Box<dyn Write>,
    jobs: Vec<(Job, Vec<(String, f64)>)>,
}

impl Sheet {
    /// Each comparison's own tables go to `details`.
    pub fn new(details: impl Write + 'static) -> Self {
        Self { details: Box::new(details), jobs: Vec::new() }
    }

    /// For `writeln!`.
    pub fn write_fmt(&mut self, text: Arguments<'_>) -> io::Result<()> {
        self.details.write_fmt(text)
    }

    /// Starts one of a comparison's own tables.
    pub fn header(&mut self, columns: &[&str]) -> io::Result<()> {
        writeln!(self, "\n{}", header(columns))
    }

    /// Notes that essai was `ratio` times as fast as the peer.
    pub fn ratio(&mut self, job: Job, case: impl Into<String>, ratio: f64) {
        match self.jobs.iter_mut().find(|known| known.0 == job) {
            Some((_, cases)) => cases.push((case.into(), ratio)),
            None => self.jobs.push((job, vec![(case.into(), ratio)])),
        }
    }

    /// Prints the table of ratios, if there are any.
    pub fn print_summary(self) {
        if !self.jobs.is_empty() {
            println!("\n{}", self.summary());
        }
    }

    /// A row for each job, which names every case that missed the target.
    fn summary(mut self) -> String {
        let columns =
            ["Job", "Peer", "Cases", "Least", "Geometric mean", "Most", "Target", "Misses"];
        let mut table = header(&columns);
        for (Job { name, peer, target }, cases) in &mut self.jobs {
            cases.sort_by(|a, b| a.1.total_cmp(&b.1));
            let count = cases.len();
            let mean = (cases.iter().map(|case| case.1.ln()).sum::<f64>() / count as f64).exp();
            let [least, mean, most] = [cases[0].1, mean, cases[count - 1].1].map(rounded_down);
            let misses: Vec<String> = (cases.iter().filter(|case| case.1 < *target))
                .map(|(case, ratio)| format!("{case} ({})", rounded_down(*ratio)))
                .collect();
            let misses = match misses.len() {
                0 => "none".to_owned(),
                missed => format!("**{missed}**: {}", misses.join("; ")),
            };
            table += &format!(
                "\n| {name} | {peer} | {count} | {least} | {mean} | {most} | {target} | {misses} |"
            );
        }
        table
    }
}

/// Down, so that a miss never reads as its target.
fn rounded_down(ratio: f64) -> String {
    if ratio < 10.0 {
        format!("{:.1}", (10.0 * ratio).floor() / 10.0)
    } else {
        format!("{}", ratio.floor())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_miss_is_named_and_does_not_round_up_to_its_target() {
        let mut sheet = Sheet::new(io::sink());
        let [sort, add] = ["Sort", "Add"].map(|name| Job { name, peer: "Abacus", target: 2.0 });
        sheet.ratio(sort, "long", 32.5);
        sheet.ratio(add, "any", 2.0);
        sheet.ratio(sort, "short", 1.99);
        let summary = sheet.summary();
        let rows: Vec<&str> = summary.lines().skip(2).collect();
        let expected = [
            "| Sort | Abacus | 2 | 1.9 | 8.0 | 32 | 2 | **1**: short (1.9) |",
            "| Add | Abacus | 1 | 2.0 | 2.0 | 2.0 | 2 | none |",
        ];
        assert_eq!(rows, expected);
    }
}

//! Essai and its peers, timed side by side in one run. Each comparison prints Markdown tables.

mod approximate;
mod bag;
mod bandit;
mod features;
mod fit;
mod hjb;
mod learn;
mod localizer;
mod mdp;
mod resnet;
mod sweep;

use anyhow::{Result, bail};

/// A comparison gets the arguments after its name.
type Comparison = fn(&[String]) -> Result<()>;

const COMPARISONS: &[(&str, Comparison)] = &[
    ("approximate", approximate::run),
    ("bag", bag::run),
    ("bandit", bandit::run),
    ("features", features::run),
    ("fit", fit::run),
    ("hjb", hjb::run),
    ("learn", learn::run),
    ("localizer", localizer::run),
    ("mdp", mdp::run),
    ("resnet", resnet::run),
    ("sweep", sweep::run),
];

pub fn run(arguments: &[String]) -> Result<()> {
    if let Some((name, rest)) = arguments.split_first()
        && let Some((_, comparison)) = COMPARISONS.iter().find(|known| known.0 == name)
    {
        return comparison(rest);
    }
    let names: Vec<&str> = COMPARISONS.iter().map(|known| known.0).collect();
    bail!("name one comparison: {}", names.join(", "))
}

/// Takes `N` measurements in turn, `rounds` times, so that a busy spell slows them alike.
/// Returns the median of each.
fn medians<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let mut all = (0..rounds).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|k| {
        all.sort_by(|a, b| a[k].total_cmp(&b[k]));
        all[rounds / 2][k]
    }))
}

/// Starts a Markdown table.
fn print_header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

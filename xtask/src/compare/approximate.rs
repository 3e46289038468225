//! `essai approximate` beside NumPy, SciPy and HiGHS, as `benches/peers/approximate.py` uses them.

use anyhow::{Result, ensure};

use super::{Job, Sheet};
use crate::programs::{Essai, Python, json, number};

/// The model, its size, K, M, the degree, the fit and the iterations. K = 0 backs up every state.
type Case = (&'static str, usize, usize, usize, usize, &'static str, usize);

const CASES: [Case; 14] = [
    ("replacement", 0, 100, 10, 4, "squared", 20),
    ("replacement", 0, 10_000, 10, 4, "squared", 20),
    ("replacement", 0, 1000, 100, 12, "squared", 20),
    ("replacement", 0, 20_000, 1, 20, "squared", 20),
    ("replacement", 0, 1000, 10, 6, "absolute", 20),
    ("replacement", 0, 1000, 10, 6, "minimax", 20),
    ("chain-walk", 50, 5000, 10, 12, "squared", 50),
    ("chain-walk", 100_000, 5000, 10, 12, "squared", 20),
    ("chain-walk", 100_000, 5000, 10, 12, "squared", 100),
    ("garnet", 20_000, 2000, 10, 12, "squared", 20),
    ("chain-walk", 100_000, 0, 0, 12, "squared", 50),
    ("garnet", 20_000, 0, 0, 12, "squared", 50),
    ("chain-walk", 1000, 0, 0, 12, "absolute", 10),
    ("chain-walk", 1000, 0, 0, 12, "minimax", 10),
];
const JOB: Job = Job { name: "Approximate value iteration", peer: "NumPy, SciPy", target: 2.0 };
const SEEDS: usize = 7;

/// The mean, and the square of its standard error.
fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count / (count - 1.0))
}

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    ensure!(arguments.is_empty(), "usage: cargo xtask compare approximate");
    let essai = Essai::build()?;
    let python = Python::with("approximate", &["numpy", "scipy", "threadpoolctl"])?;
    writeln!(
        sheet,
        "One thread, milliseconds, the median of {SEEDS} seeds; the error is the mean ‖V* − V‖∞:"
    )?;
    sheet.header(&[
        "Model",
        "K",
        "M",
        "Degree",
        "Fit",
        "Fits",
        "Peer",
        "essai",
        "Ratio",
        "Peer's error",
        "Ours",
    ])?;
    let mut least = f64::INFINITY;
    for (model, size, samples, successors, degree, fit, iterations) in CASES {
        let mut flags = format!("--degree {degree} --fit {fit} --iterations {iterations}");
        let (mut name, mut draws) = (model.to_owned(), "all | exact".to_owned());
        if size > 0 {
            name += &format!(", {size} states");
        }
        // The peer draws the garnet, and saves it for essai.
        let input = if model == "garnet" { python.folder.join("garnet.npz") } else { model.into() };
        let size = ["--size".to_owned(), size.to_string()];
        if samples > 0 {
            flags += &format!(
                " --method fitted-value-iteration --samples {samples} --successors {successors}"
            );
            draws = format!("{samples} | {successors}");
        }
        let mut peer = python.script("approximate.py");
        peer.arg(&input).args(flags.split(' ')).args(&size);
        let peer = json(peer.args(["--seeds", &SEEDS.to_string()]))?;
        let (mut seconds, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        for seed in 0..SEEDS {
            let mut command = essai.single("approximate");
            command.arg(&input).args(size.iter().filter(|_| model == "chain-walk"));
            let run = json(command.args(flags.split(' ')).args([
                "--analysed",
                "1",
                "--effort",
                "0",
                "--seed",
                &seed.to_string(),
            ]))?;
            seconds.push(number(&run, "/timing/fit_seconds")?);
            ours.push(number(&run, "/metrics/value_error")?);
            theirs.push(number(&peer, &format!("/value_errors/{seed}"))?);
        }
        let [(our_error, ours), (their_error, theirs)] =
            [ours, theirs].map(|all| mean_and_variance(&all));
        ensure!(
            our_error <= their_error * (1.0 + 1e-6) + 4.0 * (ours + theirs).sqrt(),
            "less accurate on {flags}: {our_error} for {their_error}"
        );
        seconds.sort_by(f64::total_cmp);
        let (theirs, ours) = (1e3 * number(&peer, "/seconds")?, 1e3 * seconds[SEEDS / 2]);
        let ratio = theirs / ours;
        writeln!(
            sheet,
            "| {name} | {draws} | {degree} | {fit} | {iterations} | {theirs:.1} | {ours:.1} | {ratio:.1} | {their_error:.3} | {our_error:.3} |"
        )?;
        sheet.ratio(JOB, format!("{name}, K = {samples}, {fit}"), ratio);
        least = least.min(ratio);
    }
    writeln!(sheet, "\nLeast ratio {least:.1} (target 2).")?;
    Ok(())
}

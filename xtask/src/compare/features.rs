//! The kind `features` beside `benches/peers/features.py`, which is scikit-learn: 8 of the 64 pixels
//! of its digits, over five splits.

use anyhow::{Result, anyhow, ensure};

use super::Sheet;
use crate::programs::{Essai, Python, json, number};

const SPLITS: u32 = 5;
const TARGET: f64 = 92.5;

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    ensure!(arguments.is_empty(), "usage: cargo xtask compare features");
    let (essai, python) = (Essai::build()?, Python::with("features", &["scikit-learn"])?);
    let measure = |seed: u32| -> Result<[f64; 4]> {
        let (table, seed) = (python.folder.join(format!("digits-{seed}.csv")), seed.to_string());
        let peer =
            json(python.script("features.py").arg("--table").arg(&table).args(["--seed", &seed]))?;
        let ours =
            json(essai.single("features").arg(&table).args(["--budget", "8", "--seed", &seed]))?;
        let percent =
            |name: &str| number(&ours, &format!("/metrics/{name}_accuracy")).map(|x| 100.0 * x);
        Ok([
            percent("test")?,
            100.0 * number(&peer, "/test_accuracy")?,
            percent("subset")?,
            percent("all")?,
        ])
    };
    // Accuracy is what is compared, so the splits may share the machine.
    let rows: Vec<[f64; 4]> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..SPLITS).map(|seed| scope.spawn(move || measure(seed))).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().map_err(|_| anyhow!("a split panicked"))?)
            .collect::<Result<_>>()
    })?;

    writeln!(
        sheet,
        "\nTest accuracy in percent, from 8 pixels. The target for the agent is {TARGET}."
    )?;
    sheet.header(&[
        "Split",
        "Agent",
        "Greedy subset, SVM",
        "Greedy subset, essai",
        "All 64, essai",
    ])?;
    let mean: [f64; 4] =
        std::array::from_fn(|k| rows.iter().map(|row| row[k]).sum::<f64>() / f64::from(SPLITS));
    let names = (0..SPLITS).map(|seed| seed.to_string()).chain(["Mean".to_owned()]);
    for (name, [agent, svm, subset, all]) in names.zip(rows.into_iter().chain([mean])) {
        writeln!(sheet, "| {name} | {agent:.1} | {svm:.1} | {subset:.1} | {all:.1} |")?;
    }
    Ok(())
}

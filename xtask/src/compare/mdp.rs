//! `essai solve` beside the best of QuantEcon, mdpsolver, Storm and pymdptoolbox, as
//! `benches/peers/mdp.py` times them.

use anyhow::{Context, Result, ensure};

use super::{Job, Sheet};
use crate::measure::medians;
use crate::programs::{Essai, Python, json, number};

const JOB: Job =
    Job { name: "Solving an MDP", peer: "QuantEcon, mdpsolver, Storm, pymdptoolbox", target: 2.0 };
const FAMILIES: [&str; 6] = ["garnet", "maze", "forest", "chain", "inventory", "dense"];
const PACKAGES: [&str; 7] =
    ["numpy", "scipy", "threadpoolctl", "mdpsolver", "quantecon", "pymdptoolbox", "stormpy"];
const TOLERANCE: &str = "1e-6";
const USAGE: &str = "usage: cargo xtask compare mdp [FAMILY]... [--seed S] [--scale X] [--shuffle]";

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    let (named, flags) =
        arguments.split_at(arguments.iter().take_while(|a| !a.starts_with('-')).count());
    ensure!(
        named.iter().all(|name| FAMILIES.contains(&name.as_str())),
        "{USAGE}\nfamilies: {}",
        FAMILIES.join(", ")
    );
    let (essai, python) = (Essai::build()?, Python::with("mdp", &PACKAGES)?);
    let model = python.folder.join("model.npz");
    writeln!(sheet, "One thread, tolerance {TOLERANCE}, milliseconds; for essai the median of 5:")?;
    sheet.header(&["Family", "States", "Discount", "Best peer", "Its time", "essai", "Ratio"])?;
    let mut ratios = Vec::new();
    for family in
        FAMILIES.iter().filter(|family| named.is_empty() || named.contains(&family.to_string()))
    {
        let made = json(python.script("mdp.py").args(["make", family]).arg(&model).args(flags))
            .context(USAGE)?;
        for discount in ["0.99", "0.999"] {
            let mut peer = python.script("mdp.py");
            // A variant that has taken longer than the best so far cannot win, so it is stopped.
            peer.arg("time")
                .arg(&model)
                .args(["--gamma", discount, "--tol", TOLERANCE, "--cutoff", "1.2"]);
            let peers = json(&mut peer)?;
            let mut ours = essai.single("solve");
            ours.arg(&model).args(["--discount", discount, "--tolerance", TOLERANCE]);
            let [seconds] =
                medians(5, || Ok([number(&json(&mut ours)?, "/timing/solve_seconds")?]))?;
            let (theirs, best) =
                (number(&peers, "/best_seconds")?, peers["best_peer"].as_str().unwrap_or(""));
            let (states, ratio) = (&made["states"], theirs / seconds);
            let (theirs, ours) = (1e3 * theirs, 1e3 * seconds);
            writeln!(
                sheet,
                "| {family} | {states} | {discount} | {best} | {theirs:.1} | {ours:.1} | {ratio:.1} |"
            )?;
            sheet.ratio(JOB, format!("{family} at {discount}"), ratio);
            ratios.push(ratio);
        }
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    writeln!(sheet, "\nLeast ratio {least:.1} (target 2), geometric mean {mean:.1} (target 4).")?;
    Ok(())
}

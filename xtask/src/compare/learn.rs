//! The tabular learners beside `benches/peers/learn.py`, which is numba.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Job, Sheet};
use crate::measure::medians;
use crate::programs::{Essai, Python, json, number};

/// Each model of the peer's, its discount, the seeds to take the median of, and its job.
const MODELS: [(&str, &str, usize, &str); 3] = [
    ("lake", "0.99", 5, "Tabular learning, FrozenLake"),
    ("taxi", "0.99", 5, "Tabular learning, Taxi"),
    ("garnet", "0.9", 1, "Tabular learning, a large garnet"),
];
const AGENTS: [&str; 15] = [
    "td0",
    "td-lambda",
    "monte-carlo-evaluation",
    "monte-carlo",
    "sarsa",
    "expected-sarsa",
    "q-learning",
    "double-q-learning",
    "actor-critic",
    "reinforce",
    "certainty-equivalence",
    "dyna-q",
    "prioritised-sweeping",
    "r-max",
    "arbiter",
];
/// The agents from here on plan at every step, and take a tenth of the steps.
const FIRST_PLANNER: usize = 11;
const STEPS: usize = 4_000_000;

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    let known = |name: &String| MODELS.iter().any(|model| model.0 == name);
    ensure!(arguments.iter().all(known), "usage: cargo xtask compare learn [lake|taxi|garnet]...");
    let (essai, python) = (Essai::build()?, Python::with("numba", &["numba", "scipy"])?);
    let peer = || {
        let mut script = python.script("learn.py");
        script.env("NUMBA_CACHE_DIR", python.folder.join("cache"));
        script
    };
    let files = json(peer().arg("make").arg(&python.folder))?;
    writeln!(
        sheet,
        "One thread, default settings, nanoseconds a step with set-up. Target ratio: 2. Errors are \
         in percent of what acting at random loses."
    )?;
    for (model, discount, seeds, job) in MODELS {
        if !arguments.is_empty() && !arguments.iter().any(|name| name == model) {
            continue;
        }
        let file = files[model].as_str().context("the peer made no such model")?;
        // Seed by seed on both sides, so that a moment's disturbance cannot hit all of an agent's.
        let ours = |run: usize| {
            let (at, seed) = (run % AGENTS.len(), (run / AGENTS.len()).to_string());
            let steps = if at < FIRST_PLANNER { STEPS } else { STEPS / 10 }.to_string();
            let flags = [file, "--discount", discount, "--agent", AGENTS[at], "--steps", &steps];
            json(essai.single("learn").args(flags).args(["--seed", &seed]))
        };
        let runs = (0..AGENTS.len() * seeds).map(ours).collect::<Result<Vec<_>>>()?;
        let settings = runs.iter().map(|run| {
            let mut params = run["params"].clone();
            params["initial"] = run["metrics"]["initial_value"].clone();
            params
        });
        let theirs = json(peer().args(["time", model, &settings.collect::<Value>().to_string()]))?;
        let gap = number(&theirs, "/gap")?;
        sheet.header(&[model, "numba", "essai", "Ratio", "Error, numba", "Error, essai"])?;
        for (mut next, agent) in AGENTS.into_iter().enumerate() {
            let [numba, time, reference, error] = medians(seeds, || {
                let (ours, theirs) = (&runs[next], &theirs["runs"][next]);
                next += AGENTS.len();
                let error = number(ours, "/metrics/loss").or(number(ours, "/metrics/value_error"));
                Ok([
                    1e9 / number(theirs, "/steps_per_second")?,
                    1e9 / number(ours, "/timing/steps_per_second")?,
                    100.0 * number(theirs, "/error")? / gap,
                    100.0 * error? / gap,
                ])
            })?;
            let ratio = numba / time;
            writeln!(
                sheet,
                "| {agent} | {numba:.1} | {time:.1} | {ratio:.1} | {reference:.1} | {error:.1} |"
            )?;
            sheet.ratio(Job { name: job, peer: "numba", target: 2.0 }, agent, ratio);
            // Between seeds, the errors of the noisiest agents vary by this much.
            let allowed = 0.5 * error.max(reference) + 3.0;
            ensure!((error - reference).abs() <= allowed, "the errors of {agent} differ");
        }
    }
    Ok(())
}

//! What a run costs in a sweep, beside `benches/peers/sweep.py`, which is Optuna's journal storage.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Job, Sheet};
use crate::measure::{Usage, medians, usage};
use crate::programs::{Essai, Python, json, number};

const JOB: Job = Job { name: "A sweep's overhead", peer: "Optuna", target: 20.0 };
const SPACE: &str = "search.space = { x = { from = -10, to = 10 }, y = { from = -10, to = 10 } }";
/// Optuna's cost a run is steady, so it gets fewer runs than would take it minutes.
const PEER_RUNS: usize = 1000;
const RUNS: usize = 10_000;
const ADAPTIVE_RUNS: usize = 300;

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    ensure!(arguments.len() < 2, "usage: cargo xtask compare sweep [RUNS]");
    let most: usize = arguments.first().map_or(Ok(1_000_000), |text| text.parse())?;
    let (idle, python) =
        (Essai::example("essai-cli", "idle")?, Python::with("optuna", &["optuna"])?);
    let lab = Lab { idle, folder: &python.folder };
    let peer = |sampler: &str, runs: usize| {
        let told =
            json(python.script("sweep.py").args([sampler, &runs.to_string()]).arg(lab.folder))?;
        anyhow::Ok(number(&told, "/seconds")? / runs as f64)
    };
    let drawn =
        |method: &str, runs| format!("search.method = '{method}'\nsearch.trials = {runs}\n{SPACE}");
    let saving = |pack: bool| format!("pack = {pack}\nparams.table = true\n{}", grid(RUNS));
    let sweeps = [
        ("Random search", drawn("random", RUNS), RUNS),
        ("A grid", grid(RUNS), RUNS),
        ("Seeds of one setting", format!("seeds = {RUNS}"), RUNS),
        ("A grid whose runs each save a table, packed", saving(true), RUNS),
        ("The same, in a folder each", saving(false), RUNS),
        ("TPE", drawn("tpe", ADAPTIVE_RUNS), ADAPTIVE_RUNS),
    ];
    let [random, tpe, ours @ ..]: [f64; 8] = medians(3, || {
        let mut seconds = [0.0; 8];
        (seconds[0], seconds[1]) = (peer("random", PEER_RUNS)?, peer("tpe", ADAPTIVE_RUNS)?);
        for ((_, config, runs), seconds) in sweeps.iter().zip(&mut seconds[2..]) {
            *seconds = lab.sweep_afresh(config)?.seconds / *runs as f64;
        }
        Ok(seconds)
    })?;
    writeln!(
        sheet,
        "\nMicroseconds a trivial run, on one thread, median of 3. Ours is the whole command, with \
         its checks, tables and page; Optuna's is `optimize` alone. Target ratio: 20."
    )?;
    sheet.header(&["Sweep", "Runs", "Optuna", "essai", "Ratio"])?;
    for ((name, _, runs), (ours, theirs)) in
        sweeps.iter().zip(ours.into_iter().zip([random; 5].into_iter().chain([tpe])))
    {
        sheet.ratio(JOB, *name, theirs / ours);
        writeln!(
            sheet,
            "| {name} | {runs} | {:.0} | {:.1} | {:.0} |",
            1e6 * theirs,
            1e6 * ours,
            theirs / ours
        )?;
    }

    writeln!(
        sheet,
        "\nA grid of one seed, on one thread. Targets at a million: 1000 MB, and a page of 5 MB."
    )?;
    sheet.header(&["Runs", "Sweep, s", "Again, s", "Report, s", "Most memory, MB", "Page, MB"])?;
    for runs in [most / 10, most] {
        let steps =
            [lab.sweep_afresh(&grid(runs))?, lab.sweep()?, lab.time(&["report", "results"])?];
        let [first, again, report] = steps.each_ref().map(|step| step.seconds);
        let memory = steps.iter().map(|step| step.megabytes).fold(f64::NAN, f64::max);
        let page = fs::metadata(lab.folder.join("results/idle/report.html"))?.len() as f64 / 1e6;
        writeln!(
            sheet,
            "| {runs} | {first:.2} | {again:.2} | {report:.2} | {memory:.0} | {page:.2} |"
        )?;
    }
    Ok(fs::remove_dir_all(lab.folder.join("results"))?)
}

fn grid(runs: usize) -> String {
    let axis = |count: usize| format!("{{ from = -10, to = 10, count = {count} }}");
    format!("grid = {{ x = {}, y = {} }}", axis(runs / 100), axis(100))
}

struct Lab<'a> {
    idle: Essai,
    folder: &'a Path,
}

impl Lab<'_> {
    fn sweep_afresh(&self, config: &str) -> Result<Usage> {
        let results = self.folder.join("results");
        if results.exists() {
            fs::remove_dir_all(results)?;
        }
        fs::write(self.folder.join("idle.toml"), format!("kind = 'idle'\n{config}"))?;
        self.sweep()
    }

    fn sweep(&self) -> Result<Usage> {
        self.time(&["sweep", "idle.toml", "--threads", "1"])
    }

    fn time(&self, arguments: &[&str]) -> Result<Usage> {
        usage(self.idle.command().args(arguments).current_dir(self.folder))
    }
}

//! What a run costs in a sweep, beside `benches/peers/sweep.py`, which is Optuna's journal storage.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::{medians, print_header};
use crate::programs::{Essai, Python, json, number};

const SPACE: &str = "search.space = { x = { from = -10, to = 10 }, y = { from = -10, to = 10 } }";
/// Optuna's cost a run is steady, so it gets fewer runs than would take it minutes.
const PEER_RUNS: usize = 1000;
const RUNS: usize = 10_000;
const ADAPTIVE_RUNS: usize = 300;

pub fn run(arguments: &[String]) -> Result<()> {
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
        ("TPE, beside Optuna's", drawn("tpe", ADAPTIVE_RUNS), ADAPTIVE_RUNS),
    ];
    let [random, tpe, ours @ ..]: [f64; 8] = medians(3, || {
        let mut seconds = [0.0; 8];
        (seconds[0], seconds[1]) = (peer("random", PEER_RUNS)?, peer("tpe", ADAPTIVE_RUNS)?);
        for ((_, config, runs), seconds) in sweeps.iter().zip(&mut seconds[2..]) {
            *seconds = lab.sweep_afresh(config)?.0 / *runs as f64;
        }
        Ok(seconds)
    })?;
    println!(
        "\nMicroseconds a trivial run, on one thread, median of 3. Ours is the whole command, with \
         its checks, tables and page; Optuna's is `optimize` alone. Target ratio: 20."
    );
    print_header(&["Sweep", "Runs", "Optuna", "essai", "Ratio"]);
    for ((name, _, runs), (ours, theirs)) in
        sweeps.iter().zip(ours.into_iter().zip([random; 5].into_iter().chain([tpe])))
    {
        println!(
            "| {name} | {runs} | {:.0} | {:.1} | {:.0} |",
            1e6 * theirs,
            1e6 * ours,
            theirs / ours
        );
    }

    println!(
        "\nA grid of one seed, on one thread. Targets at a million: 1000 MB, and a page of 5 MB."
    );
    print_header(&["Runs", "Sweep, s", "Again, s", "Report, s", "Most memory, MB", "Page, MB"]);
    for runs in [most / 10, most] {
        let steps =
            [lab.sweep_afresh(&grid(runs))?, lab.sweep()?, lab.time(&["report", "results"])?];
        let [first, again, report] = steps.map(|step| step.0);
        let memory = steps.iter().map(|step| step.1).fold(f64::NAN, f64::max);
        let page = fs::metadata(lab.folder.join("results/idle/report.html"))?.len() as f64 / 1e6;
        println!("| {runs} | {first:.2} | {again:.2} | {report:.2} | {memory:.0} | {page:.2} |");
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
    fn sweep_afresh(&self, config: &str) -> Result<(f64, f64)> {
        let results = self.folder.join("results");
        if results.exists() {
            fs::remove_dir_all(results)?;
        }
        fs::write(self.folder.join("idle.toml"), format!("kind = 'idle'\n{config}"))?;
        self.sweep()
    }

    fn sweep(&self) -> Result<(f64, f64)> {
        self.time(&["sweep", "idle.toml", "--threads", "1"])
    }

    /// The seconds that a command takes, and its peak memory in MB if the system tells it.
    fn time(&self, arguments: &[&str]) -> Result<(f64, f64)> {
        let mut command = self.idle.command();
        command.args(arguments).current_dir(self.folder).stderr(Stdio::piped());
        let start = Instant::now();
        let ended = command.output()?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(ended.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ended.stderr));
        let printed = String::from_utf8(ended.stdout)?;
        let kib = printed
            .split_once("VmHWM:")
            .and_then(|it| it.1.split_whitespace().next()?.parse().ok());
        Ok((seconds, kib.unwrap_or(f64::NAN) * 1024.0 / 1e6))
    }
}

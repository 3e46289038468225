//! `essai sweep`: check every config, run what is missing, report.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::ArgMatches;
use essai_report::{Report, counts_text, failures_text, plural, write_index};
use essai_sweep::{Config, Ending, Event, Flag, Plan, Registry, Session, Store, Sweep};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console::{self, Meter};
use crate::{Exit, arguments};

const INTERRUPTED: u8 = 130;
const RESUME: &str = "Finished runs are stored; run the same command again to resume.";
/// Past this many, failures are only counted until the end.
const FAILURES_TOLD: usize = 20;

pub fn run(registry: &Registry, matches: &ArgMatches) -> Result<(), Exit> {
    let paths: Vec<PathBuf> = matches.get_many("configs").into_iter().flatten().cloned().collect();
    let flags: Vec<Flag> = matches.get_many("set").into_iter().flatten().cloned().collect();
    let out: &PathBuf = matches.get_one("out").expect("it has a default");

    let configs = Config::read_all(&paths, registry, &flags)?;
    let session = Session::new(arguments::threads(matches))?;
    let mut plans = Vec::new();
    for config in &configs {
        let folder = out.join(config.name());
        Store::ensure_usable(&folder)?;
        plans.push((session.plan(config)?, folder));
        for flag in flags.iter().filter(|flag| !config.has_key(flag)) {
            console::tell(&format!(
                "{}: its kind has no such key, so {} is left out",
                config.name(),
                flag.typed
            ));
        }
    }
    if matches.get_flag("dry-run") {
        return plans.iter().try_for_each(|(plan, folder)| dry_run(plan, folder));
    }

    let interrupted = catch_interrupts().map_err(Exit::failed)?;
    let sweeps = plans.into_iter().map(|(plan, folder)| Sweep::begin(plan, &folder));
    let sweeps: Vec<Sweep> = sweeps.collect::<Result<_, _>>()?;
    // If this process is killed, an earlier sweep's tables must not be left to pass for its own.
    for sweep in sweeps.iter().filter(|sweep| sweep.replaces_another() && sweep.missing() > 0) {
        Report::new(&sweep.results()?).write(sweep.folder())?;
    }
    let ending = execute(&session, &sweeps, &interrupted)?;
    if ending == Ending::Stopped {
        console::tell(&format!("Interrupted. {RESUME}"));
    }
    let mut failed = 0;
    for sweep in &sweeps {
        failed += report(sweep, ending)?;
    }
    match write_index(out).map_err(Exit::failed)? {
        Some(index) if sweeps.len() > 1 => {
            console::print(&format!("All reports: {}\n", index.display()))?
        }
        Some(_) => {}
        None => console::tell(&format!(
            "{} is not essai's, and is left as it is",
            out.join("index.html").display()
        )),
    }
    match (ending, failed) {
        (Ending::Stopped, _) => Err(Exit { status: INTERRUPTED, message: String::new() }),
        (_, 0) => Ok(()),
        _ => Err(Exit::failed(format!(
            "{} failed; the next sweep retries what failed",
            plural(failed, "run")
        ))),
    }
}

fn dry_run(plan: &Plan, folder: &Path) -> Result<(), Exit> {
    let manifest = plan.manifest();
    let (settings, seeds) = (manifest.rows.len(), manifest.seeds.len());
    console::print(&format!(
        "{}: {} ({} x {}), {} to do, into {}\n",
        manifest.name,
        plural(settings * seeds, "run"),
        plural(settings, "setting"),
        plural(seeds, "seed"),
        plan.missing_from(folder)?,
        folder.display()
    ))
}

/// The first signal sets the flag. A second ends the process at once, which the store survives.
fn catch_interrupts() -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            INTERRUPTED.into(),
            Arc::clone(&flag),
        )?;
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}

fn execute(session: &Session, sweeps: &[Sweep], interrupted: &AtomicBool) -> Result<Ending, Exit> {
    let mut todo = sweeps.iter().filter(|sweep| sweep.missing() > 0).peekable();
    if todo.peek().is_none() {
        return Ok(Ending::Finished);
    }
    for sweep in todo {
        let name = &sweep.manifest().name;
        console::tell(&format!("{name}: {} to do", plural(sweep.missing(), "run")));
        if sweep.damaged() > 0 {
            let records = plural(sweep.damaged(), "torn or damaged record");
            console::tell(&format!("{name}: ignoring {records} in the store; all others are kept"));
        }
    }
    let (mut meter, mut failed) = (Meter::new(), 0);
    let ending = session.run(sweeps, |event| {
        match event {
            Event::Tick(progress) => {
                let failures =
                    if failed > 0 { format!(", {failed} failed") } else { String::new() };
                let doing = format!("{}/{} runs{failures}", progress.finished, progress.total);
                meter.update(progress.fraction, &doing);
            }
            Event::Failed { run, reason } => {
                failed += 1;
                if failed <= FAILURES_TOLD {
                    meter.tell(&format!("{run} failed: {reason}"));
                }
            }
            _ => {}
        }
        if interrupted.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    ending.map_err(|error| Exit::failed(format!("cannot store a result: {error}\n{RESUME}")))
}

/// Writes a sweep's tables and page, prints its summary, and counts its failed runs.
fn report(sweep: &Sweep, ending: Ending) -> Result<usize, Exit> {
    let results = sweep.results().map_err(Exit::failed)?;
    let (report, counts) = (Report::new(&results), results.counts());
    let page = report.write(sweep.folder()).map_err(Exit::failed)?;
    let name = &sweep.manifest().name;
    let body = match (sweep.missing(), ending) {
        (0, _) => {
            format!("nothing to do, {} already done\n{}", plural(counts.done, "run"), report.text())
        }
        (_, Ending::Stopped) => format!("{}\n", counts_text(counts)),
        _ => format!("{}\n{}{}", counts_text(counts), report.text(), failures_text(&results)),
    };
    console::print(&format!("{name}: {body}  report: {}\n\n", page.display()))?;
    Ok(counts.failed)
}

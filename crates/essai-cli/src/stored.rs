//! `essai status` and `essai report`: what a store holds, running nothing.

use std::fs;
use std::path::{Path, PathBuf};

use essai_report::{Report, counts_text, failures_text, plural, write_index};
use essai_sweep::{Error, Results, Session, Store};

use crate::{Exit, console};

const PENDING_LISTED: usize = 5;

pub fn status(folder: &Path) -> Result<(), Exit> {
    visit_all(&sweeps_in(folder)?, status_of)
}

fn status_of(folder: &Path) -> Result<(), Exit> {
    let results = Results::open(folder)?;
    let (manifest, counts) = (results.manifest(), results.counts());
    let mut text =
        format!("{}: {}\n{}", manifest.name, counts_text(counts), failures_text(&results));
    if counts.pending > 0 {
        text += &format!(
            "  {} pending; sweep the config again to resume\n",
            plural(counts.pending, "run")
        );
        let runs =
            (0..manifest.rows.len()).flat_map(|row| results.runs(row).map(move |run| (row, run)));
        for (row, (seed, _)) in runs.filter(|(_, run)| run.1.is_none()).take(PENDING_LISTED) {
            text += &format!("    {}\n", manifest.run_label(row, seed));
        }
        if counts.pending > PENDING_LISTED {
            text += &format!("    and {} more\n", counts.pending - PENDING_LISTED);
        }
    }
    text.extend(cautions(&results)?.iter().map(|caution| format!("  {caution}\n")));
    console::print(&text)
}

fn report_of(folder: &Path) -> Result<(), Exit> {
    let results = Results::open(folder)?;
    let cautions = cautions(&results)?;
    let warnings: String = cautions.iter().map(|caution| format!("  {caution}\n")).collect();
    let report = Report::new(&results).with_cautions(cautions);
    let page = report.write(folder).map_err(Exit::failed)?;
    let (name, counts) = (&results.manifest().name, counts_text(results.counts()));
    console::print(&format!(
        "{name}: {counts}\n{}{warnings}  report: {}\n\n",
        report.text(),
        page.display()
    ))
}

pub fn report(folder: &Path) -> Result<(), Exit> {
    let reported = visit_all(&sweeps_in(folder)?, report_of);
    // A folder that was copied elsewhere must not leave an index among its new neighbours.
    let parent = folder.join("..");
    if !Store::exists(folder) {
        write_index(folder).map_err(Exit::failed)?;
    } else if parent.join("index.html").exists() {
        write_index(&parent).map_err(Exit::failed)?;
    }
    reported
}

/// Goes on past a sweep that cannot be read, and gives all the errors at the end.
fn visit_all(sweeps: &[PathBuf], visit: fn(&Path) -> Result<(), Exit>) -> Result<(), Exit> {
    let errors = sweeps.iter().filter_map(|folder| visit(folder).err());
    errors.reduce(|all, next| all.and(&format!("\n{}", next.message))).map_or(Ok(()), Err)
}

/// `folder` if it holds a sweep, or else those in it that do.
fn sweeps_in(folder: &Path) -> Result<Vec<PathBuf>, Exit> {
    if Store::exists(folder) {
        return Ok(vec![folder.to_owned()]);
    }
    let entries = fs::read_dir(folder).map_err(Error::io(folder))?.flatten();
    let mut sweeps: Vec<_> =
        entries.map(|entry| entry.path()).filter(|it| Store::exists(it)).collect();
    sweeps.sort();
    if sweeps.is_empty() {
        return Err(Exit::usage(format!(
            "{}: holds no sweep, nor does a folder in it",
            folder.display()
        )));
    }
    Ok(sweeps)
}

/// Why stored results are not what a sweep would give now.
fn cautions(results: &Results) -> Result<Vec<String>, Error> {
    let manifest = results.manifest();
    let changed = manifest.changed_files().into_iter().map(|file| {
        format!(
            "Stale: {} has changed since this sweep. Sweep again to update.",
            file.path.display()
        )
    });
    let mut cautions: Vec<String> = changed.collect();
    if manifest.build != Session::build()? {
        let build = manifest.build.short();
        cautions.push(format!(
            "Stale: another build ({build}) made these results. Sweep again to update."
        ));
    }
    if results.damaged() > 0 && results.counts().pending > 0 {
        cautions.push(format!(
            "Ignored {} in the store.",
            plural(results.damaged(), "torn or damaged record")
        ));
    }
    Ok(cautions)
}

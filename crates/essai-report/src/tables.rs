//! The CSV files of a sweep.

use std::io;

use essai_sweep::table::{CsvWriter, Field};
use essai_sweep::{Numbers, Record, value_text};
use serde_json::Value;

use crate::summary::Summary;

/// One row a run: parameters, seed, status and metrics. Nothing here depends on the clock.
pub(crate) fn runs(summary: &Summary) -> io::Result<Vec<u8>> {
    by_run(summary, summary.metrics.iter().copied().collect(), |run| &run.metrics)
}

pub(crate) fn timings(summary: &Summary) -> io::Result<Vec<u8>> {
    by_run(summary, summary.timings.iter().copied().collect(), |run| &run.timing)
}

/// One row a setting: its runs by state, and each metric's mean and interval.
pub(crate) fn summary(summary: &Summary) -> io::Result<Vec<u8>> {
    let ends = ["mean", "ci_low", "ci_high"];
    let figures = summary.metrics.iter().flat_map(|name| ends.map(|end| format!("{name}_{end}")));
    let header =
        ["done", "failed", "pending", "best"].map(str::to_owned).into_iter().chain(figures);
    write(summary, header.collect(), |row, add| {
        let counts = summary.results.row_counts(row);
        let counts =
            [counts.done, counts.failed, counts.pending].map(|n| Field::Integer(n as i128));
        let best = if summary.best.contains(&row) { "true" } else { "false" };
        let figures = summary.metrics.iter().flat_map(|name| {
            let estimate = summary.estimate(row, name);
            let (low, high) = estimate.and_then(|estimate| estimate.interval()).unzip();
            [estimate.map(|estimate| estimate.mean), low, high].map(number)
        });
        add(counts.into_iter().chain([best.into()]).chain(figures).collect())
    })
}

/// One row for each table or file that a run saved.
pub(crate) fn files(summary: &Summary) -> io::Result<Vec<u8>> {
    write(summary, ["seed", "file", "path"].map(str::to_owned).into(), |row, add| {
        let mut files =
            summary.results.done(row).flat_map(|run| run.files.iter().map(|path| (run.seed, path)));
        files.try_for_each(|(seed, path)| {
            let name = path.rsplit('/').next().unwrap_or(path);
            add(vec![Field::Integer(seed.into()), name.into(), path.as_str().into()])
        })
    })
}

/// One row for each failed run.
pub(crate) fn failures(summary: &Summary) -> io::Result<Vec<u8>> {
    write(summary, ["seed", "reason"].map(str::to_owned).into(), |row, add| {
        let mut failed = summary
            .results
            .runs(row)
            .filter_map(|(seed, run)| Some((seed, run?.failure.as_deref()?)));
        failed.try_for_each(|(seed, reason)| add(vec![Field::Integer(seed.into()), reason.into()]))
    })
}

fn by_run(summary: &Summary, names: Vec<&str>, of: fn(&Record) -> &Numbers) -> io::Result<Vec<u8>> {
    let header = ["seed", "status"].iter().chain(&names).map(|&name| name.to_owned());
    write(summary, header.collect(), |row, add| {
        summary.results.runs(row).try_for_each(|(seed, run)| {
            let status = match run {
                Some(run) if run.failure.is_none() => "done",
                Some(_) => "failed",
                None => "pending",
            };
            let figures = names.iter().map(|name| number(run.and_then(|run| of(run).get(name))));
            add([Field::Integer(seed.into()), status.into()].into_iter().chain(figures).collect())
        })
    })
}

type AddLine<'a> = dyn FnMut(Vec<Field>) -> io::Result<()> + 'a;

/// A table whose lines each start with a setting's case and parameters. `lines` adds the rest.
fn write(
    summary: &Summary,
    header: Vec<String>,
    lines: impl Fn(usize, &mut AddLine) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let manifest = summary.manifest;
    let case = (!manifest.cases.is_empty()).then(|| "case".to_owned());
    let keys = manifest.parameters.iter().map(|parameter| parameter.name.clone());
    let mut names: Vec<String> = case.into_iter().chain(keys).collect();
    for name in header {
        names.push(if names.contains(&name) { format!("{name}_result") } else { name });
    }
    let texts: Vec<Vec<Field>> =
        manifest.parameters.iter().map(|it| it.values.iter().map(parameter).collect()).collect();

    let mut bytes = Vec::new();
    let mut csv = CsvWriter::new(&mut bytes);
    csv.row(names.iter().map(|name| name.as_str().into()))?;
    for row in summary.rows() {
        let values =
            manifest.rows[row].values.iter().zip(&texts).map(|(&at, texts)| &texts[at as usize]);
        let start: Vec<Field> =
            manifest.case(row).map(Field::from).into_iter().chain(values.cloned()).collect();
        lines(row, &mut |rest| csv.row(start.iter().cloned().chain(rest)))?;
    }
    csv.finish()?;
    Ok(bytes)
}

fn number(value: Option<f64>) -> Field<'static> {
    value.map_or(Field::Empty, Field::Number)
}

fn parameter(value: &Value) -> Field<'_> {
    match value {
        Value::Null => Field::Empty,
        Value::String(text) => text.as_str().into(),
        Value::Number(exact) => {
            exact.as_i128().map_or_else(|| number(exact.as_f64()), Field::Integer)
        }
        Value::Array(items) if items.len() == 1 => parameter(&items[0]),
        other => Field::Text(value_text(other).into()),
    }
}

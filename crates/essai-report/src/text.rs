//! Reports for a terminal.

use essai_sweep::figure::{Cell, Listing};
use essai_sweep::{Error, Figure};

use crate::differences::Baselines;
use crate::format::{self, clipped, plural};
use crate::summary::Summary;

const MAX_ROWS: usize = 40;
/// Of a search, whose other trials are of little interest.
const MAX_TRIALS: usize = 10;
const MAX_HEADLINES: usize = 5;

/// `text` with its control characters, but for line breaks, made harmless to a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

pub(crate) fn sweep(summary: &Summary) -> String {
    let searched = !summary.drawn_keys().is_empty();
    let rows = summary.shown_rows(if searched { MAX_TRIALS } else { MAX_ROWS });
    let baselines = (!summary.manifest.report.baseline.is_empty()).then(|| Baselines::new(summary));
    let mut text = settings(summary, &rows, summary, baselines.as_ref());
    text.extend(summary.best_rule().map(|rule| format!("  best: {rule}\n")));
    text.extend(summary.why_no_best().map(|why| format!("  {why}\n")));
    text.extend(baselines.map(|it| format!("  difference: from {}, seed by seed\n", it.rule())));
    if let Some(refused) =
        summary.manifest.search.as_ref().map(|it| it.refused).filter(|&it| it > 0)
    {
        text += &format!(
            "  {} did not pass the checks, and others were drawn\n",
            plural(refused, "setting")
        );
    }
    if let Some(winners) = summary.winners() {
        let rows: Vec<usize> = winners.rows().take(MAX_ROWS).collect();
        text += "  The best, rerun on fresh seeds so that the choice does not flatter it:\n";
        text += &settings(&winners, &rows, summary, None);
    }
    text
}

/// A table of these `rows`, with the metrics that `whole` tabulates.
fn settings(
    summary: &Summary,
    rows: &[usize],
    whole: &Summary,
    baselines: Option<&Baselines>,
) -> String {
    let mut columns = Vec::new();
    let mut add = |name: &str, right: bool, cell: &dyn Fn(usize) -> Option<String>| {
        let cells = rows.iter().map(|&row| cell(row).unwrap_or_else(|| "-".to_owned()));
        columns.push(Column { right, cells: [name.to_owned()].into_iter().chain(cells).collect() });
    };
    for &factor in &summary.factors {
        add(summary.factor_name(factor), false, &|row| Some(summary.level_text(row, factor)));
    }
    let seeds = summary.manifest.seeds.len();
    add("seeds", true, &|row| Some(format!("{}/{seeds}", summary.results.row_counts(row).done)));
    for metric in whole.tabulated(MAX_HEADLINES) {
        add(&metric.name, true, &|row| {
            Some(format::estimate_text(summary.estimate(row, &metric.name)?, metric.percent))
        });
        if let Some(baselines) = baselines {
            add("difference", true, &|row| {
                Some(format::estimate_text(
                    baselines.difference(row, &metric.name)?,
                    metric.percent,
                ))
            });
        }
        for (_, figures) in summary.published_for(&metric.name) {
            add("published", true, &|row| Some(format::value(*figures.get(&row)?, metric.percent)));
        }
    }
    add("", false, &|row| Some(if summary.best.contains(&row) { "best" } else { "" }.to_owned()));

    let mut text = align(&columns);
    if summary.rows().len() > rows.len() {
        let file = if std::ptr::eq(summary, whole) { "summary.csv" } else { "winners.csv" };
        text += &format!("  and {} more in {file}\n", summary.rows().len() - rows.len());
    }
    text
}

pub(crate) fn single(summary: &Summary) -> Result<String, Error> {
    let mut text = String::new();
    for run in summary.results.done(0) {
        run.notes.iter().for_each(|note| text += &format!("{note}\n"));
        for figure in summary.results.figures(run)? {
            if let Figure::Listing(listing) = figure {
                text += &format!("\n{}\n{}", listing.title, self::listing(&listing));
            }
        }
        let metrics = run.metrics.iter().map(|(name, value)| match summary.metric(name).percent {
            true => (name.to_owned(), format::value(value, true)),
            false => (name.to_owned(), format::significant(value, 8)),
        });
        let timings =
            run.timing.iter().map(|(name, value)| (name.to_owned(), format::significant(value, 3)));
        let (names, values) = metrics.chain(timings).unzip();
        text += "\n";
        text += &align(&[names, values].map(|cells| Column { right: false, cells }));
    }
    Ok(text.trim_start_matches('\n').to_owned())
}

fn listing(listing: &Listing) -> String {
    let column = |(at, name): (usize, &String)| {
        let cells = listing.rows.iter().filter_map(|row| row.get(at));
        let right = cells.clone().any(|cell| matches!(cell, Cell::Number(_)));
        Column { right, cells: [name.clone()].into_iter().chain(cells.map(cell_text)).collect() }
    };
    let mut text = align(&listing.header.iter().enumerate().map(column).collect::<Vec<_>>());
    if listing.omitted > 0 {
        text += &format!("  and {}\n", plural(listing.omitted, "more row"));
    }
    text
}

pub(crate) fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Number(value) => format::significant(*value, 6),
        Cell::Text(text) => clipped(text, 200),
    }
}

struct Column {
    right: bool,
    cells: Vec<String>,
}

fn align(columns: &[Column]) -> String {
    let mut lines = vec![String::new(); columns.first().map_or(0, |column| column.cells.len())];
    for Column { right, cells } in columns {
        let cells: Vec<_> =
            cells.iter().map(|cell| clipped(cell, 60).replace(['\n', '\t'], " ")).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line +=
                &if *right { format!("  {cell:>width$}") } else { format!("  {cell:<width$}") };
        }
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

//! Curves of behaviour, as figures and as a table.

use essai_behavior::{Curve, Curves, Dataset, Marker};
use essai_sweep::{Lines, Outcome, Series, Table, number_text};

use super::cells;

pub const X_LABEL: &str = "trial in block";

/// `curve` as a series with its band, named by its condition and `source`.
pub fn series(curve: &Curve, source: &str) -> Series {
    let name: Vec<&str> = [curve.condition.as_deref().unwrap_or(""), source]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    let band = curve.points.iter().map(|point| point.interval.unwrap_or((point.mean, point.mean)));
    Series::new(name.join(", "), curve.points.iter().map(|point| (point.trial, point.mean)))
        .band(band)
}

pub fn note_wins(data: &Dataset, outcome: &mut Outcome) {
    outcome.note(format!("A win is a reward above {}.", number_text(data.win_above())));
}

/// Adds a figure for each marker, and the table `curves`. Each source has a name.
///
/// Several sources share a figure for each condition; a single one has all conditions in one.
pub fn add(sources: &[(&str, &Curves)], outcome: &mut Outcome) {
    let mut rows = Vec::new();
    for marker in Marker::ALL {
        let title = ["Performance", "Win-shift", "Lose-shift"][marker as usize];
        let mut figures: Vec<Lines> = Vec::new();
        for (source, curve) in sources
            .iter()
            .flat_map(|&(name, curves)| curves.get(marker).iter().map(move |curve| (name, curve)))
        {
            let (title, name) = match (&curve.condition, sources.len()) {
                (_, 1) => (title.to_owned(), ""),
                (Some(condition), _) => (format!("{title}: {condition}"), source),
                (None, _) => (title.to_owned(), source),
            };
            match figures.iter_mut().find(|figure| figure.title == title) {
                Some(figure) => figure.series.push(series(curve, name)),
                None => figures.push(
                    Lines::new(title, X_LABEL, "share of trials")
                        .with(series(curve, name))
                        .percent(),
                ),
            }
            rows.extend(curve.points.iter().map(|point| (source, marker, curve, point)));
        }
        figures.into_iter().for_each(|figure| _ = outcome.figure(figure));
    }
    outcome.table(
        Table::new("curves")
            .column("source", cells(&rows, |row| row.0.to_owned()))
            .column("marker", cells(&rows, |row| row.1.name().to_owned()))
            .column("condition", cells(&rows, |row| row.2.condition.clone().unwrap_or_default()))
            .column("trial", cells(&rows, |row| row.3.trial))
            .column("mean", cells(&rows, |row| row.3.mean))
            .column(
                "low",
                cells(&rows, |row| row.3.interval.map_or(f64::NAN, |interval| interval.0)),
            )
            .column(
                "high",
                cells(&rows, |row| row.3.interval.map_or(f64::NAN, |interval| interval.1)),
            )
            .column("subjects", cells(&rows, |row| row.3.subjects)),
    );
}

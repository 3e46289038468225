//! The headline metrics over two swept keys, as heat maps.

use std::collections::HashMap;

use essai_sweep::{Heatmap, Metric};
use maud::{Markup, html};

use super::headlines::{heading, titled};
use super::{panel, panels};
use crate::draw::heatmap;
use crate::format::significant;
use crate::summary::{Factor, Summary};

const MAX_METRICS: usize = 4;
const MAX_PANELS: usize = 12;
/// The cells of all the maps together, which keeps them under a megabyte.
const MAX_CELLS: usize = 50_000;

pub(super) fn section(summary: &Summary) -> Markup {
    let Some([along, down]) = keys(summary) else { return html! {} };
    let others = summary.free_of(&[Factor::Key(along), Factor::Key(down)]);
    let mut groups = summary.group(summary.rows(), &others);
    let all = groups.len();
    groups.sort_by_key(|rows| !rows.iter().any(|row| summary.best.contains(row)));
    groups.truncate(MAX_PANELS);
    groups.sort();

    let (mut cells, mut drawn, mut cut) = (0, Vec::new(), groups.len() < all);
    for metric in summary.headlines.iter().take(MAX_METRICS) {
        let maps = groups.iter().map(|rows| (rows[0], map(summary, rows, [along, down], metric)));
        let fitting = maps.take_while(|(_, map)| {
            cells += map.values.len();
            cells <= MAX_CELLS
        });
        let maps: Vec<_> = fitting.collect();
        cut |= maps.len() < groups.len();
        let scale = heatmap::scale(maps.iter().map(|(_, map)| map));
        let draw = |(row, map): &(usize, Heatmap)| match all {
            1 => titled(metric, &heatmap::draw(map, scale)),
            _ => panel(&summary.describe(*row, &others), &heatmap::draw(map, scale)),
        };
        drawn.push((metric, maps.iter().map(draw).collect::<Vec<_>>()));
    }
    html! {
        @if all == 1 && !drawn.is_empty() {
            (panels(&drawn.iter().flat_map(|it| it.1.clone()).collect::<Vec<_>>()))
        } @else {
            @for (metric, own) in drawn.iter().filter(|it| !it.1.is_empty()) { (heading(metric)) (panels(own)) }
        }
        @if cut && !drawn.is_empty() { p.small { "Some maps are left out; summary.csv has every setting." } }
    }
}

/// The parameters that run along and down: the config's, or the two axes with the most values.
fn keys(summary: &Summary) -> Option<[usize; 2]> {
    let manifest = summary.manifest;
    if !summary.drawn_keys().is_empty() {
        return None;
    }
    let size = |at: usize| manifest.parameters[at].values.len();
    let names = manifest.report.heatmap.as_ref().unwrap_or(&manifest.axes);
    let axes = names.iter().filter(|key| manifest.axes.contains(key));
    let mut axes: Vec<usize> = axes.filter_map(|key| manifest.parameter(key)).collect();
    axes.retain(|&at| size(at) > 1);
    if manifest.report.heatmap.is_none() {
        axes.sort_by_key(|&at| std::cmp::Reverse(size(at)));
    }
    let along = *axes.first()?;
    let free = summary.free_of(&[Factor::Key(along)]);
    Some([along, axes.into_iter().find(|&at| free.contains(&Factor::Key(at)))?])
}

fn map(summary: &Summary, rows: &[usize], keys: [usize; 2], metric: &Metric) -> Heatmap {
    let [(along, column_of), (down, line_of)] = keys.map(|at| {
        let factor = Factor::Key(at);
        let levels = summary.group(rows.iter().copied(), &[factor]);
        let name = |row: usize| match summary.manifest.value(row, at).as_f64() {
            Some(number) => significant(number, 4),
            None => summary.level_text(row, factor),
        };
        let mut names: Vec<String> = levels.iter().map(|rows| name(rows[0])).collect();
        if names.windows(2).any(|pair| pair[0] == pair[1]) {
            names = levels.iter().map(|rows| summary.level_text(rows[0], factor)).collect();
        }
        let level = move |row: usize| summary.manifest.rows[row].values[at];
        let places: HashMap<u32, usize> = levels.iter().map(|it| level(it[0])).zip(0..).collect();
        (names, move |row: usize| places[&level(row)])
    });
    // A check may rewrite its keys until they no longer form a grid.
    let size = along.len().saturating_mul(down.len());
    let mut values = vec![f64::NAN; if size <= rows.len().max(MAX_CELLS) { size } else { 0 }];
    for &row in rows {
        if let Some(cell) = values.get_mut(line_of(row) * along.len() + column_of(row)) {
            *cell = summary.mean(row, &metric.name);
        }
    }
    let name = |at: usize| summary.factor_name(Factor::Key(at)).replace('_', " ");
    let mut map = Heatmap::new("", metric.name.replace('_', " "), along.len(), values);
    map.percent = metric.percent;
    if !map.values.is_empty() {
        map = map.x_axis(name(keys[0]), along).y_axis(name(keys[1]), down);
    }
    map.thin();
    map
}

//! Grids of coloured cells. Cells of one colour share a path, which keeps large maps small.

use std::fmt::Write;

use essai_sweep::Heatmap;
use maud::{Markup, html};

use super::{Rgb, extent};
use crate::format::{self, clipped};

const LEVELS: usize = 48;
/// Up to this many cells, each shows its value when pointed at.
const TITLED_CELLS: usize = 400;
/// Up to this many cells a side, values are printed in them; glyphs up to the next.
const NUMBERED_SIDE: usize = 10;
const GLYPH_SIDE: usize = 48;
const SEQUENTIAL: [Rgb; 5] = [
    Rgb(255, 252, 224),
    Rgb(190, 230, 180),
    Rgb(88, 190, 192),
    Rgb(36, 134, 186),
    Rgb(38, 72, 160),
];
const DIVERGING: [Rgb; 5] = [
    Rgb(33, 102, 172),
    Rgb(146, 197, 222),
    Rgb(250, 250, 248),
    Rgb(244, 165, 130),
    Rgb(178, 24, 43),
];

/// The colour scale that `maps` share.
pub(crate) fn scale<'a>(mut maps: impl Iterator<Item = &'a Heatmap> + Clone) -> (f64, f64) {
    let ends = maps.clone().flat_map(|map| match map.scale {
        Some((low, high)) => vec![low, high],
        None => map.values.clone(),
    });
    let (low, high) = extent(ends).unwrap_or((0.0, 1.0));
    let size = low.abs().max(high.abs());
    if maps.any(|map| map.diverging && map.scale.is_none()) { (-size, size) } else { (low, high) }
}

pub(crate) fn draw(map: &Heatmap, (low, high): (f64, f64)) -> Markup {
    let (rows, columns) = (map.rows, map.columns);
    let stops = if map.diverging { &DIVERGING } else { &SEQUENTIAL };
    let level = |cell: usize| {
        let share = if high > low { (map.values[cell] - low) / (high - low) } else { 0.5 };
        let level = (share.clamp(0.0, 1.0) * LEVELS as f64).round() as usize;
        (!map.values[cell].is_nan()).then_some(level)
    };
    let is_dark = |cell| level(cell).map(|level| colour(stops, level)).is_some_and(|it| it.1 < 150);
    let value = |value: f64| match map.percent {
        _ if value.abs() < 1e-5 * (high - low) => "0".to_owned(),
        true => format!("{}%", format::significant(100.0 * value, 3)),
        false => format::significant(value, 3),
    };
    let side = rows.max(columns);
    let texts: Vec<String> = match map.glyphs.is_empty() {
        false if side <= GLYPH_SIDE => map.glyphs.chars().map(String::from).collect(),
        true if side <= NUMBERED_SIDE && map.walls.is_empty() => map
            .values
            .iter()
            .map(|&it| if it.is_nan() { String::new() } else { value(it) })
            .collect(),
        _ => Vec::new(),
    };
    // A digit is about 0.6 of its size wide, and a cell 100.
    let widest = texts.iter().map(String::len).max().unwrap_or(0).max(1);
    let text_size = if map.glyphs.is_empty() { (145 / widest).min(27) } else { 70 };

    // In cells: the size of a name, and the room that the names and labels take.
    let font = side as f64 / 27.0;
    let longest = |names: &[String]| {
        names.iter().map(|it| it.chars().count().min(18)).max().unwrap_or(0) as f64
    };
    let upright = longest(&map.column_names) * 0.6 * font > 1.0;
    let room = |names: f64, label: &str| font * (names + if label.is_empty() { 0.0 } else { 1.8 });
    let left = room(0.6 * longest(&map.row_names) + 0.4, &map.y_label);
    let names_below = if upright {
        0.6 * longest(&map.column_names) + 0.4
    } else {
        1.4 * longest(&map.column_names).min(1.0)
    };
    let below = room(names_below, &map.x_label);
    let (width, height) = (columns as f64, rows as f64);
    let every = (1.15 * font).ceil() as usize;
    let at = |x: f64, y: f64, turn: bool| {
        format!(
            "translate({x:.2} {y:.2}) scale({:.5}) rotate({})",
            font / 100.0,
            if turn { -90 } else { 0 }
        )
    };
    let name =
        |names: &[String], at: usize| names.get(at).map_or(at.to_string(), |it| clipped(it, 18));

    html! {
        svg.heatmap role="img" aria-label=(map.label) viewBox=(format!("{:.2} 0 {:.2} {:.2}", -left, width + left, height + below)) {
            g shape-rendering="crispEdges" {
                rect width=(columns) height=(rows) fill="#e4e6ea" {}
                @for (level, path) in paths(rows, columns, LEVELS + 1, level).iter().enumerate() {
                    @if !path.is_empty() { path stroke=(colour(stops, level)) d=(path) {} }
                }
                @if let Some(first) = map.walls.first().filter(|row| !row.is_empty()) {
                    @let (across, down) = (first.len(), map.walls.len());
                    @let wall = |cell: usize| (map.walls[cell / across].as_bytes()[cell % across] == b'#').then_some(0);
                    path stroke="#23272f" d=(paths(down, across, 1, wall)[0])
                        transform=(format!("scale({} {})", width / across as f64, height / down as f64)) {}
                }
            }
            // Browsers misplace text whose font is less than a few units high, so it is scaled down.
            g transform="scale(.01)" font-size=(text_size) text-anchor="middle" {
                @for (cell, text) in texts.iter().enumerate().filter(|(_, text)| !text.trim().is_empty()) {
                    text.light[is_dark(cell)] x=(cell % columns * 100 + 50) y=(cell / columns * 100 + 50) { (text) }
                }
            }
            g.names font-size="100" text-anchor="middle" {
                @for row in (0..map.row_names.len()).step_by(every.max(1)) {
                    text text-anchor="end" transform=(at(-0.4 * font, row as f64 + 0.5, false)) { (name(&map.row_names, row)) }
                }
                @for column in (0..map.column_names.len()).step_by(every.max(1)) {
                    @let y = height + font * if upright { 0.4 } else { 0.8 };
                    text text-anchor=[upright.then_some("end")] transform=(at(column as f64 + 0.5, y, upright)) {
                        (name(&map.column_names, column))
                    }
                }
                text transform=(at(width / 2.0, height + below - 0.7 * font, false)) { (map.x_label) }
                text transform=(at(0.7 * font - left, height / 2.0, true)) { (map.y_label) }
            }
            @if rows * columns <= TITLED_CELLS {
                g fill="transparent" {
                    @for cell in (0..rows * columns).filter(|&cell| level(cell).is_some()) {
                        @let (row, column) = (cell / columns, cell % columns);
                        rect x=(column) y=(row) width="1" height="1" {
                            title { (name(&map.row_names, row)) ", " (name(&map.column_names, column)) ": " (value(map.values[cell])) }
                        }
                    }
                }
            }
        }
        p.scale {
            (value(low))
            i style={ "background:linear-gradient(90deg," (stops.map(|stop| stop.to_string()).join(",")) ")" } {}
            (value(high)) " · " (map.label)
        }
    }
}

fn colour(stops: &[Rgb; 5], level: usize) -> Rgb {
    let place = level as f64 / LEVELS as f64 * 4.0;
    let at = (place as usize).min(3);
    let mix = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * (place - at as f64)) as u8
    };
    let (from, to) = (stops[at], stops[at + 1]);
    Rgb(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// For each level, a path of unit-wide strokes along the runs of cells that have it.
fn paths(
    rows: usize,
    columns: usize,
    levels: usize,
    level: impl Fn(usize) -> Option<usize>,
) -> Vec<String> {
    let mut paths = vec![String::new(); levels];
    for row in 0..rows {
        let cells: Vec<_> = (0..columns).map(|column| level(row * columns + column)).collect();
        let mut column = 0;
        for run in cells.chunk_by(|a, b| a == b) {
            if let Some(level) = run[0] {
                let _ = write!(paths[level], "M{column} {row}.5h{}", run.len());
            }
            column += run.len();
        }
    }
    paths
}

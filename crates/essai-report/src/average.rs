//! The figures of a setting's seeds, as one figure.

use essai_sweep::{Bars, Heatmap, Lines, Series};
use indexmap::IndexMap;

use crate::Estimate;

const MAX_CURVE_POINTS: usize = 400;
const MAX_POOLED_POINTS: usize = 2000;

/// Each series averaged over the seeds that have it, with its 95% band. On a log axis the
/// logarithms are averaged, so that the band stays above zero.
pub(crate) fn series(seeds: &[&Lines]) -> Vec<Series> {
    let log_y = seeds.iter().any(|lines| lines.log_y);
    let mut by_name: IndexMap<&str, Vec<&Series>> = IndexMap::new();
    for series in seeds.iter().flat_map(|lines| &lines.series) {
        by_name.entry(&series.name).or_default().push(series);
    }
    let merge = |seeds: Vec<&Series>| match seeds[..] {
        [only] => only.clone(),
        // Seeds that agree, as on a deterministic problem, keep their own band.
        [first, ..] if seeds.iter().all(|other| other.x == first.x && other.y == first.y) => {
            first.clone()
        }
        [first, ..] if first.points_only => pool(&seeds),
        _ if log_y => {
            let logs: Vec<_> =
                seeds.iter().map(|&series| mapped(series.clone(), f64::ln)).collect();
            mapped(mean_curve(&logs.iter().collect::<Vec<_>>()), f64::exp)
        }
        _ => mean_curve(&seeds),
    };
    by_name.into_values().map(merge).collect()
}

fn mapped(mut series: Series, map: fn(f64) -> f64) -> Series {
    for value in series.y.iter_mut().chain(&mut series.low).chain(&mut series.high) {
        *value = map(*value);
    }
    series
}

fn pool(seeds: &[&Series]) -> Series {
    let points =
        seeds.iter().flat_map(|series| series.x.iter().copied().zip(series.y.iter().copied()));
    let stride = points.clone().count().div_ceil(MAX_POOLED_POINTS).max(1);
    Series::new(&seeds[0].name, points.step_by(stride)).points_only()
}

/// Where the seeds' points differ, each is interpolated within its own range.
fn mean_curve(seeds: &[&Series]) -> Series {
    let shared = seeds.iter().all(|series| series.x == seeds[0].x);
    let x = if shared { seeds[0].x.clone() } else { all_x(seeds) };
    let estimate = |(at, &x): (usize, &f64)| {
        let values =
            seeds.iter().map(|series| if shared { series.y[at] } else { value_at(series, x) });
        Estimate::of(&values.filter(|value| value.is_finite()).collect::<Vec<_>>())
    };
    let estimates: Vec<_> = x.iter().enumerate().map(estimate).collect();
    let means = estimates.iter().map(|each| each.map_or(f64::NAN, |each| each.mean));
    let band = estimates
        .iter()
        .map(|each| each.and_then(Estimate::interval).unwrap_or((f64::NAN, f64::NAN)));
    Series::new(&seeds[0].name, x.into_iter().zip(means)).band(band)
}

fn all_x(seeds: &[&Series]) -> Vec<f64> {
    let mut all: Vec<f64> = seeds.iter().flat_map(|series| &series.x).copied().collect();
    all.retain(|x| x.is_finite());
    all.sort_by(f64::total_cmp);
    all.dedup();
    let stride = all.len().div_ceil(MAX_CURVE_POINTS);
    (0..all.len()).filter(|at| at % stride == 0 || at + 1 == all.len()).map(|at| all[at]).collect()
}

fn value_at(Series { x: xs, y: ys, .. }: &Series, x: f64) -> f64 {
    match xs.partition_point(|&other| other < x) {
        at if at == xs.len() => f64::NAN,
        at if xs[at] == x => ys[at],
        0 => f64::NAN,
        at => ys[at - 1] + (ys[at] - ys[at - 1]) * (x - xs[at - 1]) / (xs[at] - xs[at - 1]),
    }
}

/// Each category with its mean over seeds.
pub(crate) fn bars(seeds: &[&Bars]) -> Vec<(String, Estimate)> {
    let mut by_name: IndexMap<&str, Vec<f64>> = IndexMap::new();
    for (name, &value) in seeds.iter().flat_map(|bars| bars.names.iter().zip(&bars.values)) {
        by_name.entry(name).or_default().extend((!value.is_nan()).then_some(value));
    }
    let shares = seeds.iter().any(|bars| bars.shares);
    let estimate = |(name, mut values): (&str, Vec<f64>)| {
        if shares && values.len() < seeds.len() {
            values.resize(seeds.len(), 0.0);
        }
        Some((name.to_owned(), Estimate::of(&values)?))
    };
    let mut bars: Vec<_> = by_name.into_iter().filter_map(estimate).collect();
    if shares {
        bars.sort_by(|a, b| b.1.mean.total_cmp(&a.1.mean));
    }
    bars
}

/// The mean of each cell, and its commonest glyph. Where the seeds' grids or walls differ, a mean
/// would mislead, so this is the first seed's alone and the flag is false.
pub(crate) fn heatmap(seeds: &[&Heatmap]) -> (Heatmap, bool) {
    let mut mean = seeds[0].clone();
    let alike = |map: &&Heatmap| {
        (map.rows, map.columns, &map.walls, &map.row_names, &map.column_names)
            == (mean.rows, mean.columns, &mean.walls, &mean.row_names, &mean.column_names)
    };
    if !seeds.iter().all(alike) {
        return (mean, false);
    }
    for (cell, value) in mean.values.iter_mut().enumerate() {
        let known: Vec<f64> =
            seeds.iter().map(|map| map.values[cell]).filter(|it| !it.is_nan()).collect();
        *value = known.iter().sum::<f64>() / known.len() as f64;
    }
    let glyphs: Vec<Vec<char>> = seeds.iter().map(|map| map.glyphs.chars().collect()).collect();
    let commonest = |cell: usize| {
        let votes = glyphs.iter().filter_map(|seed| seed.get(cell).copied());
        votes.clone().rev().max_by_key(|&glyph| votes.clone().filter(|&it| it == glyph).count())
    };
    mean.glyphs = (0..glyphs[0].len()).filter_map(commonest).collect();
    (mean, true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_on_different_points_are_interpolated_within_their_range() {
        let curve = |points: &[(f64, f64)]| Lines::new("", "", "").line("a", points.to_vec());
        let (short, long) =
            (curve(&[(0.0, 0.0), (2.0, 2.0)]), curve(&[(0.0, 2.0), (1.0, 3.0), (3.0, 5.0)]));
        let mean = &series(&[&short, &long])[0];
        assert_eq!(
            (&mean.x[..], &mean.y[..]),
            (&[0.0, 1.0, 2.0, 3.0][..], &[1.0, 2.0, 3.0, 5.0][..])
        );
        assert!(mean.low[2] < 3.0 && mean.low[3].is_nan());
    }

    #[test]
    fn a_log_axis_gets_the_geometric_mean() {
        let curve = |y: f64| Lines::new("", "", "").line("a", [(0.0, y)]).log_y();
        let mean = &series(&[&curve(1.0), &curve(100.0)])[0];
        assert!((mean.y[0] - 10.0).abs() < 1e-12 && mean.low[0] > 0.0);
    }

    #[test]
    fn a_missing_share_is_zero_but_a_missing_value_is_unknown() {
        let seeds =
            [Bars::new("", "", [("IL", 0.2), ("IR", 0.8)]), Bars::new("", "", [("IR", 1.0)])];
        let means = |seeds: &[Bars; 2]| -> Vec<_> {
            bars(&seeds.each_ref()).into_iter().map(|(name, it)| (name, it.mean)).collect()
        };
        assert_eq!(means(&seeds), [("IL".to_owned(), 0.2), ("IR".to_owned(), 0.9)]);
        assert_eq!(
            means(&seeds.map(Bars::shares)),
            [("IR".to_owned(), 0.9), ("IL".to_owned(), 0.1)]
        );
    }

    #[test]
    fn cells_are_averaged_over_the_seeds_that_have_them() {
        let map = |values: [f64; 2], glyphs: &str| {
            Heatmap::new("", "", 2, values.into()).glyphs(glyphs.chars())
        };
        let seeds = [map([1.0, f64::NAN], "<^"), map([2.0, 4.0], ">^"), map([3.0, 6.0], ">v")];
        let (mean, averaged) = heatmap(&seeds.each_ref());
        assert_eq!((&mean.values[..], &mean.glyphs[..], averaged), (&[2.0, 5.0][..], ">^", true));
    }
}

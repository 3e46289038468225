//! One type for linear and log axes, so that a chart is written once.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use super::svg::{FONT, width};
use crate::format::significant;

const MAX_TICKS: usize = 7;

#[derive(Clone, Debug)]
pub(super) struct Axis {
    log: bool,
    percent: bool,
    /// Whether its ticks get names, which are not ours to write, in place of numbers.
    named: bool,
    /// The ends, after any logarithm.
    span: Range<f64>,
    ticks: Vec<f64>,
}

impl Axis {
    /// An axis that holds `low..=high`, with a margin.
    pub fn new((low, high): (f64, f64), log: bool, percent: bool) -> Self {
        let place = |value: f64| if log { value.log10() } else { value.clamp(-1e300, 1e300) };
        let (low, high) = (place(low), place(high));
        let size = low.abs().max(high.abs());
        let margin = match high - low {
            width if width > 1e-9 * size && width > 1e-300 => 0.04 * width,
            _ if log || size < 1e-300 => 0.5,
            _ => 0.1 * size,
        };
        let span = low - margin..high + margin;
        let ticks = if log { log_ticks(&span) } else { linear_ticks(span.clone()) };
        Self { log, percent, named: false, span, ticks }
    }

    /// An axis of `count` equal slots, around 0, 1 and so on. Every `stride`-th has a tick.
    pub fn slots(count: usize, stride: usize) -> Self {
        let ticks = (0..count).step_by(stride).map(|at| at as f64).collect();
        Self { log: false, percent: false, named: true, span: -0.5..count as f64 - 0.5, ticks }
    }

    /// Marks these values instead, if they are few and far enough apart to label.
    pub fn marking(mut self, values: &[f64]) -> Self {
        let is_round = |&value: &f64| {
            let label = self.label(value);
            label.len() <= 6 && label.parse() == Ok(value)
        };
        let gap = 0.09 * self.length();
        let apart = values.windows(2).all(|pair| self.place(pair[1]) - self.place(pair[0]) >= gap);
        if apart && !values.is_empty() && values.iter().all(is_round) {
            self.ticks = values.to_vec();
        }
        self
    }

    /// Drops every other tick until their labels stay apart along `room`.
    pub fn within(mut self, room: f64) -> Self {
        let touch = |axis: &Self, pair: &[f64]| {
            let apart = room * (axis.place(pair[1]) - axis.place(pair[0])) / axis.length();
            apart < (axis.label_width(pair[0]) + axis.label_width(pair[1]) + FONT) / 2.0
        };
        while self.ticks.len() > 2 && self.ticks.windows(2).any(|pair| touch(&self, pair)) {
            self.ticks = self.ticks.into_iter().step_by(2).collect();
        }
        self
    }

    pub fn label(&self, value: f64) -> String {
        let digits = if self.log { 3 } else { 11 };
        let is_vast = self.range().start <= -1e6 || self.range().end >= 1e6;
        match value.abs() {
            _ if self.named => String::new(),
            _ if self.percent => format!("{}%", significant(100.0 * value, digits)),
            size if size >= 1e5 && is_vast && value % 1e4 == 0.0 => format!("{value:e}"),
            _ => significant(value, digits),
        }
    }

    fn label_width(&self, value: f64) -> f64 {
        width(&self.label(value), FONT)
    }

    pub fn widest_label(&self) -> f64 {
        self.ticks.iter().map(|&tick| self.label_width(tick)).fold(0.0, f64::max)
    }

    /// How far the last label reaches past the end of an axis that is `room` long.
    pub fn overhang(&self, room: f64) -> f64 {
        let past = |&tick: &f64| self.label_width(tick) / 2.0 - room * (1.0 - self.share(tick));
        self.ticks.last().map_or(0.0, past)
    }

    /// How far along `value` lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (self.place(value) - self.span.start) / self.length()
    }

    /// The value that is drawn a `share` of the way from `from` to `to`.
    pub fn between(&self, from: f64, to: f64, share: f64) -> f64 {
        let placed = self.place(from) + share * (self.place(to) - self.place(from));
        if self.log { 10f64.powf(placed) } else { placed }
    }

    pub fn length(&self) -> f64 {
        self.span.end - self.span.start
    }

    pub fn holds(&self, value: f64) -> bool {
        self.span.contains(&self.place(value))
    }

    fn place(&self, value: f64) -> f64 {
        if self.log { value.max(f64::MIN_POSITIVE).log10() } else { value }
    }
}

fn linear_ticks(span: Range<f64>) -> Vec<f64> {
    // Plotters gives no ticks for a very narrow range, so it is asked in units of the width.
    let power = (span.end - span.start).log10().floor() as i32;
    let unit = 10f64.powi(power);
    let ticks = RangedCoordf64::from(span.start / unit..span.end / unit).key_points(MAX_TICKS);
    ticks.iter().filter_map(|tick| format!("{tick:.3}e{power}").parse().ok()).collect()
}

fn log_ticks(span: &Range<f64>) -> Vec<f64> {
    let (first, last) = (span.start.floor() as i32, span.end.ceil() as i32);
    let within = |steps: &[u8], stride: i32| -> Vec<f64> {
        let decades = (first..=last).filter(|decade| decade % stride == 0);
        let ticks =
            decades.flat_map(|decade| steps.iter().map(move |step| format!("{step}e{decade}")));
        ticks
            .filter_map(|text| text.parse().ok())
            .filter(|tick: &f64| span.contains(&tick.log10()))
            .collect()
    };
    let choices =
        [within(&[1], 1 + (last - first - 1) / (MAX_TICKS as i32 + 1)), within(&[1, 2, 5], 1)];
    let fallback = || linear_ticks(10f64.powf(span.start)..10f64.powf(span.end));
    choices.into_iter().find(|ticks| ticks.len() >= 3).unwrap_or_else(fallback)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        let placed = self.place(*value).clamp(self.span.start, self.span.end);
        RangedCoordf64::from(self.span.clone()).map(&placed, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        let value = |placed: f64| if self.log { 10f64.powf(placed) } else { placed };
        value(self.span.start)..value(self.span.end)
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.label(*value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_gets_a_few_distinct_labels() {
        let linear = [
            (0.0, 0.0),
            (5.0, 5.0),
            (-1e308, 1e308),
            (1e-200, 3e-200),
            (1e6, 1e6 + 0.01),
            (0.1, 0.7),
        ];
        let log = [(1.0, 1.0), (1e-300, 1e300), (2.0, 3.0), (1e-4, 0.1), (3.0, 80.0)];
        let axes = linear
            .map(|it| Axis::new(it, false, false))
            .into_iter()
            .chain(log.map(|it| Axis::new(it, true, false)));
        for axis in axes {
            let mut labels: Vec<_> = axis.ticks.iter().map(|&tick| axis.label(tick)).collect();
            labels.dedup();
            assert!(
                labels.len() == axis.ticks.len() && (2..=9).contains(&labels.len()),
                "{axis:?}"
            );
        }
    }
}

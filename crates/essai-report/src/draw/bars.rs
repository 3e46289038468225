//! Horizontal bars, where long names wrap and every value is printed.

use essai_sweep::Table;
use indexmap::IndexSet;
use maud::{Markup, html};

use super::numbers::{self, Reading};
use super::svg::{self, FONT, LINE, Picture, WIDTH, short};
use super::{Plot, extent};
use crate::Estimate;
use crate::format::{self, clipped};

pub(crate) struct Bar {
    pub name: String,
    pub estimate: Estimate,
    /// Published figures to mark on it, each with its source.
    pub marks: Vec<(String, f64)>,
}

/// Bars on one scale.
pub(crate) struct Chart<'a> {
    pub bars: &'a [Bar],
    /// How many of them are drawn.
    pub most: usize,
    /// The setting that they are about, in words, if they share one.
    pub setting: &'a str,
    /// What the values are.
    pub label: &'a str,
    pub scale: (f64, f64),
    pub percent: bool,
}

/// What ends the name of a best setting.
pub(crate) const BEST: &str = "\u{a0}★";
const FILL: &str = "#7fa9dc";
const QUOTED: &str = "#7a5a12";

/// The range of values that holds zero and all of `bars`.
pub(crate) fn scale<'a>(bars: impl Iterator<Item = &'a Bar> + Clone, percent: bool) -> (f64, f64) {
    let values =
        bars.clone().flat_map(|bar| bar.marks.iter().map(|it| it.1).chain([bar.estimate.mean]));
    let (low, high) = extent(values.chain([0.0])).unwrap_or((0.0, 0.0));
    let most = if percent { high.max(1.0) } else { 1.5 * high };
    let ends = bars.filter_map(|bar| bar.estimate.interval()).flat_map(<[f64; 2]>::from);
    extent(ends.map(|end| end.clamp(1.5 * low, most)).chain([low, high])).unwrap_or((low, high))
}

impl Chart<'_> {
    pub fn draw(&self) -> Plot {
        Plot { shown: self.shown(), picture: self.picture(), numbers: self.numbers() }
    }

    fn drawn(&self) -> &[Bar] {
        &self.bars[..self.most.min(self.bars.len())]
    }

    fn sources(&self) -> IndexSet<&str> {
        self.drawn().iter().flat_map(|bar| &bar.marks).map(|mark| mark.0.as_str()).collect()
    }

    /// The label, and how many bars are left out.
    fn footer(&self) -> String {
        match self.bars.len() - self.drawn().len() {
            0 => self.label.to_owned(),
            more => format!("{} ({more} more not shown)", self.label),
        }
    }

    /// How far along `value` lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        let share = (value - self.scale.0) / (self.scale.1 - self.scale.0);
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }

    /// The start and the length of what lies between two values, on a track that is `room` long.
    fn span(&self, (from, to): (f64, f64), room: f64) -> (f64, f64) {
        let (from, to) = (room * self.share(from), room * self.share(to));
        (short(from.min(to)), short((to - from).abs()))
    }

    fn shown(&self) -> Markup {
        let style = |ends| {
            let (left, width) = self.span(ends, 100.0);
            format!("left:{left}%;width:{width}%")
        };
        html! {
            div.bars {
                @for Bar { name, estimate, marks } in self.drawn() {
                    @let (mean, margin) = format::estimate(*estimate, self.percent);
                    span { (clipped(name, 120)) }
                    span.track {
                        i.fill style=(style((0.0, estimate.mean))) {}
                        @if let Some(ends) = estimate.interval() { i.whisker style=(style(ends)) {} }
                        @for (_, mark) in marks { i.mark style={ "left:" (short(100.0 * self.share(*mark))) "%" } {} }
                    }
                    span.number { (mean) " " small { (margin) } }
                }
            }
            p.small { (clipped(&self.footer(), 200)) }
            @for source in self.sources() { p.small { span.published { "◆ " (clipped(source, 120)) } } }
        }
    }

    fn picture(&self) -> Picture {
        let figure = |bar: &Bar| format::estimate_text(bar.estimate, self.percent);
        let widest = |text: &dyn Fn(&Bar) -> String| {
            self.drawn().iter().map(|bar| svg::width(&text(bar), FONT)).fold(0.0, f64::max)
        };
        let names = widest(&|bar| bar.name.clone()).min(0.42 * WIDTH).ceil();
        let (left, mut top) = (names + 16.0, 0.0);
        let track = WIDTH - left - widest(&figure).ceil() - 20.0;
        let diamond = |x: f64, y: f64| {
            html! { path d={ "M" (short(x)) " " (short(y - 11.0)) "l11 11-11 11-11-11z" } fill=(QUOTED) stroke="#fff" {} }
        };
        let mut row = |bar: &Bar| {
            let lines = svg::wrapped(&bar.name, FONT, names, 4);
            let (start, height) = (top + 4.0, lines.len().max(1) as f64 * LINE);
            let (middle, fill) = (start + height / 2.0, self.span((0.0, bar.estimate.mean), track));
            top += height + 8.0;
            html! {
                @for (at, line) in lines.iter().enumerate() { (svg::text((names, start + (at as f64 + 0.5) * LINE), line)) }
                rect x=(short(left + fill.0)) y=(middle - 14.0) width=(fill.1.max(2.0)) height="28" fill=(FILL) {}
                @if let Some((from, length)) = bar.estimate.interval().map(|ends| self.span(ends, track)) {
                    rect x=(short(left + from)) y=(middle - 2.0) width=(length) height="4" fill="#1c2129" {}
                }
                @for (_, mark) in &bar.marks { (diamond(left + track * self.share(*mark), middle)) }
                (svg::text((WIDTH, middle), &figure(bar)))
            }
        };
        let rows = html! { g text-anchor="end" { @for bar in self.drawn() { (row(bar)) } } };
        let (sources, line) = (self.sources(), |at: usize| top + (at as f64 + 0.7) * LINE);
        let body = html! {
            (rows)
            (svg::label(svg::text, (WIDTH / 2.0, line(0)), &self.footer(), WIDTH))
            @for (at, source) in sources.iter().enumerate() {
                (diamond(12.0, line(at + 1)))
                (svg::text((34.0, line(at + 1)), &svg::fitted(source, FONT, WIDTH - 34.0)))
            }
        };
        Picture { height: line(sources.len()) + LINE / 2.0, body }
    }

    /// Our bars, then the published figures, whose `series` is their source.
    fn numbers(&self) -> Table {
        let own = self.bars.iter().map(|bar| ("", bar, Some(bar.estimate).into()));
        let marks = self.bars.iter().flat_map(|bar| {
            bar.marks.iter().map(move |(source, it)| (source.as_str(), bar, Reading::bare(*it)))
        });
        let rows: Vec<_> = own.chain(marks).collect();
        let keys = vec![
            ("setting", vec![self.setting; rows.len()].into()),
            ("series", rows.iter().map(|row| row.0.to_owned()).collect()),
            ("name", rows.iter().map(|row| row.1.name.trim_end_matches(BEST).to_owned()).collect()),
        ];
        numbers::table(keys, self.label, rows.iter().map(|row| row.2))
    }
}

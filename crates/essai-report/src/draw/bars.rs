//! Horizontal bars in HTML, where long names wrap and every value is printed.

use maud::{Markup, html};

use super::extent;
use crate::Estimate;
use crate::format::{self, clipped};

pub(crate) struct Bar {
    pub name: String,
    pub estimate: Estimate,
    /// Published figures to mark on it.
    pub marks: Vec<f64>,
}

/// The range of values that holds zero and all of `bars`.
pub(crate) fn scale<'a>(bars: impl Iterator<Item = &'a Bar> + Clone, percent: bool) -> (f64, f64) {
    let values = bars.clone().flat_map(|bar| bar.marks.iter().copied().chain([bar.estimate.mean]));
    let (low, high) = extent(values.chain([0.0])).unwrap_or((0.0, 0.0));
    let most = if percent { high.max(1.0) } else { 1.5 * high };
    let ends = bars.filter_map(|bar| bar.estimate.interval()).flat_map(<[f64; 2]>::from);
    extent(ends.map(|end| end.clamp(1.5 * low, most)).chain([low, high])).unwrap_or((low, high))
}

pub(crate) fn draw(bars: &[Bar], (low, high): (f64, f64), percent: bool) -> Markup {
    let place = |value: f64| match 100.0 * (value - low) / (high - low) {
        share if share.is_nan() => 0.0,
        share => share.clamp(0.0, 100.0),
    };
    let span = |from: f64, to: f64| {
        let (from, to) = (place(from), place(to));
        format!("left:{:.1}%;width:{:.1}%", from.min(to), (to - from).abs())
    };
    html! {
        div.bars {
            @for Bar { name, estimate, marks } in bars {
                @let (mean, margin) = format::estimate(*estimate, percent);
                span { (clipped(name, 120)) }
                span.track {
                    i.fill style=(span(0.0, estimate.mean)) {}
                    @if let Some((from, to)) = estimate.interval() { i.whisker style=(span(from, to)) {} }
                    @for &mark in marks { i.mark style={ "left:" (format!("{:.1}", place(mark))) "%" } {} }
                }
                span.number { (mean) " " small { (margin) } }
            }
        }
    }
}

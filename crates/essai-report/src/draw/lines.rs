//! Curves with bands, drawn by plotters, under a legend in HTML.

use essai_sweep::{Lines, Series};
use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use super::axis::Axis;
use super::{Rgb, extent};
use crate::format::clipped;

/// Plotters places things on whole units, so the picture is drawn at twice its size on screen.
const SIZE: (u32, u32) = (900, 580);
/// What the margins and labels leave of it, in a chart that is to scale.
const SCALED_PLOT: (u32, u32) = (730, SIZE.1 - 14 - 88);
const FONT_SIZE: u32 = 31;
/// A curve with no more points than this marks each one.
const MARKED_POINTS: usize = 16;
pub(crate) const INK: Rgb = Rgb(0x4a, 0x51, 0x5c);

/// How a curve is stroked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stroke {
    Solid,
    Dashed,
    Dotted,
}

impl Stroke {
    pub const ALL: [Self; 3] = [Self::Solid, Self::Dashed, Self::Dotted];
}

pub(crate) struct Curve {
    pub series: Series,
    pub colour: Rgb,
    pub stroke: Stroke,
}

/// A line of the legend.
pub(crate) struct Entry {
    pub name: String,
    pub colour: Rgb,
    pub stroke: Stroke,
}

#[derive(Default)]
pub(crate) struct Chart {
    pub curves: Vec<Curve>,
    pub legend: Vec<Entry>,
}

/// The axes that several charts share, so that they can be compared by eye.
pub(crate) struct Frame<'a> {
    labels: &'a Lines,
    x: Axis,
    y: Axis,
}

/// Widens one of two ranges, so that they have the proportions of the plot.
fn to_scale(x: (f64, f64), y: (f64, f64)) -> ((f64, f64), (f64, f64)) {
    let (width, height) = (f64::from(SCALED_PLOT.0), f64::from(SCALED_PLOT.1));
    let unit = ((x.1 - x.0) / width).max((y.1 - y.0) / height);
    let around = |(low, high): (f64, f64), length: f64| {
        (low.midpoint(high) - length / 2.0, low.midpoint(high) + length / 2.0)
    };
    (around(x, unit * width), around(y, unit * height))
}

impl<'a> Frame<'a> {
    /// Axes as `labels` describes them, around all of `charts`. None if there is nothing to draw.
    pub fn around(labels: &'a Lines, charts: &[&Chart]) -> Option<Self> {
        let all = || charts.iter().flat_map(|chart| &chart.curves).map(|curve| &curve.series);
        let points = || all().flat_map(points).filter(|&point| fits(labels, point));
        let (low, high) = extent(points().map(|point| point.1))?;
        // A band from two or three seeds can be vast; it may not flatten the curves.
        let edges = all().flat_map(|series| series.low.iter().chain(&series.high)).copied();
        let (least, most) = match labels.log_y {
            true => (low / 3.0, high * 3.0),
            false if high > low => (low - 0.5 * (high - low), high + 0.5 * (high - low)),
            false => (f64::MIN, f64::MAX),
        };
        let (least, most) = if labels.percent {
            (least.max(low.min(0.0)), most.min(high.max(1.0)))
        } else {
            (least, most)
        };
        let y = extent(edges.map(|edge| edge.clamp(least, most)).chain([low, high]))?;

        let mut xs: Vec<f64> = points().map(|point| point.0).collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup();
        if labels.to_scale {
            let (x, y) = to_scale((xs[0], xs[xs.len() - 1]), y);
            return Some(Self {
                labels,
                x: Axis::new(x, false, false),
                y: Axis::new(y, false, false),
            });
        }
        let x = Axis::new((xs[0], xs[xs.len() - 1]), labels.log_x, false).marking(&xs);
        Some(Self { labels, x, y: Axis::new(y, labels.log_y, labels.percent) })
    }

    /// Whether what `own` frames would still be legible on these wider axes.
    pub fn suits(&self, own: &Self) -> bool {
        own.x.length() > 0.8 * self.x.length() && own.y.length() > 0.4 * self.y.length()
    }

    pub fn draw(&self, chart: &Chart) -> Markup {
        let mut svg = String::new();
        self.plot(chart, &mut svg).expect("drawing into a string cannot fail");
        html! {
            div.chart role="img" aria-label={ (self.labels.y_label) " against " (self.labels.x_label) } {
                (PreEscaped(svg))
            }
            @if !chart.legend.is_empty() {
                ul.legend {
                    @for Entry { name, colour, stroke } in &chart.legend {
                        @let style = match stroke {
                            Stroke::Solid => "solid",
                            Stroke::Dashed => "dashed",
                            Stroke::Dotted => "dotted",
                        };
                        li { i style={ "border-top:3px " (style) " " (colour) } {} (clipped(name, 120)) }
                    }
                }
            }
        }
    }

    /// Plotters moves a corner that is off the chart onto its edge, which would bend a band of
    /// few points. More points keep its slopes true.
    fn refined(&self, band: &[(f64, f64, f64)]) -> Vec<(f64, f64, f64)> {
        let inside = |&(_, low, high): &(f64, f64, f64)| self.y.holds(low) && self.y.holds(high);
        let steps = if band.iter().all(inside) { 1 } else { (100 / band.len()).max(1) };
        let segments = band.windows(2).flat_map(|ends| {
            let (from, to) = (ends[0], ends[1]);
            (0..steps).map(move |step| {
                let share = step as f64 / steps as f64;
                let y = |from, to| self.y.between(from, to, share);
                (self.x.between(from.0, to.0, share), y(from.1, to.1), y(from.2, to.2))
            })
        });
        segments.chain(band.last().copied()).collect()
    }

    fn plot(&self, chart: &Chart, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut area = ChartBuilder::on(&root)
            .margin_top(14)
            .margin_right(36)
            .x_label_area_size(88)
            .y_label_area_size(if self.labels.to_scale {
                SIZE.0 - 36 - SCALED_PLOT.0
            } else {
                72 + 14 * self.y.label_chars() as u32
            })
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let font = ("sans-serif", FONT_SIZE).into_font().color(&rgb(INK));
        area.configure_mesh()
            .x_desc(clipped(&self.labels.x_label, 50))
            .y_desc(clipped(&self.labels.y_label, 36))
            .label_style(font.clone())
            .axis_desc_style(font)
            .axis_style(RGBColor(0xb4, 0xb9, 0xc2).stroke_width(2))
            .bold_line_style(RGBColor(0xec, 0xee, 0xf1).stroke_width(2))
            .set_all_tick_mark_size(8)
            .draw()?;

        // Many bands lie on one another, so each is fainter.
        let banded = chart.curves.iter().filter(|curve| !curve.series.low.is_empty()).count();
        let shade = 0.2 / (banded.max(1) as f64).sqrt();
        for Curve { series, colour, .. } in &chart.curves {
            let edges = series.x.iter().zip(series.low.iter().zip(&series.high));
            let edges: Vec<_> = edges.map(|(&x, (&low, &high))| (x, low, high)).collect();
            for stretch in
                edges.split(|&(x, low, high)| !fits(self.labels, (x, high)) || low.is_nan())
            {
                if series.points_only || stretch.len() == 1 {
                    let bar = |&(x, low, high)| {
                        PathElement::new(
                            [(x, low), (x, high)],
                            rgb(*colour).mix(0.4).stroke_width(3),
                        )
                    };
                    area.draw_series(stretch.iter().map(bar))?;
                } else if !stretch.is_empty() {
                    let stretch = self.refined(stretch);
                    let upper = stretch.iter().map(|&(x, _, high)| (x, high));
                    let outline = upper.chain(stretch.iter().rev().map(|&(x, low, _)| (x, low)));
                    area.draw_series([Polygon::new(
                        outline.collect::<Vec<_>>(),
                        rgb(*colour).mix(shade),
                    )])?;
                }
            }
        }
        for Curve { series, colour, stroke } in &chart.curves {
            let (all, colour) = (points(series).collect::<Vec<_>>(), rgb(*colour));
            for stretch in all.split(|&point| !fits(self.labels, point)) {
                if !series.points_only && stretch.len() > 1 {
                    area.draw_series([PathElement::new(
                        stretch,
                        colour.stroke_width(width(*stroke)),
                    )])?;
                }
                let dots = |radius: u32, style: ShapeStyle| {
                    stretch.iter().map(move |&at| Circle::new(at, radius, style))
                };
                if series.points_only {
                    area.draw_series(dots(
                        if all.len() > 200 { 4 } else { 7 },
                        colour.mix(0.6).filled(),
                    ))?;
                } else if all.len() <= MARKED_POINTS || stretch.len() == 1 {
                    area.draw_series(dots(8, colour.filled()))?;
                    if *stroke != Stroke::Solid {
                        area.draw_series(dots(5, WHITE.filled()))?;
                    }
                }
            }
        }
        Ok(root.present()?)
    }
}

/// Plotters would cut a dashed curve into many elements. Instead the style sheet dashes the
/// curves of these widths.
fn width(stroke: Stroke) -> u32 {
    match stroke {
        Stroke::Solid => 4,
        Stroke::Dashed => 3,
        Stroke::Dotted => 5,
    }
}

fn points(series: &Series) -> impl Iterator<Item = (f64, f64)> {
    series.x.iter().copied().zip(series.y.iter().copied())
}

fn fits(labels: &Lines, (x, y): (f64, f64)) -> bool {
    let fits = |value: f64, log: bool| value.is_finite() && (!log || value > 0.0);
    fits(x, labels.log_x) && fits(y, labels.log_y)
}

fn rgb(Rgb(red, green, blue): Rgb) -> RGBColor {
    RGBColor(red, green, blue)
}

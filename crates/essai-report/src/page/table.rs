//! The summary table, with published figures beside ours.

use essai_sweep::Metric;
use maud::{Markup, html};

use crate::format::{self, clipped};
use crate::summary::{Factor, Summary};

const MAX_ROWS: usize = 200;
const MAX_METRICS: usize = 30;

pub(super) fn section(summary: &Summary) -> Markup {
    let all = summary.metrics.iter().chain(&summary.timings).map(|name| summary.metric(name));
    if summary.rows().len() == 1 {
        return by_metric(summary, &all.take(MAX_ROWS).collect::<Vec<_>>());
    }
    let rows = summary.shown_rows(MAX_ROWS);
    let headlines = &summary.tabulated(MAX_METRICS);
    let others: Vec<Metric> = all.filter(|it| !headlines.contains(it)).take(MAX_METRICS).collect();
    html! {
        (by_setting(summary, &rows, headlines))
        p.small {
            @if summary.manifest.seeds.len() > 1 { "Means over seeds, ± half the 95% interval (Student's t). " }
            @if let Some(rule) = summary.best_rule() { "★ Best: " (rule) ". " }
            @if let Some(why) = summary.why_no_best() { (why) " " }
            @if rows.len() < summary.rows().len() {
                (rows.len()) " of " (summary.rows().len()) " settings are shown; summary.csv has them all."
            }
        }
        @if !others.is_empty() {
            details { summary { "Other metrics and timings" } (by_setting(summary, &rows, &others)) }
        }
    }
}

fn by_setting(summary: &Summary, rows: &[usize], metrics: &[Metric]) -> Markup {
    let published: Vec<_> =
        metrics.iter().map(|metric| summary.published_for(&metric.name)).collect();
    let counts = summary.results.counts();
    let partial = counts.done < counts.total();
    // A rule between blocks of rows helps once the first factor has several rows to a level.
    let block = |row: usize| summary.factors.first().map(|&factor| summary.level_text(row, factor));
    let starts_block =
        |at: usize| summary.factors.len() > 1 && at > 0 && block(rows[at]) != block(rows[at - 1]);
    html! {
        div.scroll { table {
            thead { tr {
                @for &factor in &summary.factors { th.text { (summary.factor_name(factor)) } }
                @if partial { th.text { "seeds" } }
                @for (metric, published) in metrics.iter().zip(&published) {
                    th title=(metric.help) { (metric.name.replace('_', " ")) }
                    @for (source, _) in published { th.published { (clipped(source, 80)) } }
                }
            } }
            tbody {
                @for (at, &row) in rows.iter().enumerate() {
                    @let best = summary.best.contains(&row);
                    tr.best[best].block[starts_block(at)] {
                        @for (at, &factor) in summary.factors.iter().enumerate() {
                            td.text {
                                (clipped(&summary.level_text(row, factor), 60))
                                @if best && at + 1 == summary.factors.len() { " ★" }
                            }
                        }
                        @if partial { td.text { (seeds(summary, row)) } }
                        @for (metric, published) in metrics.iter().zip(&published) {
                            td { (estimate(summary, row, metric)) }
                            @for (_, figures) in published { (quoted(figures.get(&row), metric)) }
                        }
                    }
                }
            }
        } }
    }
}

/// With one setting, the metrics run down the page and there is room to explain them.
fn by_metric(summary: &Summary, metrics: &[Metric]) -> Markup {
    html! {
        @if !metrics.is_empty() {
            div.scroll { table { tbody {
                @for metric in metrics {
                    tr {
                        td.text { (metric.name) }
                        td { (estimate(summary, 0, metric)) }
                        td.help {
                            (metric.help)
                            @for (source, figures) in summary.published_for(&metric.name) {
                                " " span.published {
                                    (clipped(source, 80)) ": " (format::value(figures[&0], metric.percent))
                                }
                            }
                        }
                    }
                }
            } } }
            @if summary.manifest.seeds.len() > 1 {
                p.small { "Means over seeds, ± half the 95% interval (Student's t)." }
            }
        }
    }
}

/// One metric laid out as papers do: a row a line and a column a value of `x`, with the published
/// figure under ours.
pub(super) fn crossed(
    summary: &Summary,
    metric: &Metric,
    lines: &[&[usize]],
    x: Factor,
    named_by: &[Factor],
) -> Markup {
    let mut by_level = summary.group(lines.iter().copied().flatten().copied(), &[x]);
    by_level.sort();
    let published = summary.published_for(&metric.name);
    html! {
        div.scroll.crossed { table {
            thead { tr {
                th.text {
                    (metric.name.replace('_', " "))
                    @for (source, _) in &published { div.published { (clipped(source, 80)) } }
                }
                @for rows in &by_level { th { (summary.describe(rows[0], &[x])) } }
            } }
            tbody {
                @for line in lines {
                    tr.block {
                        td.text { (summary.describe(line[0], named_by)) }
                        @for rows in &by_level {
                            td {
                                @if let Some(row) = line.iter().find(|row| rows.contains(row)) {
                                    (estimate(summary, *row, metric))
                                    @for figure in published.iter().filter_map(|(_, figures)| figures.get(row)) {
                                        div.published { (format::value(*figure, metric.percent)) }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        } }
    }
}

fn estimate(summary: &Summary, row: usize, metric: &Metric) -> Markup {
    let estimate =
        summary.estimate(row, &metric.name).map(|it| format::estimate(it, metric.percent));
    html! {
        @if let Some((mean, margin)) = estimate {
            (mean) @if !margin.is_empty() { " " small { (margin) } }
        } @else { "–" }
    }
}

fn quoted(figure: Option<&f64>, metric: &Metric) -> Markup {
    html! { td.published { (figure.map_or("–".to_owned(), |&it| format::value(it, metric.percent))) } }
}

fn seeds(summary: &Summary, row: usize) -> Markup {
    let counts = summary.results.row_counts(row);
    html! {
        (counts.done) " done"
        @if counts.failed > 0 { ", " span.bad { (counts.failed) " failed" } }
        @if counts.pending > 0 { ", " span.bad { (counts.pending) " pending" } }
    }
}

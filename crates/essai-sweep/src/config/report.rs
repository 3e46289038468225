//! The `[report]` table of a config.

use super::node::Node;
use crate::coerce::find_key;
use crate::{Error, Kind, ReportOptions, Type};

pub(super) fn read(node: Option<Node>, kind: &Kind) -> Result<ReportOptions, Error> {
    // Scores on different inputs do not compete: the easiest input would always win.
    let per_input = kind.input().into_iter().map(|key| key.name.clone()).collect();
    let Some(node) = node else {
        return Ok(ReportOptions { best_per: per_input, ..ReportOptions::default() });
    };
    let table = node.table()?;
    table.allow_only(&["metrics", "x", "log_x", "best_by", "better", "best_per"])?;
    let listed = |name| table.get(name).map(|node| node.one_or_many()).unwrap_or_default();
    let key = |node: &Node| match node.text()? {
        name if name == "case" && node.name == "best_per" => Ok(name),
        name => {
            find_key(kind.keys(), &name).map(|key| key.name.clone()).map_err(|why| node.error(why))
        }
    };
    let directions = ["higher", "lower"].map(|name| (name.to_owned(), String::new()));
    let better = table.optional("better", &Type::Choice(directions.into()))?;
    let best_by = |node: Node| match node.metric(kind)? {
        metric if metric.test => Err(node.error(format!(
            "`{}` is measured on test data, and choosing by it would flatter it; \
             name a validation metric",
            metric.name
        ))),
        metric if metric.better.or(better).is_none() => Err(node.error(format!(
            "say which way `{}` improves: better = \"higher\" or \"lower\"",
            metric.name
        ))),
        metric => Ok(metric.name),
    };
    let metrics = listed("metrics").into_iter().map(|node| Ok(node.metric(kind)?.name));
    Ok(ReportOptions {
        metrics: metrics.collect::<Result<_, Error>>()?,
        x: table.get("x").as_ref().map(key).transpose()?,
        log_x: table.optional("log_x", &Type::Bool)?,
        best_by: table.get("best_by").map(best_by).transpose()?,
        better,
        best_per: match table.get("best_per") {
            Some(_) => listed("best_per").iter().map(key).collect::<Result<_, _>>()?,
            None => per_input,
        },
    })
}

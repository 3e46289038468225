//! The `[search]` table of a config.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::axis::{Axis, Range};
use super::grid::Grid;
use super::node::Node;
use crate::given::{Given, Origin};
use crate::{Error, Kind, Method, ReportOptions};

/// Each proposal weighs all the trials before it, so the time grows as their square.
const MAX_ADAPTIVE_TRIALS: usize = 5000;

/// The plain keys of `[search]`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Written {
    /// How settings are drawn. Default: tpe.
    method: Option<Method>,
    /// How many settings are drawn, for each case and point of the grid.
    #[schemars(range(min = 2, max = 5_000_000))]
    trials: Option<usize>,
    /// How many settings tpe draws before it looks at their results. Default: 8.
    #[schemars(range(min = 1, max = 5_000_000))]
    batch: Option<usize>,
    /// The seed of the draws. Default: 0.
    seed: Option<u64>,
    /// On how many fresh seeds a winner is rerun. Default: as many as `seeds`, and at least 5.
    #[schemars(range(min = 2, max = 1_000_000))]
    confirm: Option<usize>,
}

/// What is searched, and how.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub origin: Origin,
    pub method: Method,
    pub trials: usize,
    pub batch: usize,
    pub seed: u64,
    pub confirm: Option<usize>,
    /// Empty if only the grid's best settings are to be rerun.
    pub space: Vec<Dimension>,
}

/// A key whose values are drawn.
#[derive(Clone, Debug)]
pub(crate) struct Dimension {
    pub key: String,
    pub domain: Domain,
}

#[derive(Clone, Debug)]
pub(crate) enum Domain {
    /// A coordinate is the share of the way along it.
    Range(Box<Range>),
    /// A coordinate is an index into them.
    Choices(Axis),
}

impl Dimension {
    fn read(kind: &Kind, node: &Node, grid: &Grid) -> Result<Self, Error> {
        let (key, name) = (node.key_of(kind)?, node.name);
        let domain = if grid.axis(name).is_some() {
            return Err(node.key_error(format!("`{name}` is in the grid, so cannot be searched")));
        } else if node.is_range() {
            Domain::Range(Box::new(Range::read(key, node)?))
        } else if node.items().is_some() {
            Domain::Choices(Axis::read(kind, node, false)?)
        } else {
            return Err(node.error(format!(
                "`{name}` must be a list of choices, or a range such as {{ from = 0, to = 1 }}"
            )));
        };
        Ok(Self { key: key.name.clone(), domain })
    }

    /// Coordinates run from zero to below this.
    pub fn end(&self) -> f64 {
        match &self.domain {
            Domain::Range(_) => 1.0,
            Domain::Choices(choices) => choices.len() as f64,
        }
    }

    pub fn value(&self, coordinate: f64) -> Result<Cow<'_, Given>, Error> {
        match &self.domain {
            Domain::Range(range) => range.draw(coordinate).map(Cow::Owned),
            Domain::Choices(choices) => choices.get((coordinate as usize).min(choices.len() - 1)),
        }
    }
}

impl Search {
    pub(super) fn read(
        node: &Node,
        kind: &Kind,
        grid: &Grid,
        report: &ReportOptions,
    ) -> Result<Self, Error> {
        let table = node.table()?;
        table.refuse_keys_of(
            kind,
            &["space", "method", "batch", "trials", "confirm"],
            "[search.space]",
        )?;
        let Written { method, trials, batch, seed, confirm } = table.read(&["space"])?;
        let space = table.get("space").map_or(Ok(Vec::new()), |node| node.entries())?;
        let space: Vec<_> =
            space.iter().map(|node| Dimension::read(kind, node, grid)).collect::<Result<_, _>>()?;
        if space.is_empty() && (confirm.is_none() || trials.is_some()) {
            return Err(table.error("list the keys to search under [search.space]"));
        }
        let method = method.unwrap_or(Method::Tpe);
        if !space.is_empty() {
            let node = table.require("trials")?;
            if method == Method::Tpe && trials > Some(MAX_ADAPTIVE_TRIALS) {
                return Err(node.error(format!(
                    "tpe takes at most {MAX_ADAPTIVE_TRIALS} trials; method = \"random\" takes more"
                )));
            }
        }
        if report.best_by.is_none() && !kind.metrics().iter().any(|it| it.picks_best && !it.test) {
            return Err(table.error("name the metric to search by, as `best_by` under [report]"));
        }
        Ok(Self {
            origin: table.origin(),
            method,
            trials: trials.unwrap_or(1),
            batch: batch.unwrap_or(8),
            seed: seed.unwrap_or(0),
            confirm,
            space,
        })
    }
}

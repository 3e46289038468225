//! The description of a sweep that is stored with its runs: all that a report needs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Better, Digest, Metric, number_text};

/// A sweep, with every setting filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    /// The config's name.
    pub name: String,
    /// The kind of experiment.
    pub kind: String,
    /// The config's one-line description.
    pub description: String,
    /// The config's free text.
    pub notes: String,
    /// The whole text of the config.
    pub config: String,
    /// What the command line changed, as `key=value`.
    pub overrides: Vec<String>,
    /// The hash of the executable.
    pub build: Digest,
    /// The seeds of every setting.
    pub seeds: Vec<u64>,
    /// The names of the cases.
    pub cases: Vec<String>,
    /// The keys of the grid.
    pub axes: Vec<String>,
    /// Every key of the kind.
    pub parameters: Vec<Parameter>,
    /// The settings, in the order of the grid.
    pub rows: Vec<Row>,
    /// The files that the settings read.
    pub files: Vec<UsedFile>,
    /// The kind's metrics.
    pub metrics: Vec<Metric>,
    /// The config's `[report]`.
    pub report: ReportOptions,
    /// The config's `[[published]]`.
    pub published: Vec<Published>,
}

/// A key, and the distinct values that it takes in a sweep.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// The key.
    pub name: String,
    /// Its values, in the order they first appear.
    pub values: Vec<Value>,
}

/// One case at one point of the grid.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// With a seed, the identity of a run. Rows that resolve alike share it.
    pub setting: Digest,
    /// An index into [`Manifest::cases`].
    pub case: Option<usize>,
    /// For each parameter, an index into its [`Parameter::values`].
    pub values: Vec<u32>,
}

/// An input file as it was during a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsedFile {
    /// Its absolute path.
    pub path: PathBuf,
    /// The hash of its content.
    pub digest: Digest,
}

/// What a config asks of its report. What it leaves out is chosen from the kind and the grid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The headline metrics.
    pub metrics: Vec<String>,
    /// The key to plot them against.
    pub x: Option<String>,
    /// Whether that key is on a log scale.
    pub log_x: Option<bool>,
    /// The metric that chooses the best setting.
    pub best_by: Option<String>,
    /// Which way it improves.
    pub better: Option<Better>,
    /// Keys, or `case`, for each value of which a best setting is chosen.
    pub best_per: Vec<String>,
}

/// Someone else's figures for one metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Published {
    /// Where they come from.
    pub source: String,
    /// The metric that they compare with.
    pub metric: String,
    /// Indices into [`Manifest::rows`], each with its figure.
    pub values: Vec<(usize, f64)>,
}

/// A parameter's value for people and CSV files: text without quotes, nothing for none.
pub fn value_text(value: &Value) -> String {
    let inner = |value| match value_text(value) {
        text if matches!(value, &Value::Array(_) | &Value::Object(_)) => format!("[{text}]"),
        text => text,
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number_text(number.as_f64().unwrap_or(0.0)),
        Value::Array(items) => items.iter().map(inner).collect::<Vec<_>>().join(","),
        Value::Object(table) => {
            let entries = table.iter().map(|(name, value)| format!("{name}={}", inner(value)));
            entries.collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}

impl Manifest {
    /// The position of `key` among the parameters.
    pub fn parameter(&self, key: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == key)
    }

    /// The value of a parameter, by position, in a row.
    pub fn value(&self, row: usize, parameter: usize) -> &Value {
        &self.parameters[parameter].values[self.rows[row].values[parameter] as usize]
    }

    /// The name of a row's case.
    pub fn case(&self, row: usize) -> Option<&str> {
        self.rows[row].case.map(|case| self.cases[case].as_str())
    }

    /// What tells a row from the others, such as `thesis budget=3`.
    pub fn label(&self, row: usize) -> String {
        let axes = self.axes.iter().filter_map(|key| {
            Some(format!("{key}={}", value_text(self.value(row, self.parameter(key)?))))
        });
        self.case(row).map(str::to_owned).into_iter().chain(axes).collect::<Vec<_>>().join(" ")
    }

    /// The label of a row, with a seed.
    pub fn run_label(&self, row: usize, seed: u64) -> String {
        format!("{} seed={seed}", self.label(row)).trim_start().to_owned()
    }

    /// The input files whose content is no longer what the sweep read.
    pub fn changed_files(&self) -> Vec<&UsedFile> {
        let changed =
            |file: &&UsedFile| Digest::of_file(&file.path).is_ok_and(|now| now != file.digest);
        self.files.iter().filter(changed).collect()
    }

    /// Whether every index points at something.
    pub(crate) fn is_consistent(&self) -> bool {
        let row_fits = |row: &Row| {
            let mut values = row.values.iter().zip(&self.parameters);
            row.case.is_none_or(|case| case < self.cases.len())
                && row.values.len() == self.parameters.len()
                && values.all(|(&at, parameter)| (at as usize) < parameter.values.len())
        };
        let mut published = self.published.iter().flat_map(|each| &each.values);
        !self.seeds.is_empty()
            && !self.rows.is_empty()
            && self.rows.iter().all(row_fits)
            && published.all(|&(row, _)| row < self.rows.len())
    }
}

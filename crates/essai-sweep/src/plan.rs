//! A config expanded into settings, each checked and given its identity.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::given::{Given, Origin};
use crate::input::{Lookup, Shared};
use crate::kind::{Checked, Setting};
use crate::{
    Config, Digest, Error, InputFile, Invalid, Kind, Manifest, Parameter, Row, UsedFile, Wants,
    value_text,
};

/// The most runs that one config may ask for.
pub const MAX_RUNS: u64 = 5_000_000;

/// A sweep whose every setting has passed its checks.
pub struct Plan {
    pub(crate) manifest: Arc<Manifest>,
    /// The distinct settings, each with the first row that has it.
    pub(crate) settings: Vec<(usize, Setting)>,
    pub(crate) wants: Wants,
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Plan").field("manifest", &self.manifest).finish_non_exhaustive()
    }
}

impl Plan {
    /// What will be run.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub(crate) fn expand(config: &Config, shared: &Shared, build: Digest) -> Result<Self, Error> {
        let points = points(config)?;
        let wants = Wants { figures: true, tables: config.save };
        let mut planner = Planner::new(&config.kind, wants, Some(build));
        planner.anchor = Some(real_folder(config.document.folder()));
        planner.manifest.axes = config.grid.iter().map(|axis| axis[0].key.clone()).collect();
        planner.manifest.cases = config.cases.iter().map(|case| case.name.clone()).collect();

        for case in 0..config.cases.len().max(1) {
            for point in 0..points {
                let (case, own) = config.cases.get(case).map(|it| (case, &it.given)).unzip();
                let mut given: Vec<&Given> =
                    config.params.iter().chain(own.into_iter().flatten()).collect();
                let mut stride = points;
                for axis in &config.grid {
                    stride /= axis.len();
                    given.push(&axis[point / stride % axis.len()]);
                }
                given.extend(&config.overrides);
                planner.add(case, &given, shared, Some(&config.kind_origin))?;
            }
        }

        let overrides = config.overrides.iter().map(|given| {
            let shown =
                planner.manifest.parameter(&given.key).map(|at| planner.manifest.value(0, at));
            let shown = shown.filter(|value| !value.is_null()).unwrap_or(&given.value);
            format!("{}={}", given.key, value_text(shown))
        });
        planner.manifest.overrides = overrides.collect();
        let rows = planner.manifest.rows.iter().enumerate();
        let quotable = rows.filter(|(_, row)| !swaps_input(config, row.case)).map(|(at, _)| at);
        let quotable: Vec<usize> = quotable.collect();
        let published =
            config.published.iter().map(|each| each.place(&planner.manifest, &quotable));
        planner.manifest.published = published.collect::<Result<_, _>>()?;
        planner.manifest.config.clone_from(&config.document.text);
        planner.manifest.description.clone_from(&config.description);
        planner.manifest.notes.clone_from(&config.notes);
        planner.manifest.report = config.report.clone();
        Ok(planner.finish(config.name(), config.seeds.clone()))
    }
}

/// The number of points in the grid, unless the sweep is too large.
fn points(config: &Config) -> Result<usize, Error> {
    let points: f64 = config.grid.iter().map(|axis| axis.len() as f64).product();
    let (settings, seeds) = (points * config.cases.len().max(1) as f64, config.seeds.len());
    let runs = settings * seeds as f64;
    if runs > MAX_RUNS as f64 {
        let origin = config.grid.first().map_or(&config.kind_origin, |axis| &axis[0].origin);
        return Err(origin.error(format!(
            "{settings} settings by {seeds} seeds make {runs} runs; the limit is {MAX_RUNS}"
        )));
    }
    Ok(points as usize)
}

/// Whether the command line replaces a case's own input, which published figures are about.
fn swaps_input(config: &Config, case: Option<usize>) -> bool {
    let Some(key) = config.kind.input() else { return false };
    let is_input = |given: &&Given| given.key == key.name;
    let Some(new) = config.overrides.iter().find(is_input) else { return false };
    if let Some(axis) = config.collapsed.iter().find(|axis| axis[0].key == key.name) {
        return axis.iter().all(|own| own.value != new.value);
    }
    let of_case = case.into_iter().flat_map(|case| &config.cases[case].given);
    match config.params.iter().chain(of_case).rfind(is_input) {
        Some(own) => own.value != new.value,
        None => config.kind.required_input().is_none() && key.default != new.value,
    }
}

fn real_folder(folder: &Path) -> PathBuf {
    Path::new(".").join(folder).canonicalize().unwrap_or_else(|_| folder.to_owned())
}

/// One spelling for a file, wherever the caller stands. A link to a file keeps its own name.
fn real_path(path: &Path) -> PathBuf {
    real_folder(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
}

/// Gathers settings into a plan.
pub(crate) struct Planner<'a> {
    kind: &'a Kind,
    wants: Wants,
    /// None when runs need no identity, which saves hashing their files.
    build: Option<Digest>,
    /// The folder that paths from the command line are shown relative to.
    anchor: Option<PathBuf>,
    manifest: Manifest,
    settings: Vec<(usize, Setting)>,
    seen_settings: HashSet<Digest>,
    seen_files: HashSet<PathBuf>,
    /// For each parameter, the index of each of its values.
    indices: Vec<HashMap<Value, u32>>,
}

impl<'a> Planner<'a> {
    pub fn new(kind: &'a Kind, wants: Wants, build: Option<Digest>) -> Self {
        let parameter = |key: &crate::Key| Parameter { name: key.name.clone(), values: Vec::new() };
        let manifest = Manifest {
            kind: kind.name().to_owned(),
            description: kind.about().to_owned(),
            build: build.unwrap_or_default(),
            parameters: kind.keys().iter().map(parameter).collect(),
            metrics: kind.metrics().to_vec(),
            ..Manifest::default()
        };
        Self {
            kind,
            wants,
            build,
            anchor: None,
            manifest,
            settings: Vec::new(),
            seen_settings: HashSet::new(),
            seen_files: HashSet::new(),
            indices: vec![HashMap::new(); kind.keys().len()],
        }
    }

    /// Checks a setting and adds its row. `config` is where to point if no given key is at fault.
    pub fn add(
        &mut self,
        case: Option<usize>,
        given: &[&Given],
        shared: &Shared,
        config: Option<&Origin>,
    ) -> Result<(), Error> {
        let find = |key: &str| given.iter().rfind(|each| each.key == key);
        if let Some(key) = self.kind.required_input().filter(|key| find(&key.name).is_none()) {
            let (name, help) = (&key.name, &key.help);
            return Err(match config {
                Some(origin) => origin.error(format!(
                    "`{name}` is not set; add it under [params], or pass --set {name}=...\n{help}"
                )),
                None => Error::Usage(format!("`{name}` is not given. {help}")),
            });
        }
        let checked = self.kind.check(given, shared);
        checked.and_then(|checked| self.push(case, checked, given)).map_err(|invalid| {
            let culprit = invalid.keys.iter().find_map(|key| find(key)).map(|each| &each.origin);
            let Some(config) = config else {
                // A bare input is already named by the message.
                let flag = culprit
                    .filter(|it| matches!(it, Origin::Flag(typed) if typed.starts_with("--")));
                return flag.map_or_else(
                    || Error::Usage(invalid.to_string()),
                    |flag| flag.error(&invalid),
                );
            };
            let Error::Usage(mut text) = culprit.unwrap_or(config).error(&invalid) else {
                unreachable!("an origin gives a usage error")
            };
            let axes = self.manifest.axes.iter().filter_map(|key| find(key));
            let axes = axes.map(|each| format!("{}={}", each.key, value_text(&each.value)));
            let case = case.map(|case| self.manifest.cases[case].clone());
            let setting = case.into_iter().chain(axes).collect::<Vec<_>>().join(" ");
            if let (Some(Origin::Flag(_)), Origin::Config(document, _)) = (culprit, config) {
                text += &format!("\n  in {}", document.path.display());
            }
            if !setting.is_empty() {
                text += &format!("\n  at the setting {setting}");
            }
            Error::Usage(text)
        })
    }

    fn push(
        &mut self,
        case: Option<usize>,
        checked: Checked,
        given: &[&Given],
    ) -> Result<(), Invalid> {
        let Checked { setting, values, lookups } = checked;
        let id = self.identify(&values, &lookups, &setting.files)?;
        let mut shown = self.respell(values, &lookups, |lookup| match &self.anchor {
            Some(anchor) if lookup.from_caller => {
                let path = real_path(Path::new(&lookup.text));
                pathdiff::diff_paths(&path, anchor).unwrap_or(path).to_string_lossy().into_owned()
            }
            _ => lookup.text.clone(),
        });
        // A swept key that plays no part still tells its rows apart.
        for each in given.iter().rev().filter(|each| self.manifest.axes.contains(&each.key)) {
            if shown[&each.key].is_null() {
                shown[&each.key] = each.value.clone();
            }
        }
        let columns = self.manifest.parameters.iter_mut().zip(&mut self.indices);
        let values = columns.map(|(parameter, indices)| {
            let value = shown.get_mut(&parameter.name).map(Value::take).unwrap_or_default();
            *indices.entry(value).or_insert_with_key(|value| {
                parameter.values.push(value.clone());
                parameter.values.len() as u32 - 1
            })
        });
        let row = Row { setting: id, case, values: values.collect() };
        if self.seen_settings.insert(id) {
            self.settings.push((self.manifest.rows.len(), setting));
        }
        self.manifest.rows.push(row);
        Ok(())
    }

    /// Hashes all that a run depends on but its seed. A file counts by its name, which may pick
    /// its reader, and its content; not by its folder.
    fn identify(
        &mut self,
        values: &Value,
        lookups: &[Lookup],
        files: &[InputFile],
    ) -> Result<Digest, Invalid> {
        let Some(build) = self.build else { return Ok(Digest::default()) };
        let values = self.respell(values.clone(), lookups, |lookup| {
            Path::new(&lookup.text).file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        let mut digests = Vec::new();
        for file in files {
            let digest = file.digest()?;
            digests.push(digest);
            if self.seen_files.insert(file.path().to_owned()) {
                file.ensure_unchanged()?;
                let path = real_path(file.path()).to_string_lossy().into_owned().into();
                self.manifest.files.push(UsedFile { path, digest });
            }
        }
        Ok(Digest::of(&(self.kind.name(), values, digests, build, self.wants.tables)))
    }

    /// Gives built-in names their own spelling, and paths that of `path`.
    fn respell(
        &self,
        mut values: Value,
        lookups: &[Lookup],
        path: impl Fn(&Lookup) -> String,
    ) -> Value {
        for key in self.kind.keys() {
            let Some(value) = values.get_mut(&key.name) else { continue };
            key.accepts.map_inputs(value, &|text| match lookups
                .iter()
                .find(|each| each.key == key.name && each.text == text)
            {
                Some(Lookup { built_in: Some(name), .. }) => (*name).into(),
                Some(lookup) => path(lookup).into(),
                None => text.into(),
            });
        }
        values
    }

    pub fn finish(mut self, name: &str, seeds: Vec<u64>) -> Plan {
        self.manifest.name = name.to_owned();
        self.manifest.seeds = seeds;
        Plan { manifest: Arc::new(self.manifest), settings: self.settings, wants: self.wants }
    }
}

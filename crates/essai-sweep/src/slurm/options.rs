//! What a config's `[slurm]` table and the flags ask of the cluster.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::coerce::find_key;
use crate::schema::keys_of;
use crate::{Config, Error, Flag, Key};

/// The options of `sbatch` by which jobs are started and found again.
const OURS: [(&str, &str); 11] = [
    ("--array", "-a"),
    ("--chdir", "-D"),
    ("--clusters", "-M"),
    ("--cpus-per-task", "-c"),
    ("--error", "-e"),
    ("--job-name", "-J"),
    ("--output", "-o"),
    ("--wait", "-W"),
    ("--open-mode", "--open-mode"),
    ("--test-only", "--test-only"),
    ("--wrap", "--wrap"),
];

/// How a sweep's tasks are made and submitted.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The partition.
    pub partition: Option<String>,
    /// The time limit of a task, as sbatch takes it: minutes, H:MM:SS or D-HH.
    pub time: Option<String>,
    /// The CPUs of a task, and so its threads. Default: 1.
    #[schemars(range(min = 1, max = 4096))]
    pub cpus: Option<usize>,
    /// The memory of a task, such as 4G.
    pub memory: Option<String>,
    /// How many runs a task gets. Default: about a minute's worth.
    #[schemars(range(min = 1))]
    pub runs_per_task: Option<usize>,
    /// The most tasks to have in the queue; past it, each gets more runs. Default: 1000.
    #[schemars(range(min = 1))]
    pub max_jobs: Option<usize>,
    /// The most tasks of an array that run at once.
    #[schemars(range(min = 1))]
    pub max_running: Option<usize>,
    /// Further options for sbatch, each in one piece, such as --account=lab.
    pub sbatch: Vec<String>,
}

impl Options {
    /// The keys of `[slurm]`, which are flags too.
    pub fn keys() -> Vec<Key> {
        keys_of::<Self>(&Value::Null)
    }

    /// Those of `config`, then the `flags`. A flag for `sbatch` adds one option.
    pub fn of(config: &Config, flags: &[Flag]) -> Result<Self, Error> {
        let (keys, mut fields) = (Self::keys(), config.slurm.clone());
        let (added, flags): (Vec<_>, Vec<_>) = flags.iter().partition(|flag| flag.key == "sbatch");
        for flag in flags {
            let key = find_key(&keys, &flag.key_name());
            let field =
                key.and_then(|it| Ok((&it.name, it.accept(&it.accepts.parse(&flag.text))?)));
            let (name, value) = field.map_err(|why| flag.origin().error(why))?;
            fields.insert(name.clone(), value);
        }
        let refuse =
            |why: String| Error::Usage(format!("{}: {why}", config.document.path.display()));
        let mut options: Self =
            serde_json::from_value(fields.into()).map_err(|why| refuse(why.to_string()))?;
        options.sbatch.extend(added.into_iter().map(|flag| flag.text.clone()));
        for option in &options.sbatch {
            let name = option.split('=').next().unwrap_or_default();
            // sbatch takes any start of a long option for the whole.
            let is_it =
                |&&(long, short): &&(&str, &str)| long.starts_with(name) || name.starts_with(short);
            let is_option = name.starts_with('-') && !name.trim_start_matches('-').is_empty();
            if !is_option || name.contains(char::is_whitespace) {
                return Err(refuse(format!(
                    "write the sbatch option `{option}` in one piece, as in --account=lab"
                )));
            } else if let Some((long, _)) = OURS.iter().find(is_it) {
                let instead = if *long == "--cpus-per-task" { "; set `cpus`" } else { "" };
                return Err(refuse(format!("sbatch's {long} is essai's to set{instead}")));
            }
        }
        Ok(options)
    }

    pub(super) fn threads(&self) -> usize {
        self.cpus.unwrap_or(1).max(1)
    }

    /// What to tell `sbatch`.
    pub(super) fn arguments(&self) -> Vec<String> {
        let named = [("partition", &self.partition), ("time", &self.time), ("mem", &self.memory)];
        let named =
            named.into_iter().filter_map(|(name, it)| Some(format!("--{name}={}", it.as_ref()?)));
        let cpus = format!("--cpus-per-task={}", self.threads());
        let usual = ["--nodes=1", "--ntasks=1", "--requeue"].map(str::to_owned);
        usual.into_iter().chain([cpus]).chain(self.sbatch.clone()).chain(named).collect()
    }
}

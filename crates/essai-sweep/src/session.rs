//! One process's threads and cache, and single runs.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::{Map, Value};

use crate::given::Given;
use crate::input::Shared;
use crate::plan::Planner;
use crate::run::Gauge;
use crate::{
    Config, Digest, Error, Failure, Flag, Kind, Manifest, Outcome, Plan, Record, Results, Run,
};

/// How often a watcher hears of progress.
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// What a main thread gets, so that code which runs there runs here.
const STACK_BYTES: usize = 8 << 20;

/// Which costly parts of an outcome someone will look at.
#[derive(Clone, Copy, Debug)]
pub struct Wants {
    /// Figures.
    pub figures: bool,
    /// Tables and files.
    pub tables: bool,
}

/// The pool of threads and the cache that all checks and runs share.
///
/// A session sees each input file as it first found it, and fails the runs whose files have
/// changed since. Start a new one to pick up changes.
pub struct Session {
    pub(crate) pool: ThreadPool,
    pub(crate) shared: Arc<Shared>,
}

impl std::fmt::Debug for Session {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Session").field("pool", &self.pool).finish_non_exhaustive()
    }
}

impl Session {
    /// A session with this many threads, or one for each core.
    pub fn new(threads: Option<usize>) -> Result<Self, Error> {
        let pool =
            ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(STACK_BYTES);
        let pool =
            pool.build().map_err(|why| Error::Usage(format!("cannot start threads: {why}")))?;
        Ok(Self { pool, shared: Arc::default() })
    }

    /// The hash of the running executable, which is part of every run's identity.
    pub fn build() -> Result<Digest, Error> {
        static BUILD: OnceLock<Digest> = OnceLock::new();
        if let Some(&build) = BUILD.get() {
            return Ok(build);
        }
        let path = std::env::current_exe().map_err(Error::io("the executable".as_ref()))?;
        let build = Digest::of_file(&path).map_err(Error::io(&path))?;
        Ok(*BUILD.get_or_init(|| build))
    }

    /// Checks every setting of `config`.
    pub fn plan(&self, config: &Config) -> Result<Plan, Error> {
        let build = Self::build()?;
        self.pool.install(|| Plan::expand(config, &self.shared, build))
    }

    /// Checks the parameters of a single run.
    pub fn single(
        &self,
        kind: &Kind,
        flags: &[Flag],
        seed: u64,
        wants: Wants,
    ) -> Result<Single, Error> {
        let given = flags.iter().map(|flag| Given::from_flag(kind, flag));
        let given: Vec<Given> = given.collect::<Result<_, _>>()?;
        let mut planner = Planner::new(kind, wants, wants.tables.then(Self::build).transpose()?);
        let given: Vec<&Given> = given.iter().collect();
        self.pool.install(|| planner.add(None, &given, &self.shared, None))?;
        Ok(Single(planner.finish(kind.name(), vec![seed])))
    }

    /// Does a single run. `watch` hears the fraction done, ten times a second.
    pub fn run_single(
        &self,
        single: &Single,
        mut watch: impl FnMut(f64),
    ) -> Result<Outcome, Failure> {
        let (plan, gauge) = (&single.0, Gauge::default());
        let run = Run::new(plan.manifest.seeds[0], plan.wants, &gauge);
        let (sender, receiver) = mpsc::channel();
        self.pool.in_place_scope(|scope| {
            scope.spawn(|_| drop({ sender }.send(plan.settings[0].1.run(&self.shared, &run))));
            loop {
                match receiver.recv_timeout(TICK) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Timeout) => watch(gauge.fraction()),
                    Err(gone) => return Err(gone.into()),
                }
            }
        })
    }
}

/// One checked setting with one seed, outside any store.
#[derive(Debug)]
pub struct Single(Plan);

impl Single {
    /// The run as a sweep of one. It has an identity only if tables are wanted.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Every key, filled in.
    pub fn params(&self) -> Map<String, Value> {
        let parameters = self.manifest().parameters.iter();
        parameters.map(|each| (each.name.clone(), each.values[0].clone())).collect()
    }

    /// Its outcome as results, for a report that lies beside its files.
    pub fn results(&self, outcome: Outcome) -> Results {
        let (manifest, files) = (Arc::clone(&self.0.manifest), outcome.file_names());
        let record = Record::done(manifest.rows[0].setting, manifest.seeds[0], outcome, files);
        Results::of_one(manifest, record)
    }
}

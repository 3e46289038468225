//! Running what the stores lack, on one pool, longest first.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::input::Shared;
use crate::run::Gauge;
use crate::session::TICK;
use crate::{Digest, Error, Manifest, Plan, Record, Results, Run, Session, Store};

/// How long a stopped sweep waits for the runs in flight.
const GRACE: Duration = Duration::from_millis(700);
/// The most characters of a run's label that go into the name of its folder.
const LABEL_CHARS: usize = 80;

/// A plan, with the store that its runs go into.
#[derive(Clone, Debug)]
pub struct Sweep {
    plan: Arc<Plan>,
    store: Arc<Store>,
    /// The distinct runs without a result: a position in the plan's settings, and a seed.
    missing: Arc<Vec<(usize, u64)>>,
    damaged: usize,
    replaces_another: bool,
}

impl Plan {
    /// How many distinct runs a sweep into `folder` would do. Writes nothing.
    pub fn missing_from(&self, folder: &Path) -> Result<usize, Error> {
        Store::ensure_usable(folder)?;
        if !Store::exists(folder) {
            return Ok(self.settings.len() * self.manifest.seeds.len());
        }
        Ok(self.missing(&Results::read(&Store::open(folder)?, Arc::clone(&self.manifest))?).len())
    }

    fn missing(&self, results: &Results) -> Vec<(usize, u64)> {
        let settings = self.settings.iter().enumerate();
        let runs = settings.flat_map(|(at, (row, _))| results.runs(*row).map(move |run| (at, run)));
        runs.filter(|(_, (_, record))| record.is_none_or(|record| record.failure.is_some()))
            .map(|(at, (seed, _))| (at, seed))
            .collect()
    }
}

impl Sweep {
    /// Makes `plan` the latest sweep of `folder`, and finds what is left to do.
    pub fn begin(plan: Plan, folder: &Path) -> Result<Self, Error> {
        let store = Store::create(folder)?;
        let results = Results::read(&store, Arc::clone(&plan.manifest))?;
        let replaces_another = store.set_latest(&plan.manifest)?;
        let (missing, damaged) = (Arc::new(plan.missing(&results)), results.damaged());
        Ok(Self {
            plan: Arc::new(plan),
            store: Arc::new(store),
            missing,
            damaged,
            replaces_another,
        })
    }

    /// What is swept.
    pub fn manifest(&self) -> &Manifest {
        &self.plan.manifest
    }

    /// The folder of the results.
    pub fn folder(&self) -> &Path {
        self.store.folder()
    }

    /// How many distinct runs had no result when it began.
    pub fn missing(&self) -> usize {
        self.missing.len()
    }

    /// How many torn or damaged records the store held when it began.
    pub fn damaged(&self) -> usize {
        self.damaged
    }

    /// Whether the folder's latest sweep was a different one until this began.
    pub fn replaces_another(&self) -> bool {
        self.replaces_another
    }

    /// What the store holds for it now.
    pub fn results(&self) -> Result<Results, Error> {
        Results::read(&self.store, Arc::clone(&self.plan.manifest))
    }

    /// Does a run and stores it, unless it was cut short.
    fn run(&self, job: &Job, shared: &Shared, gauge: &Gauge) -> Result<Option<Record>, Error> {
        let (row, setting) = &self.plan.settings[job.setting];
        let id = self.manifest().rows[*row].setting;
        let run = Run::new(job.seed, self.plan.wants, gauge);
        let record = match setting.run(shared, &run) {
            _ if run.was_cut_short() => return Ok(None),
            Err(failure) => Record::failed(id, job.seed, &failure),
            Ok(outcome) => {
                let mut files = if self.plan.wants.tables { outcome.file_names() } else { vec![] };
                if !files.is_empty() {
                    let folder = self.run_folder(*row, job.seed);
                    outcome.save(&self.folder().join(&folder))?;
                    files.iter_mut().for_each(|name| *name = format!("{folder}/{name}"));
                }
                Record::done(id, job.seed, outcome, files)
            }
        };
        self.store.append(&record)?;
        Ok(Some(record))
    }

    /// A name that people can find, ending in a hash that no other run has.
    fn run_folder(&self, row: usize, seed: u64) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || "=.-".contains(c) { c } else { '_' };
        let label: String =
            self.manifest().label(row).chars().map(plain).take(LABEL_CHARS).collect();
        let id = Digest::of(&(self.manifest().rows[row].setting, seed)).short();
        format!("runs/{}", format!("{label}_seed={seed}_{id}").trim_start_matches(['_', '.', '-']))
    }
}

/// How far a session has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The runs that have finished, failed or not.
    pub finished: usize,
    /// The runs to do.
    pub total: usize,
    /// The share of the expected cost that is behind, counting the runs in flight.
    pub fraction: f64,
}

/// What a watcher hears while runs go on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Ten times a second.
    Tick(Progress),
    /// A run failed; the others go on.
    Failed {
        /// Its config, setting and seed.
        run: String,
        /// Why.
        reason: String,
    },
}

/// Why a session stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every run was tried.
    Finished,
    /// The watcher asked.
    Stopped,
}

struct Job {
    sweep: usize,
    setting: usize,
    seed: u64,
    cost: f64,
}

/// What the workers share.
struct Queue {
    sweeps: Vec<Sweep>,
    jobs: Vec<Job>,
    /// The cost of the first `n` jobs, for each `n`.
    cost_before: Vec<f64>,
    next: AtomicUsize,
    workers: Vec<Worker>,
    shared: Arc<Shared>,
}

/// On a cache line of its own, as runs write their progress here.
#[repr(align(128))]
struct Worker {
    /// The job in flight; past the end if there is none.
    job: AtomicUsize,
    gauge: Gauge,
}

impl Queue {
    fn new(sweeps: &[Sweep], session: &Session) -> Self {
        let mut jobs = Vec::new();
        for (at, sweep) in sweeps.iter().enumerate() {
            jobs.extend(sweep.missing.iter().map(|&(setting, seed)| Job {
                sweep: at,
                setting,
                seed,
                cost: sweep.plan.settings[setting].1.cost,
            }));
        }
        jobs.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let mut cost_before = vec![0.0];
        jobs.iter().enumerate().for_each(|(at, job)| cost_before.push(cost_before[at] + job.cost));
        let worker = |_| Worker { job: AtomicUsize::new(usize::MAX), gauge: Gauge::default() };
        Self {
            sweeps: sweeps.to_vec(),
            jobs,
            cost_before,
            next: AtomicUsize::new(0),
            workers: (0..session.pool.current_num_threads()).map(worker).collect(),
            shared: Arc::clone(&session.shared),
        }
    }

    fn work(&self, worker: &Worker, events: &Sender<Result<Event, Error>>) {
        while !worker.gauge.cancelled.load(Relaxed) {
            let at = self.next.fetch_add(1, Relaxed);
            worker.gauge.set(0.0);
            worker.job.store(at, Relaxed);
            let Some(job) = self.jobs.get(at) else { return };
            let sweep = &self.sweeps[job.sweep];
            let event = match sweep.run(job, &self.shared, &worker.gauge) {
                Ok(Some(Record { failure: Some(reason), .. })) => {
                    let manifest = sweep.manifest();
                    let label = manifest.run_label(sweep.plan.settings[job.setting].0, job.seed);
                    Ok(Event::Failed { run: format!("{}: {label}", manifest.name), reason })
                }
                Ok(_) => continue,
                Err(error) => {
                    self.cancel();
                    Err(error)
                }
            };
            // Nobody listens once a stopped sweep has given up waiting.
            let _ = events.send(event);
        }
    }

    fn cancel(&self) {
        self.workers.iter().for_each(|worker| worker.gauge.cancelled.store(true, Relaxed));
    }

    fn progress(&self) -> Progress {
        let total = self.jobs.len();
        let started = self.next.load(Relaxed).min(total);
        let (mut finished, mut cost) = (started, self.cost_before[started]);
        for worker in &self.workers {
            if let Some(job) = self.jobs[..started].get(worker.job.load(Relaxed)) {
                finished = finished.saturating_sub(1);
                cost -= job.cost * (1.0 - worker.gauge.fraction());
            }
        }
        Progress { finished, total, fraction: (cost / self.cost_before[total]).clamp(0.0, 1.0) }
    }
}

impl Session {
    /// Does the missing runs of all `sweeps`. `watch` is called on this thread, and may stop them.
    ///
    /// A failed run is recorded and the others go on. An error means that a result could not be
    /// stored. After a stop, a run that does not heed its cancellation is left to end by itself.
    pub fn run(
        &self,
        sweeps: &[Sweep],
        mut watch: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Ending, Error> {
        let queue = Arc::new(Queue::new(sweeps, self));
        let (sender, events) = mpsc::channel();
        // A broadcast job cannot be stolen, so a thread that waits inside one run never starts
        // another. Once the queue is empty, idle threads help with the runs that remain.
        let workers = Arc::clone(&queue);
        self.pool
            .spawn_broadcast(move |thread| workers.work(&workers.workers[thread.index()], &sender));

        let (mut stopped, mut error) = (None::<Instant>, None);
        let mut next_tick = Instant::now() + TICK;
        while stopped.is_none_or(|since| since.elapsed() < GRACE) {
            let event = match next_tick.checked_duration_since(Instant::now()) {
                Some(wait) => events.recv_timeout(wait),
                None => Err(RecvTimeoutError::Timeout),
            };
            let flow = match event {
                Ok(Ok(event)) => watch(event),
                Ok(Err(cause)) => {
                    error.get_or_insert(cause);
                    ControlFlow::Break(())
                }
                Err(RecvTimeoutError::Timeout) => {
                    next_tick = Instant::now() + TICK;
                    watch(Event::Tick(queue.progress()))
                }
                Err(RecvTimeoutError::Disconnected) => break,
            };
            if flow.is_break() && stopped.is_none() {
                queue.cancel();
                stopped = Some(Instant::now());
            }
        }
        if let Some(error) = error {
            return Err(error);
        }
        sweeps.iter().try_for_each(|sweep| sweep.store.sync())?;
        Ok(if stopped.is_some() { Ending::Stopped } else { Ending::Finished })
    }
}

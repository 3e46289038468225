//! Drawing settings at random or by TPE, and choosing the winners to rerun.
//!
//! A draw depends only on the search's seed, its trial's number and the stored results of earlier
//! batches. So a search is resumed by drawing it again, and threads play no part in it.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use rand::distr::Distribution;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tpe::density_estimation::{BuildDensityEstimator, DefaultEstimator, DensityEstimator};

use crate::config::{Dimension, Domain, Search};
use crate::plan::{Planner, checker};
use crate::setting::{Checker, Point, Prepared};
use crate::{Config, Digest, Error, Method, Metric, Plan, Results, Searched, Session};

/// TPE draws at random until it has this many results, as Optuna's does.
const RANDOM_TRIALS: usize = 10;
/// The share of the trials that count as good, and the values drawn near those for each key.
const GOOD_SHARE: f64 = 0.1;
const CANDIDATES: usize = 24;
/// How often a setting that its kind refuses is drawn again, and how often of those by TPE.
const ATTEMPTS: usize = 200;
const ADAPTIVE_ATTEMPTS: usize = 10;
/// Far from the seeds that people count up to, so that adding some changes no rerun.
const FIRST_FRESH_SEED: u64 = 1_000_000;

pub(crate) fn describe(config: &Config) -> Option<Searched> {
    let search = config.search.as_ref()?;
    let used: HashSet<u64> = config.seeds.iter().copied().collect();
    let fresh = (FIRST_FRESH_SEED..).filter(|seed| !used.contains(seed));
    let is_log = |it: &&Dimension| matches!(&it.domain, Domain::Range(range) if range.log);
    Some(Searched {
        method: search.method,
        keys: search.space.iter().map(|it| it.key.clone()).collect(),
        log_keys: search.space.iter().filter(is_log).map(|it| it.key.clone()).collect(),
        trials: config.trials(),
        settings: config.cells() * config.trials(),
        refused: 0,
        fresh_seeds: fresh.take(search.confirm.unwrap_or(used.len().max(5))).collect(),
        winners: None,
    })
}

/// The plan that follows `plan` once `results` are in: with another batch, or with its winners.
pub(crate) fn next(plan: &Plan, session: &Session, results: Results) -> Result<Plan, Error> {
    let config = plan.config.as_ref().expect("a sweep has a config");
    let objective = objective(config.search.as_ref().expect("only a search has rounds"), &results)?;
    if plan.points.len() < config.cells() * config.trials() {
        let loss = |row| objective.as_ref().and_then(|metric| results.loss(row, metric));
        let losses: Vec<f64> =
            (0..plan.points.len()).map(|row| loss(row).unwrap_or(f64::INFINITY)).collect();
        return draw(plan.clone(), config, session, Some(&losses));
    }
    let winners = objective.map(|metric| results.best(&metric)).unwrap_or_default();
    // The results of a large search and a second plan would not fit together.
    drop(results);
    let mut plan = plan.clone();
    if let Some(searched) = &mut Arc::make_mut(&mut plan.manifest).search {
        searched.winners = Some(winners);
    }
    Ok(plan)
}

/// The metric to search by; none while every run has failed.
fn objective(search: &Search, results: &Results) -> Result<Option<Metric>, Error> {
    let done = || results.finished().map(|(_, run)| run).filter(|run| run.failure.is_none());
    let why = match results.chooser() {
        _ if done().next().is_none() => return Ok(None),
        Some(metric) if results.saw_test_data(&metric.name) => {
            format!("`{}` saw test data, so nothing may be chosen by it", metric.name)
        }
        Some(metric) if done().any(|run| run.number(&metric.name).is_some()) => {
            return Ok(Some(metric));
        }
        Some(metric) => format!("no run reports `{}`", metric.name),
        None => "the runs report no metric that chooses a best setting".to_owned(),
    };
    Err(search.origin.error(format!("{why}; name another as `best_by` under [report]")))
}

/// Adds the next batch of trials to `plan`, whose rows have these `losses`. The rows go trial by
/// trial, and within one, cell by cell.
pub(crate) fn draw(
    mut plan: Plan,
    config: &Config,
    session: &Session,
    losses: Option<&[f64]>,
) -> Result<Plan, Error> {
    let Some(search) = &config.search else { return Ok(plan) };
    let (cells, builds, earlier) = (config.cells(), plan.manifest.builds(), plan.points.clone());
    let drawer = Drawer { config, search, checker: checker(config, session, &builds) };
    if losses.is_none() {
        drawer.check_choices(session)?;
    }
    let first = earlier.len() / cells;
    let count = match search.method {
        Method::Random => search.trials,
        Method::Tpe => search.batch.min(search.trials - first),
    };
    let adaptive = first >= RANDOM_TRIALS;
    let models: Vec<_> = (0..if adaptive { cells } else { 0 }).map(|_| OnceLock::new()).collect();
    let trial = |at: usize| {
        let cell = at % cells;
        let history = earlier.iter().zip(losses.unwrap_or_default()).skip(cell).step_by(cells);
        let model =
            models.get(cell).map(|it| it.get_or_init(|| Model::new(&search.space, history)));
        drawer.until_accepted(cell, first + at / cells, |attempt, rng| match model {
            Some(model) if attempt < ADAPTIVE_ATTEMPTS => model.propose(rng),
            _ => at_random(&search.space, rng),
        })
    };
    let (mut planner, mut refused) = (Planner::resume(plan), 0);
    session.in_order(count * cells, trial, |(prepared, attempts)| {
        refused += attempts;
        planner.push(prepared)
    })?;
    plan = planner.finish()?;
    if let Some(searched) = &mut Arc::make_mut(&mut plan.manifest).search {
        searched.refused += refused;
    }
    Ok(plan)
}

struct Drawer<'a> {
    config: &'a Config,
    search: &'a Search,
    checker: Checker<'a>,
}

impl Drawer<'_> {
    /// The first proposal that passes its check, and how many did not.
    fn until_accepted(
        &self,
        cell: usize,
        trial: usize,
        mut propose: impl FnMut(usize, &mut Pcg64) -> Vec<f64>,
    ) -> Result<(Prepared, usize), Error> {
        let mut rng = Pcg64::seed_from_u64(Digest::of(&(self.search.seed, trial)).0 as u64);
        let mut attempt = 0;
        loop {
            let point = Point { cell, drawn: propose(attempt, &mut rng) };
            match self.checker.of_config(self.config, point) {
                Ok(prepared) => return Ok((prepared, attempt)),
                Err(error) if attempt + 1 == ATTEMPTS => {
                    let more = format!("all {ATTEMPTS} settings drawn here were refused");
                    return Err(Error::Usage(format!("{error}\n  {more}")));
                }
                Err(_) => attempt += 1,
            }
        }
    }

    /// Fails on a listed value that is always refused, such as a missing file. Drawing again
    /// would pass over it in silence.
    fn check_choices(&self, session: &Session) -> Result<(), Error> {
        let space = &self.search.space;
        let lists = space.iter().enumerate().filter(|it| matches!(it.1.domain, Domain::Choices(_)));
        let choices =
            lists.flat_map(|(at, it)| (0..it.end() as usize).map(move |index| (at, index)));
        let choices: Vec<_> = choices.collect();
        let check = |number: usize| {
            let (at, index) = choices[number];
            let in_cell = |cell| {
                let pinned = |_, rng: &mut Pcg64| {
                    let mut drawn = at_random(space, rng);
                    drawn[at] = index as f64;
                    drawn
                };
                self.until_accepted(cell, 0, pinned).map(drop)
            };
            let elsewhere =
                || (1..self.config.cells()).take(ATTEMPTS).any(|it| in_cell(it).is_ok());
            in_cell(0).or_else(|error| if elsewhere() { Ok(()) } else { Err(error) })
        };
        session.in_order(choices.len(), check, Ok)
    }
}

fn at_random(space: &[Dimension], rng: &mut Pcg64) -> Vec<f64> {
    space.iter().map(|dimension| rng.random_range(0.0..dimension.end())).collect()
}

/// The tree-structured Parzen estimator of Bergstra et al. (2011): for each key, the density of
/// the good trials and that of the rest. `tpe`'s own optimiser would fit them again for each draw.
struct Model(Vec<[DefaultEstimator; 2]>);

impl Model {
    fn new<'a>(space: &[Dimension], history: impl Iterator<Item = (&'a Point, &'a f64)>) -> Self {
        let mut trials: Vec<_> = history.collect();
        trials.sort_by(|a, b| a.1.total_cmp(b.1));
        let (good, rest) = trials.split_at((trials.len() as f64 * GOOD_SHARE).ceil() as usize);
        let of_key = |(at, dimension): (usize, &Dimension)| {
            let estimator = match dimension.domain {
                Domain::Range(_) => tpe::parzen_estimator(),
                Domain::Choices(_) => tpe::histogram_estimator(),
            };
            let range = tpe::range(0.0, dimension.end()).expect("a dimension is not empty");
            [good, rest].map(|trials| {
                let drawn = trials.iter().map(|(point, _)| point.drawn[at]);
                let Ok(density) = estimator.build_density_estimator(drawn, range);
                density
            })
        };
        Self(space.iter().enumerate().map(of_key).collect())
    }

    fn propose(&self, rng: &mut Pcg64) -> Vec<f64> {
        let of_key = |[good, rest]: &[DefaultEstimator; 2]| {
            let candidates = good.sample_iter(&mut *rng).take(CANDIDATES);
            let scored = candidates.map(|it| (good.log_pdf(it) - rest.log_pdf(it), it));
            scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates").1
        };
        self.0.iter().map(of_key).collect()
    }
}

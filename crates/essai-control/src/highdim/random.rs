//! The look-ahead scheme on uniform random points (after Rust, *Using randomization to break the
//! curse of dimensionality*, 1997).
//!
//! A state is spread over its `d + 1` nearest points, in the box scaled to a cube, with weights
//! proportional to `1/distance²`. That is a Markov chain, so it always has a solution.

use essai_mdp::{Model, Settings, Tolerance, solve_with};
use kdtree::KdTree;
use kdtree::distance::squared_euclidean;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use super::Bounds;
use super::rows::{self, BLOCK, Basis, Block};
use crate::problem::noise;
use crate::{
    Domain, Error, Limits, MAX_DIMENSION, Observer, Problem, Scheme, ValueFunction, crossing_time,
};

const LEAF_POINTS: usize = 24;
const MAX_POINTS: usize = 10_000_000;

/// Values at scattered points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct RandomValues {
    #[serde(flatten)]
    stored: Stored,
    #[serde(skip)]
    tree: Box<KdTree<f64, u32, Box<[f64]>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stored {
    bounds: Bounds,
    points: Vec<f64>,
    values: Vec<f64>,
}

impl TryFrom<Stored> for RandomValues {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let (d, count) = (stored.bounds.dimension(), stored.values.len());
        let damaged = || Error::invalid("values", "the random grid is damaged");
        if !(1..=MAX_DIMENSION).contains(&d) || count <= d || stored.points.len() != count * d {
            return Err(damaged());
        }
        let mut tree = Box::new(KdTree::with_capacity(d, LEAF_POINTS));
        for (x, number) in stored.points.chunks_exact(d).zip(0..) {
            let z: Box<[f64]> = stored.bounds.fractions(x).collect();
            if !z.iter().all(|z| (0.0..=1.0).contains(z)) {
                return Err(damaged());
            }
            tree.add(z, number).map_err(|_| damaged())?;
        }
        Ok(Self { stored, tree })
    }
}

impl RandomValues {
    /// The points, one after another.
    pub fn points(&self) -> &[f64] {
        &self.stored.points
    }

    pub(crate) fn check(&self, domain: &Domain) -> Result<(), Error> {
        self.stored.bounds.check(domain)
    }
}

impl Basis for RandomValues {
    fn expand(&self, x: &[f64], mut add: impl FnMut(usize, f64)) {
        let (d, mut z) = (self.stored.bounds.dimension(), [0.0; MAX_DIMENSION]);
        z.iter_mut().zip(self.stored.bounds.fractions(x)).for_each(|(z, at)| *z = at);
        // The search fails only for a state that is not finite, which then has no terms.
        let nearest = self.tree.nearest(&z[..d], d + 1, &squared_euclidean).unwrap_or_default();
        let closeness = |square: f64| square.max(1e-200).recip();
        let total: f64 = nearest.iter().map(|&(square, _)| closeness(square)).sum();
        nearest.iter().for_each(|&(square, &at)| add(at as usize, closeness(square) / total));
    }
}

impl ValueFunction for RandomValues {
    fn value(&self, x: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.expand(x, |at, weight| sum += weight * self.stored.values[at]);
        sum
    }
}

/// The mean variance that the noise adds to a coordinate of the unit cube in unit time.
fn diffusion(problem: &dyn Problem) -> Result<f64, Error> {
    const PROBES: usize = 256;
    let (domain, mut rng) = (problem.domain(), rand_pcg::Pcg64::seed_from_u64(0));
    let (mut sigma, mut total) = (vec![0.0; domain.dimension() * domain.noises], 0.0);
    for u in domain.actions.iter().cycle().take(PROBES) {
        let x = domain.random_state(&mut rng);
        if !problem.is_terminal(&x) {
            noise(problem, &x, u, &mut sigma)?;
            let scaled = sigma.iter().zip(domain.axes.iter().cycle());
            total += scaled.map(|(entry, axis)| (entry / axis.width()).powi(2)).sum::<f64>();
        }
    }
    Ok(total / (PROBES * domain.dimension()) as f64)
}

/// The settings of a random grid.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Random {
    /// How many points to draw.
    pub points: usize,
    /// The look-ahead. Each step blurs the value, so it should be long.
    pub scheme: Scheme,
    /// How closely to solve the chain, and in how much memory.
    pub limits: Limits,
}

/// The solution of a random grid's chain.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RandomSolution {
    /// The values.
    pub values: RandomValues,
    /// No value is further than this from the chain's own, which is not the problem's.
    pub error_bound: f64,
}

impl Random {
    /// This many points, with this scheme.
    pub fn new(points: usize, scheme: Scheme) -> Self {
        Self { points, scheme, limits: Limits::default() }
    }

    /// A step that grows as the root of the points' spacing. The noise makes no branches if the
    /// neighbours already spread a state more than it would.
    pub fn for_problem(problem: &dyn Problem, points: usize) -> Result<Self, Error> {
        let time = crossing_time(problem)?;
        let spacing = (points.max(1) as f64).powf(-1.0 / problem.domain().dimension() as f64);
        let step = 1.4 * time * spacing.sqrt();
        let branches = (diffusion(problem)? * step).sqrt() > spacing / 2.0;
        let scheme = Scheme::new(step).substeps(2).branches(branches).trim(true);
        Ok(Self::new(points, scheme.resolving(problem, spacing.recip().round() as usize)?))
    }

    /// Refuses settings out of range, and a chain that could not be stored.
    pub fn check(&self, problem: &dyn Problem) -> Result<(), Error> {
        self.scheme.check(problem)?;
        let (domain, d) = (problem.domain(), problem.domain().dimension());
        Error::unless_within("points", self.points, d + 1..=MAX_POINTS)?;
        let terms = (d + 1) * (2 * self.scheme.noises(problem)).max(1);
        // Each row is held twice: as it was built, and in the chain.
        let row = (60 + 20 * terms) * domain.actions.len() * self.scheme.holds;
        rows::admit(self.limits, "points", self.points, self.points as f64 * row as f64)
    }

    /// Draws the points and solves their chain.
    pub fn solve(
        &self,
        problem: &dyn Problem,
        rng: &mut impl Rng,
        observer: Observer<'_>,
    ) -> Result<RandomSolution, Error> {
        self.check(problem)?;
        let domain = problem.domain();
        let points = (0..self.points).flat_map(|_| domain.random_state(rng)).collect();
        let stored = Stored { bounds: Bounds::of(domain), points, values: vec![0.0; self.points] };
        let mut values = RandomValues::try_from(stored)?;
        let mut storing = |fraction: f64| observer(0.9 * fraction);
        let points = values.points();
        let blocks = rows::store(
            problem,
            self.scheme,
            &values,
            points,
            (self.limits, "points"),
            &mut storing,
        )?;

        let discount = (-domain.discount_rate * self.scheme.step).exp().max(f64::MIN_POSITIVE);
        let chain = self.chain(domain, blocks, discount)?;
        let settings =
            Settings::discounted(discount).tolerance(Tolerance::Relative(self.limits.tolerance));
        let solution = solve_with(&chain, &settings, |_| observer(0.9))?;
        values.stored.values = solution.values;
        Ok(RandomSolution { values, error_bound: solution.error_bound })
    }

    fn chain(&self, domain: &Domain, blocks: Vec<Block>, discount: f64) -> Result<Model, Error> {
        let rows = blocks.iter().enumerate().flat_map(|(at, block)| {
            block
                .rows
                .iter()
                .map(move |row| (at * BLOCK + row.node as usize, row, block.terms(row)))
        });
        let (mut rows, choices) = (rows.peekable(), domain.actions.len() * self.scheme.holds);
        Ok(Model::from_fn(self.points, choices, |node, choice, outcomes| {
            let found = rows.next_if(|(at, row, _)| (*at, row.choice as usize) == (node, choice));
            if let Some((_, row, terms)) = found {
                let goes_on = (row.mass / discount).min(1.0);
                let total: f64 = terms.iter().map(|&(_, weight)| f64::from(weight)).sum();
                // Weights that were too small to store leave nothing to go on to.
                let goes_on = if total > 0.0 { goes_on } else { 0.0 };
                outcomes.reward(row.reward).end(1.0 - goes_on);
                for &(next, weight) in terms.iter().filter(|term| term.1 > 0.0) {
                    outcomes.to(next as usize, f64::from(weight) / total * goes_on);
                }
            }
        })?)
    }
}

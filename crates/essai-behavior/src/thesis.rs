//! The study in chapter 5 of N. Aklil's thesis (2017): a grid search, scored by tests that fail to
//! tell simulated agents from rats.
//!
//! One agent plays each rat's trials. For each marker, condition and trial within the block, a
//! rank-sum test and a Kolmogorov-Smirnov test compare the rats' means with the agents'. A test is
//! passed if its p-value is at least 0.05. Passing is weak evidence, so rank models by held-out
//! likelihood as well.

use rand::Rng;
use rayon::prelude::*;

use crate::curves::{Cells, Grid};
use crate::luck::{Lottery, Luck};
use crate::replay::{Play, Simulator};
use crate::{Constraints, Dataset, Error, Likelihood, Model, WinShift, stats};

const LEVEL: f64 = 0.05;
/// The exact Kolmogorov-Smirnov test makes the search quadratic in subjects.
const MAX_SUBJECTS: usize = 500;
/// Grid points that one thread plays together, so that lanes are full.
const POINTS_AT_ONCE: usize = 8;

/// A row of the thesis's tables 5.1 and 5.2.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The model's name. With `thesis-` before it, it names the model with these values fixed.
    pub model: &'static str,
    /// The values of table 5.1; none where the table has no row.
    pub values: &'static [(&'static str, f64)],
    /// The tests passed in table 5.2, of 432.
    pub printed_score: Option<u32>,
}

const fn row(model: &'static str, values: &'static [(&'static str, f64)], score: u32) -> Row {
    Row { model, values, printed_score: Some(score) }
}

/// Every model of the study.
///
/// D-UCB's printed discount of 0.1 only cycles through the levers, and is read as 0.9. The printed
/// score of Kalman Q-learning repeats another row, and is left out.
pub const ROWS: [Row; 16] = [
    row("actor-critic-softmax", &[("alpha", 0.09), ("beta", 9.5)], 234),
    row("q-softmax", &[("alpha", 0.05), ("beta", 7.0)], 276),
    row("sarsa-softmax", &[("alpha", 0.05), ("beta", 8.0)], 263),
    row("actor-critic-greedy", &[("alpha", 0.7), ("epsilon", 0.4)], 152),
    row("q-greedy", &[("alpha", 0.9), ("epsilon", 0.2)], 275),
    row("sarsa-greedy", &[("alpha", 0.7), ("epsilon", 0.2)], 301),
    row("actor-critic-softmax+meta", &[("alpha", 0.9), ("beta", 4.0), ("eta", 0.03)], 231),
    row("q-softmax+meta", &[("alpha", 0.3), ("beta", 4.0), ("eta", 0.03)], 248),
    row("sarsa-softmax+meta", &[("alpha", 0.3), ("beta", 4.0), ("eta", 0.03)], 274),
    row("actor-critic-greedy+meta", &[("alpha", 0.4), ("epsilon", 0.6), ("eta", 0.04)], 155),
    row("q-greedy+meta", &[("alpha", 0.4), ("epsilon", 0.4), ("eta", 0.02)], 321),
    row("sarsa-greedy+meta", &[("alpha", 0.3), ("epsilon", 0.4), ("eta", 0.02)], 426),
    row("d-ucb", &[("discount", 0.9), ("rho", 0.5)], 262),
    row("sw-ucb", &[("rho", 0.7), ("window", 160.0)], 43),
    Row { model: "ucb1", values: &[], printed_score: None },
    Row { model: "kalman-softmax", values: &[], printed_score: None },
];

/// The values that table 5.1 gives a model.
pub(crate) fn preset(model: &str) -> Result<&'static [(&'static str, f64)], String> {
    let printed = || ROWS.iter().filter(|row| !row.values.is_empty());
    printed().find(|row| row.model == model).map(|row| row.values).ok_or_else(|| {
        let names: Vec<_> = printed().map(|row| row.model).collect();
        format!("is not in the thesis's table 5.1, whose rows are {}", names.join(", "))
    })
}

/// The values that the search tries: the thesis's, with rates kept within 1.
fn axis(parameter: &str) -> Option<Vec<f64>> {
    let steps = |first: u32, last: u32, per: f64| {
        (first..=last).map(|step| f64::from(step) / per).collect()
    };
    Some(match parameter {
        "alpha" => steps(1, 20, 20.0),
        "beta" => steps(2, 20, 2.0),
        "epsilon" => steps(1, 9, 10.0),
        "eta" => steps(1, 5, 100.0),
        "discount" | "rho" => steps(2, 20, 20.0),
        "window" => vec![100.0, 150.0, 200.0, 250.0],
        "drift" => vec![0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
        "variance" => vec![1.0],
        "forget" => steps(0, 10, 10.0),
        // The thesis's UCB agents never lapse.
        "lapse" => vec![0.0],
        _ => return None,
    })
}

/// Tests passed and made, for each [`Marker`](crate::Marker); a mean, over several simulations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The tests that did not tell the agents from the subjects.
    pub passed: [f64; 3],
    /// The tests made: two wherever both sides have two subjects or more.
    pub made: [f64; 3],
}

impl Score {
    /// The share of all tests that were passed.
    pub fn share(&self) -> f64 {
        self.passed.iter().sum::<f64>() / self.made.iter().sum::<f64>().max(1.0)
    }
}

/// The outcome of a grid search.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Searched {
    /// The values that passed the most tests, one for each free parameter.
    pub values: Vec<f64>,
    /// Their score, which having been the best of many flatters.
    pub score: Score,
    /// The number of points tried.
    pub points: usize,
}

/// Scores one model against the subjects of a dataset.
pub struct Study<'a> {
    likelihood: Likelihood<'a>,
    simulator: Simulator<'a>,
    lottery: Lottery<'a>,
    grid: Grid<'a>,
    observed: [Cells; 3],
    rule: WinShift,
}

impl<'a> Study<'a> {
    /// Prepares to score `model`, whose parameters must be on the thesis's grid, against from 2 to 500 subjects.
    pub fn new(model: &Model, data: &'a Dataset, rule: WinShift) -> Result<Self, Error> {
        if !(2..=MAX_SUBJECTS).contains(&data.subjects()) {
            let cause = format!(
                "must have from 2 to {MAX_SUBJECTS} subjects for these tests, got {}",
                data.subjects()
            );
            return Err(Error::setting("data", cause));
        }
        let (likelihood, grid) =
            (Likelihood::new(model, data, &Constraints::default())?, Grid::new(data));
        if let Some(free) = likelihood.free.iter().find(|free| axis(free.name()).is_none()) {
            return Err(
                likelihood.refuse(format!("has `{}`, which the thesis's grid lacks", free.name()))
            );
        }
        let (simulator, observed) =
            (Simulator::new(&likelihood)?, grid.markers(&Play::observed(data), rule));
        Ok(Self { likelihood, simulator, lottery: Lottery::new(data), grid, observed, rule })
    }

    /// The model, compiled.
    pub fn likelihood(&self) -> &Likelihood<'a> {
        &self.likelihood
    }

    /// A parameter vector from named values. Any other parameter, such as a lapse rate, is zero.
    pub fn vector(&self, values: &[(&str, f64)]) -> Vec<f64> {
        let value =
            |name: &str| values.iter().find(|pair| pair.0 == name).map_or(0.0, |pair| pair.1);
        self.likelihood.free.iter().map(|free| value(free.name())).collect()
    }

    fn lucks<G: Rng + ?Sized>(&self, rng: &mut G) -> Vec<Luck<'a>> {
        (0..self.likelihood.data.subjects())
            .map(|subject| self.lottery.draw(subject, rng))
            .collect()
    }

    fn scores(&self, points: &[Vec<f64>], lucks: &[Luck<'_>]) -> Vec<Score> {
        let players =
            points.iter().flat_map(|point| lucks.iter().map(move |luck| (luck, &point[..])));
        let score = |plays: &[Play]| {
            let mut score = Score::default();
            for (marker, simulated) in self.grid.markers(plays, self.rule).iter().enumerate() {
                let cells = self.observed[marker].means.iter().zip(&simulated.means);
                for (real, ours) in cells.filter(|(real, ours)| real.len() > 1 && ours.len() > 1) {
                    for test in [stats::rank_sum, stats::kolmogorov_smirnov] {
                        score.made[marker] += 1.0;
                        score.passed[marker] += f64::from(test(real, ours) >= LEVEL);
                    }
                }
            }
            score
        };
        self.simulator.play(&players.collect::<Vec<_>>()).chunks(lucks.len()).map(score).collect()
    }

    /// The mean score of `values` over `repeats` fresh simulations.
    pub fn score<G: Rng + ?Sized>(
        &self,
        values: &[f64],
        repeats: usize,
        rng: &mut G,
    ) -> Result<Score, Error> {
        self.likelihood.check(&vec![values.to_vec(); self.likelihood.data.subjects()])?;
        let scores: Vec<Score> =
            (0..repeats).map(|_| self.scores(&[values.to_vec()], &self.lucks(rng))[0]).collect();
        let mean = |part: fn(&Score) -> [f64; 3]| {
            [0, 1, 2].map(|at| stats::mean(scores.iter().map(|score| part(score)[at])))
        };
        Ok(Score { passed: mean(|score| score.passed), made: mean(|score| score.made) })
    }

    /// Tries every point of the thesis's grid with the same luck, in the caller's rayon pool.
    pub fn search<G: Rng + ?Sized>(&self, rng: &mut G) -> Searched {
        let mut points = vec![Vec::new()];
        for free in &self.likelihood.free {
            let axis = axis(free.name()).unwrap_or_default();
            points = points
                .iter()
                .flat_map(|point| axis.iter().map(move |&value| [&point[..], &[value]].concat()))
                .collect();
        }
        let lucks = self.lucks(rng);
        let scores: Vec<Score> = points
            .par_chunks(POINTS_AT_ONCE)
            .flat_map_iter(|points| self.scores(points, &lucks))
            .collect();
        let passed = |at: &usize| scores[*at].passed.iter().sum::<f64>();
        let best = (0..points.len()).max_by(|a, b| passed(a).total_cmp(&passed(b))).unwrap_or(0);
        Searched { values: points[best].clone(), score: scores[best], points: points.len() }
    }
}

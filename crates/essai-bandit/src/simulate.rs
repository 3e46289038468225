//! Many agents on one task.

use std::sync::atomic::{AtomicUsize, Ordering};

use essai_simd::{dispatch, prelude::Simd};
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;

use crate::error::{Error, check_count};
use crate::lanes::{Generator, LANES, Lanes};
use crate::learner::Learner;
use crate::task::Play;
use crate::{MAX_AGENTS, MAX_STEPS, Number, Policy, Task, rules};

/// The most points in a curve.
const POINTS: usize = 400;
/// The most steps added up in single precision.
const STRETCH: usize = 256;
/// Batches are added up in this many fixed groups at most, whatever the number of threads.
const GROUPS: usize = 256;

/// A mean over agents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The standard deviation between agents; 0 for a single agent.
    pub sd: f64,
    /// The standard error of the mean.
    pub error: f64,
}

/// The state of a simulation after some steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The steps so far.
    pub step: usize,
    /// The regret so far.
    pub regret: Estimate,
    /// The share of pulls on a best arm since the previous point.
    pub best_share: Estimate,
}

/// What [`simulate`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// The share of all pulls that went to a best arm.
    pub best_share: Estimate,
    /// The mean reward of a step.
    pub reward: Estimate,
    /// The sum over steps of the best arm's mean less the pulled arm's.
    pub regret: Estimate,
    /// Up to 400 evenly spaced points, the last at the last step.
    pub curve: Vec<Point>,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, values: &[f64]) {
        self.sum += values.iter().sum::<f64>();
        self.squares += values.iter().map(|value| value * value).sum::<f64>();
    }

    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// The estimate of each agent's value divided by `per`.
    fn estimate(self, agents: usize, per: usize) -> Estimate {
        let (n, per) = (agents as f64, per as f64);
        let spread = (self.squares - self.sum * self.sum / n).max(0.0);
        let sd = (spread / (n - 1.0).max(1.0)).sqrt() / per;
        Estimate { mean: self.sum / n / per, sd, error: sd / n.sqrt() }
    }
}

/// Sums over agents.
struct Tally {
    hits: Moments,
    reward: Moments,
    /// Regret so far and recent hits, at each point of the curve.
    points: Vec<[Moments; 2]>,
}

impl Tally {
    fn new(points: usize) -> Self {
        let zero = Moments::default();
        Self { hits: zero, reward: zero, points: vec![[zero; 2]; points] }
    }

    fn merge(mut self, other: &Self) -> Self {
        self.hits.merge(other.hits);
        self.reward.merge(other.reward);
        let pairs = self.points.as_flattened_mut().iter_mut().zip(other.points.as_flattened());
        pairs.for_each(|(mine, &theirs)| mine.merge(theirs));
        self
    }
}

/// Runs `agents` independent agents for `steps` steps each, in the caller's rayon pool.
///
/// The task draws from a stream of its own, so with equal generators every policy meets the same
/// switches, drifts and luck. The number of threads changes nothing. `progress` hears how many
/// agents have finished, and cancels by returning false.
pub fn simulate<G: Rng + ?Sized>(
    task: &Task,
    policy: Policy,
    agents: usize,
    steps: usize,
    rng: &mut G,
    progress: impl Fn(usize) -> bool + Sync,
) -> Result<Simulation, Error> {
    policy.check()?;
    check_count("agents", agents, 1..=MAX_AGENTS)?;
    check_count("steps", steps, 1..=MAX_STEPS)?;
    let gap = steps.div_ceil(POINTS);
    let marks: Vec<usize> = (1..=steps.div_ceil(gap)).map(|i| steps.min(i * gap)).collect();
    let (seed, done) = (rng.random::<u64>(), AtomicUsize::new(0));
    let batches = agents.div_ceil(LANES);
    let groups = (0..batches.min(GROUPS)).into_par_iter().map(|group| {
        let mut tally = Tally::new(marks.len());
        for index in (group..batches).step_by(GROUPS) {
            let agents = LANES.min(agents - index * LANES);
            let rng = Pcg64::seed_from_u64(seed.wrapping_add(index as u64));
            Batch { task, policy, agents, marks: &marks, rng }.play(&mut tally);
            if !progress(done.fetch_add(agents, Ordering::Relaxed) + agents) {
                return Err(Error::Cancelled);
            }
        }
        Ok(tally)
    });
    let groups: Vec<Tally> = groups.collect::<Result<_, _>>()?;
    let tally = groups.iter().fold(Tally::new(marks.len()), Tally::merge);
    let curve: Vec<Point> = (marks.iter().zip(&tally.points).enumerate())
        .map(|(index, (&step, [regret, hits]))| Point {
            step,
            regret: regret.estimate(agents, 1),
            best_share: hits.estimate(agents, step - index * gap),
        })
        .collect();
    Ok(Simulation {
        best_share: tally.hits.estimate(agents, steps),
        reward: tally.reward.estimate(agents, steps),
        regret: curve[curve.len() - 1].regret,
        curve,
    })
}

/// The agents that share one vector.
struct Batch<'a> {
    task: &'a Task,
    policy: Policy,
    agents: usize,
    marks: &'a [usize],
    rng: Pcg64,
}

impl Batch<'_> {
    /// Not generic, so that the kernels are compiled once, and not again for each caller.
    #[inline(never)]
    fn play(self, tally: &mut Tally) {
        dispatch!(essai_simd::level(), simd => self.run(simd, tally));
    }

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S, tally: &mut Tally) {
        let zero = Lanes::zero(simd);
        let mut world = Generator::new(simd, &mut self.rng);
        let mut mind = Generator::new(simd, &mut self.rng);
        let mut play = Play::new(self.task, zero, &mut world);
        let mut learner = Learner::new(self.policy, self.task.arms(), self.task.rewards(), zero);
        let [mut all_hits, mut all_rewards, mut regret] = [[0.0; LANES]; 3];
        let mut step = 0;
        for (&mark, point) in self.marks.iter().zip(&mut tally.points) {
            let mut recent_hits = [0.0; LANES];
            while step < mark {
                let stretch = STRETCH.min(mark - step);
                let (mut hits, mut earned, mut lost) = (zero, zero, zero);
                for _ in 0..stretch {
                    learner.choose(&mut mind);
                    let (mean, best) =
                        (learner.at_choice(&play.means), rules::largest(&play.means));
                    let reward = play.reward(mean, &mut world);
                    learner.learn(reward);
                    play.advance(&mut world);
                    hits = hits + mean.equals(best);
                    earned = earned + reward;
                    lost = lost + (best - mean);
                }
                hits.add_to(&mut recent_hits);
                hits.add_to(&mut all_hits);
                earned.add_to(&mut all_rewards);
                lost.add_to(&mut regret);
                step += stretch;
            }
            point[0].add(&regret[..self.agents]);
            point[1].add(&recent_hits[..self.agents]);
        }
        tally.hits.add(&all_hits[..self.agents]);
        tally.reward.add(&all_rewards[..self.agents]);
    }
}

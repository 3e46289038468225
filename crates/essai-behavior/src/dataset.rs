//! Trials made ready for models: scaled, split into fitted and held out, and laid out in columns.

use std::sync::Arc;

use crate::trace::{Input, Source};
use crate::trials::number;
use crate::{Error, Record, Subject, Trials};

/// When a learner forgets everything and starts afresh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reset {
    /// Only a new subject does.
    #[default]
    Never,
    /// At each new session.
    Session,
    /// At each new block, and each new session.
    Block,
}

/// Which trials are kept out of the fit, to be predicted. The learner goes on learning from them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Holdout {
    /// None.
    #[default]
    None,
    /// This share of each subject's valid trials, rounded down: the last ones.
    Last(f64),
    /// The session of this number, and all later ones.
    FromSession(f64),
}

/// How to prepare trials.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Design {
    /// When learning starts afresh.
    pub reset: Reset,
    /// What is held out.
    pub holdout: Holdout,
    /// The factor on every reward. By default, the largest fitted reward gets size 1.
    pub reward_scale: Option<f64>,
    /// The unscaled reward above which a trial is a win. See [`Dataset::win_above`].
    pub win_above: Option<f64>,
}

/// Trials, prepared according to a [`Design`].
#[derive(Clone, Debug)]
pub struct Dataset {
    trials: Arc<Trials>,
    design: Design,
    reward_scale: f64,
    win_above: f64,
    pub(crate) series: Vec<Series>,
}

/// One subject's trials, in the order in which a model takes them.
///
/// Each stimulus is a learning problem of its own, so its trials are brought together behind a
/// reset. A model then needs to know nothing of stimuli.
#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    /// The index of each trial's record.
    pub order: Vec<usize>,
    /// The trials up to the last that is fitted.
    pub fitted_span: usize,
    pub fitted_count: usize,
    pub held_out_count: usize,
    /// Whether each level has a fitted trial.
    pub levels_seen: Vec<bool>,
    choice: Vec<f64>,
    reward: Vec<f64>,
    fitted: Vec<f64>,
    held_out: Vec<f64>,
    reset: Vec<f64>,
    level: Vec<f64>,
    forced: Vec<f64>,
    offered: Vec<Vec<f64>>,
}

impl Source for Series {
    fn column(&self, input: Input) -> &[f64] {
        match input {
            Input::Choice => &self.choice,
            Input::Reward => &self.reward,
            Input::Fitted => &self.fitted,
            Input::HeldOut => &self.held_out,
            Input::Reset => &self.reset,
            Input::Level => &self.level,
            Input::Forced => &self.forced,
            Input::Offered(arm) => &self.offered[arm],
            Input::Uniform | Input::Payoff(_) => unreachable!("only a simulation draws lots"),
        }
    }
}

impl Dataset {
    /// Prepares `trials`. Held-out trials inform neither the reward scale nor what a win is.
    pub fn new(trials: impl Into<Arc<Trials>>, design: Design) -> Result<Self, Error> {
        let trials = trials.into();
        match design.reset {
            Reset::Session if trials.sessions.is_empty() => {
                Err("by session needs a session column")
            }
            Reset::Block if trials.blocks.is_empty() => Err("by block needs a block column"),
            _ => Ok(()),
        }
        .map_err(|cause| Error::setting("reset", cause))?;
        let cuts = first_held_out(&trials, design.holdout)?;
        let mut rewards: Vec<f64> = (trials.subjects.iter().zip(&cuts))
            .flat_map(|(subject, &cut)| subject.records[..cut].iter().map(|record| record.reward))
            .collect();
        let largest = rewards.iter().fold(0.0, |top: f64, reward| top.max(reward.abs()));
        let reward_scale =
            design.reward_scale.unwrap_or(if largest > 1e-100 { 1.0 / largest } else { 1.0 });
        if !(reward_scale > 0.0 && reward_scale * largest <= 1e6) {
            let cause =
                format!("must be positive and keep rewards below a million, got {reward_scale}");
            return Err(Error::setting("reward_scale", cause));
        }
        let win_above = design.win_above.unwrap_or_else(|| usual_win(&mut rewards));
        let mut data = Self { trials, design, reward_scale, win_above, series: Vec::new() };
        for (subject, cut) in data.trials.subjects.iter().zip(cuts) {
            let series = data.lay_out(subject, cut);
            if series.fitted_count == 0 {
                let cause = format!(
                    "subject `{}` has no free choice to fit, outside any held-out trials; to go on \
                     without them, list them in `exclude`",
                    subject.name
                );
                return Err(Error::line(subject.records[0].line, cause));
            }
            data.series.push(series);
        }
        if design.holdout != Holdout::None && data.held_out_count() == 0 {
            let by_share = matches!(design.holdout, Holdout::Last(_));
            let key = if by_share { "holdout" } else { "holdout_from_session" };
            return Err(Error::setting(key, "leaves no trial to hold out"));
        }
        Ok(data)
    }

    fn lay_out(&self, subject: &Subject, cut: usize) -> Series {
        let records = &subject.records;
        let mut episode = 0;
        let mut keys: Vec<(u32, u32, usize)> = Vec::with_capacity(records.len());
        for (at, record) in records.iter().enumerate() {
            let before = &records[at.saturating_sub(1)];
            episode += u32::from(match self.design.reset {
                Reset::Never => false,
                Reset::Session => record.session != before.session,
                Reset::Block => !record.shares_block_with(before),
            });
            keys.push((episode, record.stimulus, at));
        }
        keys.sort_unstable();
        let order: Vec<usize> = keys.iter().map(|key| key.2).collect();
        let column = |value: &dyn Fn(usize, &Record) -> f64| -> Vec<f64> {
            order.iter().map(|&at| value(at, &records[at])).collect()
        };
        // Untouched zeros cost nothing, and most datasets need few of these columns.
        let column_if = |needed: bool, value: &dyn Fn(usize, &Record) -> f64| {
            if needed { column(value) } else { vec![0.0; records.len()] }
        };
        let fitted = column(&|at, record| f64::from(at < cut && !record.forced));
        let held_out =
            column_if(cut < records.len(), &|at, record| f64::from(at >= cut && !record.forced));
        let opens =
            |at: usize| at == 0 || (keys[at].0, keys[at].1) != (keys[at - 1].0, keys[at - 1].1);
        let offered_arms = if self.trials.has_offers { self.trials.arms.len() } else { 0 };
        let mut levels_seen = vec![false; self.trials.levels.len().max(1)];
        records[..cut]
            .iter()
            .for_each(|record| levels_seen[record.level as usize] |= !record.forced);
        Series {
            fitted_span: fitted.iter().rposition(|&counts| counts > 0.0).map_or(0, |last| last + 1),
            fitted_count: fitted.iter().sum::<f64>() as usize,
            held_out_count: held_out.iter().sum::<f64>() as usize,
            levels_seen,
            choice: column(&|_, record| f64::from(record.choice)),
            reward: column(&|_, record| record.reward * self.reward_scale),
            reset: (0..keys.len()).map(|at| f64::from(opens(at))).collect(),
            level: column_if(!self.trials.levels.is_empty(), &|_, record| f64::from(record.level)),
            forced: column_if(records.iter().any(|record| record.forced), &|_, record| {
                f64::from(record.forced)
            }),
            offered: (0..offered_arms)
                .map(|arm| column(&|_, record| (record.offered >> arm & 1) as f64))
                .collect(),
            fitted,
            held_out,
            order,
        }
    }

    /// Refuses a default scale that a rare jackpot or a code such as -999 has set. It would shrink
    /// the usual rewards to nothing, and push `beta` against its bound.
    pub fn check_scale(&self) -> Result<(), Error> {
        let fitted = || {
            self.trials.subjects.iter().zip(&self.series).flat_map(|(subject, series)| {
                let each = series.order.iter().zip(&series.fitted);
                each.filter(|pair| *pair.1 > 0.0).map(|pair| &subject.records[*pair.0])
            })
        };
        let top = fitted().max_by(|a, b| a.reward.abs().total_cmp(&b.reward.abs()));
        let Some(top) = top.filter(|_| self.design.reward_scale.is_none()) else { return Ok(()) };
        let is_code = [99.0, 999.0, 9999.0].contains(&top.reward.abs());
        let small = top.reward.abs() / if is_code { 5.0 } else { 20.0 };
        let sizes = || fitted().map(|record| record.reward.abs()).filter(|&size| size > 0.0);
        if sizes().filter(|&size| size > small).count() * 10 >= sizes().count() {
            return Ok(());
        }
        let usual = sizes().filter(|&size| size <= small).fold(0.0, f64::max);
        let cause = format!(
            "a reward of {} dwarfs the usual ones; if it is a code for a missed trial, empty those \
             cells, and if it is real, give a `reward_scale` such as {:.1e}",
            top.reward,
            1.0 / usual
        );
        Err(Error::line(top.line, cause))
    }

    /// The trials.
    pub fn trials(&self) -> &Trials {
        &self.trials
    }

    /// The design that was asked for.
    pub fn design(&self) -> Design {
        self.design
    }

    /// The factor on every reward. Rewards are never shifted.
    pub fn reward_scale(&self) -> f64 {
        self.reward_scale
    }

    /// The unscaled reward above which a trial is a win.
    ///
    /// By default that is the lower of two values; else zero, if some rewards are above it and a
    /// twentieth are not; else the median.
    pub fn win_above(&self) -> f64 {
        self.win_above
    }

    /// The number of trials that are scored in a fit.
    pub fn fitted_count(&self) -> usize {
        self.series.iter().map(|series| series.fitted_count).sum()
    }

    /// The number of trials that are scored as held out.
    pub fn held_out_count(&self) -> usize {
        self.series.iter().map(|series| series.held_out_count).sum()
    }

    pub(crate) fn has_resets(&self) -> bool {
        self.design.reset != Reset::Never || self.trials.stimuli.len() > 1
    }
}

fn usual_win(rewards: &mut [f64]) -> f64 {
    let (low, high) = crate::stats::range(rewards.iter().copied());
    let losses = rewards.iter().filter(|&&reward| reward <= 0.0).count();
    if low >= high {
        0.0
    } else if rewards.iter().all(|&reward| reward == low || reward == high) {
        low
    } else if high > 0.0 && losses * 20 >= rewards.len() {
        0.0
    } else {
        let median = *rewards.select_nth_unstable_by(rewards.len() / 2, f64::total_cmp).1;
        // Where most rewards are the highest, those are the wins.
        rewards
            .iter()
            .copied()
            .filter(|&reward| reward <= median && reward < high)
            .fold(low, f64::max)
    }
}

/// For each subject, the index of the first record that is held out.
fn first_held_out(trials: &Trials, holdout: Holdout) -> Result<Vec<usize>, Error> {
    let lengths = trials.subjects.iter().map(|subject| subject.records.len());
    match holdout {
        Holdout::None => Ok(lengths.collect()),
        Holdout::Last(share) if share > 0.0 && share < 1.0 => {
            Ok(lengths.map(|count| count - (count as f64 * share + 1e-9) as usize).collect())
        }
        Holdout::Last(share) => {
            Err(Error::setting("holdout", format!("must be above 0 and below 1, got {share}")))
        }
        Holdout::FromSession(first) => {
            let numbers: Option<Vec<f64>> =
                trials.sessions.iter().map(|name| number(name)).collect();
            let numbers = numbers.filter(|numbers| !numbers.is_empty()).ok_or_else(|| {
                Error::setting("holdout_from_session", "needs a column of session numbers")
            })?;
            let held = |record: &Record| numbers[record.session as usize] >= first;
            let cut = |subject: &Subject| {
                let cut = subject.records.iter().position(held).unwrap_or(subject.records.len());
                match subject.records[cut..].iter().find(|record| !held(record)) {
                    Some(late) => {
                        Err(Error::line(late.line, "a fitted session follows a held-out one"))
                    }
                    None => Ok(cut),
                }
            };
            trials.subjects.iter().map(cut).collect()
        }
    }
}

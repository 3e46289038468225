//! Checks raw trials as a whole, and gives them their final order and indices.

use std::collections::{HashMap, HashSet};

use super::columns::Columns;
use super::labels::{key, number};
use super::read::{Raw, RawSubject, RawTrial};
use super::{Pick, ReadOptions, Record, Subject, Trials, order};
use crate::Error;

const SUMMARIES: [&str; 5] = ["total", "grand total", "sum", "mean", "average"];

/// Each first-appearance index's final one.
type Moves = [u32];

fn moved(moves: &Moves, index: u32) -> u32 {
    moves.get(index as usize).copied().unwrap_or(0)
}

impl Raw {
    fn trials(&self) -> impl Iterator<Item = &RawTrial> {
        self.subjects.iter().flat_map(|subject| &subject.trials)
    }

    pub fn tidy(mut self, columns: &Columns, options: &ReadOptions) -> Result<Trials, Error> {
        if let Some(idle) =
            self.subjects.iter().find(|s| s.trials.iter().all(|t| t.choice.is_none()))
        {
            let name = &idle.name;
            let cause = format!(
                "subject `{name}` has no trial with both a choice and a reward; to go on without \
                 them, list them in `exclude`"
            );
            return Err(Error::line(idle.trials[0].record.line, cause));
        }
        self.check_strays()?;
        self.check_arms(options, !columns.offered.is_empty())?;
        self.check_rewards()?;
        self.note_namesakes();
        if options.stimulus == Pick::Auto && columns.stimulus.is_some() {
            self.check_stimuli()?;
        }
        if !options.keep_order {
            self.restore_order()?;
            self.note_repeats();
        }
        let (arms, arm_moves) = self.arms.sorted();
        let (conditions, condition_moves) = self.conditions.sorted();
        let (levels, level_moves) = self.levels.sorted();
        let (groups, group_moves) = self.groups.sorted();
        let bests = self.bests(&arm_moves)?;
        let payoff_columns = self.payoff_columns(columns, &arms);

        let finish = |raw: &RawSubject| {
            let group = moved(&group_moves, raw.group) as usize;
            let mut subject = Subject { name: raw.name.clone(), group, ..Subject::default() };
            let mut block_start = 0;
            for (index, trial) in raw.trials.iter().enumerate() {
                let (old, opener) = (trial.record, raw.trials[block_start].record);
                if (old.session, old.block) != (opener.session, opener.block) {
                    block_start = index;
                }
                let Some(choice) = trial.choice else { continue };
                let cells = &self.payoffs[trial.row * columns.payoffs.len()..];
                let payoffs = payoff_columns.iter().map(|&column| cells[column]);
                let top = payoffs.clone().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
                let offers = (0..arms.len() as u32)
                    .filter(|arm| old.offered == 0 || old.offered >> arm & 1 == 1);
                subject.payoffs.extend(payoffs);
                subject.records.push(Record {
                    index: index as u32,
                    position: (index - block_start) as u32,
                    choice: moved(&arm_moves, choice) as u8,
                    best: trial
                        .best
                        .map(|best| bests[best as usize])
                        .or(top.map(|top| top.0 as u8)),
                    offered: offers.fold(0, |bits, arm| bits | 1 << moved(&arm_moves, arm)),
                    condition: moved(&condition_moves, old.condition),
                    level: moved(&level_moves, old.level),
                    ..old
                });
            }
            subject
        };
        let subjects = self.subjects.iter().map(finish).collect();
        self.note_changes(!payoff_columns.is_empty());
        Ok(Trials {
            missed: self.trials().filter(|trial| trial.choice.is_none()).count(),
            has_offers: !columns.offered.is_empty(),
            arms,
            subjects,
            conditions,
            levels,
            groups,
            sessions: self.sessions.names,
            blocks: self.blocks.names,
            stimuli: self.stimuli.names,
            notes: self.notes,
        })
    }

    /// A subject of one row among longer ones is often a row of totals, or a mistyped name.
    fn check_strays(&mut self) -> Result<(), Error> {
        if self.rows < 10 * self.subjects.len() {
            return Ok(());
        }
        let mut times = vec![0; self.arms.names.len()];
        self.trials().filter_map(|trial| trial.choice).for_each(|arm| times[arm as usize] += 1);
        for (count, stray) in
            self.subjects.iter().filter(|subject| subject.trials.len() == 1).enumerate()
        {
            let (name, line) = (&stray.name, stray.trials[0].record.line);
            let sums_up = SUMMARIES.contains(&name.to_lowercase().as_str());
            if sums_up || stray.trials[0].choice.is_some_and(|arm| times[arm as usize] == 1) {
                let cause = format!(
                    "`{name}` looks like a row of totals and not a subject; delete it, or list it in `exclude`"
                );
                return Err(Error::line(line, cause));
            } else if count < 5 {
                self.notes
                    .push(format!("Subject `{name}` has only line {line}. Is the name mistyped?"));
            }
        }
        Ok(())
    }

    /// A column of trial-unique pictures is no stimulus in our sense: nothing could be learnt.
    fn check_stimuli(&self) -> Result<(), Error> {
        let (mut valid, mut novel) = (0, 0);
        for subject in &self.subjects {
            let trials = subject.trials.iter().filter(|trial| trial.choice.is_some());
            valid += trials.clone().count();
            novel += trials.map(|trial| trial.record.stimulus).collect::<HashSet<_>>().len();
        }
        let cause = "was found by its name, but most trials have a new stimulus, and each would be \
            learnt about separately; set it to `none`, or name the column to confirm";
        if valid >= 20 && 2 * novel > valid {
            Err(Error::setting("stimulus", cause))
        } else {
            Ok(())
        }
    }

    /// Some labs write only the wins. Leaving out the blanks would then leave out every loss.
    fn check_rewards(&mut self) -> Result<(), Error> {
        let valid = self.trials().filter(|trial| trial.choice.is_some());
        let (low, high) = crate::stats::range(valid.map(|trial| trial.record.reward));
        if low < high {
            return Ok(());
        } else if let Some(line) = self.first_blank_reward {
            let cause = format!(
                "this choice has no reward, and every reward that is given is {low}; if a blank \
                 means that nothing was won, write 0 there"
            );
            return Err(Error::line(line, cause));
        }
        self.notes.push(format!("Every reward is {low}. Is that the right column?"));
        Ok(())
    }

    fn note_namesakes(&mut self) {
        let mut seen = HashMap::new();
        let notes = self.subjects.iter().filter_map(|RawSubject { name, .. }| {
            let other = seen.insert(key(name), name)?;
            Some(format!("`{other}` and `{name}` are taken to be two subjects."))
        });
        self.notes.extend(notes.take(5));
    }

    /// Rows that repeat a trial's number may be copies, or blocks that no column names.
    fn note_repeats(&mut self) {
        let repeat = |subject: &RawSubject| {
            let stalls = |pair: &&[RawTrial]| {
                let [a, b] = [pair[0].record, pair[1].record].map(|own| (own.session, own.block));
                a == b && pair[1].number <= pair[0].number
            };
            subject.trials.windows(2).find(stalls).map(|pair| pair[1].record.line)
        };
        if let Some(line) = self.subjects.iter().filter_map(repeat).min() {
            self.notes.push(format!(
                "Trial numbers repeat within a session and block, first on line {line}. Every row \
                 is taken as a trial of its own: are some of them copies?"
            ));
        }
    }

    fn check_arms(&mut self, options: &ReadOptions, has_offers: bool) -> Result<(), Error> {
        // For each arm: its trials, whether it pays as an option does, and its first line.
        let mut seen = vec![(0, false, u64::MAX); self.arms.names.len()];
        let mut first_rewards = vec![None; seen.len()];
        for trial in self.trials() {
            if let Some(choice) = trial.choice {
                let (count, paid, line) = &mut seen[choice as usize];
                *count += 1;
                // No response earns nothing, or a fixed penalty.
                let reward = trial.record.reward;
                *paid |=
                    reward > 0.0 || *first_rewards[choice as usize].get_or_insert(reward) != reward;
                *line = trial.record.line.min(*line);
            }
        }
        let chosen = || self.arms.names.iter().zip(&seen).filter(|(_, (count, ..))| *count > 0);
        if let (Some((only, &(.., line))), 1) = (chosen().next(), chosen().count()) {
            return Err(Error::line(
                line,
                format!("every choice is `{only}`, and a model needs at least two options"),
            ));
        }
        let total: usize = seen.iter().map(|arm| arm.0).sum();
        let values: Vec<f64> = self.arms.names.iter().filter_map(|name| number(name)).collect();
        for (name, &(count, paid, line)) in
            chosen().filter(|_| options.arms.is_empty() && seen.len() > 2)
        {
            let apart = |value: f64| {
                value <= 0.0
                    || values.iter().all(|other| !(1e-9..=4.0).contains(&(value - other).abs()))
            };
            let rare = count * 2 * seen.len() < total;
            if !paid && rare && total >= 50 && number(name).is_some_and(apart) {
                let cause = format!(
                    "choice `{name}` is rare and never rewarded, like a code for no response; if it \
                     is one, list it in `missed`, and if not, list every option in `arms`"
                );
                return Err(Error::line(line, cause));
            }
            // A stray option takes a share of every trial's probability, and so biases every fit.
            let in_a_run = |value: f64| values.iter().any(|other| (value - other).abs() == 1.0);
            let plausible = count > 1 && number(name).is_some_and(in_a_run);
            let stray = !plausible && (50 * count - 30) * seen.len() < total;
            if stray && !has_offers && self.bests.find(name).is_none() {
                let cause = format!(
                    "choice `{name}` is made on only {count} of {total} trials, like a slip of the \
                     keyboard; correct it or list it in `missed`, or else list every option in `arms`"
                );
                return Err(Error::line(line, cause));
            }
        }
        let (names, moves) = self.arms.sorted();
        let mut counts = vec![0; names.len()];
        seen.iter()
            .enumerate()
            .for_each(|(old, arm)| counts[moved(&moves, old as u32) as usize] = arm.0);
        let listed: Vec<_> =
            names.iter().zip(counts).map(|(name, count)| format!("`{name}` ({count})")).collect();
        self.notes.push(format!("Options, with the times each was chosen: {}.", listed.join(", ")));
        Ok(())
    }

    fn restore_order(&mut self) -> Result<(), Error> {
        let (sessions, blocks) = (order::ranks(&self.sessions), order::ranks(&self.blocks));
        let numbered = self.sessions.names.iter().all(|name| number(name).is_some());
        let mut sorted = 0;
        for subject in &mut self.subjects {
            sorted +=
                usize::from(order::restore(&mut subject.trials, &sessions, &blocks, numbered)?);
        }
        if sorted > 0 {
            self.notes.push(format!(
                "Put the rows of {sorted} subject(s) in the order of their session, block and trial \
                 numbers; `keep_order` takes them as they come."
            ));
        }
        Ok(())
    }

    /// The arm that each label of the best column names.
    fn bests(&self, arm_moves: &Moves) -> Result<Vec<u8>, Error> {
        let arm = |(at, name): (usize, &String)| match self.arms.find(name) {
            Some(arm) => Ok(moved(arm_moves, arm) as u8),
            None => Err(Error::line(
                self.trials().find(|t| t.best == Some(at as u32)).map_or(0, |t| t.record.line),
                format!(
                    "the best option is `{name}`, which nobody chose; list every option in `arms`, or set `best` to `none`"
                ),
            )),
        };
        self.bests.names.iter().enumerate().map(arm).collect()
    }

    /// For each arm, which payoff column is its own; none unless they agree with every reward.
    fn payoff_columns(&self, columns: &Columns, arms: &[String]) -> Vec<usize> {
        let of = |arm: Option<u32>| {
            columns.payoffs.iter().position(|(_, label)| self.arms.find(label) == arm)
        };
        let own: Option<Vec<usize>> = (0..arms.len() as u32).map(|arm| of(Some(arm))).collect();
        let agree = |own: &Vec<usize>| {
            self.trials().all(|trial| {
                let payoff =
                    |column: usize| self.payoffs[trial.row * columns.payoffs.len() + column];
                trial.choice.is_none_or(|choice| {
                    payoff(own[choice as usize]) == trial.record.reward
                        && own.iter().all(|&column| !payoff(column).is_nan())
                })
            })
        };
        match own.filter(agree) {
            Some(_) => arms.iter().filter_map(|arm| of(self.arms.find(arm))).collect(),
            None => Vec::new(),
        }
    }

    fn note_changes(&mut self, has_payoffs: bool) {
        let missed =
            || self.trials().filter(|trial| trial.choice.is_none()).map(|trial| trial.record.line);
        let mut notes = Vec::new();
        if let Some(line) = missed().min() {
            let count = missed().count();
            notes.push(format!("Left out {count} missed trial(s), with no choice or no reward; the first is on line {line}."));
        }
        let forced = self.trials().filter(|trial| trial.record.forced).count();
        if forced > 0 {
            notes.push(format!("{forced} forced trial(s) are learnt from but not scored."));
        }
        if self.stimuli.names.len() > 1 {
            notes.push(format!(
                "Each of {} stimuli is learnt about separately.",
                self.stimuli.names.len()
            ));
        }
        if has_payoffs {
            notes.push("Found a column of payoffs for every option.".to_owned());
        }
        for labels in [&self.arms, &self.conditions, &self.levels, &self.groups, &self.stimuli] {
            for (spelling, index) in labels.merged.iter().take(10) {
                notes.push(format!("Took `{spelling}` to be `{}`.", labels.names[*index as usize]));
            }
        }
        self.notes.extend(notes);
    }
}

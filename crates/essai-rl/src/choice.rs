//! The rules of `essai-bandit`, applied to a state's row of action values.

use std::hint::select_unpredictable;

use essai_bandit::rules;
use rand::Rng;

use crate::agents::Now;
use crate::error::{FRACTION, SIZE};
use crate::simulator::{DRAWS, below};
use crate::table::{Cell, Table};
use crate::walk::FAR;
use crate::{Error, Generator, Schedule};

/// How action values become a choice. Ties break at random.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rule<T = Schedule> {
    /// Any action with probability ε, else one of the best.
    EpsilonGreedy(T),
    /// In proportion to `exp(β Q)`, for an inverse temperature β.
    Softmax(T),
    /// The largest `Q + ρ √(ln n / N)`, where `N` counts an action's updates and `n` its state's.
    Ucb(T),
}

impl Rule {
    pub(crate) fn at(self, share: f64) -> Rule<f64> {
        match self {
            Self::EpsilonGreedy(epsilon) => Rule::EpsilonGreedy(epsilon.at(share)),
            Self::Softmax(beta) => Rule::Softmax(beta.at(share)),
            Self::Ucb(rho) => Rule::Ucb(rho.at(share)),
        }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::EpsilonGreedy(epsilon) => epsilon.check("epsilon", &FRACTION),
            Self::Softmax(beta) => beta.check("beta", &SIZE),
            Self::Ucb(rho) => rho.check("rho", &SIZE),
        }
    }
}

/// Writes each action's probability, up to a common factor.
#[inline(never)]
fn weigh(rule: Rule<f64>, row: &[Cell], weights: &mut Vec<f64>) {
    weights.clear();
    match rule {
        Rule::EpsilonGreedy(epsilon) => {
            weights.extend(row.iter().map(|cell| cell.value));
            rules::epsilon_greedy(weights, epsilon);
        }
        Rule::Softmax(beta) => {
            weights.extend(row.iter().map(|cell| beta * cell.value));
            rules::softmax_weights(weights);
        }
        Rule::Ucb(rho) => {
            let bonus = rules::ucb_bonus(rho, row.iter().map(|cell| cell.visits as f64).sum());
            let index = |cell: &Cell| {
                let count = cell.visits as f64;
                rules::ucb_index(cell.value * count, count, bonus)
            };
            weights.extend(row.iter().map(index));
            rules::greedy_weights(weights);
        }
    }
}

/// For each byte, how many of its bits are set, and where.
static MEMBERS: [(u8, [u8; 8]); 256] = {
    let (mut members, mut at) = ([(0, [0; 8]); 256], 0);
    while at < 256 * 8 {
        let (count, places) = &mut members[at / 8];
        if (at / 8) >> (at % 8) & 1 == 1 {
            places[*count as usize] = (at % 8) as u8;
            *count += 1;
        }
        at += 1;
    }
    members
};

/// One of the actions whose value is `top`, each as likely, in a row too long for [`MEMBERS`].
#[inline(never)]
fn break_tie(row: &[Cell], top: f64, bits: u32) -> u32 {
    let rank = below(bits, row.iter().map(|cell| u32::from(cell.value == top)).sum());
    let (mut seen, mut passed) = (0, 0);
    for cell in row {
        seen += u32::from(cell.value == top);
        passed += u32::from(seen <= rank);
    }
    passed
}

/// `usual`, or with the current probability ε any of `count` actions, by the low half of `bits`.
#[inline(always)]
pub(crate) fn or_explore(usual: u32, count: u32, bits: u64, now: &Now) -> usize {
    select_unpredictable(bits >> 32 < now.explore, below(bits as u32, count), usual) as usize
}

impl Table {
    /// One of the best actions.
    #[inline(always)]
    pub fn greedy(&mut self, state: usize, bits: u32) -> u32 {
        let head = &mut self.heads[state];
        let alone = head.value > head.rival;
        if head.ties | u8::from(alone) == 0 {
            std::hint::cold_path();
            let row = &self.cells[head.pairs()];
            if row.len() > 8 {
                return break_tie(row, head.value, bits);
            }
            head.find_ties(row);
        }
        let (count, places) = &MEMBERS[usize::from(head.ties)];
        let tied = places[below(bits, u32::from(*count)) as usize % 8];
        select_unpredictable(alone, head.best, tied.into())
    }

    /// Draws an action. The ε-greedy rule needs only the state's head.
    #[inline(always)]
    pub fn choose(&mut self, state: usize, now: &Now, rng: &mut Generator) -> usize {
        let (head, bits) = (&self.heads[state], rng.next_u64());
        if let Rule::EpsilonGreedy(_) = now.rule {
            let count = head.count;
            return or_explore(self.greedy(state, bits as u32), count, bits, now);
        }
        std::hint::cold_path();
        weigh(now.rule, &self.cells[head.pairs()], &mut self.scratch);
        rules::pick_index(&self.scratch, f64::from(bits as u32) / DRAWS)
    }

    /// The same, and quicker for values that take in the luck of exploring, and so seldom tie.
    #[inline(always)]
    pub fn choose_on_policy(&mut self, state: usize, now: &Now, rng: &mut Generator) -> usize {
        let head = &self.heads[state];
        if matches!(now.rule, Rule::EpsilonGreedy(_))
            && self.cells.len() < FAR
            && head.value > head.rival
        {
            return or_explore(head.best, head.count, rng.next_u64(), now);
        }
        self.choose(state, now, rng)
    }

    /// The mean value of the action that [`choose`](Self::choose) draws.
    #[inline(always)]
    pub fn expectation(&mut self, state: usize, now: &Now) -> f64 {
        let head = *self.settled(state);
        let row = &self.cells[head.pairs()];
        if let Rule::EpsilonGreedy(epsilon) = now.rule {
            let sum: f64 = row.iter().map(|cell| cell.value).sum();
            return (1.0 - epsilon) * head.value + epsilon / f64::from(head.count) * sum;
        }
        std::hint::cold_path();
        weigh(now.rule, row, &mut self.scratch);
        let weighted = row.iter().zip(&self.scratch).map(|(cell, weight)| cell.value * weight);
        weighted.sum::<f64>() / rules::total(&self.scratch)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{Agent, Settings};

    #[test]
    fn heads_are_right_once_mended_or_settled() {
        let rng = &mut Generator::seed_from_u64(4);
        let mut table = Table::new(&[3, 11, FAR as u32, 1], 0.0);
        let row = |table: &Table, state: usize| table.cells[table.heads[state].pairs()].to_vec();
        let top = |row: &[Cell]| row.iter().map(|cell| cell.value).fold(-9.0, f64::max);
        for _ in 0..500 {
            for _ in 0..rng.random_range(1..6) {
                let (state, value) = (rng.random_range(0..2), f64::from(rng.random_range(-2..2)));
                let action = rng.random_range(0..[3, 11][state]);
                table.update_roughly(state, action, |cell| cell.value = value);
                if rng.random_bool(0.3) {
                    assert_eq!(top(&row(&table, state)), table.settled(state).value);
                }
            }
            table.mend();
            for state in 0..2 {
                let (row, mut drawn) = (row(&table, state), [false; 11]);
                (0..32).for_each(|k| drawn[table.greedy(state, k << 27) as usize] = true);
                assert!(row.iter().zip(drawn).all(|(cell, is)| is == (cell.value == top(&row))));
            }
        }
    }

    #[test]
    fn short_cuts_agree_with_the_bandit_rules_through_any_updates() {
        let rng = &mut Generator::seed_from_u64(3);
        let (mut settings, mut weights) = (Settings::new(Agent::Sarsa, 0.9, 1), Vec::new());
        let kinds = [Rule::EpsilonGreedy, Rule::Softmax, Rule::Ucb];
        for actions in [3, 8, 11] {
            let mut table = Table::new(&[1, actions as u32, 1], 0.0);
            for round in 0..150 {
                settings.rule = kinds[round % 3](Schedule::Constant(0.3));
                let now = Now::new(&settings, 0.0);
                // Few distinct values, so that ties come and go.
                let cell = Cell { value: f64::from(rng.random_range(-2..2)), visits: 2 };
                table.update(1, rng.random_range(0..actions), |old| *old = cell);
                let row = table.cells[1..=actions].to_vec();
                assert_eq!(table.top(1), row.iter().map(|cell| cell.value).fold(-9.0, f64::max));
                weigh(now.rule, &row, &mut weights);
                rules::normalize(&mut weights);
                let mut shares = vec![0.0; actions];
                (0..4000).for_each(|_| shares[table.choose(1, &now, rng)] += 1.0 / 4000.0);
                assert!(shares.iter().zip(&weights).all(|(share, p)| (share - p).abs() < 0.04));
                let mean: f64 = row.iter().zip(&weights).map(|(cell, p)| cell.value * p).sum();
                assert!((table.expectation(1, &now) - mean).abs() < 1e-12);
            }
        }
    }
}

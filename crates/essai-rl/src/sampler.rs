//! A model as a simulator, by Walker's alias method: a draw costs one look-up, however many
//! successors there are.

use std::hint::select_unpredictable;

use essai_mdp::memory::{prefetch, with_room};
use essai_mdp::{Choice, Model, Sense};
use rand::Rng;

use crate::simulator::{DRAWS, below};
use crate::walk::check_reward;
use crate::{Error, Generator, MAX_PAIRS, Next, Simulator};

/// One of the equally likely columns of a distribution, shared between two outcomes.
#[derive(Clone, Copy, Debug)]
struct Column {
    threshold: u32,
    under: u32,
    over: u32,
}

/// Where a state's tables lie. Its actions have equally many columns, so that finding one takes
/// no look-up that depends on the action.
#[derive(Clone, Copy, Debug)]
struct Place {
    first_column: u32,
    width: u32,
    first_pair: u32,
    actions: u32,
}

/// Draws episodes from a [`Model`].
///
/// A step pays the expected reward of its action, which is all that a model keeps; a cost is paid
/// as a negative reward. Entering a state that cannot be left and pays nothing ends the episode,
/// which changes no value. Probabilities are followed to about 2⁻³².
#[derive(Clone, Debug)]
pub struct Sampler {
    places: Vec<Place>,
    columns: Vec<Column>,
    rewards: Vec<f64>,
    /// Each pair's chance of ending the episode.
    ends: Vec<f64>,
    start: Vec<Column>,
    /// Whether every action has one outcome, and so one column.
    is_certain: bool,
}

impl Sampler {
    /// Lays out `model` for drawing.
    pub fn new(model: &Model) -> Result<Self, Error> {
        let states = 0..model.states().count();
        let (mut places, mut settled) = (with_room(states.len()), Vec::with_capacity(states.len()));
        let (mut size, mut pairs) = (0, 0);
        for state in states.clone() {
            let outcomes = |choice: Choice| choice.next.len() + usize::from(choice.end > 0.0);
            let width = model.choices(state).map(outcomes).max().unwrap_or(1);
            let actions = model.choices(state).len();
            let [first_column, first_pair] = [size as u32, pairs as u32];
            let place =
                Place { first_column, width: width as u32, first_pair, actions: actions as u32 };
            places.push(place);
            (size, pairs) = (size + width * actions, pairs + actions);
            let idle = |choice: Choice| choice.reward == 0.0 && choice.next == [state as u32];
            settled.push(model.choices(state).all(idle));
        }
        if pairs > MAX_PAIRS {
            return Err(Error::Size);
        }
        let mut columns = with_room(if size < u32::MAX as usize { size } else { 0 });
        if columns.capacity() < size {
            return Err(Error::Memory(size));
        }
        let (mut rewards, mut ends) = (with_room(pairs), with_room(pairs));
        let (mut alias, any_settled) = (Alias::default(), settled.contains(&true));
        // As a successor, the state after the last is the end of the episode.
        let past = places.len() as u32;
        for (state, place) in places.iter().enumerate() {
            for (action, choice) in model.choices(state).enumerate() {
                check_reward(state, action, choice.reward)?;
                let mut end = choice.end;
                alias
                    .outcomes
                    .extend(choice.next.iter().copied().zip(choice.probability.iter().copied()));
                if any_settled {
                    for outcome in alias.outcomes.iter_mut().filter(|to| settled[to.0 as usize]) {
                        (outcome.0, end) = (past, end + outcome.1);
                    }
                }
                alias.outcomes.extend((choice.end > 0.0).then_some((past, choice.end)));
                alias.write(place.width as usize, &mut columns);
                rewards.push(sign(model) * choice.reward);
                ends.push(end);
            }
        }
        alias.outcomes.extend(model.start().map(|(state, chance)| (state as u32, chance)));
        let mut start = Vec::new();
        alias.write(alias.outcomes.len(), &mut start);
        Ok(Self { places, columns, rewards, ends, start, is_certain: size == pairs })
    }
}

/// Turns a model's numbers into rewards, and back.
pub(crate) fn sign(model: &Model) -> f64 {
    if model.sense() == Sense::Cost { -1.0 } else { 1.0 }
}

/// Room for building the columns of one distribution after another.
#[derive(Default)]
struct Alias {
    outcomes: Vec<(u32, f64)>,
    order: Vec<usize>,
}

impl Alias {
    /// Appends `width` columns that draw from `outcomes`, and clears those.
    fn write(&mut self, width: usize, columns: &mut Vec<Column>) {
        let Self { outcomes, order } = self;
        outcomes.resize(width, (outcomes[0].0, 0.0));
        order.resize(width, 0);
        // Outcomes that cannot fill a column go to the front, the others to the back.
        let (mut small, mut large) = (0, width);
        for (at, (_, mass)) in outcomes.iter_mut().enumerate() {
            *mass *= width as f64;
            (order[small], order[large - 1]) = (at, at);
            small += usize::from(*mass < 1.0);
            large -= usize::from(*mass >= 1.0);
        }
        // A donor that falls short joins the front, just by `large` moving past it.
        columns.extend((0..width).map(|at| {
            large = large.max(at);
            let (under, mass) = outcomes[order[at]];
            let donor = &mut outcomes[order[large.min(width - 1)]];
            donor.1 -= 1.0 - mass;
            large += usize::from(donor.1 < 1.0);
            Column { threshold: (mass * DRAWS) as u32, under, over: donor.0 }
        }));
        outcomes.clear();
    }
}

#[inline(always)]
fn draw(columns: &[Column], first: u32, width: u32, rng: &mut Generator) -> u32 {
    let bits = rng.next_u64();
    let column = columns[(first + below((bits >> 32) as u32, width)) as usize];
    select_unpredictable((bits as u32) < column.threshold, column.under, column.over)
}

impl Simulator for Sampler {
    #[inline]
    fn states(&self) -> usize {
        self.places.len()
    }

    #[inline]
    fn actions(&self, state: usize) -> usize {
        self.places[state].actions as usize
    }

    #[inline(always)]
    fn start(&mut self, rng: &mut Generator) -> usize {
        draw(&self.start, 0, self.start.len() as u32, rng) as usize
    }

    #[inline(always)]
    fn step(&mut self, state: usize, action: usize, rng: &mut Generator) -> (f64, Next) {
        let Place { first_column, width, first_pair, .. } = self.places[state];
        let next = match self.is_certain {
            true => self.columns[first_pair as usize + action].under,
            false => draw(&self.columns, first_column + action as u32 * width, width, rng),
        };
        let reward = self.rewards[first_pair as usize + action];
        let next = next as usize;
        (reward, if next == self.states() { Next::End } else { Next::State(next) })
    }

    #[inline(always)]
    fn foresee(&self, state: usize, action: usize) {
        let Place { first_column, width, first_pair, .. } = self.places[state];
        let first = first_column as usize + action * width as usize;
        for column in [0, width / 2, width - 1] {
            prefetch(&self.columns, first + column as usize);
        }
        prefetch(&self.rewards, first_pair as usize + action);
    }

    #[inline(always)]
    fn is_checked(&self) -> bool {
        true
    }

    fn is_stateless(&self) -> bool {
        true
    }

    /// The most that any one action would earn if it were repeated until it ended the episode.
    fn value_bound(&self, discount: f64) -> Option<f64> {
        let repeated = |(reward, end): (&f64, &f64)| reward / (1.0 - discount * (1.0 - end));
        // `max` passes over the 0/0 of an endless action that pays nothing, which bounds nothing.
        let bound = self.rewards.iter().zip(&self.ends).map(repeated).fold(f64::NAN, f64::max);
        bound.is_finite().then_some(bound)
    }
}

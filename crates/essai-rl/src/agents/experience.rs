//! The learnt model: what each pair has paid, and how often it has led where.

use std::hint::select_unpredictable;

use essai_simd::prefetch;

use crate::simulator::below;
use crate::table::filled;

/// A state that a pair has led to.
#[derive(Clone, Copy, Default)]
struct Successor<P> {
    state: u32,
    count: u32,
    place: P,
}

/// Counts alone.
pub(super) type Counts = Experience<(), 6>;

/// All that is known of a pair, unless it has many successors.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Tally<P, const NEAR: usize> {
    /// The mean reward.
    pub paid: f64,
    pub tries: u32,
    /// Its list in [`Experience::more`], which is the first, and empty, while there is room here.
    more: u32,
    states: [u32; NEAR],
    counts: [u32; NEAR],
    places: [P; NEAR],
}

/// `P` is what a planner notes of each successor. `NEAR` of them fit in a pair's own cache line.
pub(super) struct Experience<P, const NEAR: usize> {
    pub tallies: Vec<Tally<P, NEAR>>,
    more: Vec<Vec<Successor<P>>>,
    /// Whether no pair has had a second successor.
    is_certain: bool,
}

impl<P: Copy + Default, const NEAR: usize> Experience<P, NEAR> {
    pub fn new(pairs: usize) -> Self {
        let (states, counts, places) = ([0; NEAR], [0; NEAR], [P::default(); NEAR]);
        let blank = Tally { paid: 0.0, tries: 0, more: 0, states, counts, places };
        Self { tallies: filled(blank, pairs), more: vec![Vec::new()], is_certain: true }
    }

    #[inline(always)]
    pub fn foresee(&self, pair: usize) {
        prefetch(&self.tallies, pair);
    }

    /// Counts a step. Gives its successor's new count and its place.
    #[inline(always)]
    pub fn record(&mut self, pair: usize, reward: f64, next: usize) -> (u32, &mut P) {
        let (tally, next) = (&mut self.tallies[pair], next as u32);
        tally.tries += 1;
        if reward != tally.paid {
            tally.paid += (reward - tally.paid) / f64::from(tally.tries);
        }
        if self.is_certain {
            if tally.states[0] == next || tally.tries == 1 {
                (tally.states[0], tally.counts[0]) = (next, tally.tries);
                return (tally.tries, &mut tally.places[0]);
            }
            self.is_certain = false;
        }
        // Free slots come after those in use, so the first that fits is the right one.
        let free = tally.counts.iter().map(|&count| u32::from(count > 0)).sum::<u32>() as usize;
        let slot = (0..NEAR)
            .rfold(free, |later, k| select_unpredictable(tally.states[k] == next, k, later));
        if slot < NEAR {
            tally.states[slot] = next;
            tally.counts[slot] += 1;
            return (tally.counts[slot], &mut tally.places[slot]);
        }
        if tally.more == 0 {
            tally.more = self.more.len() as u32;
            self.more.push(Vec::new());
        }
        let more = &mut self.more[tally.more as usize];
        let slot = more.iter().position(|known| known.state == next).unwrap_or_else(|| {
            more.push(Successor { state: next, ..Successor::default() });
            more.len() - 1
        });
        more[slot].count += 1;
        (more[slot].count, &mut more[slot].place)
    }

    /// Each successor of a pair, with its count.
    #[inline(always)]
    pub fn successors(&self, pair: usize) -> impl Iterator<Item = (u32, u32)> {
        let tally = &self.tallies[pair];
        let near = tally.states.into_iter().zip(tally.counts).filter(|&(_, count)| count > 0);
        near.chain(self.more[tally.more as usize].iter().map(|known| (known.state, known.count)))
    }

    /// The sum of `values` over the states that a pair has led to, each time.
    #[inline(always)]
    pub fn sum_over_successors(&self, pair: usize, values: &[f64]) -> f64 {
        let (tally, term) =
            (&self.tallies[pair], |state: u32, count| f64::from(count) * values[state as usize]);
        let near: f64 = (0..NEAR).map(|k| term(tally.states[k], tally.counts[k])).sum();
        if tally.more == 0 {
            return near;
        }
        self.more[tally.more as usize]
            .iter()
            .fold(near, |sum, known| sum + term(known.state, known.count))
    }

    /// Shows `visit` the state, count and place of each successor of a pair.
    #[inline(always)]
    pub fn visit(&mut self, pair: usize, mut visit: impl FnMut(usize, u32, &mut P)) {
        let tally = &mut self.tallies[pair];
        for k in (0..NEAR).take_while(|&k| tally.counts[k] > 0) {
            visit(tally.states[k] as usize, tally.counts[k], &mut tally.places[k]);
        }
        for known in &mut self.more[tally.more as usize] {
            visit(known.state as usize, known.count, &mut known.place);
        }
    }

    /// The mean reward of a pair that has been tried, and a successor as likely as it has been.
    #[inline(always)]
    pub fn replay(&self, pair: usize, bits: u32) -> (f64, usize) {
        let tally = &self.tallies[pair];
        if self.is_certain {
            return (tally.paid, tally.states[0] as usize);
        }
        let (target, mut reached, mut passed) = (below(bits, tally.tries), 0, 0);
        for count in tally.counts {
            reached += count;
            passed += usize::from(reached <= target);
        }
        if passed < NEAR {
            return (tally.paid, tally.states[passed] as usize);
        }
        let (more, mut passed) = (&self.more[tally.more as usize], 0);
        for known in more {
            reached += known.count;
            passed += usize::from(reached <= target);
        }
        (tally.paid, more[passed].state as usize)
    }
}

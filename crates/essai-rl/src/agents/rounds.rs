//! An agent at work on all lanes.
//!
//! Each stage of a round is a short loop of its own, so that the processor has many lanes in hand at
//! once. None depends on the simulator, so all are compiled once, in this crate.

use super::{Mind, Now, Transition};
use crate::walk::{Course, bits};
use crate::{Error, Estimate, Generator, MAX_LANES, Totals};

/// A [`Mind`] with its loops compiled around it. Sets of lanes have a bit for each.
pub(crate) trait Rounds: Send {
    /// Acts, steps and learns in every lane, until an episode stops or `most` rounds are done. Gives
    /// the lanes that have stopped. Those that have `begun` are at their first step.
    fn play(
        &mut self,
        course: &mut dyn Course,
        lanes: &mut [Transition],
        begun: u64,
        most: u64,
        now: &Now,
        rng: &mut Generator,
    ) -> Result<u64, Error>;

    /// Learns what there is to learn from the episodes that the end of the run leaves unfinished.
    fn wind_up(&mut self, lanes: &[Transition], now: &Now);

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error>;

    fn estimate(&self) -> Result<Estimate, Error>;
}

/// A mind, and whether its tables are large enough to be worth fetching ahead.
pub(super) struct Staged<M>(pub M, pub bool);

impl<M: Mind + Send> Rounds for Staged<M> {
    fn play(
        &mut self,
        course: &mut dyn Course,
        lanes: &mut [Transition],
        begun: u64,
        most: u64,
        now: &Now,
        rng: &mut Generator,
    ) -> Result<u64, Error> {
        let Self(mind, is_far) = self;
        bits(begun).for_each(|lane| mind.begin(lane, lanes[lane].next, now, rng));
        for _ in 0..most {
            // A copy stays in registers.
            let mut local = rng.clone();
            for (lane, step) in (0..MAX_LANES).zip(&mut *lanes) {
                (step.state, step.action) = (step.next, mind.act(lane, step.next, now, &mut local));
            }
            *rng = local;
            let stopped = course.advance(lanes, rng)?;
            if *is_far {
                lanes.iter().for_each(|&step| mind.foresee(step));
            }
            let mut local = rng.clone();
            for (lane, step) in (0..MAX_LANES).zip(&*lanes) {
                mind.arrive(lane, step.next, now, &mut local);
            }
            for (lane, &step) in (0..MAX_LANES).zip(&*lanes) {
                mind.learn(lane, step, now);
            }
            mind.reflect(lanes.len(), now, &mut local);
            *rng = local;
            if stopped != 0 {
                bits(stopped).for_each(|lane| mind.close(lane, lanes[lane].next, now));
                return Ok(stopped);
            }
        }
        Ok(0)
    }

    fn wind_up(&mut self, lanes: &[Transition], now: &Now) {
        lanes.iter().enumerate().for_each(|(lane, step)| self.0.close(lane, step.next, now));
    }

    fn rest(&mut self, totals: &mut Totals) -> Result<(), Error> {
        self.0.rest(totals)
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        self.0.estimate()
    }
}

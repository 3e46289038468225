//! Where the robot stood and turned round, as in the thesis's protocol.

use std::f64::consts::TAU;

use super::laser::{distance, wrapped};
use super::rig::HEADINGS;
use super::survey::{Sample, Survey};

const STEP: f64 = TAU / HEADINGS as f64;
/// How far the base may drift during one turn, in metres.
const DRIFT: f64 = 0.15;
/// How far a sample may be from the heading that it stands for: 10°.
const SLACK: f64 = 0.175;

impl Survey {
    /// For each stop, its samples at 8 headings, anticlockwise. They are found by odometry if there
    /// is any, and else by the poses.
    pub fn stops(&self) -> Vec<[usize; HEADINGS]> {
        self.stops_among(0..self.samples.len())
    }

    /// The same, using only the samples at these places.
    pub fn stops_among(&self, places: impl IntoIterator<Item = usize>) -> Vec<[usize; HEADINGS]> {
        let is_placed = |&k: &usize| self.samples.get(k).and_then(Sample::motion).is_some();
        let mut order: Vec<usize> = places.into_iter().filter(is_placed).collect();
        // A manifest may list the rows of a spot anywhere.
        let mut first_seen = std::collections::HashMap::new();
        order.sort_by_cached_key(|&k| {
            self.samples[k].spot.as_ref().map_or(k, |spot| *first_seen.entry(spot).or_insert(k))
        });
        let track: Vec<Point> =
            order.iter().filter_map(|&k| Point::of(&self.samples[k], k)).collect();

        let (mut stops, mut rest) = (Vec::new(), &track[..]);
        while let Some(first) = rest.first() {
            let within = |metres: f64| {
                rest.iter().take_while(move |p| {
                    p.spot == first.spot && distance(&p.pose, &first.pose) <= metres
                })
            };
            let used = match first_turn(rest, within(DRIFT)) {
                Some((stop, used)) => {
                    stops.push(stop);
                    used
                }
                // The true centre of a turn may lie a little further on.
                None => within(DRIFT / 4.0).count().max(1),
            };
            rest = &rest[used..];
        }
        stops
    }
}

struct Point<'a> {
    sample: usize,
    pose: [f64; 3],
    weight: f64,
    spot: Option<&'a str>,
}

impl<'a> Point<'a> {
    fn of(sample: &'a Sample, index: usize) -> Option<Self> {
        let weight = 1.0 + sample.repeats as f64;
        Some(Self { sample: index, pose: sample.motion()?, weight, spot: sample.spot.as_deref() })
    }
}

/// The first full turn among `near`, which are the first points of `track`, and the points it took.
fn first_turn<'a>(
    track: &[Point],
    near: impl Iterator<Item = &'a Point<'a>>,
) -> Option<([usize; HEADINGS], usize)> {
    // The headings, in sectors of half a slack, that the robot has faced. Only a new one can
    // complete a turn, which bounds the attempts.
    let (mut faced, mut sectors) = ([false; 72], 0);
    for (last, point) in near.enumerate() {
        let sector = (point.pose[2].rem_euclid(TAU) / TAU * 72.0) as usize % 72;
        if !std::mem::replace(&mut faced[sector], true) {
            sectors += 1;
            if sectors >= HEADINGS
                && let Some(stop) = pick(&track[..=last])
            {
                return Some((stop, last + 1));
            }
        }
    }
    None
}

fn pick(points: &[Point]) -> Option<[usize; HEADINGS]> {
    // The headings, modulo 45°, at which the robot lingered.
    let (sin, cos) = points.iter().fold((0.0, 0.0), |(sin, cos), point| {
        let (s, c) = (HEADINGS as f64 * point.pose[2]).sin_cos();
        (sin + point.weight * s, cos + point.weight * c)
    });
    let phase = sin.atan2(cos) / HEADINGS as f64;
    let mut stop = [0; HEADINGS];
    for (k, sample) in stop.iter_mut().enumerate() {
        let miss = |point: &Point| wrapped(point.pose[2] - phase - STEP * k as f64).abs();
        let nearest = points.iter().rev().min_by(|a, b| miss(a).total_cmp(&miss(b)))?;
        *sample = (miss(nearest) <= SLACK).then_some(nearest.sample)?;
    }
    Some(stop)
}

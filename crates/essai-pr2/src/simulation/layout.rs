//! Where the simulated robot stands, and what its laser reads there.

use std::f64::consts::TAU;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::map::Walls;
use crate::task::{
    AreaChoice, Areas, Cells, HEADINGS, Sample, Survey, Sweep, TaskError, noisy, placed, require,
    standing_pixels,
};

/// Metres between the robot's centre and the centre of any pixel that is not free.
pub const CLEARANCE: f64 = 0.5;
const MAX_SPOTS: usize = 25_000;

/// A planar laser. The default is the PR2's base laser as the thesis describes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scanner {
    /// The field of view, in radians: 270°. A stock PR2 publishes 260°.
    pub field: f64,
    /// 1000, each in the middle of its share of the field.
    pub beams: usize,
    /// Metres ahead of the base's centre: 0.275.
    pub ahead: f64,
    /// Metres beyond which there is no return: 60.
    pub range_max: f64,
    /// The deviation of the Gaussian noise on each range, in metres: 0.01.
    pub noise: f64,
}

impl Default for Scanner {
    fn default() -> Self {
        Self {
            field: 270_f64.to_radians(),
            beams: 1000,
            ahead: 0.275,
            range_max: 60.0,
            noise: 0.01,
        }
    }
}

impl Scanner {
    /// The scan from a base at `pose`. Each beam ends on the edge of the first wall.
    pub fn scan(&self, walls: &Walls, pose: [f64; 3], rng: &mut impl Rng) -> Sweep {
        let (origin, angle_increment) = ([self.ahead, 0.0], self.field / self.beams as f64);
        let (from, angle_min) = (placed(pose, origin), (angle_increment - self.field) / 2.0);
        let directions = (0..self.beams).map(|beam| {
            let (sin, cos) = (pose[2] + angle_min + beam as f64 * angle_increment).sin_cos();
            [cos, sin]
        });
        let measured = |range: f64| {
            let range = noisy(range, self.noise, rng).max(0.0);
            if range < self.range_max { range as f32 } else { f32::INFINITY }
        };
        let ranges = walls.cast_all(from, directions, f64::INFINITY).into_iter().map(measured);
        Sweep { origin, angle_min, angle_increment, ranges: ranges.collect() }
    }
}

/// Spots on the centres of a map's pixels, area by area.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    areas: Areas,
    spots: Vec<[f64; 2]>,
}

impl Layout {
    /// Up to `count` spots in each area, evenly spread: of its N standing pixels, listed by y and
    /// then x, spot k is number ⌊(2k + 1) N / (2 `count`)⌋.
    pub fn even(walls: &Walls, areas: &AreaChoice, count: usize) -> Result<Self, TaskError> {
        Self::new(walls, areas, count, |pixels, count| {
            (0..count).map(|k| pixels[(2 * k + 1) * pixels.len() / (2 * count)]).collect()
        })
    }

    /// Up to `count` different spots in each area, drawn at random.
    pub fn random(
        walls: &Walls,
        areas: &AreaChoice,
        count: usize,
        rng: &mut impl Rng,
    ) -> Result<Self, TaskError> {
        Self::new(walls, areas, count, |pixels, count| pixels.sample(rng, count).copied().collect())
    }

    fn new(
        walls: &Walls,
        choice: &AreaChoice,
        count: usize,
        mut pick: impl FnMut(&[usize], usize) -> Vec<usize>,
    ) -> Result<Self, TaskError> {
        let (raster, standing) = (walls.raster(), standing_pixels(walls, None, CLEARANCE)?);
        let edges = |&pixel: &usize| {
            [-0.5, 0.5].map(|half| raster.centre(pixel).map(|x| x + half * raster.resolution))
        };
        let areas = Areas::new(choice, standing.iter().flat_map(edges))?;
        let problem = format!("must be at least 1, and give at most {MAX_SPOTS} in all");
        require((1..=MAX_SPOTS).contains(&count.saturating_mul(areas.count())), "spots", &problem)?;
        let mut by_area = vec![Vec::new(); areas.count()];
        for pixel in standing {
            areas
                .locate(raster.centre(pixel))
                .into_iter()
                .for_each(|area| by_area[area].push(pixel));
        }
        let picked = by_area.iter().flat_map(|pixels| pick(pixels, count.min(pixels.len())));
        let spots: Vec<_> = picked.map(|pixel| raster.centre(pixel)).collect();
        if spots.is_empty() { Err(TaskError::NoRoom(CLEARANCE)) } else { Ok(Self { areas, spots }) }
    }

    /// The x and y of each.
    pub fn spots(&self) -> &[[f64; 2]] {
        &self.spots
    }

    /// The choice that gives its areas again.
    pub fn choice(&self) -> AreaChoice {
        match &self.areas {
            Areas::Grid { corners, counts } => {
                AreaChoice::Grid(Cells::Count(*counts), Some(*corners))
            }
            Areas::Regions(regions) => AreaChoice::Regions(regions.clone()),
        }
    }

    /// Each spot at each of 8 headings, anticlockwise from the x axis.
    pub(super) fn poses(&self) -> Vec<[f64; 3]> {
        let turn = |&[x, y]: &[f64; 2]| {
            (0..HEADINGS).map(move |k| [x, y, TAU * k as f64 / HEADINGS as f64])
        };
        self.spots.iter().flat_map(turn).collect()
    }

    /// A scan at each spot and heading. Their noise depends on no seed.
    pub fn survey(&self, walls: &Walls, scanner: &Scanner) -> Survey {
        let sample = |(number, pose): (usize, [f64; 3])| Sample {
            number,
            sweep: scanner.scan(walls, pose, &mut Pcg64Mcg::seed_from_u64(number as u64)),
            pose: Some(pose),
            spot: Some((number / HEADINGS).to_string()),
            ..Sample::default()
        };
        let samples = self.poses().into_par_iter().enumerate().map(sample).collect();
        Survey { samples, frame: Some("map".into()), ..Survey::default() }
    }
}

//! A map drawn from scans whose poses are known.

use super::{MapError, Occupancy, OccupancyMap, Raster, Walls};

/// In metres. A map of more than 200 m square gets coarser pixels, not more of them.
const RESOLUTION: f64 = 0.05;
const PIXELS: f64 = 16e6;

/// One scan in the map's frame.
pub(crate) struct Rays {
    /// Where the laser stood.
    pub from: [f64; 2],
    /// Where each beam ended, and whether it hit something there.
    pub ends: Vec<([f64; 2], bool)>,
}

/// For each pixel, the beams that ended in it and those that crossed it.
pub(crate) struct Tally {
    raster: Raster,
    counts: Vec<[u32; 2]>,
}

impl Tally {
    /// An empty map between two corners.
    pub fn new([low, high]: [[f64; 2]; 2]) -> Result<Self, MapError> {
        let sides = [0, 1].map(|axis| high[axis] - low[axis]);
        let resolution = RESOLUTION.max((sides[0] * sides[1] / PIXELS).sqrt());
        let size = sides.map(|side| (side / resolution).ceil() as usize);
        let raster = Raster::new(resolution, low, size)?;
        Ok(Self { raster, counts: vec![[0; 2]; size[0] * size[1]] })
    }

    pub fn add(&mut self, rays: &Rays) {
        let ([columns, rows], from) = (self.raster.size, self.raster.scaled(rays.from));
        for &(end, is_hit) in &rays.ends {
            let to = self.raster.scaled(end);
            let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs());
            let step = [0, 1].map(|axis| (to[axis] - from[axis]) / steps);
            // Stopping short keeps a noisy beam from wearing away the wall that it hit.
            for k in 0..(steps as usize).saturating_sub(1) {
                let [x, y] = [0, 1].map(|axis| (from[axis] + step[axis] * k as f64) as usize);
                if x < columns && y < rows {
                    self.counts[y * columns + x][1] += 1;
                }
            }
            if is_hit && let Some(pixel) = self.raster.pixel(end) {
                self.counts[pixel][0] += 1;
            }
        }
    }

    /// A pixel is occupied if more than `share` of the beams that reached it ended there.
    pub fn map(&self, share: f64) -> OccupancyMap {
        let state = |&[hits, passes]: &[u32; 2]| match (f64::from(hits), f64::from(passes)) {
            (0.0, 0.0) => Occupancy::Unknown,
            (hits, passes) if hits > share * (hits + passes) => Occupancy::Occupied,
            _ => Occupancy::Free,
        };
        OccupancyMap { raster: self.raster, pixels: self.counts.iter().map(state).collect() }
    }
}

impl OccupancyMap {
    /// Walls that include only the unknown pixels more than `depth` metres from any free one.
    /// Beams fan out, so a drawn map has unknown slivers between them that are not walls.
    pub(crate) fn walls_beyond(&self, depth: f64) -> Walls {
        let free = Walls::new(self.raster, self.pixels.iter().map(|&p| p == Occupancy::Free));
        let is_wall = |(pixel, &state): (usize, &Occupancy)| match state {
            Occupancy::Unknown => free.moves_to_wall(pixel) * self.raster.resolution > depth,
            state => state == Occupancy::Occupied,
        };
        Walls::new(self.raster, self.pixels.iter().enumerate().map(is_wall))
    }
}

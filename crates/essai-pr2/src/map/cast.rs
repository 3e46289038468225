//! Rays in a map.

use super::Raster;

/// The pixels that stop a ray. All beyond the map's edge do.
#[derive(Clone, Debug)]
pub struct Walls {
    raster: Raster,
    /// For each pixel, the king's moves to the nearest wall. A ray crosses the empty square that
    /// this leaves in one step.
    room: Vec<u8>,
}

impl Walls {
    pub(super) fn new(raster: Raster, is_wall: impl Iterator<Item = bool>) -> Self {
        let [columns, rows] = raster.size;
        let mut room: Vec<u8> = is_wall.map(|is_wall| if is_wall { 0 } else { u8::MAX }).collect();
        // A pass from each end, each the same on the map turned half round.
        for _ in 0..2 {
            for row in 0..rows {
                for column in 0..columns {
                    let at = row * columns + column;
                    let nearest = if row == 0 || column == 0 || column + 1 == columns {
                        0
                    } else {
                        let below = &room[at - columns - 1..][..3];
                        room[at - 1].min(below[0]).min(below[1]).min(below[2])
                    };
                    room[at] = room[at].min(nearest.saturating_add(1));
                }
            }
            room.reverse();
        }
        Self { raster, room }
    }

    /// Where the pixels lie.
    pub fn raster(&self) -> Raster {
        self.raster
    }

    pub(super) fn moves_to_wall(&self, pixel: usize) -> f64 {
        f64::from(self.room[pixel])
    }

    /// Whether a point is in a wall.
    pub fn blocks(&self, point: [f64; 2]) -> bool {
        self.raster.pixel(point).is_none_or(|pixel| self.room[pixel] == 0)
    }

    /// Whether the centre of `pixel` is `clearance` metres or more from the centre of every wall.
    pub fn is_clear(&self, pixel: usize, clearance: f64) -> bool {
        let radius = clearance / self.raster.resolution - 1e-9;
        let nearest = f64::from(self.room[pixel]);
        if nearest >= radius || nearest * std::f64::consts::SQRT_2 < radius && nearest < 255.0 {
            return nearest >= radius && nearest > 0.0;
        }
        let ([x, y], reach) = (self.raster.centre(pixel), radius as i32);
        let steps = || (-reach..=reach).map(f64::from);
        let mut around = steps().flat_map(|i| steps().map(move |j| (i, j)));
        let side = self.raster.resolution;
        !around.any(|(i, j)| {
            i * i + j * j < radius * radius && self.blocks([x + i * side, y + j * side])
        })
    }

    /// The metres from `point` to the edge of the first wall along the unit vector `direction`.
    pub fn cast(&self, point: [f64; 2], direction: [f64; 2]) -> f64 {
        let Some(mut pixel) = self.raster.pixel(point) else { return 0.0 };
        let (start, [columns, rows]) = (self.raster.scaled(point), self.raster.size);
        let (sign, slowness) =
            (direction.map(f64::signum), direction.map(|d| 1.0 / d.abs().max(1e-100)));
        let (mut place, mut travelled) = (start.map(|along| along as isize), 0.0);
        while self.room[pixel] > 0 {
            let half_side = f64::from(self.room[pixel]) - 0.5;
            let exit = |axis: usize| {
                ((place[axis] as f64 + 0.5 - start[axis]) * sign[axis] + half_side) * slowness[axis]
            };
            travelled = exit(0).min(exit(1));
            // The nudges put the point beyond the edge just reached, and round -0.5 down.
            place = [0, 1].map(|axis| {
                (start[axis] + travelled * direction[axis] + (1.0 + 1e-9 * sign[axis])) as isize - 1
            });
            if place[0] as usize >= columns || place[1] as usize >= rows {
                break;
            }
            pixel = place[1] as usize * columns + place[0] as usize;
        }
        travelled * self.raster.resolution
    }
}

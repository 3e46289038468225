//! A crude camera: upright walls in panels of a few colours, a floor and a ceiling.

use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::map::Walls;

/// Columns and rows.
pub(super) const SIZE: [usize; 2] = [64, 48];
/// In pixels, for a field of view of 90°.
const FOCUS: f64 = SIZE[0] as f64 / 2.0;
/// Metres from the lens up to the ceiling, and down to the floor.
const HALF_HEIGHT: f64 = 1.25;
/// The width of a panel, in metres.
const PANEL: f64 = 1.3;
const PAINTS: [[f64; 3]; 6] = [
    [220.0, 215.0, 200.0],
    [200.0, 205.0, 210.0],
    [190.0, 80.0, 60.0],
    [70.0, 120.0, 180.0],
    [90.0, 160.0, 90.0],
    [215.0, 185.0, 80.0],
];
const FLOOR: [f64; 3] = [110.0, 95.0, 80.0];
const CEILING: [f64; 3] = [200.0, 200.0, 195.0];

/// The view from `pose` as a `bayer_bggr8` mosaic, the PR2's own encoding. Exposure varies by a
/// fifth either way, and each sample by 8 grey levels.
pub(super) fn photograph(walls: &Walls, [x, y, heading]: [f64; 3], rng: &mut impl Rng) -> Vec<u8> {
    let [columns, rows] = SIZE;
    let exposure = rng.random_range(0.8..1.2);
    let mut mosaic = vec![0; columns * rows];
    for column in 0..columns {
        let aside = ((columns as f64 / 2.0 - column as f64 - 0.5) / FOCUS).atan();
        let (sin, cos) = (heading + aside).sin_cos();
        let range = walls.cast([x, y], [cos, sin]);
        let [i, j] = [x + range * cos, y + range * sin]
            .map(|along| (along / PANEL + 0.01).floor() as i32 as u32);
        let panel = Pcg64Mcg::seed_from_u64(u64::from(i) << 32 | u64::from(j))
            .random_range(0..PAINTS.len());
        let wall = PAINTS[panel].map(|value| value / (1.0 + 0.05 * range));
        let edge = FOCUS * HALF_HEIGHT / (range * aside.cos());
        for row in 0..rows {
            let below = row as f64 + 0.5 - rows as f64 / 2.0;
            let colour = if below > edge {
                FLOOR
            } else if below < -edge {
                CEILING
            } else {
                wall
            };
            let value = exposure * colour[2 - row % 2 - column % 2] + rng.random_range(-8.0..8.0);
            mosaic[row * columns + column] = value as u8;
        }
    }
    mosaic
}

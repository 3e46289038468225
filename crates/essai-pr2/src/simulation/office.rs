//! A small floor plan, for trying things out.

use crate::map::{Occupancy, OccupancyMap, Raster};

/// Left, bottom, right and top, in metres. The two southern rooms have one shape, so that a laser
/// confuses them and a camera does not.
const SOLIDS: [[f64; 4]; 13] = [
    // The corridor's southern wall, with a door to each room, and the wall between the rooms.
    [-0.5, 2.9, 0.6, 3.1],
    [1.8, 2.9, 5.2, 3.1],
    [6.4, 2.9, 8.5, 3.1],
    [3.9, -0.5, 4.1, 3.1],
    // A desk in each.
    [2.7, -0.5, 3.9, 0.3],
    [7.3, -0.5, 8.5, 0.3],
    // Its northern wall, with two openings to the hall.
    [-0.5, 4.9, 2.2, 5.1],
    [3.6, 4.9, 4.6, 5.1],
    [7.4, 4.9, 8.5, 5.1],
    // The hall's partition, pillar, cupboard and bench.
    [4.4, 5.1, 4.6, 6.4],
    [1.8, 6.8, 2.2, 7.2],
    [5.4, 7.9, 6.8, 8.5],
    [-0.5, 5.6, 0.0, 7.4],
];

/// Two rooms, a corridor and a hall, in 10 cm pixels. The robot can stand from 0 to 8 m in x and y,
/// so 4 × 4 cells are the thesis's squares of 2 m.
pub fn office() -> OccupancyMap {
    let raster = Raster { resolution: 0.1, origin: [-0.6, -0.6], size: [92, 92] };
    OccupancyMap::from_fn(raster, |[x, y]| {
        let holds =
            |&[left, bottom, right, top]: &[f64; 4]| left < x && x < right && bottom < y && y < top;
        let is_free = holds(&[-0.4, -0.4, 8.4, 8.4]) && !SOLIDS.iter().any(holds);
        if is_free { Occupancy::Free } else { Occupancy::Occupied }
    })
}

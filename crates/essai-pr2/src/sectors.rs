//! The sector task: name the robot's cell from a few slices of one laser scan.

use essai_world::{Action, Dataset, Pose, Readings, Repertoire, Split, Spot, World};

use crate::carmen::Scan;
use crate::error::LogError;

const CELLS: usize = 4;
const BINS: usize = 40;
const SECTORS: usize = 8;
const START_SECTOR: u32 = 3;
/// In metres; anything further, or no return, reads as this.
const REACH: f64 = 10.0;
const FOLDS: u64 = 4;
/// Metres of path that go to one split together.
const BLOCK: f64 = 2.0;
/// Metres of path between a scan that is scored and any scan that is trained on.
const MARGIN: f64 = 0.5;
/// In radians. Passes 180 beams beside 181, and refuses another field of view.
const ANGLE_TOLERANCE: f64 = 0.05;

/// Makes one spot of each scan.
///
/// - **Label**: the bounding box of the poses is cut into 4 × 4 cells, numbered by rows from the
///   lower left.
/// - **Readings**: `min(range, 10) / 10`, averaged into 40 bins from right to left. A heading is a
///   sector of 5 bins, and the gaze starts on sector 3 of 0 to 7.
/// - **Folds**: neighbouring scans are near copies, so the path is dealt out in blocks of 2 m. In
///   fold `r`, block `b` trains if `b + r` is even, validates if it is 1 modulo 4, and tests if it
///   is 3. Only the middle metre of a block is validated or tested on.
pub fn sector_dataset(
    scans: impl IntoIterator<Item = Result<Scan, LogError>>,
) -> Result<Dataset, LogError> {
    let (mut positions, mut values) = (Vec::new(), Vec::new());
    let mut first_span = None;
    for scan in scans {
        let scan = scan?;
        if scan.ranges.len() < BINS {
            let (line, found) = (scan.line, scan.ranges.len());
            return Err(LogError::FewBeams { line, found, needed: BINS });
        }
        let span = span(&scan);
        let first: [f64; 2] = *first_span.get_or_insert(span);
        if (0..2).any(|end| (span[end] - first[end]).abs() > ANGLE_TOLERANCE) {
            return Err(LogError::Angles { line: scan.line });
        }
        values.extend(bins(&scan));
        positions.push([scan.pose[0], scan.pose[1]]);
    }
    if positions.is_empty() {
        return Err(LogError::NoScan);
    }

    let folds = folds(&positions)?;
    let repertoire = Repertoire::turning(Action::reading("laser", 'I', BINS / SECTORS));
    let readings = [values, vec![], vec![]].map(Readings::Reals).to_vec();
    let world = World::new(repertoire, CELLS * CELLS, spots(&positions), readings)?;
    Ok(Dataset { world, folds, wide: Vec::new() })
}

/// The angles of the rightmost and leftmost beams.
fn span(scan: &Scan) -> [f64; 2] {
    let last = scan.angle_min + scan.angle_increment * (scan.ranges.len() - 1) as f64;
    [scan.angle_min.min(last), scan.angle_min.max(last)]
}

fn bins(scan: &Scan) -> [f32; BINS] {
    let beams = scan.ranges.len();
    let mut sums = [(0.0, 0.0); BINS];
    for (i, &range) in scan.ranges.iter().enumerate() {
        // Zero, a negative range and NaN are failed readings, not walls.
        if range > 0.0 {
            let from_right = if scan.angle_increment < 0.0 { beams - 1 - i } else { i };
            let (sum, count) = &mut sums[BINS * from_right / beams];
            *sum += if range < scan.range_max { range.min(REACH) / REACH } else { 1.0 };
            *count += 1.0;
        }
    }
    sums.map(|(sum, count)| if count > 0.0 { (sum / count) as f32 } else { 1.0 })
}

fn spots(positions: &[[f64; 2]]) -> Vec<Spot> {
    let [column, row] = [0, 1].map(|axis| {
        let low = positions.iter().map(|p| p[axis]).fold(f64::INFINITY, f64::min);
        let high = positions.iter().map(|p| p[axis]).fold(low, f64::max);
        // A path with no width gives NaN here, which casts to cell 0.
        move |p: [f64; 2]| ((CELLS as f64 * (p[axis] - low) / (high - low)) as usize).min(CELLS - 1)
    });
    let spot = |&position| Spot { label: CELLS * row(position) + column(position), position };
    positions.iter().map(spot).collect()
}

fn folds(positions: &[[f64; 2]]) -> Result<Vec<Split>, LogError> {
    let mut folds = vec![Split::default(); FOLDS as usize];
    let (mut metres, mut previous) = (0.0, positions[0]);
    for (spot, &position) in (0..).zip(positions) {
        metres += (position[0] - previous[0]).hypot(position[1] - previous[1]);
        previous = position;
        let pose = Pose { spot, heading: START_SECTOR };
        let is_inner = (MARGIN..BLOCK - MARGIN).contains(&(metres % BLOCK));
        for (shift, fold) in (0..).zip(&mut folds) {
            match ((metres / BLOCK) as u64 % FOLDS + shift) % FOLDS {
                0 | 2 => fold.train.push(pose),
                1 if is_inner => fold.validation.push(pose),
                3 if is_inner => fold.test.push(pose),
                _ => {}
            }
        }
    }
    if folds.iter().any(|f| f.train.is_empty() || f.validation.is_empty() || f.test.is_empty()) {
        return Err(LogError::ShortPath { metres });
    }
    Ok(folds)
}

//! The sector task: name the robot's cell from a few slices of one laser scan.

use essai_world::{Action, Dataset, Pose, Readings, Repertoire, Split, Spot, World};

use crate::carmen::Scan;
use crate::error::LogError;
use crate::outline::{Fan, Outline};

const CELLS: usize = 4;
const BINS: usize = 40;
const SECTORS: usize = 8;
/// Where the gaze starts: just right of straight ahead.
pub const START_SECTOR: u32 = 3;
/// In metres; anything further, or no return, reads as this.
const REACH: f64 = 10.0;
const FOLDS: u64 = 4;
/// Metres of path that go to one split together.
const BLOCK: f64 = 2.0;
/// Metres of path between a scan that is scored and any scan that is trained on.
const MARGIN: f64 = 0.5;
/// In radians. Passes 180 beams beside 181, and refuses another field of view.
const ANGLE_TOLERANCE: f64 = 0.05;

/// How far a copy moves from its scan, at most: ahead or back and aside in metres, then in radians.
const MOVES: [f64; 3] = [1.5, 0.5, 0.25];
pub(crate) const MAX_COPIES: usize = 256;
/// Scans and copies together: about 4 GB.
pub(crate) const MAX_SPOTS: usize = 20_000_000;
/// Rays cast for each bin of a copy.
const RAYS_PER_BIN: usize = 3;

/// Makes one spot of each scan, followed by `copies` spots that imitate the scan from nearby.
///
/// - **Label**: the bounding box of the poses is cut into 4 × 4 cells, numbered by rows from the
///   lower left.
/// - **Readings**: `min(range, 10) / 10`, averaged into 40 bins from right to left. A heading is a
///   sector of 5 bins, and the gaze starts on sector 3 of 0 to 7.
/// - **Folds**: neighbouring scans are near copies, so the path is dealt out in blocks of 2 m. In
///   fold `r`, block `b` trains if `b + r` is even, validates if it is 1 modulo 4, and tests if it
///   is 3. Only the middle metre of a block is validated or tested on.
/// - **Copies**: each is cast at the outline of its one scan, from up to 1.5 m ahead or back,
///   0.5 m aside and 14° round. They are [`Split::synthetic`] where that scan trains, and are never
///   scored.
pub fn sector_dataset(
    scans: impl IntoIterator<Item = Result<Scan, LogError>>,
    copies: usize,
) -> Result<Dataset, LogError> {
    if copies > MAX_COPIES {
        return Err(LogError::Copies(copies));
    }
    let (mut positions, mut values) = (Vec::new(), Vec::new());
    let mut first_view: Option<([f64; 2], Fan)> = None;
    for scan in scans {
        let scan = scan?;
        if scan.ranges.len() < BINS {
            let (line, found) = (scan.line, scan.ranges.len());
            return Err(LogError::FewBeams { line, found, needed: BINS });
        }
        if positions.len() + copies >= MAX_SPOTS {
            return Err(LogError::TooLong { line: scan.line });
        }
        let span = span(&scan);
        let (first, fan) =
            first_view.get_or_insert_with(|| (span, Fan::new(span, BINS * RAYS_PER_BIN)));
        if (0..2).any(|end| (span[end] - first[end]).abs() > ANGLE_TOLERANCE) {
            return Err(LogError::Angles { line: scan.line });
        }
        values.extend(sectors(&scan).into_iter().flatten());
        positions.push([scan.pose[0], scan.pose[1]]);
        if copies > 0 {
            let outline = Outline::new(&scan, BINS * RAYS_PER_BIN);
            for _ in 0..copies {
                let (position, readings) = copy(&scan, &outline, fan, positions.len());
                values.extend(readings);
                positions.push(position);
            }
        }
    }
    if positions.is_empty() {
        return Err(LogError::NoScan);
    }

    let path: Vec<_> = positions.iter().copied().step_by(copies + 1).collect();
    let folds = folds(&path, copies as u32)?;
    let laser = Action::reading("laser", 'I', BINS / SECTORS);
    let repertoire =
        Repertoire::turning(laser.in_shares("the mean of min(range, 10 m) / 10 m in each bin"));
    let readings = [values, vec![], vec![]].map(Readings::Reals).to_vec();
    let world = World::new(repertoire, CELLS * CELLS, spots(&path, &positions), readings)?;
    Ok(Dataset { world, folds, wide: Vec::new() })
}

/// What the agent reads of a scan in each sector, from right to left. Its gaze starts on
/// [`START_SECTOR`], and a left turn adds 1, modulo 8.
pub fn sectors(scan: &Scan) -> [[f32; BINS / SECTORS]; SECTORS] {
    let beams = scan.ranges.len();
    let from_right = |i| scan.distance(if scan.angle_increment < 0.0 { beams - 1 - i } else { i });
    let bins = bins(beams, from_right);
    std::array::from_fn(|sector| bins.as_chunks().0[sector])
}

/// The angles of the rightmost and leftmost beams.
fn span(scan: &Scan) -> [f64; 2] {
    let last = scan.angle_min + scan.angle_increment * (scan.ranges.len() - 1) as f64;
    [scan.angle_min.min(last), scan.angle_min.max(last)]
}

/// Copy number `n` of the log: its position and its readings.
fn copy(scan: &Scan, outline: &Outline, fan: &Fan, n: usize) -> ([f64; 2], [f32; BINS]) {
    // Multiples of these irrational numbers spread evenly over a cube, and need no seed.
    let spread = [2.0_f64, 3.0, 5.0].map(|prime| 2.0 * (n as f64 * prime.sqrt()).fract() - 1.0);
    let [ahead, aside, turn] = [0, 1, 2].map(|axis| spread[axis] * MOVES[axis]);
    let room = outline.room_for([ahead, aside]);
    let (shift, mut ranges) = ([room * ahead, room * aside], [0.0; BINS * RAYS_PER_BIN]);
    outline.cast(shift, turn, fan, &mut ranges);
    let ([x, y, _], (sin, cos)) = (scan.pose, scan.pose[2].sin_cos());
    let position = [x + shift[0] * cos - shift[1] * sin, y + shift[0] * sin + shift[1] * cos];
    (position, bins(ranges.len(), |ray| Some(ranges[ray])))
}

/// `distance` gives each of `beams` beams from right to left, if it did not fail.
fn bins(beams: usize, distance: impl Fn(usize) -> Option<f64>) -> [f32; BINS] {
    let mut sums = [(0.0, 0.0); BINS];
    for beam in 0..beams {
        if let Some(range) = distance(beam) {
            let (sum, count) = &mut sums[BINS * beam / beams];
            *sum += range.min(REACH) / REACH;
            *count += 1.0;
        }
    }
    sums.map(|(sum, count)| if count > 0.0 { (sum / count) as f32 } else { 1.0 })
}

/// Labels `positions` by a grid over `path`; one outside it gets the nearest cell.
fn spots(path: &[[f64; 2]], positions: &[[f64; 2]]) -> Vec<Spot> {
    let [column, row] = [0, 1].map(|axis| {
        let low = path.iter().map(|p| p[axis]).fold(f64::INFINITY, f64::min);
        let high = path.iter().map(|p| p[axis]).fold(low, f64::max);
        let cells_per_metre = if high > low { CELLS as f64 / (high - low) } else { 0.0 };
        move |p: [f64; 2]| (((p[axis] - low) * cells_per_metre) as usize).min(CELLS - 1)
    });
    let spot = |&position| Spot { label: CELLS * row(position) + column(position), position };
    positions.iter().map(spot).collect()
}

fn folds(path: &[[f64; 2]], copies: u32) -> Result<Vec<Split>, LogError> {
    let mut folds = vec![Split::default(); FOLDS as usize];
    let (mut metres, mut previous) = (0.0, path[0]);
    for (spot, &position) in (0..).step_by(copies as usize + 1).zip(path) {
        metres += (position[0] - previous[0]).hypot(position[1] - previous[1]);
        previous = position;
        let pose = Pose { spot, heading: START_SECTOR };
        let is_inner = (MARGIN..BLOCK - MARGIN).contains(&(metres % BLOCK));
        for (shift, fold) in (0..).zip(&mut folds) {
            match ((metres / BLOCK) as u64 % FOLDS + shift) % FOLDS {
                0 | 2 => {
                    fold.train.push(pose);
                    fold.synthetic.extend((1..=copies).map(|k| Pose { spot: spot + k, ..pose }));
                }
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

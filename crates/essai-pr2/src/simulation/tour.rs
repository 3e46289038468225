//! The bag that a PR2 would record on a tour of a layout.

use std::io::{self, Seek, Write};

use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::camera::{SIZE, photograph};
use super::layout::{Layout, Scanner};
use crate::map::Walls;
use crate::recording::{BagWriter, Content, Header, LaserScan, Link, RawImage, Transform};
use crate::task::placed;

const START_NS: i64 = 1_500_000_000_000_000_000;
const PERIOD_NS: i64 = 500_000_000;
/// The camera is not triggered with the laser.
const CAMERA_LAG_NS: i64 = 20_000_000;
/// How far odometry drifts from one heading to the next, in metres and radians.
const DRIFT: [f64; 3] = [4e-4, -3e-4, 2e-5];
const POSES_PER_BATCH: usize = 256;

impl Layout {
    /// Writes a ROS 1 bag with the PR2's topics and frames: a scan, an image, odometry and tf at
    /// each spot and heading. The drives from spot to spot are not recorded.
    pub fn record(
        &self,
        walls: &Walls,
        scanner: &Scanner,
        out: impl Write + Seek,
        rng: &mut impl Rng,
    ) -> io::Result<()> {
        let mut bag = BagWriter::new(out)?;
        let link = |stamp_ns, frame, child, [x, y, heading]: [f64; 3]| Link {
            header: Header { stamp_ns, frame },
            child,
            transform: Transform::planar(x, y, heading),
        };
        let body = vec![
            link(START_NS, "base_footprint", "base_link", [0.0; 3]),
            link(START_NS, "base_link", "base_laser_link", [scanner.ahead, 0.0, 0.0]),
        ];
        bag.write("/tf_static", &Content::Transforms(body))?;

        let poses: Vec<_> =
            (0..).zip(self.poses()).map(|(k, pose)| (k, pose, rng.random::<u64>())).collect();
        for poses in poses.chunks(POSES_PER_BATCH) {
            let sense = |&(_, pose, seed): &(i64, [f64; 3], u64)| {
                let rng = &mut Pcg64Mcg::seed_from_u64(seed);
                (scanner.scan(walls, pose, rng), photograph(walls, pose, rng))
            };
            let sensed: Vec<_> = poses.par_iter().map(sense).collect();
            for (&(k, pose, _), (sweep, mosaic)) in poses.iter().zip(sensed) {
                let (stamp_ns, drift) =
                    (START_NS + k * PERIOD_NS, DRIFT.map(|rate| rate * k as f64));
                let [x, y] =
                    placed([0.0, 0.0, -drift[2]], [pose[0] - drift[0], pose[1] - drift[1]]);
                // The robot holds still until the image is taken, so its pose is not interpolated
                // towards the next spot.
                for stamp_ns in [stamp_ns, stamp_ns + CAMERA_LAG_NS] {
                    let odometry = link(
                        stamp_ns,
                        "odom_combined",
                        "base_footprint",
                        [x, y, pose[2] - drift[2]],
                    );
                    let links = vec![link(stamp_ns, "map", "odom_combined", drift), odometry];
                    bag.write("/tf", &Content::Transforms(links))?;
                    bag.write("/base_odometry/odom", &Content::Odometry(odometry))?;
                }
                let scan = LaserScan {
                    header: Header { stamp_ns, frame: "base_laser_link" },
                    angle_min: sweep.angle_min as f32,
                    angle_increment: sweep.angle_increment as f32,
                    range_min: 0.02,
                    range_max: scanner.range_max as f32,
                    ranges: sweep.ranges,
                };
                bag.write("/base_scan", &Content::Scan(scan))?;
                let [width, height] = SIZE.map(|side| side as u32);
                let header = Header {
                    stamp_ns: stamp_ns + CAMERA_LAG_NS,
                    frame: "wide_stereo_optical_frame",
                };
                let image = RawImage {
                    header,
                    width,
                    height,
                    encoding: "bayer_bggr8",
                    big_endian: false,
                    step: width,
                    data: &mosaic,
                };
                bag.write("/wide_stereo/left/image_raw", &Content::Image(image))?;
            }
        }
        bag.finish()?.flush()
    }
}

//! Maps, the simulated robot, and the way from its data to a data set.

mod laser;
mod maps;
mod readings;
mod splits;

use essai_pr2::essai_world::{Dataset, Pose, Scaling};
use essai_pr2::simulation::{Scanner, office};
use essai_pr2::task::{Sample, Survey};
use rand::SeedableRng;

const EXACT: Scanner = Scanner {
    field: 1.5 * std::f64::consts::PI,
    beams: 120,
    ahead: 0.275,
    range_max: 60.0,
    noise: 0.0,
};

fn rng(seed: u64) -> rand_pcg::Pcg64 {
    rand_pcg::Pcg64::seed_from_u64(seed)
}

/// A scan at each pose in the office.
fn survey(poses: impl IntoIterator<Item = [f64; 3]>) -> Survey {
    let walls = office().walls();
    let sample = |(number, pose)| {
        let sweep = EXACT.scan(&walls, pose, &mut rng(0));
        Sample { number, sweep, pose: Some(pose), ..Sample::default() }
    };
    let samples = poses.into_iter().enumerate().map(sample).collect();
    Survey { samples, frame: Some("map".into()), ..Survey::default() }
}

/// Along the corridor and back, twice, with a scan every eighth of a metre.
fn corridor() -> impl Iterator<Item = [f64; 3]> {
    (0..256).map(|k| {
        let (is_back, along) = (k / 64 % 2 == 1, f64::from(k % 64) / 8.0);
        if is_back { [8.0 - along, 4.25, std::f64::consts::PI] } else { [along, 3.75, 0.0] }
    })
}

fn reading(data: &Dataset, pose: Pose, action: usize) -> Vec<f32> {
    let mut values = vec![0.0; data.world.repertoire().actions[action].width];
    data.world.read(pose, action, Scaling::NONE, &mut values);
    values
}

fn position(data: &Dataset, pose: Pose) -> [f64; 2] {
    data.world.spots()[pose.spot as usize].position
}

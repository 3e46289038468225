use std::f32::consts::PI;

use essai_pr2::recording::{BaseScan, LaserScan, Mount, Transform};
use essai_pr2::task::{Laser, Sweep};

fn sweep(angle_min: f32, angle_increment: f32, ranges: &[f32], mount: Transform) -> Sweep {
    let scan = LaserScan {
        angle_min,
        angle_increment,
        range_min: 0.05,
        range_max: 30.0,
        ranges: ranges.to_vec(),
        ..LaserScan::default()
    };
    Sweep::from(&BaseScan::new(&scan, &mount).unwrap())
}

fn bins(sweep: &Sweep) -> Vec<f32> {
    Laser::of(sweep, 40, 10.0).read(sweep)
}

#[test]
fn a_zero_is_no_wall() {
    let bins = bins(&sweep(-0.5, 0.5, &[1.0, 0.0, 1.0], Transform::IDENTITY));
    assert!(bins.iter().all(|&bin| bin == 0.1 || bin == 1.0));
    assert_eq!([bins[0], bins[20], bins[39]], [0.1, 1.0, 0.1]);
}

#[test]
fn a_scan_its_twin_and_an_upside_down_laser_give_equal_bins() {
    for beams in [40, 181, 360, 1000, 1081] {
        let step = 1.5 * PI / beams as f32;
        let (first, last) = (-0.75 * PI, -0.75 * PI + step * (beams - 1) as f32);
        let mut ranges: Vec<f32> = (0..beams).map(|k| 0.5 + (k * 37 % 101) as f32 / 9.0).collect();
        let plain = sweep(first, step, &ranges, Transform::IDENTITY);
        let by_index = |bin: usize| {
            let own =
                (0..beams).filter(|k| 40 * k / beams == bin).map(|k| ranges[k].min(10.0) / 10.0);
            own.clone().sum::<f32>() / own.count() as f32
        };
        assert!((0..40).all(|bin| (bins(&plain)[bin] - by_index(bin)).abs() < 1e-5), "{beams}");

        ranges.reverse();
        let flipped = Mount { yaw: 0.3, upside_down: true }.into();
        let laser = Laser::of(&plain, 40, 10.0);
        assert_eq!(laser.read(&sweep(last, -step, &ranges, Transform::IDENTITY)), bins(&plain));
        assert_eq!(laser.read(&sweep(0.3 - last, step, &ranges, flipped)), bins(&plain));
    }
}

#[test]
fn a_full_circle_starts_behind_wherever_the_driver_starts_it() {
    let half_degree = PI / 360.0;
    let wall_on_the_left = |first: i32| -> Vec<f32> {
        (0..720)
            .map(|k| if (181..=198).contains(&((first + k).rem_euclid(720))) { 2.0 } else { 5.0 })
            .collect()
    };
    let from_behind = bins(&sweep(-PI, half_degree, &wall_on_the_left(-360), Transform::IDENTITY));
    assert!(
        (0..40).all(|bin| from_behind[bin] == if bin == 30 { 0.2 } else { 0.5 }),
        "{from_behind:?}"
    );
    assert_eq!(
        bins(&sweep(0.0, half_degree, &wall_on_the_left(0), Transform::IDENTITY)),
        from_behind
    );
}

#[test]
fn another_number_of_beams_is_read_by_angle_and_another_view_is_noticed() {
    let ramp = |beams: usize| {
        let step = PI / beams as f32;
        let ranges: Vec<f32> = (0..beams).map(|k| 1.0 + 2.0 * step * (k as f32 + 0.5)).collect();
        sweep((step - PI) / 2.0, step, &ranges, Transform::IDENTITY)
    };
    let laser = Laser::of(&ramp(400), 40, 10.0);
    for other in [ramp(157), ramp(30)] {
        assert!(laser.is_covered_by(&other));
        assert!(
            laser
                .read(&other)
                .iter()
                .zip(laser.read(&ramp(400)))
                .all(|(a, b)| (a - b).abs() < 0.025)
        );
    }
    assert!(!laser.is_covered_by(&sweep(-1.0, 0.01, &[1.0; 200], Transform::IDENTITY)));
}

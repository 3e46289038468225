//! Each fit against a slow way to its optimum.

use approx::assert_abs_diff_eq;
use nalgebra::{DMatrix, DVector};

use super::*;
use crate::{distance, largest};

fn fitted(
    regressor: &mut dyn Regressor,
    points: &Points,
    mu: &Distribution,
    targets: &[f64],
) -> Vec<f64> {
    let (mut values, mut again) = (vec![0.0; targets.len()], vec![0.0; targets.len()]);
    regressor.fit_predict(&Data::new(points, mu, targets).unwrap(), &mut values).unwrap();
    regressor.predict(points, &mut again).unwrap();
    assert!(distance(&values, &again) <= 1e-5 * largest(targets));
    values
}

fn residuals(
    features: Features,
    loss: Loss,
    points: &Points,
    mu: &Distribution,
    targets: &[f64],
) -> Vec<f64> {
    let values = fitted(&mut linear(features, points, loss), points, mu, targets);
    targets.iter().zip(values).map(|(y, value)| y - value).collect()
}

fn line(count: usize) -> Points {
    Points::from_fn(count, 1, |i, _| 2.0 * i as f64 / (count - 1) as f64 - 1.0)
}

/// Every choice of `size` of `count` rows, each with a sign.
fn signed_subsets(count: usize, size: usize) -> impl Iterator<Item = Vec<(usize, f64)>> {
    let subsets = (0..1_u32 << count).filter(move |set| set.count_ones() as usize == size);
    subsets.flat_map(move |set| {
        (0..1 << size).map(move |signs: u32| {
            let rows = (0..count).filter(|row| set >> row & 1 == 1).enumerate();
            rows.map(|(k, row)| (row, if signs >> k & 1 == 1 { 1.0 } else { -1.0 })).collect()
        })
    })
}

#[test]
fn piecewise_linear_fits_reach_the_best_vertex() {
    for seed in 0..150 {
        let rng = &mut rng(seed);
        let (count, size) = (rng.random_range(4..9), rng.random_range(1..4));
        // Whole numbers make ties, repeated points and fits that are not unique.
        let mut draw = || match seed % 2 {
            0 => rng.random_range(-1.0..1.0),
            _ => f64::from(rng.random_range(-2..3)),
        };
        let (points, y) =
            (Points::from_fn(count, size, |_, _| draw()), DVector::from_fn(count, |_, _| draw()));
        if points.rank(1e-9) < size {
            continue;
        }
        let mu = random_weights(count, seed % 3 == 0, rng);
        let found = |loss| residuals(Features::Given, loss, &points, &mu, y.as_slice());
        for (loss, width) in [(Loss::Absolute, 0.0), (Loss::Insensitive(0.3), 0.3)] {
            let excess = |r: &[f64]| {
                r.iter().zip(mu.weights()).map(|(r, w)| w * (r.abs() - width).max(0.0)).sum::<f64>()
            };
            let vertex = |rows: Vec<(usize, f64)>| {
                let matrix = DMatrix::from_fn(size, size, |i, j| points[(rows[i].0, j)]);
                let right = DVector::from_fn(size, |i, _| y[rows[i].0] + rows[i].1 * width);
                let weights = matrix.lu().solve(&right).filter(|w| w.amax() < 1e6)?;
                Some(excess((&y - &points * weights).as_slice()))
            };
            let best = signed_subsets(count, size).filter_map(vertex).fold(f64::MAX, f64::min);
            assert!((excess(&found(loss)) - best).abs() < 1e-8, "seed {seed}, {loss:?}");
        }
        let vertex = |rows: Vec<(usize, f64)>| {
            let entry = |i: usize, j| if j < size { points[(rows[i].0, j)] } else { rows[i].1 };
            let right = DVector::from_fn(size + 1, |i, _| y[rows[i].0]);
            let solution = DMatrix::from_fn(size + 1, size + 1, entry)
                .lu()
                .solve(&right)
                .filter(|w| w.amax() < 1e6)?;
            Some((&y - &points * solution.rows(0, size)).amax())
        };
        let best = signed_subsets(count, size + 1).filter_map(vertex).fold(f64::MAX, f64::min);
        assert!((largest(&found(Loss::Minimax)) - best).abs() < 1e-8, "seed {seed}, minimax");
    }
}

#[test]
fn a_power_fit_cannot_be_improved_by_a_nudge() {
    for seed in 0..20 {
        let rng = &mut rng(seed);
        let points = Points::from_fn(60, 4, |_, _| rng.random_range(-1.0..1.0));
        let y: Vec<f64> = (0..60).map(|_| 1e3 * rng.random::<f64>().powi(3)).collect();
        let mu = random_weights(60, seed % 2 == 0, rng);
        for p in [1.0, 1.01, 1.5, 2.0, 3.0, 7.5, 100.0, 1e4] {
            let (norm, found) = (
                Norm::new(p).unwrap(),
                residuals(Features::Given, Loss::Power(p), &points, &mu, &y),
            );
            let least = norm.of(&found, &mu);
            for trial in 0..60 {
                let nudge = DVector::from_fn(4, |_, _| {
                    rng.random_range(-1.0..1.0) * 0.1_f64.powi(trial % 5)
                });
                let moved = DVector::from_column_slice(&found) + &points * nudge;
                assert!(
                    norm.of(moved.as_slice(), &mu) > least * (1.0 - 1e-9),
                    "seed {seed}, p {p}"
                );
            }
        }
    }
}

#[test]
fn the_minimax_error_of_a_power_is_chebyshevs() {
    let points = Points::from_fn(1201, 1, |i, _| (std::f64::consts::PI * i as f64 / 1200.0).cos());
    for degree in [1, 5, 11, 19] {
        let y: Vec<f64> = points.iter().map(|x| x.powi(degree as i32 + 1)).collect();
        for features in [Features::Polynomial { degree }, Features::Chebyshev { degree }] {
            let found =
                residuals(features, Loss::Minimax, &points, &Distribution::uniform(1201), &y);
            assert_abs_diff_eq!(largest(&found) * 2_f64.powi(degree as i32), 1.0, epsilon = 1e-5);
        }
    }
}

#[test]
fn polynomials_span_their_total_degree_and_no_more() {
    let rng = &mut rng(0);
    let (points, mu) =
        (Points::from_fn(700, 3, |_, _| rng.random_range(2.0..5.0)), Distribution::uniform(700));
    let y: Vec<f64> =
        points.row_iter().map(|x| x[0] * x[1] * x[2] * x[2] + x[1].powi(4) - x[0]).collect();
    for family in
        [|degree| Features::Polynomial { degree }, |degree| Features::Chebyshev { degree }]
    {
        assert_eq!(linear(family(4), &points, Loss::Squared).weights().len(), 35);
        assert!(largest(&residuals(family(4), Loss::Squared, &points, &mu, &y)) < 1e-8);
        assert!(largest(&residuals(family(3), Loss::Squared, &points, &mu, &y)) > 0.1);
    }
}

#[test]
fn a_group_gets_its_mean_its_median_or_its_middle() {
    let (points, mu, y) = (line(6), Distribution::uniform(6), [0.0, 1.0, 8.0, 10.0, 10.0, 16.0]);
    for (loss, [low, high]) in [(Loss::Squared, [3.0, 12.0]), (Loss::Absolute, [1.0, 10.0])] {
        let found = fitted(
            &mut linear(Features::Aggregation { cells: 2 }, &points, loss),
            &points,
            &mu,
            &y,
        );
        assert!(distance(&found, &[low, low, low, high, high, high]) < 1e-8, "{loss:?}");
    }
    let found = fitted(
        &mut linear(Features::Aggregation { cells: 1 }, &points, Loss::Minimax),
        &points,
        &mu,
        &y,
    );
    assert!(distance(&found, &[8.0; 6]) < 1e-8);
}

#[test]
fn tiles_and_bumps_fit_as_their_written_out_features_do() {
    let rng = &mut rng(3);
    let mut points = Points::from_fn(300, 1, |_, _| rng.random());
    (points[0], points[1]) = (0.0, 1.0);
    let y: Vec<f64> = points.iter().map(|x| (7.0 * x).sin()).collect();
    let mu = random_weights(300, false, rng);
    let tiles = Points::from_fn(300, 18, |i, j| {
        f64::from((points[i] * 5.0 + (j / 6) as f64 / 3.0) as usize == j % 6)
    });
    let bumps = Points::from_fn(300, 7, |i, j| match j {
        6 => 1.0,
        _ => (-0.5 * ((points[i] - j as f64 / 5.0) / 0.3).powi(2)).exp(),
    });
    for (features, table) in [
        (Features::Tiles { cells: 5, tilings: 3 }, tiles),
        (Features::Radial { centres: 6, width: 1.5 }, bumps),
    ] {
        for norm in [1.0, 2.0, 3.0, f64::INFINITY].map(|p| Norm::new(p).unwrap()) {
            let ours = norm.of(&residuals(features, norm.into(), &points, &mu, &y), &mu);
            let written = norm.of(&residuals(Features::Given, norm.into(), &table, &mu, &y), &mu);
            assert!((ours - written).abs() < 1e-8, "{features:?}, {norm:?}: {ours} for {written}");
        }
    }
}

#[test]
fn a_dependent_feature_gets_no_weight() {
    let points = Points::from_fn(9, 5, |i, j| {
        [1e-8, 0.0, i as f64, 3.0 - 2.0 * i as f64, 1e9 * (i * i) as f64][j]
    });
    let y: Vec<f64> = (0..9).map(|i| f64::from(2 + i + i * i)).collect();
    for loss in [Loss::Squared, Loss::Absolute, Loss::Power(3.0), Loss::Minimax] {
        let mut regressor = linear(Features::Given, &points, loss);
        assert!(
            distance(&fitted(&mut regressor, &points, &Distribution::uniform(9), &y), &y) < 1e-9
        );
        assert_eq!(
            (regressor.rank(), regressor.weights()[1], regressor.weights()[3]),
            (Some(3), 0.0, 0.0)
        );
    }
}

#[test]
fn kernel_regression_agrees_with_the_dense_formula() {
    let rng = &mut rng(1);
    let (points, mu) =
        (Points::from_fn(80, 2, |_, _| rng.random()), random_weights(80, false, rng));
    let y = DVector::from_fn(80, |i, _| 5.0 + (4.0 * points[(i, 0)]).sin() * points[(i, 1)]);
    let mut kernel = Kernel::new(&Domain::new(&[(0.0, 1.0); 2]).unwrap(), 0.3, 1e-3, 80).unwrap();
    let gram = DMatrix::from_fn(80, 80, |i, j| {
        (-(points.row(i) - points.row(j)).norm_squared() / 0.18).exp()
    });
    let weights = DVector::from_column_slice(mu.weights());
    let system = &gram + DMatrix::from_diagonal(&weights.map(|w| 1e-3 / w));
    let mean = y.dot(&weights);
    let expected = (gram * system.lu().solve(&y.add_scalar(-mean)).unwrap()).add_scalar(mean);
    assert!(distance(&fitted(&mut kernel, &points, &mu, y.as_slice()), expected.as_slice()) < 1e-6);
}

#[test]
fn a_network_learns_a_curve_and_heeds_its_loss() {
    let (points, mu) = (line(200), Distribution::uniform(200));
    let curve: Vec<f64> = points.iter().map(|x| 100.0 + 10.0 * (3.0 * x).sin()).collect();
    let mut spoilt = curve.clone();
    spoilt.iter_mut().step_by(10).for_each(|y| *y += 50.0);
    let error = |loss, targets: &[f64]| {
        let mut network = Network::new(&Domain::around(&points).unwrap(), &[16], loss, rng(0))
            .unwrap()
            .training(2000, 0.02)
            .unwrap();
        let values = fitted(&mut network, &points, &mu, targets);
        values.iter().zip(&curve).map(|(a, b)| (a - b).abs()).sum::<f64>() / 200.0
    };
    assert!(error(Loss::Squared, &curve) < 0.5);
    assert!(error(Loss::Absolute, &spoilt) < 1.0 && error(Loss::Squared, &spoilt) > 4.0);
}

#[test]
fn norms_follow_their_definition_at_any_scale() {
    let mu = Distribution::new(vec![1.0, 3.0, 0.0]).unwrap();
    for scale in [1e-300, 1.0, 1e300] {
        let of = |p| Norm::new(p).unwrap().of(&[-2.0 * scale, scale, 7.0 * scale], &mu) / scale;
        for p in [1.0, 1.5, 2.0, 30.0] {
            assert_abs_diff_eq!(of(p), (2_f64.powf(p) / 4.0 + 0.75).powf(1.0 / p), epsilon = 1e-13);
        }
        assert_abs_diff_eq!(of(1e9), 2.0, epsilon = 1e-8);
        assert_abs_diff_eq!(of(f64::INFINITY), 7.0, epsilon = 1e-13);
    }
}

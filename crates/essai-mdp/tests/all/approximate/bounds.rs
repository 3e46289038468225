//! No bound is ever below the true loss, and none is needlessly far above it.

use approx::assert_relative_eq;
use essai_mdp::{Model, builtin};

use super::*;
use crate::reference::{discounted_optimum, discounted_value, random_model};
use crate::{distance, largest};

/// A regressor on points that number the states, whose value is `rule(fit, state, target)`.
struct Scripted<F> {
    rule: F,
    fits: usize,
    values: Vec<f64>,
}

fn scripted<F: FnMut(usize, usize, f64) -> f64>(states: usize, rule: F) -> Scripted<F> {
    Scripted { rule, fits: 0, values: vec![0.0; states] }
}

impl<F: FnMut(usize, usize, f64) -> f64> Regressor for Scripted<F> {
    fn fit(&mut self, data: &Data) -> Result<(), Error> {
        self.fits += 1;
        for (state, &target) in data.points.iter().map(|&x| x as usize).zip(data.targets) {
            self.values[state] = (self.rule)(self.fits, state, target);
        }
        Ok(())
    }

    fn predict(&self, points: &Points, values: &mut [f64]) -> Result<(), Error> {
        values.iter_mut().zip(points).for_each(|(value, &x)| *value = self.values[x as usize]);
        Ok(())
    }
}

fn pick<T: Copy>(choices: &[T], rng: &mut Pcg64) -> T {
    choices[rng.random_range(0..choices.len())]
}

#[test]
fn on_random_models_and_features_no_bound_is_below_the_loss() {
    let (mut with_loss, mut closest) = (0, [0.0_f64; 4]);
    for seed in 0..3000 {
        let (rng, draws) = (&mut rng(seed), &mut rng(!seed));
        let unit = pick(&[1e-6, 1.0, 1e6], rng);
        let model = random_model(seed, (12, 4), seed % 3 == 0, |u| unit * (u * u - 0.2));
        let (states, discount) =
            (model.states().count(), pick(&[0.0, 0.1, 0.3, 0.6, 0.9, 0.99], rng));
        let [mu, nu] = [0.2, 0.5].map(|gaps| random_weights(states, rng.random_bool(gaps), rng));
        let mu = if seed % 7 == 0 { Distribution::least_concentrated(&model) } else { mu };
        let effort = pick(&[0, 500, 20_000], rng);
        let problem = Problem::weighted(model.clone(), discount, mu, nu.clone(), effort).unwrap();

        let (size, norm) = (
            rng.random_range(1..5),
            Norm::new(pick(&[1.0, 1.3, 2.0, 5.0, f64::INFINITY], rng)).unwrap(),
        );
        let families = [
            Features::Given,
            Features::Polynomial { degree: size - 1 },
            Features::Chebyshev { degree: 3 * size },
            Features::Radial { centres: size, width: 0.7 },
            Features::Tiles { cells: size, tilings: 2 },
            Features::Aggregation { cells: size },
        ];
        let (features, family) = (pick(&families, rng), rng.random_range(0..6));
        let points = match family > 0 && features == Features::Given {
            true => Points::from_fn(states, size, |_, _| rng.random_range(-1.0..1.0)),
            false => problem.coordinates(),
        };
        let loss =
            pick(&[norm.into(), norm.into(), Loss::Squared, Loss::Insensitive(0.1 * unit)], rng);
        let mut sum = linear(features, &points, loss);
        let mut kernel = Kernel::new(&Domain::around(&points).unwrap(), 0.3, 1e-3, size).unwrap();
        // This one is wrong where it does most harm: in one state, at one fit.
        let (when, place, by) =
            (rng.random_range(1..6), rng.random_range(0..states), rng.random_range(-2.0..2.0));
        let mut spoiler = scripted(states, |fit, state, y| {
            y + unit * by * f64::from((fit, state) == (when, place))
        });
        let weighting = pick(&[Weighting::Mu, Weighting::Stationary], rng);
        let sampling =
            Sampling { states: rng.random_range(1..30), successors: rng.random_range(1..4) };
        let method = match seed % 5 {
            0 => Method::Lstd(&mut sum, weighting),
            1 => Method::BellmanResidual(&mut sum),
            other => {
                let regressor: &mut dyn Regressor = match family {
                    0 => &mut spoiler,
                    1 => &mut kernel,
                    _ => &mut sum,
                };
                match other {
                    2 => Method::ValueIteration(regressor),
                    3 => Method::Sampled(regressor, sampling, draws),
                    _ => Method::PolicyIteration(regressor, weighting),
                }
            }
        };
        let mut plan =
            Plan::new(rng.random_range(1..12)).norm(norm).analysed(pick(&[1, 3, 12, 12], rng));
        if rng.random_bool(0.3) {
            let last = |state| model.choices(state).last().unwrap().action;
            let values = (0..states).map(|_| unit * rng.random_range(-9.0..9.0)).collect();
            plan = plan.first_values(values).first_policy((0..states).map(last).collect());
        }
        let analysis = analyse(&problem, &points, method, &plan)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));

        for at in &analysis.iterations {
            let bounds = [at.linf_bound, at.lp_bound, at.residual_bound, at.weighted_bound];
            let losses = [at.loss, at.loss, at.loss, at.weighted_loss];
            for ((closest, loss), bound) in closest.iter_mut().zip(losses).zip(bounds) {
                assert!(loss <= bound, "seed {seed}: {at:?}");
                *closest = closest.max(loss / bound);
            }
        }
        let (best, got) = (
            discounted_optimum(&model, discount),
            discounted_value(&model, &analysis.policy, discount),
        );
        let gaps: Vec<f64> = best.iter().zip(&got).map(|(best, got)| best - got).collect();
        let (last, close) = (analysis.last(), 1e-9 * unit / (1.0 - discount));
        assert!((last.loss - largest(&gaps)).abs() < close, "seed {seed}");
        assert!((last.weighted_loss - norm.of(&gaps, &nu)).abs() < close, "seed {seed}");
        assert!(
            largest(&gaps) <= last.bound() && norm.of(&gaps, &nu) <= last.weighted_bound,
            "seed {seed}"
        );
        with_loss += usize::from(last.loss > 0.0);
    }
    // The cases must come near enough to the bounds to test them.
    assert!(
        with_loss > 800 && closest.iter().all(|&share| share > 0.3),
        "{with_loss}, {closest:?}"
    );
}

#[test]
fn the_worst_case_attains_the_bounds() {
    // State 0 pays nothing for ever. Each later one leads down for nothing, or stays at a cost just
    // small enough to look better after errors of ±ε at the frontier (Scherrer and Lesner, 2012).
    let (discount, fits) = (0.8_f64, 40);
    let model = Model::from_fn(fits + 1, 2, |state, stays, outcomes| {
        let cost = 2.0 * (discount - discount.powi(state as i32 + 1)) / (1.0 - discount);
        match stays {
            0 => outcomes.to(state.saturating_sub(1), 1.0),
            _ => outcomes.to(state, 1.0).reward(1e-6 * f64::from(state == fits) - cost),
        };
    });
    let problem = Problem::new(model.unwrap(), discount).unwrap();
    let mut spoiler = scripted(fits + 1, |fit, state, y| {
        y + f64::from(state == fit) - f64::from(state + 1 == fit)
    });
    let method = Method::ValueIteration(&mut spoiler);
    let last = *analyse(&problem, &problem.coordinates(), method, &Plan::new(fits)).unwrap().last();
    assert!(last.loss <= last.linf_bound && last.loss > 0.999 * last.linf_bound, "{last:?}");
}

#[test]
fn the_bounds_are_the_sums_that_the_manual_gives() {
    let (discount, fits) = (0.5_f64, 70);
    let problem = Problem::new(builtin::chain_walk(20).unwrap(), discount).unwrap();
    let plan = Plan::new(fits).norm(Norm::new(3.0).unwrap());
    let all = iterate(&problem, Features::Chebyshev { degree: 3 }, Loss::Squared, &plan).iterations;
    let found = problem.concentrability();
    assert!(found.steps.len() < fits);
    for n in 1..=fits {
        let sum = |c: &dyn Fn(usize) -> f64, size: fn(&Errors) -> f64| {
            let tail =
                |i: usize| (i..400).map(|m| discount.powi(m as i32) * c(m).cbrt()).sum::<f64>();
            let start = discount.powi(n as i32) * 2.0 * discount / (1.0 - discount).powi(2);
            start + 2.0 * (1..=n).map(|k| tail(n - k + 1) * size(&all[k - 1].errors)).sum::<f64>()
        };
        let at = &all[n - 1];
        assert_relative_eq!(at.linf_bound, sum(&|_| 1.0, |e| e.linf), max_relative = 1e-7);
        assert_relative_eq!(at.lp_bound, sum(&|_| found.c, |e| e.lp), max_relative = 1e-7);
        let c = |m: usize| found.steps.get(m).copied().unwrap_or(found.later);
        assert_relative_eq!(at.weighted_bound, sum(&c, |e| e.lp), max_relative = 1e-7);
    }
}

#[test]
fn with_a_feature_for_each_state_every_method_finds_the_optimum_of_costs() {
    let model = builtin::garnet(30, 3, 4, &mut rng(2)).unwrap().with_costs();
    let problem = Problem::new(model, 0.8).unwrap();
    let points = problem.coordinates();
    for features in
        [Features::Aggregation { cells: 30 }, Features::Radial { centres: 30, width: 0.5 }]
    {
        for which in 0..4 {
            let values = &mut linear(features, &points, Loss::Squared);
            let method = match which {
                0 => Method::ValueIteration(values),
                1 => Method::PolicyIteration(values, Weighting::Mu),
                2 => Method::Lstd(values, Weighting::Mu),
                _ => Method::BellmanResidual(values),
            };
            let analysis = analyse(&problem, &points, method, &Plan::new(120)).unwrap();
            assert_eq!((analysis.finding, analysis.last().loss), (Finding::Converged, 0.0));
            assert!(analysis.last().bound() < 1e-6, "{features:?}, method {which}");
            assert!(
                distance(&analysis.values, &problem.optimal_values()) < 1e-7
                    && analysis.values[0] > 0.0
            );
        }
    }
}

#[test]
fn residual_minimisation_never_goes_up_and_beats_value_iteration() {
    let problem = Problem::new(builtin::chain_walk(50).unwrap(), 0.9).unwrap();
    let (points, features) = (problem.coordinates(), Features::Chebyshev { degree: 8 });
    for norm in [Norm::L1, Norm::L2, Norm::SUP] {
        let (plan, values) =
            (Plan::new(200).norm(norm), &mut linear(features, &points, norm.into()));
        let analysis = analyse(&problem, &points, Method::BellmanResidual(values), &plan).unwrap();
        assert!(
            analysis.iterations.is_sorted_by(|a, b| b.errors.lp <= a.errors.lp * (1.0 + 1e-12))
        );
        // Once value iteration has settled, its fit error is its residual.
        let rival = iterate(&problem, features, norm.into(), &plan).last().errors.lp;
        assert!(
            analysis.last().errors.lp <= rival * (1.0 + 1e-6),
            "{norm:?}: {:?}, {rival}",
            analysis.last()
        );
    }
}

#[test]
fn a_hundred_thousand_states_are_analysed_sparsely() {
    // A states-by-states matrix would take 80 GB.
    let (model, even) = (builtin::munos_chain(100_000).unwrap(), Distribution::uniform(100_000));
    let problem = Problem::weighted(model, 0.9, even.clone(), even, 10_000_000).unwrap();
    let (found, points) = (problem.concentrability(), problem.coordinates());
    assert!(!found.exact && found.c2 > 18.1 && found.c2 <= found.c);
    let values = &mut linear(Features::Tiles { cells: 200, tilings: 2 }, &points, Loss::Squared);
    let analysis =
        analyse(&problem, &points, Method::Lstd(values, Weighting::Mu), &Plan::new(2)).unwrap();
    assert!(analysis.last().loss > 0.0 && analysis.last().loss <= analysis.last().bound());
}

#[test]
fn value_iteration_backs_up_every_shape_of_model_exactly() {
    let rng = &mut rng(0);
    let shaped = [
        builtin::chain_walk(77),
        builtin::forest(41, 0.1),
        builtin::maze(9, 0.2, 0.2, rng),
        builtin::garnet(50, 4, 12, rng),
        builtin::inventory(40, 9, 3.0),
    ];
    let random = (0..40).map(|seed| random_model(seed, (40, 5), true, |u| u - 0.5));
    for model in shaped.into_iter().map(Result::unwrap).chain(random) {
        let states = model.states().count();
        let mut values: Vec<f64> = (0..states).map(|_| rng.random()).collect();
        let (plan, even) =
            (Plan::new(5).first_values(values.clone()), Distribution::uniform(states));
        let problem = Problem::weighted(model.clone(), 0.9, even.clone(), even, 0).unwrap();
        let (points, mut exact) =
            (Points::from_fn(states, 1, |x, _| x as f64), scripted(states, |_, _, y| y));
        let analysis =
            analyse(&problem, &points, Method::ValueIteration(&mut exact), &plan).unwrap();
        for _ in 0..5 {
            let best = |x| {
                model.choices(x).map(|choice| choice.q_value(0.9, &values)).fold(f64::MIN, f64::max)
            };
            values = (0..states).map(best).collect();
        }
        assert!(distance(&analysis.values, &values) < 1e-12);
    }
}

#[test]
fn analysing_only_the_last_fits_changes_no_fit() {
    let problem = Problem::new(builtin::chain_walk(50).unwrap(), 0.9).unwrap();
    let points = problem.coordinates();
    for on_policies in [false, true] {
        let [all, last] = [5, 2].map(|analysed| {
            let values = &mut linear(Features::Chebyshev { degree: 9 }, &points, Loss::Squared);
            let method = match on_policies {
                true => Method::Lstd(values, Weighting::Mu),
                false => Method::ValueIteration(values),
            };
            analyse(&problem, &points, method, &Plan::new(5).analysed(analysed)).unwrap()
        });
        assert_eq!((last.skipped, last.iterations.len(), &last.values), (3, 2, &all.values));
        assert_eq!((last.last().errors, last.last().loss), (all.last().errors, all.last().loss));
    }
}

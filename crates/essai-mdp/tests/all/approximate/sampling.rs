//! Sampled backups against exact ones.

use essai_mdp::Model;

use super::*;
use crate::distance;

fn sample(
    problem: &Problem,
    regressor: &mut dyn Regressor,
    (states, successors): (usize, usize),
    plan: &Plan,
) -> Analysis {
    let rng = &mut rng(5);
    let method = Method::Sampled(regressor, Sampling { states, successors }, rng);
    analyse(problem, &problem.coordinates(), method, plan).unwrap()
}

#[test]
fn draws_from_a_finite_model_follow_its_probabilities_and_mu() {
    for reach in [3, 60] {
        let model = Model::from_fn(60, 2, |state, action, outcomes| {
            let total = (reach * (reach + 1) / 2) as f64;
            (1..=reach).for_each(|k| {
                _ = outcomes.to((state + k * (action + 1)) % 60, 0.7 * k as f64 / total)
            });
            outcomes.end(0.3).reward(0.2 * action as f64);
        });
        let mu = Distribution::new((0..60).map(|state| f64::from(state + 5)).collect()).unwrap();
        let problem = Problem::weighted(model.unwrap(), 0.9, mu.clone(), mu, 0).unwrap();
        let plan =
            Plan::new(1).first_values((0..60).map(|state| f64::from(state) / 60.0).collect());
        for (features, sizes) in [
            (Features::Aggregation { cells: 60 }, (2000, 700)),
            (Features::Aggregation { cells: 1 }, (5000, 100)),
        ] {
            let sampled = sample(
                &problem,
                &mut linear(features, &problem.coordinates(), Loss::Squared),
                sizes,
                &plan,
            );
            let exact = iterate(&problem, features, Loss::Squared, &plan);
            assert!(distance(&sampled.values, &exact.values) < 0.015, "{reach}, {features:?}");
        }
    }
}

#[test]
fn more_samples_bring_the_replacement_problem_to_its_exact_iteration() {
    let (problem, plan) = (Problem::replacement(0.6).unwrap(), Plan::new(15));
    let features = Features::Chebyshev { degree: 4 };
    let exact = iterate(&problem, features, Loss::Squared, &plan);
    let gap = |sizes| {
        let analysis = sample(
            &problem,
            &mut linear(features, &problem.coordinates(), Loss::Squared),
            sizes,
            &plan,
        );
        assert!(analysis.iterations.iter().all(|at| at.loss <= at.bound()));
        distance(&analysis.values, &exact.values)
    };
    assert!(gap((50, 1)) > 1.0 && gap((5000, 30)) < 0.3);
}

#[test]
fn a_network_and_a_kernel_solve_the_replacement_problem() {
    let problem = Problem::replacement(0.6).unwrap();
    let domain = Domain::around(&problem.coordinates()).unwrap();
    let mut network =
        Network::new(&domain, &[16], Loss::Squared, rng(0)).unwrap().training(150, 0.02).unwrap();
    let mut kernel = Kernel::new(&domain, 0.15, 1e-6, 50).unwrap();
    for regressor in [&mut network as &mut dyn Regressor, &mut kernel] {
        let last = *sample(&problem, regressor, (500, 20), &Plan::new(12)).last();
        assert!(last.loss < 0.5 && last.value_error < 2.0, "{last:?}");
    }
}

//! The customary problems, against figures that were worked out apart from this crate.

use approx::assert_abs_diff_eq;
use essai_mdp::{Model, builtin};

use super::*;
use crate::distance;

const LINE: Features = Features::Polynomial { degree: 1 };

#[test]
fn on_the_munos_chain_the_l1_bound_shrinks_and_the_linf_bound_does_not() {
    for (states, l1_bound) in [(100, 65.2), (1000, 6.5)] {
        let (problem, n) =
            (Problem::new(builtin::munos_chain(states).unwrap(), 0.9).unwrap(), states as f64);
        let at = |state: usize| (0.81_f64 / 0.91).powi(state.min(states - 1 - state) as i32) / 0.1;
        assert!(
            distance(&problem.optimal_values(), &(0..states).map(at).collect::<Vec<_>>()) < 1e-8
        );
        let found = problem.concentrability();
        assert_abs_diff_eq!(found.c, n, epsilon = 1e-9);
        assert_abs_diff_eq!(found.c2, 18.10, epsilon = 0.005);
        assert!(found.exact);
        let [l1, l2, sup] = [Norm::L1, Norm::L2, Norm::SUP]
            .map(|norm| iterate(&problem, LINE, norm.into(), &Plan::new(150).norm(norm)));
        assert_abs_diff_eq!(l1.iterations[0].errors.l1, 2.0 / n, epsilon = 1e-10);
        assert_abs_diff_eq!(
            l2.iterations[0].errors.l2,
            (2.0 * n - 4.0).sqrt() / n,
            epsilon = 1e-10
        );
        assert_abs_diff_eq!(sup.iterations[0].errors.linf, 0.5, epsilon = 1e-10);
        assert_abs_diff_eq!(l1.last().weighted_bound, l1_bound, epsilon = 0.05);
        assert_abs_diff_eq!(sup.last().linf_bound, 90.0, epsilon = 1e-3);
    }
}

#[test]
fn the_chain_walks_have_their_values() {
    let values =
        |states| Problem::new(builtin::chain_walk(states).unwrap(), 0.9).unwrap().optimal_values();
    assert!(distance(&values(4), &[8.1, 9.1, 9.1, 8.1]) < 1e-8);
    assert_abs_diff_eq!(values(20)[0], 9.022624, epsilon = 1e-6);
    assert_abs_diff_eq!(values(50)[9], 4.800190, epsilon = 1e-6);
}

#[test]
fn lstd_oscillates_on_the_chain_walk_unless_it_is_weighted_evenly() {
    let problem = Problem::new(builtin::chain_walk(4).unwrap(), 0.9).unwrap();
    let points = problem.coordinates();
    let lstd = |weighting, fits| {
        let values = &mut linear(Features::Polynomial { degree: 2 }, &points, Loss::Squared);
        let plan = Plan::new(fits).first_policy(vec![1; 4]);
        analyse(&problem, &points, Method::Lstd(values, weighting), &plan).unwrap()
    };
    for fits in 1..8 {
        assert_eq!(lstd(Weighting::Stationary, fits).policy, [1 - fits % 2; 4]);
    }
    assert_eq!(lstd(Weighting::Stationary, 8).finding, Finding::Cycles { period: 2 });
    let even = lstd(Weighting::Mu, 8);
    assert_eq!((even.finding, &even.policy[..]), (Finding::Converged, &[1, 1, 0, 0][..]));
}

#[test]
fn tsitsiklis_and_van_roys_weight_grows_by_the_known_factors() {
    for discount in [0.5, 0.8, 0.84, 0.99] {
        let problem = Problem::new(builtin::tsitsiklis_van_roy().unwrap(), discount).unwrap();
        for (loss, factor) in
            [(Loss::Squared, 1.2), (Loss::Minimax, 4.0 / 3.0), (Loss::Absolute, 1.0)]
        {
            let analysis = iterate(
                &problem,
                Features::Given,
                loss,
                &Plan::new(100).first_values(vec![1.0, 2.0]),
            );
            for pair in analysis.iterations.windows(2) {
                assert_abs_diff_eq!(pair[1].size / pair[0].size, factor * discount, epsilon = 1e-9);
            }
            assert_eq!(
                analysis.finding == Finding::Diverged,
                factor * discount > 1.0,
                "{loss:?} at {discount}"
            );
        }
    }
}

#[test]
fn a_finding_does_not_depend_on_how_many_fits_are_analysed() {
    for (discount, finding) in [(0.9, Finding::Diverged), (0.5, Finding::Converged)] {
        let problem = Problem::new(builtin::tsitsiklis_van_roy().unwrap(), discount).unwrap();
        let plan = Plan::new(60).first_values(vec![1.0, 2.0]).analysed(1);
        assert_eq!(iterate(&problem, Features::Given, Loss::Squared, &plan).finding, finding);
    }
    let problem = Problem::new(builtin::chain_walk(4).unwrap(), 0.9).unwrap();
    let (points, plan) = (problem.coordinates(), Plan::new(9).first_policy(vec![1; 4]).analysed(1));
    let values = &mut linear(Features::Polynomial { degree: 2 }, &points, Loss::Squared);
    let analysis = analyse(&problem, &points, Method::Lstd(values, Weighting::Stationary), &plan);
    assert_eq!(analysis.unwrap().finding, Finding::Cycles { period: 2 });
}

#[test]
fn the_replacement_problem_has_its_closed_form() {
    let (problem, threshold) = (Problem::replacement(0.6).unwrap(), 4.866497);
    let (wear, values) = (problem.coordinates(), problem.optimal_values());
    let exact = |&x: &f64| {
        -10.0 * x.min(threshold) + 30.0 * ((x.min(threshold) - threshold) / 5.0).exp_m1()
    };
    assert!(distance(&values, &wear.iter().map(exact).collect::<Vec<_>>()) < 2e-5);
    assert_abs_diff_eq!(values[0], -18.664969, epsilon = 1e-5);
    assert_abs_diff_eq!(problem.concentrability().c, 6.0, epsilon = 0.01);
    let analysis =
        iterate(&problem, Features::Chebyshev { degree: 40 }, Loss::Squared, &Plan::new(30));
    let first = analysis.policy.iter().position(|&action| action == 1).unwrap();
    assert_abs_diff_eq!(wear[first], threshold, epsilon = 0.01);
}

#[test]
fn a_small_inherent_error_can_cost_much_more_than_itself() {
    // State 0 pays 0.1 for ever, or nothing once and then 1 for ever.
    let model = Model::from_fn(2, 2, |state, action, outcomes| match (state, action) {
        (0, 0) => _ = outcomes.reward(0.1).to(0, 1.0),
        _ => _ = outcomes.reward(state as f64).to(1, 1.0),
    });
    let problem = Problem::new(model.unwrap(), 0.9).unwrap();
    let last =
        *iterate(&problem, Features::Polynomial { degree: 0 }, Loss::Minimax, &Plan::new(50))
            .last();
    assert_abs_diff_eq!(last.errors.linf, 0.45, epsilon = 1e-9);
    assert_abs_diff_eq!(last.loss, 8.0, epsilon = 1e-8);
    assert!(last.bound() >= last.loss);
}

//! The policy-gradient estimators against the gradient of the mean dynamics.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use approx::assert_relative_eq;
use essai_control::builtin::{DoublePendulum, Pendulum, Regulator, Target};
use essai_control::gradient::{Ascent, Comparison, Estimator, Family, Policy};
use essai_control::rand::SeedableRng;
use essai_control::{Axis, Controller, Domain, Edge, Error, Problem, Rollout};
use rand_pcg::Pcg64;

fn compare(problem: &dyn Problem, policy: &Policy, step: f64, episodes: usize) -> Comparison {
    let mut rng = Pcg64::seed_from_u64(3);
    Estimator::new(step)
        .compare(problem, policy, episodes, &mut rng, &mut |_| Continue(()))
        .unwrap()
}

#[test]
fn on_the_pendulum_the_pathwise_variance_falls_as_the_other_grows() {
    let (problem, policy) = (Pendulum::default(), Pendulum::first_policy());
    let up = [0.34802, 0.62511, 0.03423, -0.27051];
    let (truth, estimator) = ([up.map(|slope| -slope), up].concat(), Estimator::new(0.01));
    let limit = estimator.limit_gradient(&problem, &policy).unwrap();
    assert_relative_eq!(limit[..], truth[..], epsilon = 1e-5);
    assert_relative_eq!(
        estimator.limit_return(&problem, &policy).unwrap(),
        -0.328044,
        epsilon = 1e-6
    );

    let [coarse, fine] = [0.01, 0.001].map(|step| compare(&problem, &policy, step, 400));
    assert!(fine.pathwise.relative_error(&truth) <= 0.03);
    assert!(fine.pathwise.variance <= 0.007);
    assert!(fine.likelihood_ratio.variance >= 1e4 * fine.pathwise.variance);
    assert!(coarse.pathwise.variance > 7.0 * fine.pathwise.variance);
    assert!(fine.likelihood_ratio.variance > 5.0 * coarse.likelihood_ratio.variance);
    assert_relative_eq!(
        fine.with_baseline.variance,
        coarse.with_baseline.variance,
        max_relative = 0.4
    );
    assert!(coarse.with_baseline.relative_error(&truth) < 0.25);
}

#[test]
fn on_the_target_the_gradient_has_its_closed_form() {
    let problem = Target::default();
    let policy = Policy::zero(Family::Softmax, problem.domain());
    let row = |sign: f64| [sign * 10.5440, sign * 48.1609, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let truth = [1.0, -1.0, 1.0, -1.0].map(row).concat();
    assert!(compare(&problem, &policy, 0.01, 80).pathwise.relative_error(&truth) <= 0.06);
}

#[test]
fn the_double_pendulum_meets_its_reference_figures_and_learns() {
    let (problem, mut f) = (DoublePendulum::default(), [0.0; 6]);
    problem.drift(&[0.0, 0.0, 0.1, 0.2, -0.1, 0.3], &[1.0], &mut f);
    assert_relative_eq!(f[..], [0.0, -0.149271, 0.2, 8.389144, 0.3, -9.875654][..], epsilon = 1e-6);
    let (first, estimator) = (DoublePendulum::first_policy(), Estimator::new(0.001));
    let with_gains = |gains: [f64; 6]| Policy::new(first.family, gains.into());
    let cost = |policy: &Policy| estimator.limit_return(&problem, policy).map(|total| -total);
    // The reference costs are sums over steps of 1 ms, and these are integrals.
    assert_relative_eq!(cost(&first).unwrap(), 4.2706, max_relative = 0.02);
    let best = with_gains([-1.0, -3.2476, 247.85, 11.563, -267.70, -37.416]);
    assert_relative_eq!(cost(&best).unwrap(), 2.3253, max_relative = 0.02);
    let fallen = cost(&with_gains([-5.31, -1.74, 11.16, 0.92, -7.77, -3.94])).unwrap_err();
    assert!(fallen.to_string().contains("leaves the box"), "{fallen}");

    let adam = Ascent::Adam(DoublePendulum::GAIN_SCALES.map(|scale| 0.005 * scale).into());
    let (estimator, mut rng) = (estimator.forgetting(0.99).warm_up(20), Pcg64::seed_from_u64(0));
    let learned = estimator.learn(&problem, first, &adam, 15, &mut rng, &mut |_| Continue(()));
    assert!(cost(&learned.unwrap().policy).unwrap() < 3.8);
}

/// A rotor that passes the seam of its axis, with a discount and a reward for the control.
struct Rotor(Domain);

impl Rotor {
    fn new() -> Self {
        let angle = Axis::new("angle", 0.0, std::f64::consts::TAU).edge(Edge::Periodic);
        let mut domain = Domain::new(vec![angle, Axis::new("speed", -9.0, 9.0)], [-1.0, 2.0], 0.4);
        (domain.start, domain.horizon) = (Some(vec![5.5, 1.0]), Some(2.0));
        Self(domain)
    }
}

impl Problem for Rotor {
    fn domain(&self) -> &Domain {
        &self.0
    }

    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        (f[0], f[1]) = (x[1], u[0] + 0.5 * x[0].cos() - x[1]);
    }

    fn reward(&self, x: &[f64], u: &[f64]) -> f64 {
        x[0].sin() - u[0] * u[0] * (1.0 + 0.2 * x[1])
    }

    fn exit_reward(&self, x: &[f64]) -> f64 {
        x[1]
    }
}

#[test]
fn both_families_handle_discounts_costs_of_control_and_periodic_axes() {
    let problem = Rotor::new();
    let gaussian = Family::Gaussian { spread: 1.0, offset: true };
    for policy in [
        Policy::new(Family::Softmax, vec![0.0, 0.1, 0.4, 0.2, 0.3, 0.0, -0.5, -0.4]),
        Policy::new(gaussian, vec![0.4, -0.3, 0.8]),
    ] {
        let truth = Estimator::new(0.01).limit_gradient(&problem, &policy).unwrap();
        assert!(compare(&problem, &policy, 0.001, 60).pathwise.relative_error(&truth) < 0.05);
        let ratio = compare(&problem, &policy, 0.04, 3000).with_baseline;
        assert!(ratio.relative_error(&truth) < 0.12, "{ratio:?} for {truth:?}");
    }
}

#[test]
fn a_learned_policy_is_saved_and_earns_its_limit() {
    let (problem, estimator) = (Arc::new(Pendulum::default()), Estimator::new(0.01));
    let (mut rng, ascent) = (Pcg64::seed_from_u64(1), Ascent::Normalised(0.02));
    let first = Pendulum::first_policy();
    let learned = estimator.learn(&*problem, first, &ascent, 200, &mut rng, &mut |_| Continue(()));
    let (policy, mut bytes) = (learned.unwrap().policy, Vec::new());
    let limit = estimator.limit_return(&*problem, &policy).unwrap();
    assert!(limit > -0.05, "{limit}");
    let controller =
        Controller::new(problem, essai_control::Policy::Parametric { policy, period: 0.001 })
            .unwrap();
    controller.save(&mut bytes).unwrap();
    let loaded = Controller::load(&bytes[..]).unwrap();
    let episodes = Rollout::new(0.001, 2.0).run(&loaded, &[1.0, 0.0], 1, &mut rng).unwrap();
    assert!(episodes[0].controls.iter().all(|u| u[0].abs() == 1.0));
    assert_relative_eq!(episodes[0].total, limit, epsilon = 1e-3);
}

#[test]
fn what_does_not_suit_the_method_is_refused() {
    let blamed = |estimator: Estimator, problem: &dyn Problem, policy: &Policy| {
        let Err(Error::Invalid { key, .. }) = estimator.check(problem, policy) else { panic!() };
        key
    };
    let (pend, policy, plain) =
        (Pendulum::default(), Pendulum::first_policy(), Estimator::new(0.1));
    assert_eq!(blamed(plain, &Regulator::new(2).unwrap(), &policy), "noise");
    assert_eq!(blamed(plain, &essai_control::builtin::CartPole::default(), &policy), "horizon");
    assert_eq!(blamed(plain, &Target::default(), &policy), "parameters");
    assert_eq!(blamed(Estimator::new(1e-300), &pend, &policy), "time_step");
    assert_eq!(blamed(plain.forgetting(f64::NAN), &pend, &policy), "forgetting");
    assert_eq!(blamed(plain.warm_up(20), &pend, &policy), "warm_up");
}

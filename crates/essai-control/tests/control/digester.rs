//! The AM2 model against reference figures, and its filter, gradient and learning.

use std::ops::ControlFlow::Continue;

use approx::assert_relative_eq;
use essai_control::digester::{self, Dosing, Feed, Filter, Policy, Task, advance, methane, ph};
use essai_control::rand::SeedableRng;
use essai_control::{Controller, Mean, Rollout, builtin};
use rand_pcg::Pcg64;

fn rng() -> Pcg64 {
    Pcg64::seed_from_u64(7)
}

fn after(days: usize, dilution: f64) -> [f64; 6] {
    let feed = Feed { dilution, alkalinity: digester::INFLOW_ALKALINITY };
    (0..10 * days).fold([0.5, 1.0, 1.0, 5.0, 50.0, 40.0], |x, _| advance(&x, feed, 1.0, 0.1))
}

fn rewards(task: Task, policy: &Policy, episodes: usize) -> Mean {
    let all = task.rewards(policy, episodes, &mut rng(), &mut |_| Continue(())).unwrap();
    Mean::of(all.into_iter())
}

#[test]
fn the_model_meets_its_reference_figures() {
    let (fifth, steady) = (after(5, 0.4), after(300, 0.4));
    let expected = [0.31292, 0.79231, 0.80900, 2.69579, 50.0, 53.4602];
    assert_relative_eq!(fifth[..], expected[..], max_relative = 1e-3);
    assert_relative_eq!(steady[..], digester::STEADY_STATE[..], max_relative = 1e-3);
    assert_relative_eq!(methane(&steady), 58.446, max_relative = 1e-3);
    assert_relative_eq!(ph(&steady), 7.073, max_relative = 1e-3);

    let [below, peak, above] = [0.8921, 0.8930, 0.8939].map(|rate| methane(&after(1000, rate)));
    assert!(below < peak && above < peak);
    assert_relative_eq!(peak, 100.58, max_relative = 1e-3);
    let growth = |rate: f64| after(6000, rate)[0] / after(5000, rate)[0];
    assert!(growth(0.9917 * 0.999) > 0.95 && growth(0.9917 * 1.001) < 0.8);
}

#[test]
fn constant_feeds_earn_the_reference_returns() {
    for (dilution, expected) in [(0.4, 57.65), (0.675, 77.19)] {
        let mean = rewards(Task::default(), &Policy::constant(dilution), 1500);
        assert!((mean.value - expected).abs() < 0.8, "{mean:?}");
    }
}

#[test]
fn the_filter_tracks_the_acids() {
    let (task, policy) = (Task { particles: 200, ..Task::default() }, [-0.5, -3.0]);
    let policy = Policy::from_parameters(&policy).unwrap();
    let error = task.filter_error(&policy, 6, &mut rng(), &mut |_| Continue(())).unwrap();
    assert!((0.03..=0.11).contains(&error), "{error}");

    // Outside a simulation, it finds a load that it was not told of.
    let (mut filter, mut x) = (Filter::new(200, &mut rng()).unwrap(), digester::STEADY_STATE);
    let feed = Feed { dilution: 0.6, alkalinity: 50.0 };
    for _ in 0..100 {
        filter.observe(methane(&x)).unwrap();
        filter.advance(feed.dilution).unwrap();
        x = advance(&x, feed, 1.3, 0.1);
    }
    assert_relative_eq!(filter.observe(methane(&x)).unwrap(), x[3], max_relative = 0.1);
    assert!(filter.observe(0.0).is_err() && filter.advance(f64::NAN).is_err());
}

/// One particle is never resampled, so an episode is smooth in the parameters.
#[test]
fn dual_numbers_agree_with_finite_differences() {
    let task = Task { particles: 1, steps: 100, dosing: Some(Dosing::default()) };
    let alpha = [-0.3, -1.0, -1.0, 0.5];
    let policy = Policy::from_parameters(&alpha).unwrap();
    let gradient = task.gradient(&policy, 3, &mut rng(), &mut |_| Continue(())).unwrap();
    for (i, slope) in gradient.iter().enumerate() {
        let moved = |by: f64| {
            let mut alpha = alpha;
            alpha[i] += by;
            rewards(task, &Policy::from_parameters(&alpha).unwrap(), 3).value
        };
        assert_relative_eq!(slope.value, (moved(1e-5) - moved(-1e-5)) / 2e-5, max_relative = 1e-5);
    }
}

#[test]
fn the_gradient_passes_through_resampling() {
    let policy = Policy::from_parameters(&[0.5, -2.0]).unwrap();
    let gradient = Task::default().gradient(&policy, 20, &mut rng(), &mut |_| Continue(()));
    for (slope, expected) in gradient.unwrap().iter().zip([-10.94, -1.99]) {
        assert_relative_eq!(slope.value, expected, max_relative = 0.15);
    }
}

#[test]
fn learning_doses_when_alkali_is_cheap_and_not_when_it_is_dear() {
    let dose_at = |price| {
        let dosing = Some(Dosing { price, target_ph: 7.3, ..Dosing::default() });
        let task = Task { particles: 8, steps: 80, dosing };
        let learned = task.learn(Policy::start(true), 80, 0.1, &mut rng(), &mut |_| Continue(()));
        let policy = learned.unwrap().policy;
        assert!(rewards(task, &policy, 20).value > rewards(task, &Policy::start(true), 20).value);
        policy.feed(8.0).alkalinity - digester::INFLOW_ALKALINITY
    };
    assert!(dose_at(0.0) > 10.0 && dose_at(5.0) < 2.0);
}

#[test]
fn a_saved_controller_feeds_as_its_policy_does() {
    let (policy, mut bytes) = (Policy::from_parameters(&[-0.3, -1.5]).unwrap(), Vec::new());
    let make =
        |name| Controller::new(builtin::named(name)?, essai_control::Policy::Digester(policy));
    assert!(make("di").is_err());
    make("am2").unwrap().save(&mut bytes).unwrap();
    let controller = Controller::load(&bytes[..]).unwrap();
    let start = controller.problem().domain().start_or_middle();
    let expected = 1.5 / (1.0 + (0.3 + 1.5 * (0.34543 - 1.0_f64)).exp());
    assert_relative_eq!(controller.decide(&start).unwrap().control[0], expected, epsilon = 1e-12);
    let episodes = Rollout::new(0.1, 30.0).run(&controller, &start, 60, &mut rng()).unwrap();
    let mean = Mean::of(episodes.iter().map(|episode| episode.total));
    assert!((mean.value - 78.7).abs() < 4.0 * mean.error, "{mean:?}");
}

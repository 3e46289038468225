//! Faults that users have met in other solvers.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use essai_mdp::{
    Builder, Criterion, Method, Model, Settings, SolveError, Stop, Tolerance, builtin, solve,
    solve_with,
};

use crate::{METHODS, distance};

/// Transitions as (state, action, next state or "" for the end, probability, reward).
fn model(rows: &[(&str, &str, &str, f64, f64)]) -> Model {
    let mut builder = Builder::new();
    for &(state, action, next, probability, reward) in rows {
        match next {
            "" => builder.terminal(state, action, probability, reward),
            _ => builder.transition(state, action, next, probability, reward),
        };
    }
    builder.build().unwrap()
}

#[track_caller]
fn assert_values(model: &Model, discount: f64, expected: &[f64]) {
    for method in METHODS {
        let solution = solve(model, &Settings::discounted(discount).method(method)).unwrap();
        assert!(distance(&solution.values, expected) <= 1e-6, "{method:?}: {solution:?}");
        assert_eq!(solution.stop, Stop::Converged);
    }
}

#[test]
fn values_are_not_off_by_a_constant() {
    assert_values(&builtin::forest(3, 0.1).unwrap(), 0.96, &[74.6496, 78.1056, 82.1056]);
    assert_values(&builtin::chain(&[0.0, 1.0, 1.0, 0.0], 0.1).unwrap(), 0.9, &[8.1, 9.1, 9.1, 8.1]);
}

#[test]
fn reaching_the_cap_is_a_failure() {
    let mut rewards = vec![0.0; 300];
    rewards[299] = 1.0;
    let model = builtin::chain(&rewards, 0.1).unwrap();
    for method in METHODS {
        let failure = solve(&model, &Settings::discounted(0.999).method(method).max_sweeps(2));
        assert!(matches!(failure, Err(SolveError::Cap { error_bound, .. }) if error_bound > 1e-6));
    }
}

#[test]
fn cancelling_is_a_failure() {
    let model = builtin::forest(3, 0.1).unwrap();
    let cancelled = solve_with(&model, &Settings::discounted(0.9), |_| ControlFlow::Break(()));
    assert_eq!(cancelled, Err(SolveError::Cancelled));
}

#[test]
fn zero_or_equal_rewards() {
    let flat = |reward| builtin::chain(&[reward; 5], 0.1).unwrap();
    assert_values(&flat(0.0), 0.9, &[0.0; 5]);
    assert_values(&flat(0.0), 1.0, &[0.0; 5]);
    assert_values(&flat(2.0), 0.9, &[20.0; 5]);
    for criterion in [Criterion::Discounted(0.9), Criterion::Total, Criterion::Average] {
        let settings = Settings::new(criterion).tolerance(Tolerance::Relative(1e-9));
        assert!(distance(&solve(&flat(0.0), &settings).unwrap().values, &[0.0; 5]) < 1e-9);
    }
}

#[test]
fn policy_iteration_ends_among_tied_actions() {
    // On a grid, going right and going down tie everywhere, up to rounding.
    let side = 12;
    let grid = Model::from_fn(side * side, 2, |cell, action, outcomes| {
        let (at, step) = [(cell % side, 1), (cell / side, side)][action];
        match cell {
            _ if cell == side * side - 1 => outcomes.end(1.0),
            _ if at == side - 1 => outcomes.to(cell, 1.0).reward(-0.1),
            _ => outcomes.to(cell + step, 0.7).to(cell, 0.3).reward(-0.1),
        };
    });
    let settings = Settings::discounted(0.99).method(Method::PolicyIteration);
    let solution = solve(&grid.unwrap(), &settings).unwrap();
    assert!(solution.history.last().unwrap().iterations < 30);
    assert_abs_diff_eq!(
        solution.values[0],
        -10.0 * (1.0 - (0.693_f64 / 0.703).powi(22)),
        epsilon = 1e-6
    );
}

#[test]
fn nothing_is_paid_after_a_terminal_transition() {
    assert_values(&model(&[("a", "go", "a", 0.5, 1.0), ("a", "go", "", 0.5, 20.0)]), 0.5, &[14.0]);
}

#[test]
fn repeated_rows_add_up() {
    let rows = [
        ("a", "x", "b", 0.25, 4.0),
        ("b", "x", "b", 1.0, 0.0),
        ("a", "x", "a", 0.5, 0.0),
        ("a", "x", "b", 0.25, 8.0),
    ];
    assert_values(&model(&rows), 0.5, &[4.0, 0.0]);
}

#[test]
fn a_large_sparse_model_stays_sparse() {
    // Dense, this would take 640 GB.
    let solution =
        solve(&builtin::forest(200_000, 0.1).unwrap(), &Settings::discounted(0.96)).unwrap();
    assert_abs_diff_eq!(solution.values[0], 0.864 / (1.0 - 0.096 - 0.864 * 0.96), epsilon = 1e-6);
}

#[test]
fn a_missing_action_is_not_a_free_one() {
    let model = model(&[("a", "rest", "b", 1.0, -1.0), ("b", "work", "b", 1.0, -2.0)]);
    assert_values(&model, 0.5, &[-3.0, -4.0]);
    assert_eq!(solve(&model, &Settings::discounted(0.5)).unwrap().policy, [0, 1]);
}

#[test]
fn an_enormous_penalty_on_a_bad_action_costs_no_precision() {
    assert_values(
        &model(&[("a", "x", "a", 1.0, 1.0), ("a", "y", "a", 1.0, -1e30)]),
        0.99,
        &[100.0],
    );
    assert_values(&model(&[("a", "x", "", 1.0, 1.0), ("a", "y", "a", 1.0, -1e30)]), 1.0, &[1.0]);
}

#[test]
fn discount_one_without_a_finite_answer_names_a_state() {
    let looping = |back| {
        model(&[
            ("a", "quit", "", 1.0, 0.0),
            ("a", "on", "b", 1.0, -1.0),
            ("b", "back", "a", 1.0, back),
        ])
    };
    let stuck = model(&[("a", "go", "", 1.0, -1.0), ("pit", "go", "pit", 1.0, -1.0)]);
    for method in METHODS {
        let settings = Settings::discounted(1.0).method(method);
        for back in [3.0, 1.0] {
            assert_eq!(
                solve(&looping(back), &settings),
                Err(SolveError::PayingLoop { state: "b".into() })
            );
        }
        assert_eq!(solve(&stuck, &settings), Err(SolveError::NeverEnds { state: "pit".into() }));
    }
    assert_values(&looping(1.0 - 1e-10), 1.0, &[0.0, 1.0]);
}

#[test]
fn a_free_loop_is_left_if_that_pays_and_kept_if_not() {
    for (prize, value, action) in [(5.0, 5.0, "leave"), (-5.0, 0.0, "wander")] {
        let model = model(&[
            ("a", "wander", "b", 1.0, 0.0),
            ("b", "wander", "a", 1.0, 0.0),
            ("b", "leave", "", 1.0, prize),
        ]);
        assert_values(&model, 1.0, &[value; 2]);
        let policy = solve(&model, &Settings::new(Criterion::Total)).unwrap().policy;
        assert_eq!(model.actions().name(policy[1]), action);
    }
}

#[test]
fn each_state_has_its_own_gain() {
    let model = model(&[
        ("fork", "safe", "low", 1.0, 100.0),
        ("fork", "risk", "low", 0.5, 0.0),
        ("fork", "risk", "tick", 0.5, 0.0),
        ("low", "stay", "low", 1.0, 1.0),
        ("tick", "stay", "tock", 1.0, 6.0),
        ("tock", "stay", "tick", 1.0, 0.0),
    ]);
    let solution = solve(&model, &Settings::new(Criterion::Average)).unwrap();
    assert!(distance(&solution.values, &[2.0, 1.0, 3.0, 3.0]) <= solution.error_bound);
    assert_eq!(model.actions().name(solution.policy[0]), "risk");
}

#[test]
fn a_tolerance_beyond_f64_is_refused_at_once() {
    let model = builtin::forest(50, 0.1).unwrap();
    for method in METHODS {
        let settings = Settings::discounted(0.999).method(method).max_sweeps(1);
        let refusal = solve(&model, &settings.tolerance(Tolerance::Absolute(1e-14)));
        assert!(matches!(refusal, Err(SolveError::Precision { .. })), "{refusal:?}");
    }
    let ending = self::model(&[("a", "go", "a", 0.9, 1.0), ("a", "go", "", 0.1, 1.0)]);
    let horizon = Criterion::Horizon { steps: 5, discount: 1.0 };
    for (model, criterion) in
        [(&model, Criterion::Average), (&model, horizon), (&ending, Criterion::Total)]
    {
        let settings =
            Settings::new(criterion).tolerance(Tolerance::Absolute(1e-18)).max_sweeps(50);
        let refusal = solve(model, &settings);
        assert!(matches!(refusal, Err(SolveError::Precision { .. })), "{criterion:?}: {refusal:?}");
    }
}

#[test]
fn bad_settings_and_overflow_are_errors() {
    let forest = builtin::forest(3, 0.1).unwrap();
    let message = |settings| solve(&forest, &settings).unwrap_err().to_string();
    assert_eq!(message(Settings::discounted(1.5)), "discount must be in [0, 1], got 1.5");
    assert!(message(Settings::discounted(f64::NAN)).contains("discount"));
    assert!(
        message(Settings::discounted(0.5).tolerance(Tolerance::Absolute(0.0))).contains("positive")
    );
    assert!(
        message(Settings::new(Criterion::Horizon { steps: 0, discount: 1.0 })).contains("horizon")
    );
    let huge = builtin::chain(&[1e308, 0.0], 0.1).unwrap();
    let settings = Settings::discounted(0.999).tolerance(Tolerance::Relative(1e-6));
    assert_eq!(solve(&huge, &settings), Err(SolveError::Overflow));
}

#[test]
fn a_relative_tolerance_on_zero_values_names_the_cause() {
    let idle = model(&[("a", "pay", "a", 1.0, -1.0), ("a", "rest", "a", 1.0, 0.0)]);
    let relative = |criterion| Settings::new(criterion).tolerance(Tolerance::Relative(1e-6));
    assert_eq!(solve(&idle, &relative(Criterion::Total)), Err(SolveError::RelativeToZero));
    let too_fine = Settings::discounted(0.999).tolerance(Tolerance::Relative(1e-15));
    let refusal = solve(&builtin::forest(3, 0.1).unwrap(), &too_fine);
    assert!(matches!(refusal, Err(SolveError::Precision { .. })), "{refusal:?}");
}

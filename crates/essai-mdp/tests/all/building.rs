//! The ways of making a model, and what they refuse.

use essai_mdp::{Builder, Model, Policy, Settings, builtin, solve};
use nalgebra::DMatrix;

use crate::distance;

pub fn assert_same(a: &Model, b: &Model) {
    assert_eq!(a.states().count(), b.states().count());
    for state in 0..a.states().count() {
        assert_eq!(a.choices(state).collect::<Vec<_>>(), b.choices(state).collect::<Vec<_>>());
    }
}

#[test]
fn matrices_and_sparse_arrays_give_the_forest() {
    let forest = builtin::forest(3, 0.25).unwrap();
    let wait = DMatrix::from_row_slice(3, 3, &[0.25, 0.75, 0.0, 0.25, 0.0, 0.75, 0.25, 0.0, 0.75]);
    let cut = DMatrix::from_fn(3, 3, |_, next| f64::from(next == 0));
    let rewards = DMatrix::from_row_slice(3, 2, &[0.0, 0.0, 0.0, 1.0, 4.0, 2.0]);
    assert_same(&forest, &Model::from_matrices(&[wait, cut], &rewards).unwrap());
    // Unsorted, with a repeat and an explicit zero.
    let next = vec![1, 0, 0, 0, 0, 2, 0, 1, 0, 2, 0];
    let probability = vec![0.75, 0.25, 0.5, 0.5, 0.25, 0.75, 1.0, 0.0, 0.25, 0.75, 1.0];
    let rewards = rewards.transpose().as_slice().to_vec();
    let sparse = Model::from_csr(2, vec![0, 2, 4, 6, 8, 10, 11], next, probability, rewards);
    assert_same(&forest, &sparse.unwrap());
}

#[test]
fn faults_name_the_state_and_action() {
    let refusal = |next, probability, reward| {
        let model = Model::from_fn(1, 1, |_, _, to| _ = to.to(next, probability).reward(reward));
        model.unwrap_err().to_string()
    };
    assert_eq!(refusal(0, 0.9, 0.0), "state `0`, action `0`: the probabilities sum to 0.9, not 1");
    assert!(refusal(0, f64::NAN, 0.0).ends_with("NaN is not a probability"));
    assert!(refusal(0, 1.0, f64::INFINITY).ends_with("the reward or cost is inf"));
    assert!(refusal(7, 1.0, 0.0).ends_with("unknown next state 7"));
    let mut builder = Builder::new();
    builder.terminal("a", "x", 1.5, 0.0).terminal("a", "x", -0.5, 0.0);
    assert!(builder.build().unwrap_err().to_string().ends_with("-0.5 is not a probability"));
    assert!(
        Model::from_fn(2, 1, |_, _, _| {}).unwrap_err().to_string().contains("`0` has no action")
    );
    assert!(
        Model::from_fn(usize::MAX, 1, |_, _, _| {}).unwrap_err().to_string().contains("too large")
    );
    assert!(Model::from_csr(1, vec![0, 5], vec![0], vec![1.0], vec![0.0]).is_err());
    assert!(Builder::new().build().is_err());
}

#[test]
fn costs_are_minimised_and_keep_their_sign() {
    let mut builder = Builder::new();
    builder.terminal("a", "dear", 1.0, 5.0).terminal("a", "cheap", 1.0, 2.0);
    let model = builder.build().unwrap().with_costs();
    let solution = solve(&model, &Settings::discounted(0.9)).unwrap();
    assert!(distance(&solution.values, &[2.0]) <= 1e-6 && solution.policy == [1]);
    let coin = solve(&model.under(&Policy::uniform(&model)).unwrap(), &Settings::discounted(0.9));
    assert!(distance(&coin.unwrap().values, &[3.5]) <= 1e-6);
}

#[test]
fn a_policy_must_cover_the_model() {
    let forest = builtin::forest(3, 0.1).unwrap();
    let refusal =
        |actions: &[usize]| forest.under(&Policy::deterministic(actions)).unwrap_err().to_string();
    assert_eq!(refusal(&[0, 0]), "the policy in state `2`: no action is given");
    assert_eq!(refusal(&[0, 5, 0]), "the policy in state `1`: action `5` is not offered there");
    assert_eq!(refusal(&[0; 4]), "unknown state `3`");
}

#[test]
fn the_start_is_uniform_unless_set() {
    let (forest, values) = (builtin::forest(3, 0.1).unwrap(), [3.0, 6.0, 12.0]);
    assert!((forest.start_value(&values) - 7.0).abs() < 1e-14);
    assert!(forest.clone().with_start([(3, 1.0)]).is_err());
    assert!(forest.clone().with_start([(0, 2.0), (1, -1.0)]).is_err());
    assert_eq!(forest.with_start([(0, 3.0), (2, 1.0)]).unwrap().start_value(&values), 5.25);
}

#[test]
fn numbered_states_take_names() {
    let named = |names: &[&str]| builtin::forest(2, 0.1).unwrap().with_state_names(names);
    assert_eq!(named(&["young", "old"]).unwrap().states().find("old"), Some(1));
    assert_eq!(named(&["young"]).unwrap_err().to_string(), "1 names for 2 states");
    assert_eq!(named(&["old", "old"]).unwrap_err().to_string(), "two states are named `old`");
}

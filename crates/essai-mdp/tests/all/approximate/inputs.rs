//! Bad input, and tables as people save them.

use std::ops::ControlFlow;

use essai_mdp::builtin;

use super::*;

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn bad_numbers_are_named() {
    assert_refused(Norm::new(0.5), "at least 1, got 0.5");
    assert_refused(Norm::new(f64::NAN), "got NaN");
    assert_refused(Distribution::new(vec![1.0, -0.1]), "row 1 (from 0) has -0.1");
    assert_refused(Distribution::new(vec![f64::INFINITY]), "must be finite");
    assert_refused(Distribution::new(vec![0.0; 2]), "all zero");
    assert_refused(Distribution::new(Vec::new()), "all zero");
    let (model, square) = (builtin::chain_walk(4).unwrap(), Domain::new(&[(0.0, 1.0); 2]).unwrap());
    assert_refused(Problem::new(model.clone(), 1.0), "in [0, 1)");
    let three = Distribution::uniform(3);
    assert_refused(
        Problem::weighted(model, 0.5, three.clone(), three, 0),
        "3 weights of μ where 4",
    );
    for features in [
        Features::Chebyshev { degree: usize::MAX },
        Features::Tiles { cells: usize::MAX, tilings: 2 },
        Features::Radial { centres: 65, width: 1.0 },
    ] {
        assert_refused(Basis::new(features, &square), "too many features");
    }
    assert_refused(Basis::new(Features::Aggregation { cells: 0 }, &square), "at least 1");
    let basis = Basis::new(Features::Given, &square).unwrap();
    assert_refused(Linear::new(basis.clone(), Loss::Power(0.9)), "at least 1");
    assert_refused(Linear::new(basis, Loss::Insensitive(-1.0)), "not negative");
}

#[test]
fn features_that_do_not_fit_are_refused_and_features_of_zero_are_not() {
    let problem = Problem::new(builtin::chain_walk(4).unwrap(), 0.9).unwrap();
    let with = |points: Points, lstd: bool| {
        let values = &mut linear(Features::Given, &problem.coordinates(), Loss::Absolute);
        let method =
            if lstd { Method::Lstd(values, Weighting::Mu) } else { Method::ValueIteration(values) };
        analyse(&problem, &points, method, &Plan::new(3))
    };
    for lstd in [false, true] {
        assert_refused(with(Points::zeros(3, 1), lstd), "3 rows of features where 4");
        assert_refused(with(Points::zeros(4, 2), lstd), "2 coordinates where 1");
        assert_refused(
            with(Points::from_vec(4, 1, vec![1.0, 2.0, f64::NAN, 0.0]), lstd),
            "row 2 (from 0) has NaN",
        );
        assert_refused(with(Points::repeat(4, 1, 1e200), lstd), "overflow");
        assert_eq!(with(Points::zeros(4, 1), lstd).unwrap().values, [0.0; 4]);
    }
    let (points, plan) = (problem.coordinates(), Plan::new(9));
    let values = &mut linear(Features::Given, &points, Loss::Squared);
    assert_refused(
        analyse_with(&problem, &points, Method::ValueIteration(values), &plan, |_| {
            ControlFlow::Break(())
        }),
        "cancelled",
    );
    assert_refused(
        analyse(
            &problem,
            &points,
            Method::Lstd(values, Weighting::Mu),
            &plan.first_policy(vec![2; 4]),
        ),
        "not offered",
    );
}

#[test]
fn tables_of_features_and_weights() {
    let model = builtin::chain_walk(2).unwrap();
    let features = |text: &str| read::features(text.as_bytes(), &model);
    for text in [
        "a,b\n1,0.5\n2,3\n",
        "a;b\n1;0,5\n2,0;3\n",
        "My features\n\nState;a;b\n2;2;3\n1;1;0,5\n",
        ",0,1\n0,1,0.5\n1,2,3\n",
    ] {
        assert_eq!(
            features(text).unwrap(),
            Points::from_row_slice(2, 2, &[1.0, 0.5, 2.0, 3.0]),
            "{text}"
        );
    }
    assert_refused(features("a\n1\n2\n3\n"), "3 rows of features where 2");
    assert_refused(features("1,0.5\n2,3\n"), "a header must name");
    assert_refused(features("state,a\n1,1\n"), "state `2` has no row");
    assert_refused(features("state,a\n1,1\n1,2\n"), "comes twice");
    assert_refused(features("state,a\n1,1\n3,2\n"), "is not in the model");
    assert_refused(features("state,a\n1,1\n2,inf\n"), "line 3");
    assert_refused(features("state\n1\n2\n"), "no column of features");
    let weights = |text: &str| read::distribution(text.as_bytes(), &model);
    assert_eq!(weights("state,weight\n2,5\n").unwrap().weights(), [0.0, 1.0]);
    assert_refused(weights("state,probability\n1,2\n2,-1\n"), "is negative");
}

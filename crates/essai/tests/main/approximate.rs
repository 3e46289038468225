//! `essai approximate` from end to end.

use serde_json::Value;

use crate::folder::{Failure, Folder};

fn approximate(folder: &Folder, arguments: &str) -> Result<Value, Failure> {
    folder.metrics(&format!("approximate {arguments}"))
}

fn folder() -> Folder {
    Folder::with(&[
        ("powers.csv", "state,one,x,square,twice\n4,1,4,16,8\n3,1,3,9,6\n2,1,2,4,4\n1,1,1,1,2\n"),
        ("short.csv", "x\n1\n2\n"),
        ("nan.csv", "x\n1\n2\nnan\n4\n"),
        ("gap.csv", "state,weight\n1,1\n2,1\n3,1\n"),
        ("negative.csv", "state,weight\n1,1\n2,-1\n"),
    ])
}

#[test]
fn the_customary_problems_give_their_figures() {
    let folder = folder();
    for (arguments, metric, expected, within) in [
        ("munos-chain --norm 1 --iterations 200", "weighted_bound", 65.2, 0.05),
        ("munos-chain --norm inf --iterations 200", "linf_bound", 90.0, 1e-4),
        ("munos-chain --size 30", "concentrability", 30.0, 1e-9),
        (
            "chain-walk --method lstd --weighting stationary --first-action right",
            "period",
            2.0,
            0.0,
        ),
        ("chain-walk --method lstd --features powers.csv --start 1", "start_value", 8.1, 1e-8),
        ("tsitsiklis-van-roy", "growth", 1.08, 1e-9),
        ("tsitsiklis-van-roy", "diverged", 1.0, 0.0),
        ("replacement --degree 8 --epsilon 0.5", "missed", 0.0, 0.0),
        ("replacement --method policy-iteration --degree 30", "threshold", 4.8665, 0.02),
    ] {
        let found = approximate(&folder, arguments).unwrap()[metric].as_f64().unwrap();
        assert!((found - expected).abs() <= within, "{arguments}: {metric} is {found}");
    }
    let metrics = approximate(&folder, "chain-walk --mu gap.csv --out gap").unwrap();
    assert!(metrics["concentrability"] == "inf" && metrics["bound"].is_number());
    let table = folder.read("gap/iterations.csv");
    assert!(table.starts_with("iteration,loss,bound,") && table.lines().count() == 133);
}

#[test]
fn solve_and_learn_take_the_test_problems() {
    let folder = folder();
    let solved = folder.metrics("solve chain-walk --start 1").unwrap();
    assert!((solved["start_value"].as_f64().unwrap() - 8.1).abs() < 1e-4, "{solved}");
    for model in ["munos-chain", "chain-walk", "tsitsiklis-van-roy"] {
        folder.metrics(&format!("learn {model} --steps 100")).unwrap();
    }
}

#[test]
fn every_family_of_features_is_bounded_on_a_maze() {
    let folder = folder();
    for features in [
        "polynomial",
        "chebyshev",
        "radial",
        "tiles",
        "aggregation",
        "kernel",
        "network",
        "coordinates",
    ] {
        let arguments = format!(
            "maze --size 8 --discount 0.8 --mu best --cells 3 --iterations 4 --fit-steps 20 --features {features}"
        );
        let metrics = approximate(&folder, &arguments).unwrap();
        let [loss, bound] = ["loss", "bound"].map(|name| metrics[name].as_f64().unwrap());
        assert!(loss <= bound, "{features}");
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = folder();
    for (arguments, words) in [
        ("chain-walk --norm 0.5", "`norm`"),
        ("chain-walk --features short.csv", "2 rows of features where 4"),
        ("chain-walk --features nan.csv", "line 4"),
        ("chain-walk --mu negative.csv", "is negative"),
        ("chain-walk --method lstd --first-action up", "no action `up`"),
        ("chain-walk --start 9", "unknown state `9`"),
        ("chain-walk --method lstd --features kernel", "weighted sum"),
        ("chain-walk --features network --fit minimax", "minimax"),
        ("forest", "gives no discount"),
        ("maze --discount 0.9 --degree 100", "too many features"),
        ("replacement --method lstd", "finite model"),
        ("replacement --mu best", "its own way"),
        ("replacment", "also has replacement"),
    ] {
        let (status, message) = approximate(&folder, arguments).unwrap_err();
        assert!(status == 2 && message.contains(words), "{arguments}: {status}, {message}");
    }
}

//! The bandit and behaviour kinds, from the command line.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn essai(folder: &Path, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_essai"))
        .current_dir(folder)
        .args(line.split(' '))
        .output()
        .unwrap()
}

fn json(folder: &Path, line: &str) -> Value {
    let output = essai(folder, &format!("{line} --json"));
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn metric(run: &Value, name: &str) -> f64 {
    run["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {run}"))
}

/// A folder whose `lab/trials.csv` holds eight Q-learners who forget.
fn lab() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let truth = "--model q-forget --parameters alpha=0.5,beta=4,forget=0.3";
    json(folder.path(), &format!("simulate {truth} --subjects 8 --sessions 4 --out lab"));
    folder
}

#[test]
fn a_bandit_run_has_the_peers_defaults_and_share() {
    let folder = tempfile::tempdir().unwrap();
    let run = json(folder.path(), "bandit three-lever --agent d-ucb --agents 200 --out one");
    assert_eq!((&run["params"]["discount"], &run["params"]["rho"]), (&0.9.into(), &0.5.into()));
    assert!((metric(&run, "best_share") - 0.707).abs() < 0.005);
    let curve = fs::read_to_string(folder.path().join("one/curve.csv")).unwrap();
    assert!(curve.starts_with("step,regret,regret_low,regret_high,") && curve.contains("\n2304,"));
}

#[test]
fn the_default_comparison_finds_the_true_model_and_writes_every_table() {
    let folder = lab();
    let run = json(folder.path(), "fit lab/trials.csv --out fit");
    assert!(run["notes"].to_string().contains("The lowest BIC is that of q-forget,"));
    assert_eq!(metric(&run, "trials"), 8.0 * 384.0);
    assert!(
        (metric(&run, "median_alpha") - 0.5).abs() < 0.15
            && metric(&run, "holdout_nll_per_trial") < 0.9
    );
    let rows = |name: &str| {
        fs::read_to_string(folder.path().join("fit").join(name)).unwrap().lines().count() - 1
    };
    assert_eq!(
        [rows("models.csv"), rows("subjects.csv"), rows("regressors.csv")],
        [8, 64, 8 * 384]
    );
}

#[test]
fn every_method_takes_constraints_and_gives_contrasts() {
    let folder = lab();
    let keys =
        "--fix forget=0.3 --upper beta=20 --prior alpha=beta:2:2 --split beta --by condition";
    for method in ["ml", "eb", "nuts --chains 2 --warmup 150 --draws 150"] {
        let rest = format!("--holdout-from-session 3 --out fit --overwrite --method {method}");
        let run =
            json(folder.path(), &format!("fit lab/trials.csv --model q-forget {keys} {rest}"));
        assert_eq!(metric(&run, "holdout_trials"), 8.0 * 192.0);
        assert!((metric(&run, "median_beta_low") - 4.0).abs() < 1.5, "{run}");
        assert!(
            fs::read_to_string(folder.path().join("fit/contrasts.csv"))
                .unwrap()
                .contains("beta,levels,high,low")
        );
    }
}

#[test]
fn the_other_kinds_read_the_same_table() {
    let folder = lab();
    assert!(metric(&json(folder.path(), "trials lab/trials.csv --out a"), "performance_low") > 0.5);
    assert!(
        metric(
            &json(folder.path(), "recover lab/trials.csv --model wsls,q-forget --out b"),
            "model_recovery"
        ) > 0.8
    );
    let study = json(
        folder.path(),
        "thesis lab/trials.csv --model q-greedy,sarsa-greedy,ucb1 --repeats 1 --out c",
    );
    assert!(study["notes"].to_string().contains("q-greedy passes the most tests"));
}

#[test]
fn subject_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let rows =
        ["007", "=1+1", "<b>", "NA"].map(|name| format!("{name},<i>,1\n{name},=x,0\n")).concat();
    fs::write(folder.path().join("odd.csv"), format!("subject,choice,reward\n{rows}")).unwrap();
    json(folder.path(), "fit odd.csv --model q-softmax+bias --out fit");
    let read = |name: &str| fs::read_to_string(folder.path().join("fit").join(name)).unwrap();
    let subjects = read("subjects.csv");
    let names: Vec<_> =
        subjects.lines().skip(1).filter_map(|line| line.split(',').next()).collect();
    assert_eq!(names, ["007", "'=1+1", "<b>", "NA"]);
    assert!(!read("report.html").contains("<i>"));
    assert_eq!(metric(&json(folder.path(), "trials fit/regressors.csv"), "subjects"), 4.0);
}

#[test]
fn bad_input_gives_status_2_and_names_its_place() {
    let folder = lab();
    fs::write(folder.path().join("bad.csv"), "subject,choice,reward\nA,1,1\nA,2,pellet\n").unwrap();
    let cases = [
        ("fit bad.csv", "bad.csv: line 3, column `reward`: `pellet` is not a number"),
        ("fit lab/trials.csv --model q-sofmax", "model `q-sofmax` is unknown"),
        ("fit lab/trials.csv --model q-greedy --method eb", "moves in steps"),
        ("fit lab/trials.csv --split beta", "needs `by`"),
        ("fit lab/trials.csv --holdout 0.2 --holdout-from-session 2", "not both"),
        ("bandit bernoulli --means 0.5,1.5", "between 0 and 1, got 1.5"),
        ("simulate --parameters gamma=1", "which have: alpha, beta"),
    ];
    for (line, expected) in cases {
        let output = essai(folder.path(), line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(expected), "{line}: {message}");
    }
}

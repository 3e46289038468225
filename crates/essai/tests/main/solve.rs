//! `essai solve` from end to end.

use serde_json::Value;

use crate::folder::{Failure, Folder};

const DICE: &str = "state,action,next_state,probability,reward,terminal\n\
                    =in,quit,,1,10,1\n=in,play,=in,0.75,4,0\n=in,play,\"(0,1)\",0.25,4,0\n\
                    \"(0,1)\",leave,,1,0,1\n";

impl Folder {
    fn solve(&self, arguments: &str) -> Result<Value, Failure> {
        self.metrics(&format!("solve {arguments}"))
    }

    #[track_caller]
    fn assert_value(&self, arguments: &str, expected: f64) {
        let found = self.solve(arguments).unwrap()["start_value"].as_f64().unwrap();
        assert!((found - expected).abs() <= 1e-6, "{arguments}: {found}");
    }
}

#[test]
fn each_criterion_and_start() {
    let cost = "discount: 0.5\nvalues: cost\nstates: 2\nactions: 1\nstart: 1\nT: 0 identity\nR: 0 : 1 : * 3";
    let folder = Folder::with(&[("dice.csv", DICE), ("cost.MDP", cost)]);
    folder.assert_value("forest --discount 0.96 --start 0 --method gauss-seidel", 74.6496);
    folder.assert_value("forest --criterion average", 3.24);
    folder.assert_value("dice.csv --discount 1", 8.0);
    folder.assert_value("dice.csv --criterion total --start =in", 16.0);
    folder.assert_value("dice.csv --discount 1 --start (0,1)", 0.0);
    folder.assert_value("dice.csv --discount 1 --start =in --policy uniform", 11.2);
    folder.assert_value("cost.MDP", 6.0);
    folder.assert_value("cost.MDP --start uniform --horizon 2", 2.25);
}

#[test]
fn the_values_table_reads_back_as_a_policy() {
    let folder = Folder::with(&[("dice.csv", DICE)]);
    folder.assert_value("dice.csv --discount 0.9 --start =in --out best", 4.0 / 0.325);
    assert!(folder.read("best/values.csv").starts_with("state,value,action\n'=in,12.3076"));
    folder.assert_value("dice.csv --discount 0.5 --start =in --policy best/values.csv", 6.4);
}

#[test]
fn a_horizon_lists_every_stage() {
    let folder = Folder::with(&[("dice.csv", DICE)]);
    folder.assert_value("dice.csv --discount 1 --horizon 2 --q-values --out two", 5.75);
    let values = "stage,state,value,action\n0,'=in,11.5,play\n0,\"(0,1)\",0,leave\n\
                  1,'=in,10,quit\n1,\"(0,1)\",0,leave\n";
    assert_eq!(folder.read("two/values.csv"), values);
    let q_values = folder.read("two/q_values.csv");
    assert!(q_values.contains("\n0,'=in,play,11.5\n") && q_values.contains("\n1,'=in,play,4\n"));
}

#[test]
fn a_maze_is_drawn_with_its_policy() {
    let folder = Folder::with(&[]);
    folder.solve("maze --discount 1 --out maze").unwrap();
    let page = folder.read("maze/report.html");
    assert!(page.contains("Convergence") && page.contains('→'));
}

#[test]
fn refusals_and_failures_have_their_status() {
    let folder = Folder::with(&[("bad.csv", &DICE.replace("0.75", "0.7"))]);
    for (arguments, status, message) in [
        ("forest", 2, "set `discount`"),
        ("forest --discount 1.2", 2, "discount"),
        ("forest --discount 1", 2, "no finite total"),
        ("forest --discount 0.9 --tolerance 1e-17", 2, "f64 cannot certify"),
        ("forest --discount 0.9 --start 3", 2, "unknown state `3`"),
        ("forest --discount 0.9 --criterion average", 2, "take no discount"),
        ("bad.csv --discount 0.9", 2, "bad.csv: line 3: state `=in`, action `play`"),
        ("forest --discount 0.9 --policy bad.csv", 2, "--policy bad.csv: line "),
        ("maze --discount 0.99 --max-sweeps 3", 1, "not converged"),
    ] {
        let (found, text) = folder.solve(arguments).unwrap_err();
        assert!(found == status && text.contains(message), "{arguments}: {found} {text}");
    }
}

#[test]
fn a_maze_takes_the_policy_solved_for_its_own_seed() {
    let folder = Folder::with(&[]);
    for seed in 0..3 {
        let maze = format!("maze --discount 0.9 --seed {seed}");
        let best = folder.solve(&format!("{maze} --out {seed}")).unwrap()["start_value"].take();
        folder.assert_value(&format!("{maze} --policy {seed}/values.csv"), best.as_f64().unwrap());
    }
}

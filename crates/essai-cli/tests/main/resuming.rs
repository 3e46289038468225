use std::fs;
use std::path::{Path, PathBuf};

use crate::lab::{Ended, Lab};

const STALLING: &str = "seeds = 4\n[params]\ndata = 'one'\nmode = 'stall'";

fn unbroken(config: &str) -> String {
    let lab = Lab::with_config(config);
    lab.ok("sweep a.toml");
    lab.read("results/a/runs.csv")
}

fn segment(lab: &Lab) -> PathBuf {
    fs::read_dir(lab.path("results/a/store/segments")).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn finished_runs_survive_a_kill() {
    let lab = Lab::with_config(STALLING);
    lab.ok("sweep a.toml --set size=7");
    lab.write("hold", "");
    let mut child = lab.spawn_in(".", "sweep a.toml --threads 1");
    lab.await_starts(4 + 3);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(lab.runs("size"), "0 0 0 0", "the earlier sweep's table is not left as current");
    lab.ok("status results/a").says(&["2 done, 0 failed, 2 pending"]);
    lab.ok("report results/a");
    assert_eq!(lab.column("results/a/summary.csv", "pending"), ["2"]);

    fs::remove_file(lab.path("hold")).unwrap();
    lab.ok("sweep a.toml --threads 1");
    assert_eq!(lab.started()[4..], ["0 0", "0 1", "0 2", "0 2", "0 3"]);
    assert_eq!(lab.read("results/a/runs.csv"), unbroken(STALLING));
}

#[test]
fn kills_at_any_moment_lose_only_the_runs_in_flight() {
    let config = "seeds = 3000\n[params]\ndata = 'one'";
    let lab = Lab::with_config(config);
    for _ in 0..10 {
        let goal = (lab.started().len() + 50).min(3000);
        let mut child = lab.spawn_in(".", "sweep a.toml --threads 2");
        lab.await_starts(goal);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    lab.ok("sweep a.toml");
    assert!(lab.started().len() <= 3000 + 10 * 2);
    assert_eq!(lab.read("results/a/runs.csv"), unbroken(config));
}

#[test]
fn two_sweeps_into_one_folder_count_each_run_once() {
    let config = "seeds = 200\n[params]\ndata = 'one'\nmode = 'rich'";
    let lab = Lab::with_config(config);
    for child in [lab.spawn_in(".", "sweep a.toml"), lab.spawn_in(".", "sweep a.toml")] {
        assert_eq!(Ended::of(child).status, Some(0));
    }
    lab.ok("sweep a.toml").says(&["nothing to do"]);
    assert_eq!(lab.read("results/a/runs.csv"), unbroken(config));
}

#[test]
fn a_torn_or_altered_record_is_run_again_and_the_others_are_kept() {
    let lab = Lab::with_config(STALLING);
    lab.ok("sweep a.toml --threads 1");
    let records =
        fs::read_to_string(segment(&lab)).unwrap().replacen("\"score\":0", "\"score\":9", 1);
    fs::write(segment(&lab), &records[..records.len() - 20]).unwrap();
    lab.ok("sweep a.toml --threads 1").says(&["2 torn or damaged records"]);
    assert_eq!(lab.started()[4..], ["0 0", "0 3"]);
    assert_eq!(lab.read("results/a/runs.csv"), unbroken(STALLING));
}

#[test]
fn a_result_that_cannot_be_stored_stops_the_sweep() {
    let lab = Lab::with_config("seeds = 9\n[params]\ndata = 'one'\nmode = 'rich'");
    lab.write("results/a/runs", "a file where a folder should be");
    lab.exits(1, "sweep a.toml --threads 1").says(&["cannot store a result", "resume"]);
    assert_eq!(lab.started().len(), 1);
}

#[cfg(unix)]
#[test]
fn an_interrupt_stops_any_run_stores_none_cut_short_and_says_how_to_resume() {
    for mode in ["stall", "polite"] {
        let lab = Lab::with_config(&STALLING.replace("stall", mode));
        lab.write("hold", "");
        let child = lab.spawn_in(".", "sweep a.toml --threads 1");
        lab.await_starts(3);
        let mut signal = std::process::Command::new("sh");
        assert!(
            signal.args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
        );
        assert_eq!(Ended::of(child).says(&["again to resume"]).status, Some(130));
        assert_eq!(lab.runs("status"), "done done pending pending");
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[test]
fn a_store_of_format_1_opens_whole_and_a_later_format_is_refused() {
    let lab = Lab::with_config(STALLING);
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"), &lab.path("results/a"));
    lab.ok("report results/a").says(&["4 done, 4 failed"]);
    assert_eq!(lab.runs("score"), "2 2 3 3    ");
    assert_eq!(lab.runs("unbounded"), "inf inf inf inf    ");
    let page = lab.read("results/a/report.html");
    for part in ["curve old", "bars old", "map old", "cells old", "diverged old", "A source"] {
        assert!(page.contains(part), "{part}");
    }
    lab.write("results/a/store/format", "essai store 2\n");
    lab.exits(2, "sweep a.toml").says(&["newer essai"]);
}

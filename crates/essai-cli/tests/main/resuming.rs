use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Instant;

use essai_sweep::Store;
use essai_sweep::rand::{RngExt, SeedableRng};
use essai_sweep::rand_pcg::Pcg64;

use crate::lab::{Ended, Lab, unbroken};

const STALLING: &str = "seeds = 4\n[params]\ndata = 'one'\nmode = 'stall'";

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

/// The seeds that the store holds a whole record of.
fn stored(lab: &Lab) -> HashSet<String> {
    let mut seeds = HashSet::new();
    if let Ok(store) = Store::open(&lab.path("results/a")) {
        store
            .scan(|record| assert!(seeds.insert(format!("0 {}", record.seed)), "stored twice"))
            .unwrap();
    }
    seeds
}

/// The moments fall anywhere in a sweep's life: its start, its runs and its report.
#[test]
fn two_hundred_kills_at_random_moments_change_nothing_and_repeat_no_finished_run() {
    let config = "seeds = 40\n[params]\ndata = 'one'\nmode = 'nap'";
    let start = Instant::now();
    let (expected, mut rng) = (unbroken(config), Pcg64::seed_from_u64(9));
    let (mut life, mut lab) = (start.elapsed(), Lab::with_config(config));
    let (mut kills, mut partial) = (0, 0);
    while kills < 200 || partial < 20 {
        let (done, before) = (stored(&lab), lab.started().len());
        let mut child = lab.spawn_in(".", "sweep a.toml --threads 2");
        std::thread::sleep(life.mul_f64(rng.random()));
        child.kill().unwrap();
        let was_killed = !child.wait().unwrap().success();
        assert!(lab.started()[before..].iter().all(|run| !done.contains(run)));
        let now = stored(&lab);
        assert!(now.is_superset(&done));
        kills += usize::from(was_killed);
        partial += usize::from(now.len() > done.len() && now.len() < 40);
        // The moments follow the pace of the machine, which need not be steady.
        life = life.mul_f64(if now.len() == done.len() { 1.1 } else { 0.9 });
        if now.len() == 40 {
            lab.ok("sweep a.toml").says(&["nothing to do"]);
            assert_eq!(lab.read("results/a/runs.csv"), expected);
            lab = Lab::with_config(config);
        }
    }
    lab.ok("sweep a.toml");
    assert_eq!(lab.read("results/a/runs.csv"), expected);
}

#[test]
fn three_failures_show_three_reasons_while_the_sweep_goes_on() {
    let cases = [("diverge", 9), ("panic", 8), ("flaky", 7), ("stall", 1)]
        .map(|(mode, size)| format!("[[case]]\nname = '{mode}'\nmode = '{mode}'\nsize = {size}\n"));
    // So many fail alike that the later reasons could be drowned.
    let lab = Lab::with_config(&format!("seeds = 30\n[params]\ndata = 'one'\n{}", cases.concat()));
    lab.write("broken", "");
    lab.write("hold", "");
    let mut child = lab.spawn_in(".", "sweep a.toml --threads 1");
    let mut unseen = vec!["failed: diverged", "failed: panicked: out of cheese", "failed: broken"];
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().take(60);
    while !unseen.is_empty() {
        let line = lines.next().expect("a reason was not shown").unwrap();
        unseen.retain(|reason| !line.contains(reason));
    }
    assert!(child.try_wait().unwrap().is_none());
    fs::remove_file(lab.path("hold")).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

/// Sweeps under `shell`, which makes writes fail with `cause`, and then freely.
#[cfg(unix)]
fn fills_the_disk_and_resumes(shell: &str, cause: &str) {
    for mode in ["plain", "saves"] {
        let config = format!("seeds = 1200\npack = true\n[params]\ndata = 'one'\nmode = '{mode}'");
        let mut lab = Lab::with_config(&config);
        lab.shell = Some(shell.to_owned());
        lab.exits(1, "sweep a.toml --threads 1").says(&[
            "cannot store a result",
            cause,
            "again to resume",
        ]);
        let kept = stored(&lab).len();
        assert!(kept > 20 && kept == lab.started().len() - 1, "{kept}");
        lab.shell = None;
        lab.ok("sweep a.toml");
        assert_eq!(lab.started().len(), 1201);
        assert_eq!(lab.read("results/a/runs.csv"), unbroken(&config));
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_is_cut_short_keeps_all_earlier_results() {
    fills_the_disk_and_resumes(r#"ulimit -f 64; exec "$@""#, "too large");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_full_disk_keeps_all_earlier_results() {
    let on_a_small_disk = r#"mount -t tmpfs -o size=64k tmpfs disk && ln -s disk results && "$@"
        status=$?; rm results; cp -r disk results; exit $status"#;
    let shell = format!(r#"mkdir disk && exec unshare -r -m sh -c '{on_a_small_disk}' sh "$@""#);
    fills_the_disk_and_resumes(&shell, "No space left on device");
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
        if interrupt(child).stderr.contains("before the tables were written") {
            lab.ok("report results");
        }
        assert_eq!(lab.runs("status"), "done done pending pending");
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_ends_even_a_check_that_never_returns() {
    let lab = Lab::with_config("[params]\ndata = 'one'\nmode = 'stall-check'");
    lab.write("hold", "");
    let child = lab.spawn_in(".", "sweep a.toml");
    lab.await_starts(1);
    interrupt(child);
}

#[cfg(unix)]
pub fn interrupt(child: std::process::Child) -> Ended {
    let mut signal = std::process::Command::new("sh");
    assert!(signal.args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let ended = Ended::of(child).says(&["again to resume"]);
    assert_eq!(ended.status, Some(130));
    ended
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

#[test]
fn a_store_of_format_1_with_a_search_packed_files_and_a_kept_build_opens_whole() {
    let lab = Lab::new();
    copy(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1-search"),
        &lab.path("results/a"),
    );
    lab.ok("report results/a").says(&["5 done, 0 failed", "fresh seeds", "kept from build"]);
    assert_eq!(lab.runs("score"), lab.runs("size"));
    assert_eq!(lab.column("results/a/winner_runs.csv", "seed"), ["1000000", "1000001"]);
    lab.ok("unpack results/a").says(&["10 files"]);
    let last = lab
        .column("results/a/files.csv", "path")
        .into_iter()
        .rfind(|it| it.contains("seed=1000001"));
    assert_eq!(
        fs::read(lab.path("results/a").join(last.unwrap())).unwrap(),
        1_000_001u64.to_le_bytes()
    );
}

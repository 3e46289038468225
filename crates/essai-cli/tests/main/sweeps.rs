use crate::lab::Lab;

const GRID: &str = "seeds = 3\n[params]\ndata = 'one'\n[grid]\nsize = [1, 3]\nloud = [false, true]";

#[test]
fn a_grid_runs_once_in_its_order_on_any_number_of_threads() {
    let tables = [1, 2, 7].map(|threads| {
        let lab = Lab::with_config(GRID);
        lab.ok(&format!("sweep a.toml --threads {threads}")).says(&["results/a/report.html"]);
        assert_eq!(lab.started().len(), 12);
        assert_eq!(lab.runs("score"), "1 1 1 1 1 1 3 3 3 3 3 3");
        assert_eq!(lab.runs("seed"), "0 1 2 0 1 2 0 1 2 0 1 2");
        (lab.read("results/a/runs.csv"), lab.read("results/a/summary.csv"))
    });
    assert!(tables.iter().all(|each| *each == tables[0]));
}

#[test]
fn a_second_call_does_nothing_and_a_wider_grid_only_what_is_new() {
    let lab = Lab::with_config(GRID);
    lab.ok("sweep a.toml");
    let written = || lab.path("results/a/report.html").metadata().unwrap().modified().unwrap();
    let before = written();
    lab.ok("sweep a.toml").says(&["nothing to do"]);
    assert_eq!((lab.started().len(), written()), (12, before));

    lab.config("a.toml", &GRID.replace("[1, 3]", "[2, 3]"));
    lab.ok("sweep a.toml --dry-run").says(&["12 runs", "6 to do"]);
    lab.ok("sweep a.toml");
    assert_eq!((lab.started().len(), lab.runs("size")), (18, "2 2 2 2 2 2 3 3 3 3 3 3".into()));
    lab.config("a.toml", GRID);
    lab.ok("sweep a.toml").says(&["nothing to do"]);
    assert_eq!(lab.runs("size"), "1 1 1 1 1 1 3 3 3 3 3 3");
}

#[test]
fn a_dry_run_writes_nothing() {
    let lab = Lab::with_config(GRID);
    lab.ok("sweep a.toml --dry-run").says(&["12 to do"]);
    assert!(!lab.path("results").exists() && lab.started().is_empty());
}

#[test]
fn settings_share_random_numbers_and_a_single_run_gets_the_same() {
    let lab = Lab::with_config(GRID);
    lab.ok("sweep a.toml");
    let noise = lab.column("results/a/runs.csv", "noise");
    assert!(noise.chunks(3).all(|seeds| *seeds == noise[..3]) && noise[0] != noise[1]);
    assert_eq!(
        lab.ok("probe one --seed 2 --json").json()["metrics"]["noise"].to_string(),
        noise[2]
    );
}

#[test]
fn later_beats_earlier() {
    let params = "[params]\ndata = 'one'\nrecipe = 'THESIS'\n";
    let case = "size = 4\n[[case]]\nname = 'own'\nsize = 5\n[[case]]\nname = 'plain'\n";
    let grid = "[grid]\nsize = [6, 7]\n";
    for (config, flags, sizes) in [
        (params.to_owned(), "", "50"),
        (format!("{params}{case}"), "", "5 4"),
        (format!("{params}{case}{grid}"), "", "6 7 6 7"),
        (format!("{params}{case}{grid}"), " --set size=9 --set size=8", "8 8"),
        (params.to_owned(), " --set recipe=default --set seeds=2", "0 0"),
    ] {
        let lab = Lab::with_config(&config);
        lab.ok(&format!("sweep a.toml{flags}"));
        assert_eq!(lab.runs("size"), sizes, "{config}{flags}");
    }
}

#[test]
fn points_that_resolve_alike_are_computed_once() {
    let lab = Lab::with_config(
        "[params]\ndata = 'one'\n[grid]\nrecipe = ['default', 'thesis']\nwindow = [2, 3]\n\
         [[case]]\nname = 'a'\n[[case]]\nname = 'b'\nloud = false",
    );
    lab.ok("sweep a.toml");
    assert_eq!(lab.started().len(), 3);
    assert_eq!(lab.runs("window"), "2 3 2 3 2 3 2 3");
    assert_eq!(lab.runs("learning_rate"), "0 0 0.01 0.01 0 0 0.01 0.01");
}

#[test]
fn the_longest_runs_of_all_configs_start_first() {
    let lab = Lab::with_config("[params]\ndata = 'one'\n[grid]\nsize = [1, 5]");
    lab.config("b.toml", "[params]\ndata = 'one'\n[grid]\nsize = [3, 9]");
    lab.ok("sweep a.toml b.toml ./a.toml --threads 1").says(&["index.html"]);
    assert_eq!(lab.started(), ["9 0", "5 0", "3 0", "1 0"]);
    let index = lab.read("results/index.html");
    assert!(index.contains("href=\"a/report.html\"") && index.contains("href=\"b/report.html\""));
}

#[test]
fn parallel_runs_never_outnumber_the_threads_and_share_what_they_build() {
    let lab = Lab::with_config(
        "seeds = 9\n[params]\ndata = 'one'\nmode = 'parallel'\n[grid]\nsize = [1, 2, 3]",
    );
    lab.ok("sweep a.toml --threads 4");
    let most = |name| {
        let cells = lab.column("results/a/timings.csv", name);
        cells.iter().map(|cell| cell.parse::<u32>().unwrap()).max().unwrap()
    };
    assert!(most("in_flight") <= 4);
    assert_eq!(most("builds"), 3);
}

#[test]
fn failures_are_isolated_explained_and_retried() {
    let lab = Lab::with_config(
        "[params]\ndata = 'one'\n[grid]\nmode = ['panic', 'flaky', 'diverge', 'plain']",
    );
    lab.write("broken", "");
    let reasons = ["panicked: out of cheese", "broken", "diverged"];
    let ended = lab.exits(1, "sweep a.toml");
    assert!(reasons.iter().all(|reason| ended.stderr.contains(reason)));
    assert_eq!(lab.runs("status"), "failed failed failed done");
    assert_eq!(lab.runs("score"), "   0");
    assert_eq!(
        lab.column("results/a/failures.csv", "reason"),
        [reasons[0], reasons[1], "diverged "]
    );
    lab.ok("status results/a")
        .says(&reasons)
        .says(&["1 done, 3 failed, 0 pending", "mode=panic seed=0"]);
    assert!(reasons.iter().all(|reason| lab.read("results/a/report.html").contains(reason)));

    std::fs::remove_file(lab.path("broken")).unwrap();
    lab.exits(1, "sweep a.toml");
    assert_eq!((lab.runs("status"), lab.started().len()), ("failed done failed done".into(), 7));
}

#[test]
fn the_starter_runs_as_it_is_and_with_every_default_uncommented() {
    let lab = Lab::new();
    let starter = lab.ok("new probe").says(&["# A count.", "thesis (as published)"]).stdout;
    lab.write("a.toml", &starter);
    lab.ok("sweep a.toml");
    let uncomment = |line: &str| match line.strip_prefix("# ") {
        Some(rest) if rest.split(' ').nth(1) == Some("=") && !rest.starts_with("name") => {
            format!("{rest}\n")
        }
        _ => format!("{line}\n"),
    };
    lab.write("a.toml", &starter.lines().map(uncomment).collect::<String>());
    lab.ok("sweep a.toml").says(&["nothing to do"]);
}

#[test]
fn files_that_are_not_ours_are_left_alone() {
    let lab = Lab::with_config(GRID);
    lab.write("site/index.html", "mine");
    lab.ok("sweep a.toml --out site");
    lab.write("results/a/runs.csv", "mine");
    lab.exits(2, "sweep a.toml").says(&["runs.csv but no store"]);
    assert_eq!(
        (lab.read("site/index.html"), lab.read("results/a/runs.csv")),
        ("mine".into(), "mine".into())
    );
}

#[test]
fn a_two_by_two_grid_runs_exactly_four_times() {
    for threads in [1, 2, 3, 4, 5, 64] {
        let lab = Lab::with_config(&GRID.replace("seeds = 3", ""));
        lab.ok(&format!("sweep a.toml --threads {threads}"));
        assert_eq!((lab.started().len(), lab.runs("status")), (4, ["done"; 4].join(" ")));
    }
}

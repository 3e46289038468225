use std::fs;

use crate::lab::Lab;

const BOWL: &str = "params = { data = 'one', mode = 'bowl' }\n[search.space]\n\
    size = { from = 0, to = 90 }\nlearning_rate = { from = 1e-5, to = 0.9, log = true }\n\
    loud = [false, true]\n[search]\n";

fn tables(lab: &Lab) -> [String; 3] {
    ["runs", "summary", "winner_runs"].map(|name| lab.read(&format!("results/a/{name}.csv")))
}

#[test]
fn random_search_draws_evenly_on_each_scale() {
    let lab = Lab::with_config(
        "params.data = 'one'\nsearch = { method = 'random', trials = 2000, space = { \
         size = { from = 1, to = 4 }, learning_rate = { from = 1e-4, to = 0.1, log = true } } }",
    );
    lab.ok("sweep a.toml");
    let (sizes, rates) =
        (lab.numbers("runs.csv", "size"), lab.numbers("runs.csv", "learning_rate"));
    for size in 1..=4 {
        assert!((430..570).contains(&sizes.iter().filter(|&&it| it == f64::from(size)).count()));
    }
    for decade in [1e-4, 1e-3, 1e-2] {
        let inside = rates.iter().filter(|&&rate| decade <= rate && rate < 10.0 * decade);
        assert!((590..740).contains(&inside.count()));
    }
    assert_eq!(lab.numbers("winners.csv", "size"), [4.0]);
}

#[test]
fn tpe_gets_closer_to_the_top_than_random_search() {
    let shortfall = |method: &str| -> f64 {
        let of_seed = |seed| {
            let lab =
                Lab::with_config(&format!("{BOWL}method = '{method}'\ntrials = 96\nseed = {seed}"));
            lab.ok("sweep a.toml");
            (1.0 - lab.numbers("winners.csv", "score_mean")[0]).ln()
        };
        ((0..6).map(of_seed).sum::<f64>() / 6.0).exp()
    };
    let (tpe, random) = (shortfall("tpe"), shortfall("random"));
    assert!(tpe < 0.02 && tpe < random / 3.0, "{tpe} {random}");
}

#[test]
fn a_search_is_the_same_on_any_threads_and_after_kills_and_can_be_extended() {
    let config = format!("seeds = 2\n{BOWL}trials = 50");
    let whole = Lab::with_config(&config);
    whole.ok("sweep a.toml --threads 1");
    assert_eq!(whole.entries("results/a/store/sweeps"), 1, "a round leaves no file behind");

    let lab = Lab::with_config(&config);
    for (threads, starts) in [(2, 5), (3, 30), (7, 55), (2, 90)] {
        let mut child = lab.spawn_in(".", &format!("sweep a.toml --threads {threads}"));
        lab.await_starts(starts);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    lab.ok("sweep a.toml --threads 5");
    assert_eq!(tables(&lab), tables(&whole));
    let before = lab.started().len();
    lab.ok("sweep a.toml").says(&["nothing to do, 105 runs already done"]);

    lab.config("a.toml", &config.replace("trials = 50", "trials = 60"));
    lab.ok("sweep a.toml");
    assert!(lab.read("results/a/runs.csv").starts_with(&tables(&whole)[0]));
    assert!(lab.started().len() <= before + 20 + 5);
    lab.config("a.toml", &format!("{config}\nseed = 1"));
    lab.ok("sweep a.toml");
    assert_ne!(tables(&lab)[0], tables(&whole)[0]);
}

#[test]
fn a_lucky_winner_falls_back_to_chance_on_fresh_seeds() {
    let luck = "seeds = 2\nparams = { data = 'one', mode = 'luck' }\nsearch.confirm = 200\n";
    let sizes = "size = { from = 1, to = 200 }";
    for rest in [
        format!("grid.{sizes}"),
        format!("search.trials = 200\nsearch.batch = 50\nsearch.space.{sizes}"),
    ] {
        let lab = Lab::with_config(&format!("{luck}{rest}"));
        lab.ok("sweep a.toml").says(&["rerun on fresh seeds", "200/200"]);
        let best =
            lab.column("results/a/summary.csv", "best").iter().position(|it| it == "true").unwrap();
        assert_eq!(lab.numbers("summary.csv", "size")[best], lab.numbers("winners.csv", "size")[0]);
        assert!(lab.numbers("summary.csv", "score_mean")[best] > 0.85);
        assert!((lab.numbers("winners.csv", "score_mean")[0] - 0.5).abs() < 0.07);
        assert!(lab.numbers("winner_runs.csv", "seed").iter().all(|&seed| seed >= 2.0));

        let (page, before) = (lab.read("results/a/report.html"), tables(&lab));
        fs::remove_file(lab.path("results/a/winners.csv")).unwrap();
        lab.ok("report results");
        assert!(tables(&lab) == before && page == lab.read("results/a/report.html"));
        lab.config("a.toml", "params.data = 'one'");
        lab.ok("sweep a.toml");
        assert!(!lab.path("results/a/winners.csv").exists());
    }
}

#[test]
fn each_point_of_the_grid_has_its_own_search_which_survives_failures_and_refusals() {
    let lab = Lab::with_config(
        "params = { data = 'one', mode = 'bowl', recipe = 'thesis' }\ngrid.window = [1, 50]\n\
         [search]\ntrials = 40\nspace.size = { from = 0, to = 120 }",
    );
    lab.exits(1, "sweep a.toml").says(&["too large", "did not pass the checks"]);
    let (sizes, windows) = (lab.numbers("runs.csv", "size"), lab.numbers("runs.csv", "window"));
    assert!(sizes.len() == 80 && sizes.iter().zip(windows).all(|(&size, window)| size >= window));
    let winners = lab.numbers("winners.csv", "size");
    assert!((winners[0] - 30.0).abs() <= 3.0 && (50.0..=54.0).contains(&winners[1]), "{winners:?}");
    lab.ok("sweep a.toml --set size=60");
    assert_eq!(lab.runs("size"), "60 60");
}

#[test]
fn a_search_that_cannot_work_says_why() {
    let size = "space.size = { from = 1, to = 9 }";
    for (rest, cause) in [
        (size.to_owned(), "needs a `trials`"),
        ("trials = 5".to_owned(), "[search.space]"),
        ("trials = 5\nsize = [1, 2]".to_owned(), "`size` belongs under [search.space]"),
        (format!("trials = 6000\n{size}"), "at most 5000 trials"),
        (format!("trials = 5\nmethod = 'tpr'\n{size}"), "did you mean \"tpe\""),
        (format!("trials = 5\n{size}\n[grid]\nsize = [1]"), "is in the grid"),
        ("trials = 5\nspace.size = 3".to_owned(), "a list of choices"),
        ("trials = 5\nspace.data = ['one', 'absent.txt']".to_owned(), "cannot read absent.txt"),
        (format!("trials = 5\n{size}\nspace.mode = ['leaky']"), "saw test data"),
        (
            format!("trials = 5\n{size}\n[report]\nbest_by = 'baseline'"),
            "no run reports `baseline`",
        ),
    ] {
        let lab = Lab::with_config(&format!("params.data = 'one'\n[search]\n{rest}"));
        lab.exits(2, "sweep a.toml").says(&["a.toml:", cause]);
    }
}

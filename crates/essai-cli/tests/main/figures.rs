//! The SVG and CSV files of a page's plots.

use std::fs;

use crate::lab::Lab;

const FIGURES: &str = "results/a/figures";

fn names(lab: &Lab, folder: &str) -> Vec<String> {
    let names = fs::read_dir(lab.path(folder)).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

#[test]
fn a_plots_table_holds_every_point_of_the_summary_though_fewer_are_drawn() {
    let lab = Lab::with_config(
        "seeds = 3\nparams = { data = 'one', mode = 'luck' }\n\
         grid = { text = ['=x', 'y'], size = { from = 1, to = 300 } }",
    );
    lab.ok("sweep a.toml");
    for file in ["figures/score-by-size.csv", "figures/score-by-size-and-text.csv"] {
        let pairs = [
            ("size", "size"),
            ("score", "score_mean"),
            ("low", "score_ci_low"),
            ("high", "score_ci_high"),
            ("seeds", "done"),
        ];
        for (own, summarised) in pairs {
            assert_eq!(lab.numbers(file, own), lab.numbers("summary.csv", summarised), "{file}");
        }
    }
    assert_eq!(lab.column(&format!("{FIGURES}/score-by-size.csv"), "setting")[0], "'=x");
    let picture = lab.read(&format!("{FIGURES}/score-by-size.svg"));
    let points =
        picture.lines().filter(|line| line.contains("<polyline")).map(|it| it.matches(',').count());
    assert!((90..=102).contains(&points.max().unwrap()));
    for part in ["xmlns=", "<title>score by size</title>", ">size</text>", ">=x</text>"] {
        assert!(picture.contains(part), "{part}");
    }
    assert!(lab.read("results/a/report.html").contains("href=\"figures/score-by-size.svg\""));
}

#[test]
fn published_figures_are_dashed_in_the_file_and_named_in_the_table() {
    let published = "[[published]]\nsource = 'Table 1'\nmetric = 'score'\nrows = [{ value = 7 }]";
    for (grid, name, mark) in [
        ("size = [1, 2]", "score-by-size", "stroke-dasharray"),
        ("text = ['a', 'b']", "score", "#7a5a12"),
    ] {
        let lab = Lab::with_config(&format!("params.data = 'one'\ngrid.{grid}\n{published}"));
        lab.ok("sweep a.toml");
        assert_eq!(
            lab.read(&format!("{FIGURES}/{name}.svg")).matches(mark).count(),
            2 + usize::from(name == "score")
        );
        let [series, scores] =
            ["series", "score"].map(|it| lab.column(&format!("{FIGURES}/{name}.csv"), it));
        let quoted = series.iter().zip(&scores).filter(|it| it.0 == "Table 1");
        assert_eq!(quoted.map(|it| it.1).collect::<Vec<_>>(), ["7", "7"]);
    }
}

#[test]
fn a_single_run_keeps_every_point_and_cell() {
    let lab = Lab::new();
    lab.ok("probe one --mode rich --size 150 --text t --out o");
    assert_eq!(
        names(&lab, "o/figures").concat(),
        "bars-t.csvbars-t.svgcurve-t.csvcurve-t.svgmap-t.csvmap-t.svg"
    );
    assert_eq!(lab.column("o/figures/curve-t.csv", "t").len(), 150 * 150 + 2);
    assert_eq!(lab.column("o/figures/map-t.csv", "row").len(), 150 * 150);
    lab.ok("probe one --out o --overwrite");
    assert!(!lab.path("o/figures").exists());
}

#[test]
fn a_users_copy_stays_theirs_though_a_report_would_write_the_same_there() {
    let lab = Lab::with_config("params.data = 'one'\ngrid.size = [1, 2]");
    lab.ok("sweep a.toml");
    let [edited, backup] = ["", "-2"].map(|it| format!("{FIGURES}/score-by-size{it}.svg"));
    let original = lab.read(&edited);
    lab.write(&backup, &original);
    lab.write(&edited, "edited");
    lab.ok("report results/a");

    lab.config("a.toml", "params.data = 'one'\ngrid.size = [1, 2, 3]");
    lab.ok("sweep a.toml");
    assert_eq!(lab.read(&backup), original);
    assert!(lab.read("results/a/report.html").contains("figures/score-by-size-3.svg"));
}

#[test]
fn stale_figures_go_but_nothing_that_a_user_made_or_edited() {
    let lab = Lab::with_config("params.data = 'one'\ngrid.size = [1, 2]");
    lab.ok("sweep a.toml");
    let path = |name: &str| format!("{FIGURES}/{name}");
    fs::copy(lab.path(path("score-by-size.svg")), lab.path(path("copy.svg"))).unwrap();
    lab.write(&path("test-share-by-size.svg"), "edited");
    lab.write(&path("score.csv"), "mine");

    lab.config("a.toml", "params.data = 'one'\ngrid.text = ['a', 'b']");
    for _ in 0..2 {
        lab.ok("sweep a.toml");
        assert_eq!(
            names(&lab, FIGURES).join(" "),
            "copy.svg score-2.csv score-2.svg score.csv test-share-by-size.svg test-share.csv test-share.svg"
        );
    }
    assert_eq!(
        lab.read(&path("test-share-by-size.svg")) + &lab.read(&path("score.csv")),
        "editedmine"
    );
    assert!(lab.read("results/a/report.html").contains("figures/score-2.svg"));

    lab.write("o/figures", "a file");
    lab.ok("probe one --mode rich --out o");
    assert!(lab.read("o/figures") == "a file" && lab.path("o/figures-2/map.svg").exists());
}

use crate::lab::Lab;

const LUCK: &str = "seeds = 9\nparams = { data = 'one', mode = 'luck' }\n\
                    grid = { loud = [false, true], size = [1, 2, 3] }\n";

#[test]
fn a_difference_is_paired_by_seed_with_the_setting_that_differs_only_in_the_baseline() {
    let lab = Lab::with_config(&format!("{LUCK}report.baseline = {{ size = 2 }}"));
    lab.ok("sweep a.toml").says(&["difference: from the same setting with size = 2"]);
    let baselines = lab.column("results/a/differences.csv", "baseline");
    assert_eq!(baselines, ["false", "false", "true", "true"].map(|it| format!("loud={it} size=2")));

    let scores = lab.numbers("runs.csv", "score");
    let gaps: Vec<f64> = (0..9).map(|seed| scores[seed] - scores[9 + seed]).collect();
    let mean = gaps.iter().sum::<f64>() / 9.0;
    let margin =
        2.306004 * (gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / 72.0).sqrt();
    for (end, expected) in
        [("difference", mean), ("ci_low", mean - margin), ("ci_high", mean + margin)]
    {
        assert!(
            (lab.numbers("differences.csv", &format!("score_{end}"))[0] - expected).abs() < 1e-6
        );
    }
    // Noise that the settings share cancels, where two separate intervals would be wide.
    assert_eq!(lab.numbers("differences.csv", "noise_ci_high"), [0.0; 4]);
    lab.config("a.toml", &format!("{LUCK}report.baseline = {{ size = 4 }}"));
    lab.exits(2, "sweep a.toml").says(&["does not have this value"]);
}

#[test]
fn by_default_the_baseline_is_the_best_and_a_failed_seed_makes_no_pair() {
    let lab = Lab::with_config(
        "seeds = 3\nparams.data = 'one'\n[[case]]\nname = 'a'\nsize = 1\nmode = 'first-seed-fails'\n\
         [[case]]\nname = 'b'\nsize = 5\n[[case]]\nname = 'c'\nsize = 2",
    );
    lab.exits(1, "sweep a.toml");
    assert_eq!(lab.column("results/a/differences.csv", "baseline"), ["b", "b"]);
    assert_eq!(lab.numbers("differences.csv", "pairs"), [2.0, 3.0]);
    assert_eq!(lab.numbers("differences.csv", "score_difference"), [-4.0, -3.0]);
}

#[test]
fn the_summary_holds_the_mean_of_the_middle_half() {
    let lab = Lab::with_config(LUCK);
    lab.ok("sweep a.toml");
    let mut scores = lab.numbers("runs.csv", "score")[..9].to_vec();
    scores.sort_by(f64::total_cmp);
    let expected = scores[2..7].iter().sum::<f64>() / 5.0;
    assert!((lab.numbers("summary.csv", "score_iqm")[0] - expected).abs() < 1e-12);
    assert!(lab.numbers("summary.csv", "score_iqm_ci_low")[0] < expected);
}

#[test]
fn two_swept_keys_give_a_heat_map_with_each_mean_in_its_cell() {
    let grid = "params.data = 'one'\ngrid = { text = ['x', 'y'], size = [7, 8, 9] }\n";
    for (report, cell, shown) in [
        ("", r#"<rect x="2" y="1" width="1" height="1"><title>y, 9: 9<"#, true),
        (
            "report.heatmap = ['text', 'size']",
            r#"<rect x="1" y="0" width="1" height="1"><title>7, y: 7<"#,
            true,
        ),
        ("report.heatmap = []", "<svg class=\"heatmap", false),
    ] {
        let lab = Lab::with_config(&format!("{grid}{report}"));
        lab.ok("sweep a.toml");
        assert_eq!(lab.read("results/a/report.html").contains(cell), shown, "{report}");
    }
}

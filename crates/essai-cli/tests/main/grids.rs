//! Ranges, paired axes, and the schema for editors.

use crate::lab::Lab;

fn grid(axes: &str) -> Lab {
    Lab::with_config(&format!("params = {{ data = 'one' }}\n{axes}"))
}

#[test]
fn a_range_gives_the_values_that_one_would_type() {
    for (key, range, values) in [
        ("size", "from = 1, to = 4", "1 2 3 4"),
        ("size", "from = 10, to = 1, step = 4", "10 6 2"),
        ("size", "from = 0, to = 10, count = 4", "0 3 7 10"),
        ("size", "from = 8, to = 100, step = 2, log = true", "8 16 32 64"),
        ("size", "from = 1, to = 4, count = 9, log = true", "1 2 3 4"),
        ("learning_rate", "from = 0, to = 0.7, step = 0.1", "0 0.1 0.2 0.3 0.4 0.5 0.6 0.7"),
        (
            "learning_rate",
            "from = 1e-3, to = 0.1, count = 5, log = true",
            "0.001 0.003162278 0.01 0.03162278 0.1",
        ),
        ("weights", "from = -0.3, to = 0.3, count = 7", "-0.3 -0.2 -0.1 0 0.1 0.2 0.3"),
    ] {
        let lab = grid(&format!("[grid]\n{key} = {{ {range} }}"));
        lab.ok("sweep a.toml");
        assert_eq!(lab.runs(key), values, "{range}");
        lab.config(
            "a.toml",
            &format!("params.data = 'one'\ngrid.{key} = [{}]", values.replace(' ', ",")),
        );
        lab.ok("sweep a.toml").says(&["nothing to do"]);
    }
}

#[test]
fn paired_axes_advance_together_and_are_crossed_with_the_others() {
    let axes = "[grid]\nsize = { from = 1, to = 3 }\nloud = [false, true]\ntext = ['a', 'b', 'a']";
    for paired in ["['size', 'text']", "[['text', 'size']]"] {
        let lab = grid(&format!("paired = {paired}\n{axes}"));
        lab.ok("sweep a.toml");
        assert_eq!(
            (lab.runs("size"), lab.runs("text")),
            ("1 1 2 2 3 3".into(), "a a b b a a".into())
        );
        let page = lab.read("results/a/report.html");
        assert!(page.contains("</i>loud true</li>"), "a line runs along both of a pair");
        lab.ok("sweep a.toml --set text=c");
        assert_eq!(lab.runs("size"), "1 1 2 2 3 3");
    }
}

#[test]
fn a_bad_range_or_pair_is_refused_at_its_line() {
    for (axes, cause) in [
        ("grid.size = { from = 1, to = 1 }", "must differ"),
        ("grid.size = { from = 0, to = 9, count = 3, log = true }", "above zero"),
        ("grid.size = { from = 1, to = 9, step = 0.5 }", "whole numbers"),
        ("grid.size = { from = 1, to = 9, step = 1, log = true }", "above 1"),
        ("grid.size = { from = 1, to = 9, step = 1, count = 2 }", "not both"),
        ("grid.size = { from = -1, to = 9 }", "from 0 to 100000"),
        ("grid.size = { from = 1, to = 9, cuont = 2 }", "did you mean `count`"),
        ("grid.size = { min = 1, max = 9 }", "`min`"),
        ("grid.size = { from = 1 }", "`to`"),
        ("grid.learning_rate = { from = 0, to = 0.5 }", "needs a `count` or a `step`"),
        ("grid.learning_rate = { from = 0, to = 0.5, step = 1e-12 }", "500000000001 values"),
        ("paired = ['size', 'laud']\ngrid = { size = [1], loud = [true] }", "did you mean `loud`"),
        ("paired = ['size']\ngrid.size = [1]", "two or more"),
        (
            "grid = { size = [1, 2], loud = [true] }\npaired = ['size', 'loud']",
            "but they are paired",
        ),
    ] {
        grid(axes).exits(2, "sweep a.toml").says(&["a.toml:3:", cause]);
    }
}

#[test]
fn a_vast_grid_is_refused_with_its_size_before_any_check() {
    let lab = grid(
        "[grid]\nmode = ['stall-check']\nsize = { from = 1, to = 100000 }\n\
         learning_rate = { from = 0, to = 0.5, count = 1000000 }",
    );
    lab.exits(2, "sweep a.toml").says(&["100000000000 runs", "the limit is 5000000"]);
    assert!(lab.started().is_empty());
}

#[test]
fn of_many_bad_settings_checked_at_once_the_first_is_shown() {
    let lab = grid("[grid]\nrecipe = ['thesis']\nwindow = [5000]\nsize = { from = 9999, to = 1 }");
    lab.exits(2, "sweep a.toml --threads 8").says(&["window=5000 size=4999\n"]);
}

#[test]
fn the_schema_describes_each_key_wherever_it_may_stand() {
    let schema = Lab::new().ok("schema").json();
    assert_eq!(schema["properties"]["kind"]["enum"][0], "probe");
    let top = &schema["allOf"][0]["then"]["properties"];
    let size = &top["params"]["properties"]["size"];
    assert!(size["type"] == "integer" && size["maximum"] == 100_000.0 && size["default"] == 0);
    assert!(size["description"].as_str().unwrap().starts_with("A count."));
    let rates = &top["grid"]["properties"]["learning_rate"]["anyOf"];
    assert_eq!(rates[0]["items"]["exclusiveMaximum"], 1.0);
    let range = schema.pointer(&rates[1]["$ref"].as_str().unwrap()[1..]).unwrap();
    assert!(
        range["properties"]["step"].is_object() && top["slurm"]["properties"]["time"].is_object()
    );

    // The program lists the keys that it knows when it meets one that it does not.
    for (table, known) in [
        ("", top),
        ("report.", &top["report"]["properties"]),
        ("search.", &top["search"]["properties"]),
    ] {
        let told = grid(&format!("{table}zzzzzz = 1")).exits(2, "sweep a.toml").stderr;
        let told = told.lines().next().unwrap().rsplit_once(" one of ").unwrap().1;
        let mut told: Vec<_> = told.split(", ").collect();
        let mut known: Vec<_> = known.as_object().unwrap().keys().collect();
        told.sort_unstable();
        known.sort_unstable();
        assert_eq!(told, known);
    }
}

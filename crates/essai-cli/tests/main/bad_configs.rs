use crate::lab::{Lab, unbroken};

/// Lines 2 and 3 of a config.
const START: &str = "[params]\ndata = 'one'\n";

#[test]
fn each_fault_is_shown_with_its_line_and_cause_before_any_run() {
    let published = "[grid]\nsize = [1, 2]\n[[published]]\nsource = 's'\nmetric = 'test_share'\n";
    let along = format!("{published}along = 'size'\n");
    let thousand = format!("{:?}", (0..1000).collect::<Vec<_>>());
    let faults = [
        ("sise = 3".to_owned(), 4, "unknown key `sise`; did you mean `size`?"),
        ("size = 1\nSize = 2".into(), 5, "`size` is set twice"),
        ("text = “a”".into(), 4, "curly quotes"),
        ("size\u{a0}= 3".into(), 4, "no-break space"),
        ("learning_rate = 0,5".into(), 4, "a decimal mark is a point"),
        ("learning_rate = '0,5'".into(), 4, "a decimal mark is a point"),
        ("loud = True".into(), 4, "in lower case"),
        ("zzz = 3".into(), 4, "expected one of data, recipe, size"),
        ("size = -1".into(), 4, "from 0 to 100000, not -1"),
        ("size = 2.5".into(), 4, "a whole number"),
        ("size = '3'".into(), 4, "not \"3\"; leave out the quotes"),
        ("size = 99999999999999999999999".into(), 4, "too large"),
        ("size = [1, 2]".into(), 4, "sweep it under [grid]"),
        ("window = 5000000000".into(), 4, "`window`"),
        ("learning_rate = 1".into(), 4, "at least 0 and below 1, not 1"),
        ("learning_rate = nan".into(), 4, "must be a number"),
        ("recipe = 'thesys'".into(), 4, "did you mean \"thesis\"?"),
        ("loud = 'perhaps'".into(), 4, "true or false"),
        ("weights = [1, 'a']".into(), 4, "has an item that must be a number"),
        ("fixed = { a = 'b' }".into(), 4, "has a `a` that must be a number"),
        ("seeds = 3".into(), 4, "belongs at the top"),
        ("size = ".into(), 4, "not valid TOML"),
        ("mode = flaky".into(), 4, "put it in quotes"),
        ("text = independent".into(), 4, "put it in quotes"),
        (r#"text = "C:\Users""#.into(), 4, "single quotes"),
        (r#"text = "logs\a""#.into(), 4, "single quotes"),
        ("size = 1\nsize = 2".into(), 5, "duplicate key"),
        ("[gird]".into(), 4, "did you mean `grid`?"),
        ("[grid]\nsize = []".into(), 5, "is empty"),
        ("[grid]\nsize = 3".into(), 5, "must be a list"),
        ("[grid]\nsize = [1, 1.0]".into(), 5, "lists 1 twice"),
        ("[grid]\nsize = [\n1,\n200000]".into(), 7, "not 200000"),
        ("[grid]\ndata = ['one', 'onne']".into(), 5, "did you mean `one`?"),
        ("recipe = 'thesis'\n[grid]\nwindow = [\n1,\n51]".into(), 8, "at the setting window=51"),
        ("recipe = 'thesis'\nsize = 0".into(), 5, "the window exceeds the size"),
        (
            format!("[grid]\nsize = {thousand}\nwindow = {thousand}\ntext = {thousand}"),
            5,
            "1000000000 runs",
        ),
        ("[[case]]\nsize = 1".into(), 4, "needs a `name`"),
        ("[[case]]\nname = 'a'\n[[case]]\nname = 'a'".into(), 7, "two cases are named `a`"),
        ("[[case]]\nname = 'a'\nsize = -1\n[grid]\nsize = [1]".into(), 6, "not -1"),
        ("[report]\nmetrics = ['scor']".into(), 5, "did you mean `score`?"),
        ("[report]\nbest_by = 'test_share'".into(), 5, "measured on test data"),
        ("[report]\nbest_by = 'noise'".into(), 5, "which way"),
        ("[report]\nx = 'sise'".into(), 5, "did you mean `size`?"),
        (format!("{published}rows = [{{ values = [0.1, 0.2] }}]"), 9, "need `along`"),
        (format!("{along}rows = [{{ values = [0.1] }}]"), 10, "expected 2 values"),
        (format!("{along}rows = [{{ values = [50, 60] }}]"), 10, "percent = true"),
        (format!("{along}rows = [{{ case = 'x', values = [0, 0] }}]"), 10, "unknown case"),
        (
            format!("{along}rows = [{{ values = [0, 0] }},\n{{ values = [1, 1] }}]"),
            11,
            "a second figure",
        ),
    ];
    let lab = Lab::new();
    lab.config("good.toml", START);
    for (rest, line, cause) in faults {
        lab.config("a.toml", &format!("{START}{rest}"));
        lab.exits(2, "sweep good.toml a.toml").says(&[&format!("a.toml:{line}:"), cause]);
    }
    assert!(lab.started().is_empty() && !lab.path("results").exists());
}

#[test]
fn a_config_as_people_save_and_type_it_gives_the_same_runs() {
    let clean = "seeds = 2\n[params]\ndata = 'one'\nfixed = { Alpha = 1 }\n[grid]\n\
                 learning_rate = { from = 0, to = 0.5, count = 2 }\n[[case]]\nname = 'A'\nsize = 3";
    let typed = "\u{feff}Kind = 'Probe'\nSEEDS = 2\n[Params]\nData = 'one'\nFixed = { Alpha = 1 }\n[Grid]\n\
                 Learning-Rate = { From = 0, To = 0.5, Count = 2 }\n[[Case]]\nName = 'A'\nSize = 1";
    let lab = Lab::new();
    lab.write("a.toml", &typed.replace('\n', "\r\n"));
    lab.ok("sweep a.toml --set SIZE=3");
    assert_eq!(lab.read("results/a/runs.csv"), unbroken(clean));
    assert!(lab.runs("fixed").starts_with("Alpha=1"));
}

#[test]
fn faults_at_the_top_are_explained() {
    let lab = Lab::new();
    for (config, cause) in [
        ("", "`kind` is missing"),
        ("knd = 'probe'", "did you mean `kind`?"),
        ("kind = 'prob'", "did you mean `probe`?"),
        ("kind = 'probe'", "pass --set data="),
        ("kind = 'probe'\nsize = 3", "belongs under [params]"),
        ("kind = 'probe'\nseeds = 0", "a count from 1"),
        ("kind = 'probe'\nseeds = []", "a count from 1"),
        ("kind = 'probe'\nseeds = [-1]", "a count from 1"),
        ("kind = 'probe'\nseeds = 1e15", "a count from 1"),
        ("kind = 'probe'\nseeds = [1, 1]", "lists 1 twice"),
        ("kind = 'probe'\nparams = 3", "must be a table"),
        (&format!("kind = {}", "[".repeat(100_000)), "not valid TOML"),
    ] {
        lab.write("a.toml", config);
        lab.exits(2, "sweep a.toml").says(&["a.toml", cause]);
    }
    std::fs::write(lab.path("a.toml"), b"kind = 'probe'\n# caf\xe9").unwrap();
    lab.exits(2, "sweep a.toml").says(&["a.toml:2: not UTF-8"]);
}

#[test]
fn faults_on_the_command_line_are_explained() {
    let lab = Lab::with_config(START);
    lab.config("other/A.toml", START);
    for (arguments, cause) in [
        ("sweep a.toml other/A.toml", "are both named"),
        ("sweep missing.toml", "missing.toml"),
        ("sweep a.toml --set sise=3", "--set sise=3: unknown key `sise`; did you mean `size`?"),
        ("sweep a.toml --set size=big", "--set size=big: `size` must be a whole number"),
        ("sweep a.toml --set seed=3", "seeds=[3]"),
        ("sweep a.toml --set size", "KEY=VALUE"),
        ("sweep a.toml --threads 0", "--threads"),
        ("sweep a.toml --out a.toml", "a.toml"),
        ("status other", "holds no sweep"),
        ("new prob", "did you mean `probe`?"),
    ] {
        lab.exits(2, arguments).says(&[cause]);
    }
    assert!(lab.started().is_empty());
}

//! Times each kind on a small input, a usual one and one ten times that: inside the library, as a
//! single run and as a sweep.

mod inputs;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use inputs::Input::{self, Bag, BuiltIn, Features, Transitions, Trials};
use serde_json::Value;

use crate::markdown::header;
use crate::measure::usage;
use crate::programs::{Essai, number};

/// The kind, its input, its keys (the input first, `{}` for the size), what the size counts, and the sizes.
type Case = (&'static str, Input, &'static str, &'static str, [usize; 3]);

const SUBJECTS: [usize; 3] = [2, 24, 240];
const SPOTS: [usize; 3] = [4, 20, 200];
const EPOCHS: [usize; 3] = [1, 2, 20];
#[rustfmt::skip]
const CASES: [Case; 20] = [
    ("solve", Transitions, "model=in.csv discount=0.99", "states in a CSV", [100, 20_000, 200_000]),
    ("approximate", BuiltIn, "model=chain-walk size={}", "states", [50, 10_000, 100_000]),
    ("learn", BuiltIn, "model=taxi discount=0.99 steps={}", "steps", [10_000, 4_000_000, 40_000_000]),
    ("control", BuiltIn, "problem=lq-2 nodes={}", "nodes a side, in 2D", [17, 100, 316]),
    ("bandit", BuiltIn, "task=three-lever agents={}", "agents", [10, 10_000, 100_000]),
    ("simulate", BuiltIn, "task=three-lever subjects={}", "subjects", SUBJECTS),
    ("trials", Trials, "data=in/trials.csv", "subjects", SUBJECTS),
    ("fit", Trials, "data=in/trials.csv model=q-softmax,q-forget", "subjects", SUBJECTS),
    ("recover", Trials, "data=in/trials.csv model=q-softmax,q-forget", "subjects", SUBJECTS),
    ("thesis", Trials, "data=in/trials.csv model=q-softmax repeats=2", "subjects", SUBJECTS),
    ("record", BuiltIn, "map=office spots={}", "spots a cell", SPOTS),
    ("inspect", Bag, "recording=in/tour.bag", "spots a cell", SPOTS),
    ("dataset", Bag, "world=in/tour.bag", "spots a cell", SPOTS),
    ("localize", Bag, "world=in/tour.bag epochs=2", "spots a cell", SPOTS),
    ("replay", Bag, "recording=in/tour.bag agent=in/agent/agent.safetensors", "spots a cell", SPOTS),
    ("budgets", BuiltIn, "world=maze-a budget=5 epochs={}", "epochs", EPOCHS),
    ("stopping", BuiltIn, "world=maze-a epochs={}", "epochs", EPOCHS),
    ("transfer", BuiltIn, "world=maze-a2 source=maze-a budget=3 epochs={}", "epochs", EPOCHS),
    ("features", Features, "table=in.csv epochs=2", "rows", [200, 2000, 20_000]),
    ("classify", Features, "table=in.csv agent=in/agent.safetensors", "rows", [200, 20_000, 200_000]),
];
/// The first of these that a kind reports is the time in its library.
const INNER: [&str; 4] = ["solve_seconds", "fit_seconds", "read_seconds", "run_seconds"];

pub fn run(kinds: &[String]) -> Result<()> {
    let known = CASES.map(|case| case.0);
    ensure!(kinds.iter().all(|kind| known.contains(&&**kind)), "name any of: {}", known.join(", "));
    let essai = Essai::build()?;
    println!(
        "{}",
        header(&["Kind", "Sizes", "Library, s", "One run, s", "Sweep, s", "Memory, MB"])
    );
    for (kind, input, keys, unit, sizes) in CASES {
        if !kinds.is_empty() && !kinds.iter().any(|name| name == kind) {
            continue;
        }
        let mut figures = Vec::new();
        for size in sizes {
            let folder = tempfile::tempdir()?;
            input.make(&essai, folder.path(), size)?;
            let keys = keys.replace("{}", &size.to_string());
            figures.push(measure(&essai, folder.path(), kind, &keys)?);
        }
        let [library, single, sweep, memory] = std::array::from_fn(|k| {
            figures.iter().map(|all| two_digits(all[k])).collect::<Vec<_>>().join(" / ")
        });
        let sizes = sizes.map(|size| size.to_string()).join(" / ");
        println!("| `{kind}` | {sizes} {unit} | {library} | {single} | {sweep} | {memory} |");
    }
    Ok(())
}

/// The seconds in the library, of the single run and of the sweep, and the most megabytes.
fn measure(essai: &Essai, folder: &Path, kind: &str, keys: &str) -> Result<[f64; 4]> {
    fs::write(folder.join("one.toml"), format!("kind = '{kind}'"))?;
    let (mut single, mut sweep) = (essai.single(kind), essai.command());
    single.args(["--out", "single"]);
    sweep.args(["sweep", "one.toml", "--threads", "1"]);
    for (at, pair) in keys.split(' ').enumerate() {
        sweep.args(["--set", pair]);
        match pair.split_once('=') {
            Some((_, input)) if at == 0 => single.arg(input),
            _ => single.arg(format!("--{pair}")),
        };
    }
    // A cache each, so that the second gains nothing from the first.
    let single = usage(single.current_dir(folder).env("ESSAI_CACHE", folder.join("first")))?;
    let sweep = usage(sweep.current_dir(folder).env("ESSAI_CACHE", folder.join("second")))?;
    let timing = serde_json::from_str::<Value>(&single.printed)?["timing"].take();
    let inner = INNER.into_iter().find(|name| timing[name].is_number()).unwrap_or_default();
    let library = number(&timing, &format!("/{inner}"))?;
    Ok([library, single.seconds, sweep.seconds, single.megabytes.max(sweep.megabytes)])
}

/// To two significant digits, but no finer than a thousandth.
fn two_digits(figure: f64) -> String {
    let decimals = (1.0 - figure.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{figure:.decimals$}")
}

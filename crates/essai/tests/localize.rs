//! `essai localize` from end to end.

use std::fs;
use std::process::Command;

use essai_localizer::Agent;
use essai_localizer::essai_world::{Maze, Sensors};
use serde_json::Value;
use tempfile::TempDir;

const ROOM: &str = "RRGGBB\nY....C\nY.K..C\nM....W\nMMKKWW\n";

/// Runs essai in `folder`. Returns what it printed, or its exit status and message.
fn essai(folder: &TempDir, arguments: &str) -> Result<String, (i32, String)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_essai"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    match output.status.code().unwrap() {
        0 => Ok(String::from_utf8(output.stdout).unwrap()),
        status => Err((status, String::from_utf8(output.stderr).unwrap())),
    }
}

fn localize(folder: &TempDir, arguments: &str) -> Value {
    serde_json::from_str(&essai(folder, &format!("localize --json {arguments}")).unwrap()).unwrap()
}

/// A robot drives three times round a ring of radius 3 m, in an uneven room.
fn log() -> String {
    let line = |k: i32| {
        let phase = f64::from(k) / 15.0;
        let (y, x) = (3.0 * phase.sin(), 3.0 * phase.cos());
        let range = |beam: i32| {
            let (dy, dx) = (phase + f64::from(beam).to_radians()).sin_cos();
            let to_wall = |at: f64, d: f64, low: f64, high: f64| {
                ((if d > 0.0 { high } else { low } - at) / d).abs()
            };
            format!("{:.2} ", to_wall(x, dx, -4.0, 7.0).min(to_wall(y, dy, -5.0, 8.5)))
        };
        let (ranges, heading) =
            ((0..180).map(range).collect::<String>(), phase + std::f64::consts::FRAC_PI_2);
        format!("FLASER 180 {ranges}{x} {y} {heading} 0 0 0 {k} robot {k}\n")
    };
    (0..280).map(line).collect()
}

fn folder() -> TempDir {
    let (folder, log) = (TempDir::new().unwrap(), log());
    let files = [
        ("room.txt", ROOM),
        ("ragged.txt", &ROOM.replace("K..", "K.")),
        ("open.txt", &ROOM.replace("M....W", "M.....")),
        ("notes.txt", "some text"),
        ("ring.log", &log),
        ("cut.log", &log[..3000]),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[test]
fn a_run_in_ones_own_maze_saves_the_agent_that_it_scored() {
    let folder = folder();
    let run = localize(&folder, "room.txt --budget 3 --epochs 4 --rays 6 --out one");
    let agent =
        Agent::from_bytes(&fs::read(folder.path().join("one/agent.safetensors")).unwrap()).unwrap();
    let data = Maze::parse(ROOM).unwrap().dataset(Sensors::Camera, 6).unwrap();
    let score = |poses| agent.evaluate(&data.world, poses).unwrap().accuracy();
    assert_eq!(run["metrics"]["test_accuracy"], score(&data.folds[0].test));
    assert_eq!(run["metrics"]["validation_accuracy"], score(&data.folds[0].validation));
    assert_eq!(run["metrics"]["wide_accuracy"], score(&data.wide));
    assert!(score(&data.wide) > 0.7);
    assert_eq!(run["metrics"]["mean_cost"], 3.0);

    let confusion = fs::read_to_string(folder.path().join("one/confusion.csv")).unwrap();
    let rows = confusion.lines().skip(1).map(|row| row.split(',').collect::<Vec<_>>());
    let right: f64 =
        rows.filter(|row| row[0] == row[1]).map(|row| row[2].parse::<f64>().unwrap()).sum();
    assert_eq!(run["metrics"]["test_accuracy"], right / 2500.0);
    let page = fs::read_to_string(folder.path().join("one/report.html")).unwrap();
    assert!(
        ["Learning curve", "Action sequences", "Where the agent errs"]
            .iter()
            .all(|t| page.contains(t))
    );
}

#[test]
fn defaults_follow_the_recipe_and_the_other_keys() {
    let folder = folder();
    let params = |arguments: &str| {
        localize(&folder, &format!("room.txt --epochs 1 --rays 2 {arguments}"))["params"].take()
    };
    let thesis = params("--recipe thesis --hidden 7 --rate 0.002");
    assert_eq!(
        (&thesis["cell"], &thesis["hidden"], &thesis["policy_rate"]),
        (&"rnn".into(), &7.into(), &1e-4.into())
    );
    assert_eq!(params("--rate 0.002")["policy_rate"], 0.002);
    assert_eq!(params("--sequence none --sensor none"), params("--budget 5"));
    assert_eq!(params("--cell concatenation")["sequence"], "ILILI");
    assert_eq!(params("--sensor both --budget 3 --sequence drd")["policy"], "forced");
}

#[test]
fn a_log_is_learned_and_no_setting_is_chosen_on_pooled_validation() {
    let folder = folder();
    let config = "kind = 'localize'\nparams = { world = 'ring.log', epochs = 4, copies = 16 }\ngrid = { budget = [1, 5] }";
    fs::write(folder.path().join("ring.toml"), config).unwrap();
    let table = essai(&folder, "sweep ring.toml --threads 2").unwrap();
    assert!(
        table.contains("nearest_accuracy") && table.contains("No setting is chosen"),
        "{table}"
    );
    let runs = fs::read_to_string(folder.path().join("results/ring/runs.csv")).unwrap();

    let metrics =
        localize(&folder, "ring.log --epochs 4 --copies 16 --threads 1")["metrics"].take();
    assert!(metrics["test_accuracy"].as_f64().unwrap() > 0.5, "{metrics}");
    assert!(runs.lines().last().unwrap().contains(&format!(",{},", metrics["training_loss"])));
}

#[test]
fn bad_input_is_named_and_divergence_is_a_failure() {
    let folder = folder();
    for (arguments, status, message) in [
        ("ragged.txt", 2, "ragged.txt: line 3: the maze is ragged"),
        ("open.txt", 2, "open.txt: line 4, column 6: the border"),
        ("cut.log", 2, "cut.log: line 4: the FLASER record is cut off"),
        ("notes.txt", 2, "neither a text maze nor a CARMEN log"),
        ("ring.log --rays 5", 2, "are for mazes"),
        ("room.txt --copies 5", 2, "this is a maze"),
        ("room.txt --sequence ILI", 2, "one sequence of 5 actions"),
        ("room.txt --policy free --sequence ILXLI", 2, "'X' is not an action"),
        ("room.txt --sequence LLLLL", 2, "never takes a reading"),
        ("room.txt --sequence ILILI --policy free --cell concatenation", 2, "must be forced"),
        ("room.txt --hidden 0", 2, "hidden must be from 1"),
        ("room.txt --recipe thesis --rate 1 --epochs 2", 1, "diverged"),
    ] {
        let (found, text) = essai(&folder, &format!("localize {arguments}")).unwrap_err();
        assert!(found == status && text.contains(message), "{arguments}: {found}, {text}");
    }
}

//! Mazes against reference values and a slow ray marcher.

mod features;

use essai_world::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn fnv1a(bytes: impl IntoIterator<Item = u8>) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, step))
}

fn colours(world: &World, pose: Pose) -> Vec<u8> {
    let mut image = [0.0; 30];
    world.read(pose, 0, Scaling::NONE, &mut image);
    image.chunks(3).map(|rgb| (4.0 * rgb[0] + 2.0 * rgb[1] + rgb[2]) as u8).collect()
}

fn views(world: &World, poses: &[Pose]) -> Vec<Pose> {
    poses.iter().flat_map(|&pose| (0..8).map(move |turns| world.turned(pose, turns))).collect()
}

/// The spot in pixels, with y downward.
fn origin(maze: &Maze, world: &World, pose: Pose) -> [f64; 2] {
    let [x, y] = world.spots()[pose.spot as usize].position;
    [x, maze.size()[1] as f64 - y]
}

fn lattice_point(maze: &Maze, world: &World, pose: Pose) -> [u8; 2] {
    origin(maze, world, pose).map(|x| (x * 200.0 / maze.size()[0] as f64) as u8)
}

/// In `f64`; the data set holds the same values rounded to `f32`.
fn laser(maze: &Maze, world: &World, pose: Pose) -> Vec<f64> {
    let mut stored = [0.0; 10];
    world.read(pose, 3, Scaling::NONE, &mut stored);
    let range = |ray: usize| {
        let angle = (45.0 * f64::from(pose.heading) + 54.0 - 12.0 * ray as f64).to_radians();
        let hit = maze.cast(origin(maze, world, pose), [angle.cos(), -angle.sin()]).unwrap();
        let range = hit.distance / (maze.size()[0] as f64 * 2_f64.sqrt());
        assert!((f64::from(stored[ray]) - range).abs() < 1e-7);
        range
    };
    (0..10).map(range).collect()
}

#[test]
fn maze_a_has_the_reference_views() {
    let data = Maze::built_in("maze-a").unwrap().dataset(Sensors::Camera, 10).unwrap();
    let images = views(&data.world, &data.folds[0].train).into_iter();
    assert_eq!(fnv1a(images.flat_map(|view| colours(&data.world, view))), "cc99bcb2be02b3c5");
    assert_eq!(data.wide.len(), 112_016);
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_built_in_maze_matches_the_reference_file() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/maze/expected.json");
    let all: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for name in Maze::NAMES {
        let (expected, maze) = (&all[&name["maze-".len()..]], &Maze::built_in(name).unwrap());
        let Dataset { world, folds, .. } = &maze.dataset(Sensors::Both, 10).unwrap();
        assert_eq!(expected["side"], maze.size()[0]);
        assert_eq!(expected["free_points"], world.spots().len());
        let Split { train, validation, test, .. } = &folds[0];
        for (name, poses) in [("train", train), ("validation", validation), ("test", test)] {
            let (expected, views) = (&expected["splits"][name], views(world, poses));
            let bytes = poses.iter().flat_map(|&pose| {
                let [i, j] = lattice_point(maze, world, pose);
                [i, j, pose.heading as u8, world.label(pose) as u8]
            });
            assert_eq!(expected["poses_fnv1a"], fnv1a(bytes));
            assert_eq!(
                expected["images_fnv1a"],
                fnv1a(views.iter().flat_map(|&v| colours(world, v)))
            );
            let sum: f64 = views.iter().flat_map(|&view| laser(maze, world, view)).sum();
            assert!((sum - expected["laser_sum"].as_f64().unwrap()).abs() < 1e-5);
            let count = |label| poses.iter().filter(|&&pose| world.label(pose) == label).count();
            assert_eq!(expected["label_counts"], json!((0..16).map(count).collect::<Vec<_>>()));
        }
        let ranked = [&train[..], validation, test].concat();
        for sample in expected["poses"].as_array().unwrap() {
            let pose = ranked[sample["rank"].as_u64().unwrap() as usize];
            let view = world.turned(pose, sample["left_turns"].as_u64().unwrap() as u32);
            assert_eq!(json!([sample["i"], sample["j"]]), json!(lattice_point(maze, world, pose)));
            let letters = colours(world, view).into_iter().map(|c| b"KBGCRMYW"[c as usize] as char);
            assert_eq!(sample["image"], letters.collect::<String>());
            for (ray, range) in laser(maze, world, view).into_iter().enumerate() {
                assert!((range - sample["laser"][ray].as_f64().unwrap()).abs() < 1e-9);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_ray_crosses_free_space_and_ends_at_a_wall(
        x in 1.0..19.0f64,
        y in 1.0..19.0f64,
        degrees in prop_oneof![0.0..360.0f64, (0..8).prop_map(|k| 45.0 * f64::from(k))],
    ) {
        let maze = Maze::built_in("maze-b").unwrap();
        let (dy, dx) = degrees.to_radians().sin_cos();
        let is_free_at = |t: f64| maze.is_free([x + t * dx, y + t * dy]);
        match maze.cast([x, y], [dx, dy]) {
            Some(hit) => {
                assert!((0..1000).all(|k| is_free_at(hit.distance * f64::from(k) / 1000.0)));
                assert!(!is_free_at(hit.distance + 1e-9));
            }
            None => assert!(!is_free_at(0.0)),
        }
    }

    #[test]
    fn any_text_is_a_maze_or_an_error(text in "([RK.#]{3,4}\n){0,5}") {
        if let Ok(maze) = Maze::parse(&text) {
            assert_eq!(maze.size()[1], text.lines().count());
            assert_eq!(maze.cast([1.5, 1.5], [0.6, -0.8]).is_some(), maze.is_free([1.5, 1.5]));
        }
    }
}

#[test]
fn typed_mazes_read_like_clean_ones() {
    let clean = Maze::parse("KRRG\nB..G\nBWWK").unwrap();
    assert_eq!(
        Maze::parse("\u{feff}# My room\r\n\r\n  #rrg \r\n\r\n  b..g\r\n  BWW#\r\n\r\n").unwrap(),
        clean
    );
}

#[test]
fn bad_mazes_name_the_place() {
    let error = |text| Maze::parse(text).unwrap_err();
    assert_eq!(error("\nRRR\nR..R\nRRRR"), MazeError::Ragged { line: 2, found: 3, expected: 4 });
    assert_eq!(error("RRRR\nR...\nRRRR"), MazeError::Unwalled { line: 2, column: 4 });
    assert_eq!(error("RRRR\nR..R\nR.RR"), MazeError::Unwalled { line: 3, column: 2 });
    assert_eq!(error("RRRR\nR.xR\nRRRR"), MazeError::Letter { line: 2, column: 3, found: 'x' });
    assert_eq!(error("RRR"), MazeError::TooSmall);
    assert_eq!(error("some text"), MazeError::NoRows);
    assert_eq!(error("RxxR\nR..R\nRRRR"), MazeError::Letter { line: 1, column: 2, found: 'x' });
    assert_eq!(error(&"R".repeat(5000)), MazeError::TooLarge { line: 1 });
    let solid = Maze::parse("RRR\nRRR\nRRR").unwrap();
    assert_eq!(solid.dataset(Sensors::Camera, 10).unwrap_err(), WorldError::Crowded(0));
}

#[test]
fn a_small_maze_splits_without_overlap_and_centres_its_laser() {
    let data = Maze::parse("RRG\nB.G\nBWW").unwrap().dataset(Sensors::Laser, 3).unwrap();
    let Split { train, validation, test, .. } = &data.folds[0];
    assert_eq!([train.len(), validation.len(), test.len()], [2178, 1089, 1089]);
    assert!(train.last().unwrap().spot < validation[0].spot);
    assert!(data.wide.iter().all(|pose| pose.spot > validation.last().unwrap().spot));

    let scaling = Scaling::centring(&data.world, 0, train);
    let read = |view| {
        let mut out = [0.0; 3];
        data.world.read(view, 0, scaling, &mut out);
        out.map(f64::from)
    };
    let values: Vec<f64> = views(&data.world, train).into_iter().flat_map(read).collect();
    let moment = |power| values.iter().map(|x| x.powi(power)).sum::<f64>() / values.len() as f64;
    assert!(moment(1).abs() < 1e-5 && (moment(2) - 0.25).abs() < 1e-5);
}

#[test]
fn a_world_refuses_bad_readings() {
    let make = |values: Vec<f32>, label| {
        let repertoire = Repertoire { headings: 1, actions: vec![Action::reading("x", 'X', 2)] };
        let spots = vec![Spot { label, position: [0.0; 2] }];
        World::new(repertoire, 2, spots, vec![Readings::Reals(values)]).err()
    };
    assert_eq!(make(vec![0.0, 1.0], 1), None);
    assert_eq!(make(vec![0.0], 1), Some(WorldError::Length(0)));
    assert_eq!(make(vec![0.0, f32::NAN], 1), Some(WorldError::NotFinite(0)));
    assert_eq!(make(vec![0.0, 1.0], 2), Some(WorldError::Label(0)));
}

#[test]
fn a_maze_may_have_any_line_ends() {
    let rows = ["RRG", "Y.C", "MKW"];
    for end in ["\r", "\r\n"] {
        assert_eq!(Maze::parse(&rows.join(end)).unwrap(), Maze::parse(&rows.join("\n")).unwrap());
    }
}

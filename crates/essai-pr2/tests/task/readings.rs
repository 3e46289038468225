use essai_pr2::essai_world::{Dataset, Pose};
use essai_pr2::map::Occupancy;
use essai_pr2::recording::{Recording, Selection};
use essai_pr2::simulation::{CLEARANCE, Layout, office};
use essai_pr2::task::{
    AreaChoice, Camera, Cells, Laser, MapUse, Survey, Synthesis, Task, TaskOptions,
};
use essai_pr2::vision::Extractor;

use super::{EXACT, corridor, position, reading, rng, survey};

fn task(survey: Survey) -> Task {
    Task::new(vec![survey.into()], &TaskOptions::default()).unwrap()
}

fn made_up(data: &Dataset) -> Vec<([f64; 2], Vec<f32>)> {
    data.folds[0]
        .synthetic
        .iter()
        .map(|&pose| (position(data, pose), reading(data, pose, 0)))
        .collect()
}

#[test]
fn what_is_made_up_depends_on_training_scans_alone_and_not_on_threads() {
    let synthesis = Synthesis { copies: 2, simulated: 1200, map: MapUse::Drawn };
    let data = task(survey(corridor())).dataset(&[], &synthesis).unwrap();
    assert_eq!(data.folds[0].synthetic.len(), 2 * data.folds[0].train.len() + 1200);

    let mut changed = survey(corridor());
    for (spot, sample) in (0..).zip(&mut changed.samples) {
        if data.folds[0].train.iter().all(|pose| pose.spot != spot) {
            sample.sweep.ranges.fill(0.7);
        }
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let other = pool.install(|| task(changed).dataset(&[], &synthesis).unwrap());
    assert_eq!(made_up(&other), made_up(&data));
    assert_ne!(other.folds[1].synthetic, other.folds[0].synthetic);
}

#[test]
fn a_drawn_map_has_the_true_walls_and_a_foreign_map_is_refused() {
    let (task, truth) = (task(survey(corridor())), office());
    let (drawn, walls) = (task.drawn_map(0).unwrap(), truth.walls());
    let centres = |state| {
        (0..drawn.pixels().len())
            .filter(|&p| drawn.pixels()[p] == state)
            .map(|p| drawn.raster().centre(p))
            .collect::<Vec<_>>()
    };
    let around = |[x, y]: [f64; 2]| {
        [[0.05, 0.05], [0.05, -0.05], [-0.05, 0.05], [-0.05, -0.05]]
            .map(|[i, j]| walls.blocks([x + i, y + j]))
    };
    assert!(centres(Occupancy::Occupied).len() > 300 && centres(Occupancy::Free).len() > 8000);
    assert!(centres(Occupancy::Occupied).into_iter().all(|point| around(point).contains(&true)));
    assert!(centres(Occupancy::Free).into_iter().all(|point| around(point).contains(&false)));

    let shifted = super::survey(corridor().map(|[x, y, heading]| [x + 6.0, y, heading]));
    let synthesis = Synthesis { copies: 0, simulated: 10, map: MapUse::Given(&truth) };
    assert!(task.dataset(&[], &synthesis).is_ok());
    assert!(
        self::task(shifted)
            .dataset(&[], &synthesis)
            .unwrap_err()
            .to_string()
            .contains("another place")
    );
}

#[test]
fn a_simulated_stop_is_what_the_laser_reads_there_turning_left() {
    let (map, options) = (office(), TaskOptions::default());
    let walls = map.walls();
    let task = task(Layout::even(&walls, &options.areas, 4).unwrap().survey(&walls, &EXACT));
    let synthesis =
        Synthesis { copies: 0, simulated: 24, map: MapUse::Everywhere(&map, CLEARANCE) };
    let data = task.dataset(&[], &synthesis).unwrap();
    assert_eq!(data.folds[0].synthetic.len(), 24);
    for stop in data.folds[0].synthetic.chunks(8) {
        let [x, y] = position(&data, stop[0]);
        assert_eq!(task.rig(None).areas.locate([x, y]), Some(data.world.label(stop[0])));
        let miss = |heading: f64| -> f32 {
            let at = |&pose: &Pose| {
                let sweep = EXACT.scan(
                    &walls,
                    [x, y, (heading + 45.0 * f64::from(pose.heading)).to_radians()],
                    &mut rng(0),
                );
                let exact = Laser::of(&sweep, 40, 10.0).read(&sweep);
                exact.iter().zip(reading(&data, pose, 0)).map(|(a, b)| (a - b).abs()).sum::<f32>()
            };
            stop.iter().map(at).sum::<f32>() / 320.0
        };
        assert!((0..360).map(|degrees| miss(degrees.into())).fold(1.0, f32::min) < 0.01);
    }
}

#[test]
fn a_recorded_tour_gives_the_layouts_own_data_set_and_images() {
    let (walls, bag) = (office().walls(), tempfile::NamedTempFile::new().unwrap());
    let areas = AreaChoice::Grid(Cells::Count([2, 2]), Some([[0.0; 2], [8.0; 2]]));
    let layout = Layout::even(&walls, &areas, 4).unwrap();
    layout.record(&walls, &EXACT, bag.as_file(), &mut rng(0)).unwrap();
    let (recording, selection) =
        (Recording::open(bag.path()).unwrap(), Selection { camera: true, ..Selection::default() });
    let read = Survey::read(&recording, &selection, true).unwrap();
    let images = [read.images(&recording, &selection).unwrap()];

    let options = TaskOptions { areas, ..TaskOptions::default() };
    let [direct, loaded] = [layout.survey(&walls, &EXACT), read]
        .map(|survey| Task::new(vec![survey.into()], &options).unwrap());
    let features =
        loaded.features(&images, &Camera::Fixed(Extractor::pixels(4, 3).unwrap()), 2).unwrap();
    let [direct, loaded] = [
        direct.dataset(&[], &Synthesis::default()),
        loaded.dataset(&features, &Synthesis::default()),
    ]
    .map(Result::unwrap);
    let fold = &loaded.folds[0];
    assert_eq!(
        (&fold.train, &fold.test, fold.test.len()),
        (&direct.folds[0].train, &direct.folds[0].test, 32)
    );
    for &pose in fold.train.iter().chain(&fold.test) {
        assert_eq!(loaded.world.label(pose), direct.world.label(pose));
        assert_eq!(reading(&loaded, pose, 3), reading(&direct, pose, 0));
        let image = images[0][(8 * pose.spot + pose.heading) as usize].decode().unwrap();
        assert_eq!(reading(&loaded, pose, 0), Extractor::pixels(4, 3).unwrap().features(&image));
    }
    assert_eq!(fold.synthetic.len(), 2 * fold.train.len());
    let trains_there = |&pose: &Pose| {
        fold.train.iter().any(|&train| position(&loaded, train) == position(&loaded, pose))
    };
    assert!(fold.synthetic.iter().all(trains_there));
}

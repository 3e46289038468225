//! Training speed across sizes and on tables, and the cost of scoring, stepping and ray casting.

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use essai_localizer::essai_world::{Dataset, Features, Layout, Maze, PriceList, Sensors, Split};
use essai_localizer::{Form, Model, Settings, Training, train};
use rand::{RngExt, SeedableRng};

const POSES: usize = 1024;
const TABLE_ROWS: usize = 100_000;

fn maze(sensors: Sensors, rays: usize) -> Dataset {
    Maze::built_in("maze-a").expect("built in").dataset(sensors, rays).expect("rays in range")
}

fn fit(data: &Dataset, settings: &Settings) -> Training {
    let whole = &data.folds[0];
    let (train_on, validation) = (whole.train[..POSES].to_vec(), whole.validation[..1].to_vec());
    let split = Split { train: train_on, validation, ..Split::default() };
    let (settings, rng) =
        (Settings { epochs: 1, ..settings.clone() }, &mut rand_pcg::Pcg64::seed_from_u64(0));
    train(&data.world, &split, &settings, rng, |_| true).expect("valid settings")
}

fn training(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("train");
    group
        .throughput(Throughput::Elements(POSES as u64))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    let mut time = |name: String, data: &Dataset, settings: Settings| {
        let seconds = |runs| (0..runs).map(|_| fit(data, &settings).seconds).sum();
        group
            .bench_function(name, |b| b.iter_custom(|runs| Duration::from_secs_f64(seconds(runs))));
    };
    let recipes = [("thesis", Settings::thesis()), ("default", Settings::default())];
    let camera = maze(Sensors::Camera, 10);
    for (recipe, settings) in &recipes {
        for hidden in [10, 16, 17, 32, 50, 64, 65, 100, 128, 200, 256] {
            time(
                format!("{recipe}/hidden/{hidden}"),
                &camera,
                Settings { hidden, ..settings.clone() },
            );
        }
    }
    for rays in [10, 33, 64, 129, 256, 512] {
        let laser = maze(Sensors::Laser, rays);
        for (recipe, settings) in &recipes {
            time(format!("{recipe}/inputs/{rays}"), &laser, settings.clone());
        }
    }
    for model in [Model::Gru, Model::Lstm, Model::Independent] {
        time(format!("thesis/{model:?}"), &camera, Settings { model, ..Settings::thesis() });
    }
    time(
        "default/sampled".into(),
        &camera,
        Settings { form: Form::Sampled, ..Settings::default() },
    );
}

fn using(criterion: &mut Criterion) {
    criterion.bench_function("cast maze-a", |b| b.iter(|| maze(Sensors::Camera, 10)));
    let data = maze(Sensors::Camera, 10);
    let agent = fit(&data, &Settings::default()).agent;
    criterion.bench_function("score 2500 poses", |b| {
        b.iter(|| agent.evaluate(&data.world, &data.folds[0].test))
    });
    for cost_weight in [0.02, 0.2] {
        let settings = Settings { budget: 7, cost_weight, epochs: 5, ..Settings::default() };
        let (split, rng) = (&data.folds[0], &mut rand_pcg::Pcg64::seed_from_u64(0));
        let agent = train(&data.world, split, &settings, rng, |_| true).expect("valid").agent;
        let score = || agent.evaluate(&data.world, &split.test).expect("its own world");
        let name = format!("score 2500 poses, stopping after {:.1} actions", score().mean_cost());
        criterion.bench_function(&name, |b| b.iter(score));
    }
    let (mut episode, image) = (agent.episode(), [1.0; 30]);
    criterion.bench_function("step 5 actions", |b| {
        b.iter(|| {
            episode.restart();
            while let Some(action) = episode.next_action() {
                let reading = &image[..agent.repertoire().actions[action].width];
                episode.observe(black_box(reading)).expect("the right width");
            }
            episode.guess()
        });
    });
}

/// Random digits, labelled by the sum of the first two.
fn table(features: usize) -> Vec<u8> {
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
    let header: String = (0..features).map(|k| format!("x{k},")).collect();
    let mut text = (header + "label\n").into_bytes();
    for _ in 0..TABLE_ROWS {
        let start = text.len();
        text.extend((0..features).flat_map(|_| [rng.random_range(b'0'..=b'9'), b',']));
        text.extend([b'0' + (text[start] + text[start + 2]) / 2 % 10, b'\n']);
    }
    text
}

/// Rows a second: trained on, and read from text.
fn tables(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("table");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
    for width in [10, 100, 1000] {
        let text = LazyCell::new(|| table(width));
        let read = || Features::read(&text[..], &Layout::default(), &PriceList::default());
        let features = LazyCell::new(|| read().expect("a clean table"));
        let mut trained = || {
            let split = features.split(rng).expect("enough rows");
            let validation = split.validation[..1].to_vec();
            let train_on =
                split.train.iter().copied().step_by(split.train.len() / POSES).take(POSES);
            let few = Split { train: train_on.collect(), validation, ..Split::default() };
            let settings = Settings { epochs: 1, ..Settings::table(split.train.len()) };
            train(&features.world, &few, &settings, rng, |_| true).expect("valid settings")
        };
        group.throughput(Throughput::Elements(POSES as u64));
        group.bench_function(format!("train/{width}"), |b| {
            b.iter_custom(|runs| {
                Duration::from_secs_f64((0..runs).map(|_| trained().seconds).sum())
            });
        });
        group.throughput(Throughput::Elements(TABLE_ROWS as u64));
        group.bench_function(format!("read/{width}"), |b| b.iter(read));
    }
}

fn main() {
    let (warm_up, measurement) = (Duration::from_millis(100), Duration::from_millis(600));
    let mut criterion = Criterion::default()
        .warm_up_time(warm_up)
        .measurement_time(measurement)
        .configure_from_args();
    training(&mut criterion);
    using(&mut criterion);
    tables(&mut criterion);
    criterion.final_summary();
}

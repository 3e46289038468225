//! Training speed across sizes, and the cost of scoring, stepping and ray casting.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use essai_localizer::essai_world::{Dataset, Maze, Sensors, Split};
use essai_localizer::{Form, Model, Settings, Training, train};
use rand::SeedableRng;

const POSES: usize = 1024;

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

fn main() {
    let (warm_up, measurement) = (Duration::from_millis(100), Duration::from_millis(600));
    let mut criterion = Criterion::default()
        .warm_up_time(warm_up)
        .measurement_time(measurement)
        .configure_from_args();
    training(&mut criterion);
    using(&mut criterion);
    criterion.final_summary();
}

//! The default solver on each built-in problem and under each criterion, and the text readers.

use std::fmt::Write;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use essai_mdp::{Model, Settings, builtin, read, solve};
use rand::SeedableRng;
use rand_pcg::Pcg64;

fn problems() -> [(&'static str, Model); 5] {
    let rng = &mut Pcg64::seed_from_u64(0);
    let rare: Vec<f64> =
        (0..20_000_u32).map(|x| f64::from(x % 97 == 0) * f64::from(x % 13)).collect();
    [
        ("garnet", builtin::garnet(20_000, 8, 10, rng)),
        ("maze", builtin::maze(200, 0.2, 0.2, rng)),
        ("forest", builtin::forest(100_000, 0.1)),
        ("chain", builtin::chain(&rare, 0.1)),
        ("inventory", builtin::inventory(1000, 100, 10.0)),
    ]
    .map(|(name, model)| (name, model.expect("sizes in range")))
}

fn solving(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("solve");
    group.sampling_mode(SamplingMode::Flat);
    for (name, model) in problems() {
        let long_run = match name {
            "maze" => ("total", essai_mdp::Criterion::Total),
            _ => ("average", essai_mdp::Criterion::Average),
        };
        let horizon = essai_mdp::Criterion::Horizon { steps: 50, discount: 1.0 };
        for (label, criterion) in
            [("0.99", essai_mdp::Criterion::Discounted(0.99)), ("horizon", horizon), long_run]
        {
            let settings = Settings::new(criterion).keep_stages(false);
            group.bench_function(format!("{name}/{label}"), |bencher| {
                bencher.iter(|| solve(black_box(&model), &settings).expect("solvable"));
            });
        }
    }
}

fn reading(criterion: &mut Criterion) {
    let model = builtin::garnet(5000, 4, 10, &mut Pcg64::seed_from_u64(0)).expect("sizes in range");
    let mut table = String::from("state,action,next_state,probability,reward\n");
    let mut text = String::from("discount: 0.9\nstates: 5000\nactions: 4\n");
    for (state, choice) in (0..5000).flat_map(|x| model.choices(x).map(move |choice| (x, choice))) {
        let (action, reward) = (choice.action, choice.reward);
        for (next, p) in choice.next.iter().zip(choice.probability) {
            _ = writeln!(table, "{state},{action},{next},{p:.6},{reward:.4}");
            _ = writeln!(text, "T: {action} : {state} : {next} {p:.6}");
        }
        _ = writeln!(text, "R: {action} : {state} : * {reward:.4}");
    }
    let mut group = criterion.benchmark_group("read");
    group.throughput(Throughput::Bytes(table.len() as u64)).bench_function("table", |bencher| {
        bencher.iter(|| read::table(black_box(table.as_bytes())).expect("well formed"));
    });
    group.throughput(Throughput::Bytes(text.len() as u64)).bench_function("cassandra", |bencher| {
        bencher.iter(|| read::cassandra(black_box(text.as_bytes())).expect("well formed"));
    });
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    solving(&mut criterion);
    reading(&mut criterion);
    criterion.final_summary();
}

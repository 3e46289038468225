//! Compiling, scoring, simulating and fitting models, on few long subjects and on many short ones.

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use essai_behavior::{Cohort, Constraints, Dataset, Design, Error, Free, Likelihood, Model};
use rand::SeedableRng;
use rand_pcg::Pcg64;

const MODELS: [&str; 6] =
    ["q-softmax", "q-forget", "kalman-softmax+meta", "q-forget+kernel+habit", "q-greedy", "sw-ucb"];

fn time(
    criterion: &mut Criterion,
    label: &str,
    subjects: usize,
    sessions: usize,
) -> Result<(), Error> {
    let rng = || Pcg64::seed_from_u64(0);
    let trials = Cohort { subjects, sessions, ..Cohort::rats()? }.simulate(&mut rng())?.trials;
    let data = Dataset::new(trials, Design::default())?;
    let mut group = criterion.benchmark_group(label);
    group
        .throughput(Throughput::Elements(data.fitted_count() as u64))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    for name in MODELS {
        let model: Model = name.parse()?;
        let compile = || Likelihood::new(&model, &data, &Constraints::default());
        let likelihood = compile()?;
        let guesses = vec![likelihood.free().iter().map(Free::guess).collect(); subjects];
        group.bench_function(format!("compile/{name}"), |b| b.iter(compile));
        group.bench_function(format!("score/{name}"), |b| b.iter(|| likelihood.score(&guesses)));
        group.bench_function(format!("simulate/{name}"), |b| {
            b.iter(|| likelihood.simulate(&guesses, &mut rng()))
        });
        group.bench_function(format!("fit/{name}"), |b| {
            b.iter(|| likelihood.fit(None, &mut rng(), |_| true))
        });
    }
    Ok(())
}

fn models(criterion: &mut Criterion) {
    for (label, subjects, sessions) in [("rats", 24, 24), ("people", 500, 2)] {
        time(criterion, label, subjects, sessions).expect("built-in models on simulated subjects");
    }
}

criterion_group!(benches, models);
criterion_main!(benches);

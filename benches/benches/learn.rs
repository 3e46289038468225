//! Every tabular learner on a small model and a large one, with and without lanes.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use essai_rl::essai_mdp::builtin;
use essai_rl::{Agent, Generator, Learner, MAX_LANES, Sampler, Settings, tasks};
use rand::SeedableRng;

const STEPS: u64 = 500_000;

fn learners(criterion: &mut Criterion) {
    let rng = &mut Generator::seed_from_u64(0);
    let models = [("lake", tasks::frozen_lake()), ("garnet", builtin::garnet(20_000, 4, 5, rng))];
    let mut group = criterion.benchmark_group("learn");
    group.sample_size(10).throughput(Throughput::Elements(STEPS));
    group.sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_secs(1));
    for (name, model) in models {
        let model = model.expect("a built-in model");
        for (agent, lanes) in Agent::ALL.into_iter().flat_map(|a| [(a, 1), (a, MAX_LANES)]) {
            let mut settings = Settings::new(agent, 0.95, STEPS);
            settings.lanes = lanes;
            group.bench_function(format!("{name}/{agent:?}/{lanes}"), |b| {
                let mut run = || Learner::new(Sampler::new(&model)?, settings, rng)?.run();
                b.iter(|| run().expect("default settings"));
            });
        }
    }
}

criterion_group!(benches, learners);
criterion_main!(benches);

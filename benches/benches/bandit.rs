//! Every agent, across vector lanes and one decision at a time.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use essai_bandit::{Agent, Policy, Schedule, Task, simulate};
use rand::SeedableRng;
use rand_pcg::Pcg64;

const POLICIES: [(&str, Policy); 9] = [
    ("ucb1", Policy::Ucb1 { rho: 1.0 }),
    ("d-ucb", Policy::DiscountedUcb { rho: 0.5, discount: 0.9 }),
    ("sw-ucb", Policy::SlidingUcb { rho: 0.5, window: 24 }),
    ("cd-ucb", Policy::ChangeUcb { rho: 0.5, tolerance: 0.2, threshold: 1.0, epsilon: 0.02 }),
    ("kl-ucb", Policy::KlUcb),
    ("thompson", Policy::Thompson { discount: 1.0 }),
    ("exp3s", Policy::Exp3S { gamma: 0.2, share: 0.001 }),
    ("epsilon-greedy", Policy::EpsilonGreedy { alpha: 0.3, epsilon: 0.1 }),
    ("q-softmax", Policy::Softmax { alpha: 0.3, beta: 4.0 }),
];

fn lanes(criterion: &mut Criterion) {
    let means = (0..20).map(|arm| f64::from(arm) / 20.0).collect();
    let wide = Task::bernoulli(Schedule::Fixed(means)).expect("probabilities");
    let mut group = criterion.benchmark_group("simulate");
    group.throughput(Throughput::Elements(32 * 2304));
    for (label, task) in [("three-lever", Task::three_lever()), ("20-arms", wide)] {
        for (name, policy) in POLICIES {
            let run = || simulate(&task, policy, 32, 2304, &mut Pcg64::seed_from_u64(0), |_| true);
            group.bench_function(format!("{label}/{name}"), |b| b.iter(run));
        }
    }
}

fn one_decision(criterion: &mut Criterion) {
    let (task, rng) = (Task::three_lever(), &mut Pcg64::seed_from_u64(0));
    for (name, policy) in POLICIES {
        let mut agent = Agent::new(policy, 3, task.rewards()).expect("valid settings");
        let mut bandit = task.start(rng);
        criterion.bench_function(&format!("decide/{name}"), |b| {
            b.iter(|| {
                let arm = agent.choose(rng);
                agent.learn(arm, bandit.pull(arm, rng)?)
            });
        });
    }
}

criterion_group!(benches, lanes, one_decision);
criterion_main!(benches);

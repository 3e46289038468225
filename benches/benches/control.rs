//! Each family of methods on a built-in problem, a controller's decisions, and one episode of each
//! policy gradient.

use std::ops::ControlFlow::{self, Continue};
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use essai_control::adaptive::Refinement;
use essai_control::builtin::{self, DoubleIntegrator, Pendulum};
use essai_control::gradient::{Ascent, Estimator};
use essai_control::highdim::Sparse;
use essai_control::{Grid, Limits, Problem, Scheme, digester, solve, uniform};
use rand::SeedableRng;
use rand_pcg::Pcg64;

fn carry_on(_: f64) -> ControlFlow<()> {
    Continue(())
}

fn solving(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("control");
    group.sample_size(10).warm_up_time(Duration::from_millis(500));
    group
        .bench_function("automatic/di", |b| b.iter(|| solve(DoubleIntegrator::default()).unwrap()));
    for (name, nodes) in [("hill", 129), ("lq-2", 65), ("cart", 9)] {
        let problem = builtin::named(name).unwrap();
        let grid = Grid::new(problem.domain(), &[nodes]).unwrap();
        let scheme = Scheme::suggested(&*problem, nodes - 1, None).unwrap();
        group.bench_function(format!("uniform/{name}"), |b| {
            b.iter(|| {
                uniform::solve(&*problem, &grid, scheme, Limits::default(), &mut carry_on).unwrap()
            });
        });
    }
    let race = DoubleIntegrator::default();
    let (scheme, refinement) = (Scheme::new(0.09), Refinement::new(32, 4000));
    group.bench_function("adaptive/di", |b| {
        b.iter(|| {
            refinement.solve(&race, scheme, Limits::default(), |_| (), &mut carry_on).unwrap()
        });
    });
    let regulator = builtin::named("lq-6").unwrap();
    let sparse = Sparse::for_problem(&*regulator).unwrap();
    group.bench_function("sparse/lq-6", |b| {
        b.iter(|| sparse.solve(&*regulator, &mut carry_on).unwrap());
    });
}

fn deciding(criterion: &mut Criterion) {
    let (race, rng) = (DoubleIntegrator::default(), &mut Pcg64::seed_from_u64(0));
    let states: Vec<f64> = (0..1024).flat_map(|_| race.domain().random_state(rng)).collect();
    let controller = solve(race).unwrap();
    let mut group = criterion.benchmark_group("decide");
    for count in [1, 1024] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("{count}-at-once"), |b| {
            b.iter(|| controller.decide_all(0.0, &states[..2 * count]).unwrap());
        });
    }
}

fn learning(criterion: &mut Criterion) {
    let (rng, mut group) = (&mut Pcg64::seed_from_u64(0), criterion.benchmark_group("episode"));
    let (pendulum, ascent) = (Pendulum::default(), Ascent::Normalised(0.02));
    group.bench_function("pend", |b| {
        b.iter(|| {
            let first = Pendulum::first_policy();
            Estimator::new(0.001).learn(&pendulum, first, &ascent, 1, rng, &mut carry_on).unwrap()
        });
    });
    let (task, first) = (digester::Task::default(), digester::Policy::start(false));
    group.bench_function("am2", |b| {
        b.iter(|| task.learn(first, 1, 0.05, rng, &mut carry_on).unwrap());
    });
}

criterion_group!(benches, solving, deciding, learning);
criterion_main!(benches);

//! Value iteration with features, analysis included: each loss, and each kind of linear feature.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use essai_mdp::approximate::{
    Basis, Domain, Error, Features, Linear, Loss, Method, Plan, Problem, analyse,
};
use essai_mdp::builtin;

fn iterate(problem: &Problem, features: Features, loss: Loss) -> Result<f64, Error> {
    let points = problem.coordinates();
    let mut values = Linear::new(Basis::new(features, &Domain::around(&points)?)?, loss)?;
    Ok(analyse(problem, &points, Method::ValueIteration(&mut values), &Plan::new(20))?.last().loss)
}

fn fits(criterion: &mut Criterion) {
    let model = builtin::chain_walk(2000).expect("a size in range");
    let problem = Problem::new(model, 0.9).expect("a discount below 1");
    let chebyshev = || Features::Chebyshev { degree: 12 };
    let mut group = criterion.benchmark_group("approximate");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    for (name, features, loss) in [
        ("chebyshev/squared", chebyshev(), Loss::Squared),
        ("chebyshev/absolute", chebyshev(), Loss::Absolute),
        ("chebyshev/power", chebyshev(), Loss::Power(4.0)),
        ("chebyshev/minimax", chebyshev(), Loss::Minimax),
        ("radial/squared", Features::Radial { centres: 50, width: 1.0 }, Loss::Squared),
        ("tiles/squared", Features::Tiles { cells: 50, tilings: 4 }, Loss::Squared),
    ] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| iterate(&problem, features, loss).expect("valid settings"));
        });
    }
}

criterion_group!(benches, fits);
criterion_main!(benches);

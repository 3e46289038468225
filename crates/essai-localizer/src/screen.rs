//! Which of very many features are worth offering to the agent.
//!
//! Among a thousand features, a useful one is tried too seldom for the network to learn its worth.
//! So each value is cut at the quartiles of a normal law, and tested against the label by Pearson's
//! χ², made a normal deviate by Wilson and Hilferty's cube root (1931).

use essai_world::{Pose, Scaling, Split, World};
use rand::Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::error::Error;
use crate::evaluate::check_poses;
use crate::settings::Settings;
use crate::subset::check_readings;

/// The agent sorts out this many by itself, and then also finds those that only matter together.
const FEW: usize = 100;
const LEAST_KEPT: usize = 32;
/// One useless value in a hundred passes this deviate.
const EVIDENT: f64 = 2.326;
const MAX_POSES: usize = 20_000;
/// Of standardised values, whose deviation is 0.5.
const QUARTILES: [f32; 3] = [-0.337, 0.0, 0.337];

/// The actions worth training with, in their order: all of them if there are at most 100.
///
/// Otherwise it is those that `settings` can pay for and whose readings, on their own, depend on the
/// label of the training poses at the 1% level. The next best fill the list up to 32, or twice the
/// budget. See [`Features::keeping`](essai_world::Features::keeping).
pub fn screen(
    world: &World,
    split: &Split,
    settings: &Settings,
    rng: &mut impl Rng,
) -> Result<Vec<usize>, Error> {
    let blueprint = settings.design(world)?.blueprint;
    let actions = &blueprint.repertoire.actions;
    let mut all: Vec<usize> = (0..actions.len()).collect();
    check_readings(world, &all)?;
    check_poses(world, &split.train)?;
    if all.len() <= FEW {
        return Ok(all);
    }
    let mut poses: Vec<Pose> = split.train.sample(rng, MAX_POSES).copied().collect();
    poses.sort_unstable_by_key(|pose| pose.spot);
    let evidence: Vec<f64> = all.par_iter().map(|&a| dependence(world, a, &poses)).collect();

    let is_affordable = |action: usize| blueprint.affords(actions[action].cost);
    all.sort_by(|&a, &b| {
        is_affordable(b).cmp(&is_affordable(a)).then(evidence[b].total_cmp(&evidence[a]))
    });
    let evident = all.iter().take_while(|&&a| is_affordable(a) && evidence[a] > EVIDENT).count();
    all.truncate(evident.max(LEAST_KEPT).max(2 * settings.budget));
    all.sort_unstable();
    Ok(all)
}

/// The largest deviate among the values that `action` reads.
fn dependence(world: &World, action: usize, poses: &[Pose]) -> f64 {
    let scalings = Scaling::standardising(world, action, poses);
    let mut reading = vec![0.0; scalings.len()];
    let mut tables = vec![vec![[0.0; 4]; world.classes()]; scalings.len()];
    for &pose in poses.iter().filter(|&&pose| !world.is_missing(pose, action)) {
        world.read(pose, action, Scaling::NONE, &mut reading);
        for ((table, scaling), &x) in tables.iter_mut().zip(&scalings).zip(&reading) {
            let quarter = QUARTILES.iter().filter(|&&cut| scaling.of(x) > cut).count();
            table[world.label(pose)][quarter] += 1.0;
        }
    }
    tables.iter().map(|table| deviate(table)).fold(f64::NEG_INFINITY, f64::max)
}

/// How far counts by class and quarter are from independence; −∞ if either never varies.
fn deviate(counts: &[[f64; 4]]) -> f64 {
    let quarters: [f64; 4] = std::array::from_fn(|k| counts.iter().map(|class| class[k]).sum());
    let (total, mut squares, mut classes) = (quarters.iter().sum::<f64>(), 0.0, 0_usize);
    for class in counts.iter().filter(|&class| *class != [0.0; 4]) {
        let share = class.iter().sum::<f64>() / total;
        for (count, quarter) in class.iter().zip(quarters).filter(|pair| pair.1 > 0.0) {
            squares += (count - share * quarter).powi(2) / (share * quarter);
        }
        classes += 1;
    }
    let filled = quarters.iter().filter(|&&count| count > 0.0).count();
    let freedom = (classes.saturating_sub(1) * filled.saturating_sub(1)) as f64;
    if freedom == 0.0 {
        return f64::NEG_INFINITY;
    }
    let variance = 2.0 / (9.0 * freedom);
    ((squares / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deviate_agrees_with_the_tables_of_chi_squared() {
        // Every expected count is 100, so χ² = 8 × 12² / 100 = 11.52 on 3 degrees of freedom. Its
        // tail is 0.0092, which is that of the normal deviate 2.36.
        let counts = [[112.0, 88.0, 112.0, 88.0], [0.0; 4], [88.0, 112.0, 88.0, 112.0]];
        assert!((deviate(&counts) - 2.36).abs() < 0.01);
        assert_eq!(deviate(&[[5.0, 0.0, 0.0, 0.0]; 2]), f64::NEG_INFINITY);
    }
}

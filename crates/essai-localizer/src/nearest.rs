use essai_world::{Pose, Scaling, Split, World};
use rayon::prelude::*;

use crate::error::{Error, require};
use crate::evaluate::check_poses;

/// Logged ranges are whole centimetres, so true ties are common; rounding must not break them.
const TIE: f32 = 1e-6;

/// The baseline without learning: how many test poses get the right class from the training pose
/// whose readings along `sequence` are nearest in L1 distance, the first on a tie.
pub fn nearest_neighbour(world: &World, split: &Split, sequence: &[usize]) -> Result<usize, Error> {
    let repertoire = world.repertoire();
    require(sequence.iter().all(|&action| action < repertoire.actions.len()), "sequence", || {
        "has an action that the world does not offer".into()
    })?;
    check_poses(world, &split.train)?;
    check_poses(world, &split.test)?;
    let features = |&(mut pose): &Pose| {
        let mut values = Vec::new();
        for &action in sequence {
            let start = values.len();
            values.resize(start + repertoire.actions[action].width, 0.0);
            pose.heading = repertoire.turned(pose.heading, action);
            world.read(pose, action, Scaling::NONE, &mut values[start..]);
        }
        values
    };
    // By feature, so that the distances to all training poses grow side by side.
    let rows: Vec<Vec<f32>> = split.train.iter().map(features).collect();
    let columns: Vec<Vec<f32>> =
        (0..rows[0].len()).map(|k| rows.iter().map(|row| row[k]).collect()).collect();
    let is_right = |pose: &&Pose| {
        let mut distances = vec![0.0_f32; rows.len()];
        for (x, column) in features(pose).into_iter().zip(&columns) {
            distances.iter_mut().zip(column).for_each(|(sum, y)| *sum += (x - y).abs());
        }
        let tied = distances.iter().copied().fold(f32::INFINITY, f32::min) + TIE;
        let nearest = distances.iter().position(|&distance| distance <= tied);
        nearest.is_some_and(|nearest| world.label(split.train[nearest]) == world.label(**pose))
    };
    Ok(split.test.par_iter().filter(is_right).count())
}

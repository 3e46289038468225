//! A task with its readings.

use essai_world::{Dataset, Pose, Readings, Split, Spot, World};
use serde::{Deserialize, Serialize};

use super::error::{TaskError, require};
use super::plan::Task;
use super::rig::{HEADINGS, Protocol, Rig};
use super::synthesis::Synthesis;
use crate::recording::Role;

/// About 8 GB.
pub(super) const MAX_VALUES: f64 = 2e9;

/// The features of a task's images.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features {
    /// The number for one image.
    pub width: usize,
    /// Those of each of [`Task::views`], end to end.
    pub whole: Vec<f32>,
    /// More to train on: a spot's number, and the features of a window of each of its images.
    pub windows: Vec<(usize, Vec<f32>)>,
    /// The `vision::Extractor` that made them, as it is stored.
    pub extractor: Vec<u8>,
}

/// A world under construction.
struct Builder {
    rig: Rig,
    spots: Vec<Spot>,
    readings: Vec<Vec<f32>>,
}

impl Builder {
    /// The poses from which an episode may start at a spot.
    fn poses(&self, spot: usize) -> impl Iterator<Item = Pose> + use<> {
        let start = self.rig.start();
        let count = if self.rig.protocol == Protocol::Turn { HEADINGS as u32 } else { 1 };
        (start..start + count).map(move |heading| Pose { spot: spot as u32, heading })
    }
}

impl Task {
    /// The data set. Its first spots are the task's scans or stops, in order.
    ///
    /// `camera` is empty for a laser alone. Otherwise it holds one set of features for all the
    /// folds, or one for each if they were learned from its training images.
    pub fn dataset(
        &self,
        camera: &[Features],
        synthesis: &Synthesis,
    ) -> Result<Dataset, TaskError> {
        let rig = self.rig(camera.first().map(|features| features.width));
        let repertoire = rig.repertoire();
        self.check(camera, synthesis, repertoire.actions.iter().map(|action| action.width).sum())?;
        let readings = vec![Vec::new(); repertoire.actions.len()];
        let mut world = Builder { rig, spots: Vec::new(), readings };
        let mut splits = vec![Split::default(); self.folds.len()];

        let blind = [Features::default()];
        for (set, features) in (if camera.is_empty() { &blind } else { camera }).iter().enumerate()
        {
            let (first, size) = (world.spots.len(), features.whole.len() / self.visits.len());
            let whole = (0..self.visits.len()).map(|k| (k, &features.whole[k * size..][..size]));
            let windows = features.windows.iter().map(|(k, window)| (*k, &window[..]));
            for (k, images) in whole.chain(windows) {
                let spot = world.spots.len();
                world.rig.read(self.samples(&self.visits[k]), images, &mut world.readings)?;
                world.spots.push(self.visits[k].spot);
                for (fold, split) in splits.iter_mut().enumerate() {
                    let poses = match (self.folds[fold][k], spot == first + k) {
                        _ if camera.len() > 1 && fold != set => continue,
                        (Some(Role::Train), true) => &mut split.train,
                        (Some(Role::Train), false) => &mut split.synthetic,
                        (Some(Role::Validation), true) => &mut split.validation,
                        (Some(Role::Test), true) => &mut split.test,
                        _ => continue,
                    };
                    poses.extend(world.poses(spot));
                }
            }
        }

        // Folds that train on the same scans share what is made up from them.
        let mut made: Vec<(Vec<usize>, Vec<Pose>)> = Vec::new();
        for (fold, split) in splits.iter_mut().enumerate().filter(|_| !synthesis.is_empty()) {
            let training: Vec<usize> = self.having(fold, Role::Train).map(|(k, _)| k).collect();
            if !made.iter().any(|(visits, _)| *visits == training) {
                let (first, batch) = (world.spots.len(), self.synthesize(&training, synthesis)?);
                world.spots.extend(batch.spots);
                world.readings[0].extend(batch.bins);
                made.push((
                    training.clone(),
                    (first..world.spots.len()).flat_map(|spot| world.poses(spot)).collect(),
                ));
            }
            let same = made.iter().filter(|(visits, _)| *visits == training);
            split.synthetic.extend(same.flat_map(|(_, poses)| poses));
        }

        let readings = world.readings.into_iter().map(Readings::Reals).collect();
        let world = World::new(repertoire, world.rig.areas.count(), world.spots, readings)?;
        Ok(Dataset { world, folds: splits, wide: Vec::new() })
    }

    fn check(
        &self,
        camera: &[Features],
        synthesis: &Synthesis,
        width: usize,
    ) -> Result<(), TaskError> {
        let per_visit = self.visits[0].samples.len();
        let fits = |set: &Features| {
            let fits = |(k, window): &(usize, Vec<f32>)| {
                *k < self.visits.len() && window.len() == per_visit * set.width
            };
            set.whole.len() == self.visits.len() * per_visit * set.width
                && set.windows.iter().all(fits)
        };
        let is_whole =
            camera.iter().all(fits) && (camera.len() < 2 || camera.len() == self.folds.len());
        require(is_whole, "camera", "must hold features for every image, once or for each fold")?;
        self.check_synthesis(synthesis, !camera.is_empty())?;

        let windows: usize = camera.iter().map(|set| set.windows.len()).sum();
        let recorded =
            self.visits.len() as f64 * (camera.len().max(1) as f64 + synthesis.copies as f64);
        let simulated =
            synthesis.simulated as f64 / per_visit as f64 * self.folds.len().min(2) as f64;
        let values = (recorded + windows as f64 + simulated) * (HEADINGS * width) as f64;
        if values > MAX_VALUES { Err(TaskError::TooLarge(values)) } else { Ok(()) }
    }
}

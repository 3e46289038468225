//! From the key `world` to a data set.

use std::sync::Arc;

use essai_localizer::essai_world::{Dataset, Maze, MazeError, Sensors};
use essai_pr2::{CarmenLog, is_carmen, sector_dataset};
use essai_sweep::{InputFile, Inputs, Invalid, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::{Localize, mirror};

const RAYS: usize = 10;
/// Twice the largest maze. A longer file can only be a log.
const MAX_MAZE_BYTES: u64 = 8 << 20;

mirror!(pub(super) Sensor for Sensors {
    /// `I` reads the colour at the end of each ray
    Camera,
    /// `I` reads the length of each ray
    Laser,
    /// `I` is the camera, and `D` the laser
    Both,
});

/// What the key `world` names.
pub(super) enum Place {
    Maze(Maze),
    Log(InputFile),
}

/// A data set, and what it came from.
pub(super) struct Scene {
    pub source: Source,
    pub place: Arc<Place>,
    pub data: Dataset,
}

impl Scene {
    /// Along x, then y: where the grid of cells starts, and its size.
    pub fn extent(&self) -> [(f64, f64); 2] {
        [0, 1].map(|axis| match &*self.place {
            Place::Maze(maze) => (0.0, maze.size()[axis] as f64),
            Place::Log(_) => {
                let recorded = self.data.folds.iter().flat_map(|fold| &fold.train);
                let along =
                    recorded.map(|pose| self.data.world.spots()[pose.spot as usize].position[axis]);
                let low = along.clone().fold(f64::INFINITY, f64::min);
                (low, along.fold(low, f64::max) - low)
            }
        })
    }
}

impl Localize {
    pub(super) fn place(&self, inputs: &Inputs) -> Result<(Source, Arc<Place>), Invalid> {
        let source = inputs.resolve(&self.world, &Maze::NAMES)?;
        let recognise = || match &source {
            Source::BuiltIn(name) => {
                Maze::built_in(name).map(Place::Maze).ok_or(Invalid::key("world", "no such maze"))
            }
            Source::File(file) if file.size() > MAX_MAZE_BYTES => Ok(Place::Log(file.clone())),
            Source::File(file) => {
                let bytes = file.bytes()?;
                if is_carmen(&bytes) {
                    return Ok(Place::Log(file.clone()));
                }
                Maze::parse(&String::from_utf8_lossy(&bytes)).map(Place::Maze).map_err(|why| {
                    match why {
                        MazeError::NoRows => {
                            file.invalid("neither a text maze nor a CARMEN log (plain or gzip)")
                        }
                        why => file.invalid(why),
                    }
                })
            }
        };
        let place = inputs.cached(&source, |_| 0, recognise)?;
        Ok((source, place))
    }

    /// Gives the keys of this kind of world a value, so that runs that agree are known to.
    pub(super) fn fill_in(&mut self, place: &Place) {
        match place {
            Place::Maze(_) => {
                (self.sensor, self.rays) =
                    (self.sensor.or(Some(Sensor::Camera)), self.rays.or(Some(RAYS)))
            }
            Place::Log(_) => {
                (self.sensor, self.copies) =
                    (self.sensor.or(Some(Sensor::Laser)), self.copies.or(Some(0)))
            }
        }
    }

    pub(super) fn load(&self, inputs: &Inputs) -> Result<Arc<Scene>, Invalid> {
        let (source, place) = self.place(inputs)?;
        let build = || {
            let data = match &*place {
                Place::Maze(_) if self.copies.is_some() => {
                    return Err(Invalid::key(
                        "copies",
                        "only the scans of a log are copied, and this is a maze",
                    ));
                }
                Place::Maze(maze) => {
                    let data = maze.dataset(
                        self.sensor.unwrap_or(Sensor::Camera).into(),
                        self.rays.unwrap_or(RAYS),
                    );
                    data.map_err(|why| {
                        Invalid::key("world", format!("{}: {why}", self.world.text()))
                    })?
                }
                Place::Log(_)
                    if self.rays.is_some() || self.sensor.is_some_and(|s| s != Sensor::Laser) =>
                {
                    let why = "a log is read in sectors of its own laser; `rays` and the camera are for mazes";
                    return Err(Invalid::keys(&["rays", "sensor"], why));
                }
                Place::Log(file) => CarmenLog::new(file.reader()?)
                    .and_then(|log| sector_dataset(log, self.copies.unwrap_or(0)))
                    .map_err(|why| file.invalid(why))?,
            };
            Ok(Scene { source: source.clone(), place: place.clone(), data })
        };
        inputs.cached(
            (&source, self.sensor, self.rays, self.copies),
            |scene: &Scene| scene.data.world.bytes(),
            build,
        )
    }
}

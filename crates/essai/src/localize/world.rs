//! From the key `world` to a data set.

use std::sync::Arc;

use essai_localizer::essai_world::{Dataset, Maze, Sensors};
use essai_pr2::{CarmenLog, is_carmen, sector_dataset};
use essai_sweep::{InputFile, Inputs, Invalid, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::{Localize, mirror};

pub(super) const RAYS: usize = 10;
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
                Maze::parse(&String::from_utf8_lossy(&bytes))
                    .map(Place::Maze)
                    .map_err(|why| file.invalid(why))
            }
        };
        let place = inputs.cached(&source, |_| 0, recognise)?;
        Ok((source, place))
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

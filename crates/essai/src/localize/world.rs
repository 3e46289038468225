//! From the key `world` to a data set.

use std::sync::Arc;

use essai_localizer::Agent;
use essai_localizer::essai_world::{Dataset, Maze, MazeError, Sensors, Split};
use essai_pr2::{CarmenLog, is_carmen, sector_dataset};
use essai_sweep::{Digest, Input, InputFile, Inputs, Invalid, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::mirror;

const RAYS: usize = 10;
/// Twice the largest maze. A longer file can only be a log.
const MAX_MAZE_BYTES: u64 = 8 << 20;

// The default recipe on a log. A few thousand scans are soon learned by heart; with moved copies
// and a little noise, longer training helps instead.
const LOG_UPDATES: usize = 8000;
const LOG_MIN_EPOCHS: usize = 4;
const LOG_NOISE: f64 = 0.05;
/// Copies of all scans together, and the range of copies of each.
const LOG_COPIES: (usize, usize, usize) = (100_000, 2, 48);

/// The keys that say where the agent is and what it senses.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct WorldKeys {
    /// `maze-a`, `maze-a2`, `maze-b`, `maze-b2`, a text maze, or a CARMEN log (plain or gzip).
    pub world: Input,
    /// What the agent carries in a maze; a camera if not given.
    sensor: Option<Sensor>,
    /// Rays in a view of a maze; 10 if not given.
    #[schemars(range(min = 1, max = 512))]
    rays: Option<usize>,
    /// On a log, copies of each training scan as it would look from nearby. The default recipe
    /// makes about 100,000 in all.
    #[schemars(range(min = 0, max = 256))]
    copies: Option<usize>,
}

/// How the default recipe changes for a robot's world.
pub(crate) struct Advice {
    poses: usize,
    pub noise: f64,
    pub hidden: Option<usize>,
}

impl Advice {
    pub fn epochs(&self, batch: usize) -> usize {
        LOG_UPDATES.div_ceil((self.poses / batch.max(1)).max(1)).max(LOG_MIN_EPOCHS)
    }
}

mirror!(pub(super) Sensor for Sensors {
    /// `I` reads the colour at the end of each ray
    Camera,
    /// `I` reads the length of each ray
    Laser,
    /// `I` is the camera, and `D` the laser
    Both,
});

/// What the key `world` names.
enum Place {
    Maze(Maze),
    Log(InputFile),
}

/// A data set, and what a report says of it.
pub(crate) struct Scene {
    /// Equal for equal data sets within a sweep.
    pub identity: Digest,
    pub data: Dataset,
    /// Along x, then y: where the cells start, and their size in all.
    pub extent: [(f64, f64); 2],
    /// The columns of a mask over the extent, and the mask from the top left.
    pub walls: Option<(usize, Vec<bool>)>,
    /// Whether the nearest neighbour is scored beside the agent.
    pub has_baseline: bool,
    pub notes: Vec<String>,
}

impl Scene {
    /// A fold's agent, with what it needs to run on its own.
    pub fn equip(&self, _fold: usize, agent: &Agent) -> Agent {
        agent.clone()
    }
}

impl WorldKeys {
    fn place(&self, inputs: &Inputs) -> Result<(Source, Arc<Place>), Invalid> {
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

    /// Gives the keys of this kind of world a value, so that runs that agree are known to. The
    /// default recipe `augments` a robot's data, and is told how to train on it.
    pub fn fill_in(&mut self, augments: bool, inputs: &Inputs) -> Result<Option<Advice>, Invalid> {
        if let Place::Maze(_) = *self.place(inputs)?.1 {
            self.sensor = self.sensor.or(Some(Sensor::Camera));
            self.rays = self.rays.or(Some(RAYS));
            return Ok(None);
        }
        self.sensor = self.sensor.or(Some(Sensor::Laser));
        if !augments {
            self.copies = self.copies.or(Some(0));
            return Ok(None);
        }
        let plain = Self { copies: Some(0), ..self.clone() }.load(inputs)?;
        let (all, fewest, most) = LOG_COPIES;
        self.copies =
            self.copies.or(Some((all / plain.data.world.spots().len()).clamp(fewest, most)));
        Ok(Some(Advice { poses: self.poses(&plain.data.folds[0]), noise: LOG_NOISE, hidden: None }))
    }

    /// Settles the keys, and gives the [outline](Self::outline).
    pub fn check(&mut self, inputs: &Inputs) -> Result<Arc<Scene>, Invalid> {
        self.fill_in(false, inputs)?;
        self.outline(inputs)
    }

    /// The poses that a fold of the outline will train on, made-up ones included.
    pub fn poses(&self, fold: &Split) -> usize {
        fold.train.len() * (1 + self.copies.unwrap_or(0))
    }

    /// The scene with its actions, classes and splits, for a check. It opens every file, but may
    /// lack readings that are costly to make.
    pub fn outline(&self, inputs: &Inputs) -> Result<Arc<Scene>, Invalid> {
        self.load(inputs)
    }

    /// The whole scene, for a run.
    pub fn load(&self, inputs: &Inputs) -> Result<Arc<Scene>, Invalid> {
        let (source, place) = self.place(inputs)?;
        let identity = Digest::of(&(&source, self.sensor, self.rays, self.copies));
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
            Ok(describe(identity, &place, data))
        };
        inputs.cached(identity, |scene: &Scene| scene.data.world.bytes(), build)
    }
}

fn describe(identity: Digest, place: &Place, data: Dataset) -> Scene {
    if let Place::Maze(maze) = place {
        let [across, down] = maze.size();
        let is_wall = |at: usize| !maze.is_free([(at % across) as f64, (at / across) as f64]);
        let walls = Some((across, (0..across * down).map(is_wall).collect()));
        let extent = [(0.0, across as f64), (0.0, down as f64)];
        return Scene { identity, data, extent, walls, has_baseline: false, notes: Vec::new() };
    }
    let extent = [0, 1].map(|axis| {
        let recorded = data.folds.iter().flat_map(|fold| &fold.train);
        let along = recorded.map(|pose| data.world.spots()[pose.spot as usize].position[axis]);
        let low = along.clone().fold(f64::INFINITY, f64::min);
        (low, along.fold(low, f64::max) - low)
    });
    let tests: usize = data.folds.iter().map(|fold| fold.test.len()).sum();
    let [x, y] = extent.map(|(low, size)| format!("{low:.3} to {:.3} m", low + size));
    let notes = vec![
        format!("Four folds along the path test on {tests} scans."),
        format!("The 4 × 4 cells cover x from {x} and y from {y}, by rows from the lowest."),
    ];
    Scene { identity, data, extent, walls: None, has_baseline: true, notes }
}

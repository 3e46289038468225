//! From a robot's keys to its task and its data set.

use std::sync::Arc;

use essai_pr2::essai_world::{Dataset, Split};
use essai_pr2::map::{Occupancy, OccupancyMap};
use essai_pr2::recording::Role;
use essai_pr2::simulation::{CLEARANCE, Layout};
use essai_pr2::task::{
    AreaChoice, Areas, Camera, Features, MapUse, Part, Protocol, Rig, SplitBy, Synthesis, Task,
    TaskError, TaskOptions,
};
use essai_sweep::{Digest, Input, Inputs, Invalid, Source};

use super::cache::kept;
use super::keys::{ImageFeatures, RobotKeys, blame, first_given};
use super::site::{self, OFFICE_CELLS, Purpose, Surveyed, is_named};
use crate::localize::world::{Advice, Scene, Sensor};

const DRAWN: &str = "drawn";
const SIMULATED: usize = 200_000;
/// Copies of all scans together, and the range of copies of each.
const COPIES: (usize, usize, usize) = (100_000, 2, 48);
/// Squares along the longer side of the picture of a map.
const PICTURE: f64 = 120.0;

/// A robot's keys, and those of the world that it shares with mazes.
pub(crate) struct Robot<'a> {
    pub world: &'a Input,
    /// The map that `world` names, if it is not a recording.
    pub map: Option<&'a Source>,
    pub sensor: Sensor,
    pub keys: &'a RobotKeys,
}

/// A recording, and what the whole of it is for.
type Cast = (Option<Role>, Arc<Surveyed>);

/// A task, and all that its readings will be made from.
struct Stage {
    identity: Digest,
    task: Task,
    recordings: Vec<Arc<Surveyed>>,
    map: Option<Arc<OccupancyMap>>,
    camera: Option<Arc<Camera>>,
}

impl RobotKeys {
    /// The poses that a fold of the outline will train on, made-up ones included.
    pub fn poses(&self, fold: &Split) -> usize {
        let each =
            self.recordings.copies.unwrap_or(0) + self.recordings.camera.image_windows.unwrap_or(0);
        fold.train.len() * (1 + each) + self.simulated.unwrap_or(0)
    }
}

impl Robot<'_> {
    /// The keys with their defaults. The default recipe `augments` the data, and is given advice.
    pub fn filled_in(
        &self,
        augments: bool,
        inputs: &Inputs,
    ) -> Result<(RobotKeys, Option<Advice>), Invalid> {
        let (stage, mut keys) = (self.stage(inputs)?, self.keys.clone());
        let (task, has_camera) = (&stage.task, stage.camera.is_some());
        let protocol = task.rig(None).protocol;
        (keys.protocol, keys.split) = (Some(protocol.into()), Some(task.split().into()));

        let makes_scans = augments && !has_camera && task.can_synthesize();
        let wants_map = makes_scans || keys.recordings.map.is_some();
        keys.simulated = keys.simulated.or(Some(if wants_map { SIMULATED } else { 0 }));
        if self.map.is_none() {
            let (all, fewest, most) = COPIES;
            let copies = (all / task.views().count()).clamp(fewest, most);
            let wanted = if makes_scans && protocol == Protocol::Drive { copies } else { 0 };
            keys.recordings.copies = keys.recordings.copies.or(Some(wanted));
        }
        if has_camera {
            let camera = &mut keys.recordings.camera;
            camera.image_features = camera.image_features.or(Some(ImageFeatures::Pixels));
            camera.image_windows = camera.image_windows.or(Some(0));
        }

        let filled = Robot { keys: &keys, ..*self };
        let poses = keys.poses(&filled.scene(false, inputs)?.data.folds[0]);
        let advice = augments.then(|| Advice::for_robot(poses, has_camera));
        Ok((keys, advice))
    }

    /// The scene. Unless it is `whole`, it has no made-up scans, and zeros for the camera's features.
    pub fn scene(&self, whole: bool, inputs: &Inputs) -> Result<Arc<Scene>, Invalid> {
        let (stage, keys) = (self.stage(inputs)?, self.keys);
        let synthesis = Synthesis {
            copies: keys.recordings.copies.unwrap_or(0),
            simulated: keys.simulated.unwrap_or(0),
            map: match (stage.map.as_deref(), self.map) {
                (None, _) => MapUse::Drawn,
                (Some(map), None) => MapUse::Given(map),
                (Some(map), Some(_)) => MapUse::Everywhere(map, CLEARANCE),
            },
        };
        let (task, blame) = (&stage.task, blame("world", self.world));
        task.check_synthesis(&synthesis, stage.camera.is_some()).map_err(&blame)?;
        let windows = keys.recordings.camera.image_windows.unwrap_or(0);
        let made = whole.then_some((synthesis.copies, synthesis.simulated, windows));
        let identity = Digest::of(&(stage.identity, made));
        let build = || {
            let features = match &stage.camera {
                None => Vec::new(),
                Some(camera) if whole => {
                    kept(("features", identity), || stage.features(camera, windows))?
                }
                Some(camera) => vec![blank(task, camera)],
            };
            let data =
                task.dataset(&features, &if whole { synthesis } else { Synthesis::default() })?;
            Ok(stage.describe(identity, data, features))
        };
        inputs.cached(identity, |scene: &Scene| scene.data.world.bytes(), build).map_err(blame)
    }

    /// The map that the first fold's training scans draw, for a recording with a laser.
    pub fn drawn_map(&self, inputs: &Inputs) -> Result<Option<OccupancyMap>, Invalid> {
        let task = &self.stage(inputs)?.task;
        let is_drawn = self.map.is_none() && task.can_synthesize();
        is_drawn.then(|| task.drawn_map(0)).transpose().map_err(blame("world", self.world))
    }

    fn stage(&self, inputs: &Inputs) -> Result<Arc<Stage>, Invalid> {
        self.refuse_foreign_keys()?;
        let (keys, default) = (self.keys, TaskOptions::default());
        let mut options = TaskOptions {
            protocol: keys.protocol.map(Into::into),
            areas: keys.areas.choice(inputs)?,
            keeps_labels: first_given(&keys.areas).is_none(),
            split: keys.split.map(Into::into),
            bins: keys.bins.unwrap_or(default.bins),
            reach: keys.reach.unwrap_or(default.reach),
        };
        let (roles, recordings): (Vec<_>, Vec<_>) = self.recordings(inputs)?.into_iter().unzip();
        let is_office = matches!(self.map, Some(Source::BuiltIn(_)))
            || recordings.first().is_some_and(|read| read.is_built_in);
        if is_office
            && let (AreaChoice::Grid(_, window @ None), AreaChoice::Grid(_, office)) =
                (&mut options.areas, OFFICE_CELLS)
        {
            *window = office;
        }
        let source = match &keys.recordings.map {
            Some(map) if !is_named(map, DRAWN) => {
                Some(inputs.resolve(map, &[site::OFFICE, DRAWN])?)
            }
            _ => self.map.cloned(),
        };
        let map = source.as_ref().map(|source| site::map(source, inputs)).transpose()?;
        let camera = (self.sensor != Sensor::Laser)
            .then(|| keys.recordings.camera.camera(inputs))
            .transpose()?;

        let extractor = camera.as_deref().map(|camera| format!("{camera:?}"));
        let digests: Vec<_> = recordings.iter().map(|read| read.digest).collect();
        let identity = Digest::of(&(
            format!("{options:?} {roles:?}"),
            digests,
            &source,
            &keys.simulation,
            extractor,
        ));
        let build = || {
            let part =
                |(read, &role): (&Arc<Surveyed>, _)| Part { survey: read.survey.clone(), role };
            let mut parts: Vec<Part> = recordings.iter().zip(&roles).map(part).collect();
            if let Some(map) = map.as_ref().filter(|_| parts.is_empty()) {
                // Filling in the keys changes the stage's identity, but not these scans.
                let key = (&source, format!("{:?}", options.areas), &keys.simulation);
                let simulate = || {
                    let walls = map.walls();
                    let layout = Layout::even(&walls, &options.areas, keys.simulation.spots())?;
                    let part = Part::from(layout.survey(&walls, &keys.simulation.scanner()));
                    Ok::<_, TaskError>((part, layout.choice()))
                };
                let laid = inputs.cached(
                    key,
                    |laid: &(Part, AreaChoice)| laid.0.survey.bytes(),
                    simulate,
                )?;
                parts.push(laid.0.clone());
                options.areas = laid.1.clone();
                options.protocol = options.protocol.or(Some(Protocol::Turn));
            }
            let task = Task::new(parts, &options)?;
            Ok(Stage { identity, task, recordings: recordings.clone(), map, camera })
        };
        inputs.cached(identity, |stage: &Stage| stage.task.bytes(), build).map_err(
            |why| match why {
                TaskError::Option { .. } => blame("world", self.world)(why),
                why => {
                    // What was damaged or left out may be why too little is left.
                    let notes: String =
                        notes(&recordings).map(|note| format!("\n{note}")).collect();
                    Invalid::key("world", format!("{}: {why}{notes}", self.world.text()))
                }
            },
        )
    }

    fn refuse_foreign_keys(&self) -> Result<(), Invalid> {
        let (keys, is_map) = (self.keys, self.map.is_some());
        let (key, why) = match self.sensor {
            Sensor::Camera | Sensor::Both if is_map => (
                Some("sensor".into()),
                "must be `laser` in a map; `essai record` gives a recording with a camera",
            ),
            _ if is_map => (first_given(&keys.recordings), "is for recordings, and this is a map"),
            _ if first_given(&keys.simulation).is_some() => {
                (first_given(&keys.simulation), "is for maps, and this is a recording")
            }
            Sensor::Laser => {
                (first_given(&keys.recordings.camera), "needs `sensor` to be `camera` or `both`")
            }
            Sensor::Camera | Sensor::Both => (
                keys.recordings.map.as_ref().map(|_| "map".into()),
                "simulates a laser alone, so `sensor` must be `laser`",
            ),
        };
        key.map_or(Ok(()), |key: String| Err(Invalid::key(&key, format!("`{key}` {why}"))))
    }

    pub(super) fn recordings(&self, inputs: &Inputs) -> Result<Vec<Cast>, Invalid> {
        let (keys, first) =
            (&self.keys.recordings, self.map.is_none().then(|| vec![self.world.clone()]));
        let lists = [
            ("world", &first, None),
            ("also", &keys.also, None),
            ("validate_on", &keys.validate_on, Some(Role::Validation)),
            ("test_on", &keys.test_on, Some(Role::Test)),
        ];
        let mut all: Vec<Cast> = Vec::new();
        for (key, list, role) in lists {
            for input in list.iter().flatten() {
                let selection = keys
                    .topics
                    .selection(self.sensor != Sensor::Camera, self.sensor != Sensor::Laser)?;
                let read = Surveyed::read(key, input, selection, Purpose::Training, inputs)?;
                if all.iter().any(|(_, earlier)| earlier.digest == read.digest) {
                    let why = format!(
                        "{}: the same recording is given twice, which would leak",
                        input.text()
                    );
                    return Err(Invalid::key(key, why));
                }
                all.push((role, read));
            }
        }
        Ok(all)
    }
}

fn notes(recordings: &[Arc<Surveyed>]) -> impl Iterator<Item = &String> {
    recordings.iter().flat_map(|read| &read.survey.notes)
}

fn blank(task: &Task, camera: &Camera) -> Features {
    let width = camera.width();
    Features { width, whole: vec![0.0; task.views().count() * width], ..Features::default() }
}

impl Stage {
    fn features(&self, camera: &Camera, windows: usize) -> Result<Vec<Features>, TaskError> {
        let images: Vec<_> =
            self.recordings.iter().map(|read| read.images()).collect::<Result<_, _>>()?;
        self.task.features(&images, camera, windows)
    }

    fn describe(&self, identity: Digest, data: Dataset, features: Vec<Features>) -> Scene {
        let rig = self.task.rig(features.first().map(|features| features.width));
        let [low, high] = self.task.corners();
        let extent = [0, 1].map(|axis| (low[axis], high[axis] - low[axis]));
        let mut notes: Vec<_> = notes(&self.recordings).cloned().collect();
        notes.extend(site::unreadable(self.task.unreadable()));
        notes.extend([self.census(&rig, &data), areas(&rig)]);
        if self.task.outside() > 0 {
            notes.push(format!(
                "{} scans or stops lie outside them, and were left out.",
                self.task.outside()
            ));
        }
        let walls = self.map.as_deref().map(|map| picture(map, extent));
        let extractors = features.into_iter().map(|features| features.extractor).collect();
        Scene { identity, data, extent, walls, notes, rig: Some(rig), extractors }
    }

    fn census(&self, rig: &Rig, data: &Dataset) -> String {
        let (views, fold) = (self.task.views().count(), &data.folds[0]);
        let read = match rig.protocol {
            Protocol::Drive => format!("A drive of {views} views"),
            Protocol::Turn => format!("{} stops of 8 headings", views / 8),
        };
        let tests: usize = data.folds.iter().map(|fold| fold.test.len()).sum();
        let by = if self.task.split() == SplitBy::Spot { "spot" } else { "block of path" };
        let made = match fold.synthetic.len() {
            0 => String::new(),
            count => format!(" Each agent also trains on about {count} made-up views."),
        };
        match data.folds.len() {
            1 => format!(
                "{read}: {} views train, {} validate and {tests} test.{made}",
                fold.train.len(),
                fold.validation.len()
            ),
            folds => format!("{read}, split by {by}: {folds} folds test on {tests} of them.{made}"),
        }
    }
}

fn areas(rig: &Rig) -> String {
    let frame =
        rig.frame.as_ref().map_or(String::new(), |frame| format!(" in the frame `{frame}`"));
    match &rig.areas {
        Areas::Grid { corners: [low, high], counts: [columns, rows] } => {
            let [x, y] = [0, 1].map(|axis| format!("{:.3} to {:.3} m", low[axis], high[axis]));
            format!(
                "The {columns} × {rows} cells cover x from {x} and y from {y}{frame}, by rows from the lowest."
            )
        }
        Areas::Regions(regions) => {
            let names: Vec<_> = regions
                .iter()
                .enumerate()
                .map(|(k, region)| format!("{k} {}", region.name))
                .collect();
            format!("The regions are {}.", names.join(", "))
        }
    }
}

/// The columns of a mask of the map's walls over `extent`, and the mask from the top left.
fn picture(
    map: &OccupancyMap,
    [(left, width), (bottom, height)]: [(f64, f64); 2],
) -> (usize, Vec<bool>) {
    let [columns, rows] =
        [width, height].map(|side| ((PICTURE * side / width.max(height)) as usize).max(1));
    let is_wall = |at: usize| {
        let x = left + width * ((at % columns) as f64 + 0.5) / columns as f64;
        let y = bottom + height * (1.0 - ((at / columns) as f64 + 0.5) / rows as f64);
        map.raster().pixel([x, y]).is_none_or(|pixel| map.pixels()[pixel] != Occupancy::Free)
    };
    (columns, (0..columns * rows).map(is_wall).collect())
}

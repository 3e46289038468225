//! What a localizing agent can sense.
//!
//! A [`World`] is a set of labelled spots, a [`Repertoire`] of actions, and the reading that each
//! action gives at each spot and heading. A [`Dataset`] adds the poses to train, validate and test
//! on. A [`Maze`] makes one by ray casting, and [`Features`] from a table; robot logs and your own
//! data come in through [`World::new`].
//!
//! ```
//! use essai_world::{Maze, Scaling, Sensors};
//!
//! let maze = Maze::built_in("maze-b").expect("one of the four");
//! let data = maze.dataset(Sensors::Camera, 10)?;
//! let pose = data.folds[0].train[0];
//! let mut image = [0.0; 30];
//! data.world.read(pose, 0, Scaling::NONE, &mut image);
//! assert_eq!(image[..3], [0.0, 1.0, 0.0]); // The leftmost ray meets a green wall.
//! assert_eq!(data.world.label(pose), 5);
//! # Ok::<(), essai_world::WorldError>(())
//! ```

mod action;
mod features;
mod lattice;
mod maze;
mod scaling;
mod world;

pub use action::{Action, Repertoire, Unit};
pub use features::{Feature, FeatureError, Features, Glossary, Layout, PriceList};
pub use lattice::{MAX_RAYS, Sensors};
pub use maze::{Hit, Maze, MazeError};
pub use rand;
pub use scaling::Scaling;
pub use world::{Dataset, Pose, Readings, Split, Spot, World, WorldError};

#![doc = include_str!("../README.md")]
//!
//! Start from [`Maze`], [`Features`] or [`World::new`].

mod action;
mod features;
mod lattice;
mod maze;
mod scaling;
mod world;

pub use action::{Action, Repertoire, Unit};
pub use features::{Case, Cases, Feature, FeatureError, Features, Glossary, Layout, PriceList};
pub use lattice::{MAX_RAYS, Sensors};
pub use maze::{Hit, Maze, MazeError};
pub use rand;
pub use scaling::Scaling;
pub use world::{Dataset, Pose, Readings, Split, Spot, World, WorldError};

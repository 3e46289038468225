//! The `essai` program from end to end.

mod approximate;
mod behavior;
mod configs;
mod control;
mod features;
mod folder;
mod inspect;
mod learn;
mod localize;
mod robot;
mod solve;

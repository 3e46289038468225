//! The command line from end to end, over a kind that can be told to misbehave.

mod bad_configs;
mod inputs;
mod lab;
mod probe;
mod reports;
mod resuming;
mod single;
mod sweeps;

//! The kinds of experiment that the `essai` program offers, one module each.
//!
//! To offer kinds of your own beside them, add to [`registry`] and pass it to [`essai_cli::main`].

mod approximate;
mod bandit;
mod behavior;
mod control;
mod features;
#[allow(dead_code, reason = "no kind reads images yet")]
mod hub;
mod inspect;
mod learn;
mod localize;
mod models;
mod recording;
mod solve;

use essai_sweep::Registry;

/// Every built-in kind.
pub fn registry() -> Registry {
    Registry::new()
        .with::<localize::Localize>()
        .with::<localize::Budgets>()
        .with::<localize::Stopping>()
        .with::<localize::Transfer>()
        .with::<features::BuyFeatures>()
        .with::<inspect::Inspect>()
        .with::<solve::Solve>()
        .with::<learn::Learn>()
        .with::<control::Control>()
        .with::<approximate::Approximate>()
        .with::<bandit::Bandit>()
        .with::<behavior::Describe>()
        .with::<behavior::FitModels>()
        .with::<behavior::Recover>()
        .with::<behavior::Simulate>()
        .with::<behavior::Thesis>()
}

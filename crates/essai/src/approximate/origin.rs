//! The models that `approximate` takes: its own test problems, and all that `solve` does.

use std::sync::Arc;

use essai_mdp::{Model, builtin};
use essai_sweep::{Inputs, Invalid, Run};
use serde::Serialize;

use super::keys::Approximate;
use crate::models::ModelSource;

/// The discount that the finite test problems come with.
const DISCOUNT: f64 = 0.9;

#[derive(Serialize)]
pub(super) enum Origin {
    MunosChain(usize),
    ChainWalk(usize),
    TsitsiklisVanRoy,
    Replacement,
    Shared(ModelSource),
}

/// A finite model, and where it came from.
pub(super) struct Finite {
    pub origin: Origin,
    pub model: Arc<Model>,
}

impl Origin {
    pub fn new(keys: &Approximate, inputs: &Inputs) -> Result<Self, Invalid> {
        let own = [
            ("munos-chain", Self::MunosChain(keys.size.unwrap_or(100))),
            ("chain-walk", Self::ChainWalk(keys.size.unwrap_or(4))),
            ("tsitsiklis-van-roy", Self::TsitsiklisVanRoy),
            ("replacement", Self::Replacement),
        ];
        let names = own.each_ref().map(|(name, _)| *name);
        let typed = keys.model.text().trim().to_lowercase().replace('_', "-");
        if let Some((_, origin)) = own.into_iter().find(|(name, _)| *name == typed) {
            return inputs.resolve(&keys.model, &names).map(|_| origin);
        }
        match ModelSource::new(inputs, &keys.model, keys.size, keys.axes) {
            Err(cause) if !keys.model.path().exists() => Err(Invalid::key(
                "model",
                format!("{cause} (this kind also has {})", names.join(", ")),
            )),
            source => source.map(Self::Shared),
        }
    }

    /// The size of a built-in problem that has one.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::MunosChain(size) | Self::ChainWalk(size) => Some(*size),
            Self::TsitsiklisVanRoy | Self::Replacement => None,
            Self::Shared(source) => source.size,
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Shared(source) if source.is_random)
    }

    pub fn draws_its_states(&self) -> bool {
        matches!(self, Self::Shared(source) if source.draws_its_states())
    }

    /// The model, unless its states are continuous.
    pub fn load(self, inputs: &Inputs, run: Option<&Run>) -> Result<Option<Finite>, Invalid> {
        let own = |build: &dyn Fn() -> _| {
            let discounted =
                || Result::and_then(build(), |model: Model| model.with_discount(DISCOUNT));
            let model = inputs.cached(&self, Model::bytes, discounted);
            model.map_err(|cause| Invalid::keys(&["size", "model"], cause))
        };
        let model = match &self {
            Self::MunosChain(size) => own(&|| builtin::munos_chain(*size)),
            Self::ChainWalk(size) => own(&|| builtin::chain_walk(*size)),
            Self::TsitsiklisVanRoy => own(&builtin::tsitsiklis_van_roy),
            Self::Replacement => return Ok(None),
            Self::Shared(source) => source.load(inputs, run),
        }?;
        Ok(Some(Finite { origin: self, model }))
    }
}

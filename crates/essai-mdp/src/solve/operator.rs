//! The solvers' Bellman operator, for use outside them.

use std::ops::ControlFlow;

use super::SolveError;
use super::bellman::Bellman;
use super::evaluation::Packed;
use super::monitor::Monitor;
use crate::model::Dynamics;

pub(crate) struct Operator<'a> {
    model: &'a Dynamics,
    discount: f64,
    bellman: Bellman,
    policy: Vec<u32>,
}

impl<'a> Operator<'a> {
    pub fn new(model: &'a Dynamics, discount: f64) -> Self {
        Self { model, discount, bellman: Bellman::new(model), policy: vec![0; model.states()] }
    }

    /// Writes `TV`. It is quickest if `values` are near those of the last call.
    pub fn apply(&mut self, values: &[f64], image: &mut [f64]) -> Result<(), SolveError> {
        let mut observer = |_| ControlFlow::Continue(());
        let monitor = &mut Monitor::new(self.model, u64::MAX, &mut observer);
        let (out, packed) = ((image, &mut self.policy[..]), &Packed::default());
        self.bellman.apply(self.model, self.discount, values, out, packed, monitor).map(drop)
    }
}

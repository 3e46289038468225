//! Problems written as expressions, and short ways to solve them.

use std::ops::ControlFlow;
use std::sync::Arc;

use essai_control::{
    Controller, Error, Formulas, Grid, GridValues, Limits, Policy, Problem, Scheme, Values, uniform,
};
use serde_json::{Value, json};

pub fn carry_on(_: f64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// `ẋ = u = ±1` on `[−1,1]` with `ρ = 1`, but for these `fields`.
pub fn formulas(fields: Value) -> Formulas {
    let mut all = json!({
        "states": ["x"], "low": ["-1"], "high": ["1"], "actions": [[-1], [1]], "drift": ["u"],
        "discount_rate": 1,
    });
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

pub fn problem(fields: Value) -> Arc<dyn Problem> {
    Arc::new(formulas(fields).compile().unwrap())
}

pub fn solve(problem: &dyn Problem, nodes: usize, scheme: Scheme) -> Result<GridValues, Error> {
    let grid = Grid::new(problem.domain(), &[nodes])?;
    Ok(uniform::solve(problem, &grid, scheme, Limits::default(), &mut carry_on)?.values)
}

pub fn suggested(problem: &dyn Problem, nodes: usize) -> Scheme {
    Scheme::suggested(problem, nodes - 1, None).unwrap()
}

pub fn controller(problem: Arc<dyn Problem>, nodes: usize, scheme: Scheme) -> Controller {
    let values = Values::Grid(solve(&*problem, nodes, scheme).unwrap());
    Controller::new(problem, Policy::Greedy { scheme, values }).unwrap()
}

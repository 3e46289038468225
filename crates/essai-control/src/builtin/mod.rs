//! Benchmark problems.

mod bang_bang;
mod horizon;
mod regulator;

use std::sync::Arc;

pub use bang_bang::{CarOnHill, CartPole, DoubleIntegrator};
pub use horizon::{DoublePendulum, Pendulum, Target};
pub use regulator::{Bump, Regulator};

use crate::{Error, Problem};

/// The names that [`named`] takes.
pub const NAMES: &[&str] = &[
    "lq-1", "lq-2", "lq-3", "lq-4", "lq-5", "lq-6", "bump-5", "di", "hill", "cart", "pend",
    "target", "dip", "am2",
];

/// The built-in problem of this name.
pub fn named(name: &str) -> Result<Arc<dyn Problem>, Error> {
    if let Some(Ok(dimension)) = name.strip_prefix("lq-").map(str::parse) {
        return Ok(Arc::new(Regulator::new(dimension)?));
    }
    Ok(match name {
        "bump-5" => Arc::new(Bump::default()),
        "di" => Arc::new(DoubleIntegrator::default()),
        "hill" => Arc::new(CarOnHill::default()),
        "cart" => Arc::new(CartPole::default()),
        "pend" => Arc::new(Pendulum::default()),
        "target" => Arc::new(Target::default()),
        "dip" => Arc::new(DoublePendulum::default()),
        "am2" => Arc::new(crate::digester::Digester::default()),
        _ => {
            let cause = format!("`{name}` is not one of {}", NAMES.join(", "));
            return Err(Error::invalid("problem", cause));
        }
    })
}

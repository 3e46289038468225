//! The AM2 equations, over plain or dual numbers. Time is in days.

use num_dual::DualNum;

/// A plain number, or one that carries its derivatives.
pub(super) trait Number: DualNum<Primitive = f64> + Copy {}

impl<T: DualNum<Primitive = f64> + Copy> Number for T {}

/// The names of the state's coordinates: two biomasses and the substrate in g/L, then fatty acids,
/// alkalinity and inorganic carbon in mmol/L.
pub const STATE_NAMES: [&str; 6] = ["x1", "x2", "s1", "s2", "z", "c"];
/// The steady state at a dilution rate of 0.4 a day, where episodes start.
pub const STEADY_STATE: [f64; 6] = [0.16991, 0.64510, 1.42, 3.4543, 50.0, 52.6035];
/// The inflow's own alkalinity, in mmol/L.
pub const INFLOW_ALKALINITY: f64 = 50.0;
/// Where the fatty acids S₂ are in the state.
pub(super) const ACIDS: usize = 3;

const INFLOW_SUBSTRATE: f64 = 5.0;
const INFLOW_ACIDS: f64 = 80.0;
/// The share of the biomass that leaves with the liquid.
const SUSPENDED: f64 = 0.5;
const METHANE_YIELD: f64 = 453.0;
const GAS_TRANSFER: f64 = 19.8;
const HENRY: f64 = 16.0;
const BICARBONATE_CONSTANT: f64 = 6.5e-7;
/// Below about this many mmol/L, a concentration in the pH is rounded off to stay positive.
const TRACE: f64 = 0.1;

/// What flows in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feed<T = f64> {
    /// The dilution rate D, per day.
    pub dilution: T,
    /// The inflow's alkalinity Zin, in mmol/L.
    pub alkalinity: T,
}

/// μ₁X₁: the growth of the acid-forming bacteria.
#[inline(always)]
fn acidogenesis<T: Number>(x: &[T]) -> T {
    x[0] * x[2] * 1.2 / (x[2] + 7.1)
}

/// μ₂X₂: the growth of the methane-forming archaea, which too much acid inhibits.
#[inline(always)]
fn methanogenesis<T: Number>(x: &[T]) -> T {
    let acids = x[ACIDS];
    x[1] * acids * 0.74 / (acids * (acids * (1.0 / 256.0) + 1.0) + 9.28)
}

#[inline(always)]
pub(super) fn methane_of<T: Number>(x: &[T]) -> T {
    methanogenesis(x) * METHANE_YIELD
}

fn dissolved_co2<T: Number>(x: &[T; 6]) -> T {
    x[5] + x[ACIDS] - x[4]
}

/// The rates of (X₁, X₂, S₁, S₂), on which alkalinity and carbon do not act.
#[inline(always)]
pub(super) fn biology<T: Number>(x: &[T], dilution: T, load: f64) -> [T; 4] {
    let (first, second) = (acidogenesis(x), methanogenesis(x));
    let washout = dilution * SUSPENDED;
    [
        first - washout * x[0],
        second - washout * x[1],
        -(dilution * (x[2] - INFLOW_SUBSTRATE * load)) - first * 42.14,
        first * 116.5 - second * 268.0 - dilution * (x[ACIDS] - INFLOW_ACIDS * load),
    ]
}

pub(super) fn rates<T: Number>(x: &[T; 6], feed: Feed<T>, load: f64) -> [T; 6] {
    let [x1, x2, s1, s2] = biology(x, feed.dilution, load);
    let co2 = dissolved_co2(x);
    let phi = co2 + HENRY + methane_of(x) / GAS_TRANSFER;
    let at_equilibrium = (phi - (phi * phi - co2 * (4.0 * HENRY)).sqrt()) * 0.5;
    let outgassing = (co2 - at_equilibrium) * GAS_TRANSFER;
    let made = acidogenesis(x) * 50.6 + methanogenesis(x) * 343.6;
    let z = feed.dilution * (feed.alkalinity - x[4]);
    [x1, x2, s1, s2, z, made - outgassing - feed.dilution * x[5]]
}

pub(super) fn ph_of<T: Number>(x: &[T; 6]) -> T {
    let positive = |amount: T| (amount + (amount * amount + TRACE * TRACE).sqrt()) * 0.5;
    -(positive(dissolved_co2(x)) / positive(x[4] - x[ACIDS]) * BICARBONATE_CONSTANT).log10()
}

/// One classical Runge-Kutta step.
#[inline(always)]
pub(super) fn runge_kutta<T: Number, const N: usize>(
    x: &[T; N],
    step: f64,
    rates: impl Fn(&[T; N]) -> [T; N],
) -> [T; N] {
    let (mut sum, mut slope) = (*x, rates(x));
    for (weight, reach) in [(1.0, 0.5), (2.0, 0.5), (2.0, 1.0)] {
        let mut probe = *x;
        for i in 0..N {
            sum[i] += slope[i] * (step * weight / 6.0);
            probe[i] += slope[i] * (step * reach);
        }
        slope = rates(&probe);
    }
    for i in 0..N {
        sum[i] += slope[i] * (step / 6.0);
    }
    sum
}

/// The state after one Runge-Kutta step of `days`, which should be at most 0.1. `load` multiplies
/// the inflow's substrate and acids.
pub fn advance(state: &[f64; 6], feed: Feed, load: f64, days: f64) -> [f64; 6] {
    runge_kutta(state, days, |x| rates(x, feed, load))
}

/// The flow of methane qM, in mmol/L a day.
pub fn methane(state: &[f64; 6]) -> f64 {
    methane_of(state)
}

/// The pH. The model defines it only while there is bicarbonate (Z > S₂) and dissolved CO₂; past
/// either limit it goes on smoothly to values that are plainly too acid or too basic.
pub fn ph(state: &[f64; 6]) -> f64 {
    ph_of(state)
}

//! Three mechanical problems without noise, whose best controls switch between extremes.

use crate::{Axis, Definition, Domain, Problem};

fn domain(axes: &[(&str, f64)], levels: &[f64], rate: f64, start: &[f64]) -> Domain {
    let axes = axes.iter().map(|&(name, reach)| Axis::new(name, -reach, reach)).collect();
    Domain { start: Some(start.to_vec()), ..Domain::new(axes, levels.iter().copied(), rate) }
}

/// `di`: bring `ẋ = v`, `v̇ = ±1` to rest at the origin in the least time `T`, for `V = e^(−T)`.
/// The square `|x|, |v| ≤ 1/8` is terminal and pays `V`; leaving `[−2,2]²` pays 0.
#[derive(Clone, Debug)]
pub struct DoubleIntegrator(Domain);

impl Default for DoubleIntegrator {
    fn default() -> Self {
        Self(domain(&[("x", 2.0), ("v", 2.0)], &[-1.0, 1.0], 1.0, &[1.0, 0.0]))
    }
}

impl Problem for DoubleIntegrator {
    fn domain(&self) -> &Domain {
        &self.0
    }

    #[inline]
    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        (f[0], f[1]) = (x[1], u[0]);
    }

    #[inline]
    fn is_terminal(&self, x: &[f64]) -> bool {
        (x[0].abs() <= 0.125) & (x[1].abs() <= 0.125)
    }

    fn exit_reward(&self, x: &[f64]) -> f64 {
        self.is_terminal(x).then(|| self.exact(x)).flatten().unwrap_or(0.0)
    }

    fn exact(&self, x: &[f64]) -> Option<f64> {
        let (x, v) = (x[0], x[1]);
        let side = if x + v * v.abs() / 2.0 > 0.0 { 1.0 } else { -1.0 };
        Some((-side * v - 2.0 * (side * x + v * v / 2.0).max(0.0).sqrt()).exp())
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("di".into()))
    }
}

/// `hill`: the car on the hill of Ernst, Geurts and Wehenkel (2005), too weak to climb without a
/// run-up. Passing `p = 1` with `|v| ≤ 3` pays 1, and any other exit −1.
#[derive(Clone, Debug)]
pub struct CarOnHill(Domain);

impl Default for CarOnHill {
    fn default() -> Self {
        Self(domain(&[("p", 1.0), ("v", 3.0)], &[-4.0, 4.0], 0.5, &[-0.5, 0.0]))
    }
}

impl Problem for CarOnHill {
    fn domain(&self) -> &Domain {
        &self.0
    }

    #[inline]
    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        let (p, v) = (x[0], x[1]);
        // The height is p² + p on the left, and p / √(1 + 5p²) on the right.
        let (slope, bend) = if p < 0.0 {
            (2.0 * p + 1.0, 2.0)
        } else {
            let inverse = 1.0 / (1.0 + 5.0 * p * p);
            let slope = inverse * inverse.sqrt();
            (slope, -15.0 * p * slope * inverse)
        };
        (f[0], f[1]) = (v, (u[0] - 9.81 * slope - v * v * slope * bend) / (1.0 + slope * slope));
    }

    fn exit_reward(&self, x: &[f64]) -> f64 {
        if x[0] > 1.0 && x[1].abs() <= 3.0 { 1.0 } else { -1.0 }
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("hill".into()))
    }
}

/// `cart`: the cart-pole of Barto, Sutton and Anderson (1983), without friction. The reward is 1
/// with the pole upright in the middle of the track, and less elsewhere.
#[derive(Clone, Debug)]
pub struct CartPole(Domain);

impl Default for CartPole {
    fn default() -> Self {
        let axes = [("x", 2.4), ("v", 4.0), ("theta", 0.6), ("omega", 4.0)];
        Self(domain(&axes, &[-10.0, 0.0, 10.0], 0.5, &[1.0, 0.0, 0.2, 0.0]))
    }
}

impl Problem for CartPole {
    fn domain(&self) -> &Domain {
        &self.0
    }

    #[inline]
    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        let ((sin, cos), omega) = (x[2].sin_cos(), x[3]);
        let push = (u[0] + 0.05 * omega * omega * sin) / 1.1;
        let spin = (9.8 * sin - push * cos) / (0.5 * (4.0 / 3.0 - 0.1 * cos * cos / 1.1));
        f.copy_from_slice(&[x[1], push - 0.05 * spin * cos / 1.1, omega, spin]);
    }

    #[inline]
    fn reward(&self, x: &[f64], _: &[f64]) -> f64 {
        1.0 - 0.5 * (x[0] / 2.4).powi(2) - 0.5 * (x[2] / 0.6).powi(2)
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("cart".into()))
    }
}

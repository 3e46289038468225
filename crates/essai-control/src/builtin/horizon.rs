//! Three deterministic problems with a fixed horizon, for the pathwise gradient. Their boxes are
//! wide enough that a sensible policy never meets them.

use std::f64::consts::FRAC_PI_2;

use nalgebra::{Matrix3, Vector3};

use crate::gradient::{Family, Policy};
use crate::{Axis, Definition, Domain, Problem};

fn domain(axes: &[(&str, f64)], levels: &[f64], start: &[f64], horizon: f64) -> Domain {
    let axes = axes.iter().map(|&(name, reach)| Axis::new(name, -reach, reach)).collect();
    let plain = Domain::new(axes, levels.iter().copied(), 0.0);
    Domain { start: Some(start.to_vec()), horizon: Some(horizon), ..plain }
}

fn squared_norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x * x).sum()
}

/// `pend`: `θ̈ = −sin θ − 0.2 θ̇ + u` with `u = ±1`, from `(1, 0)`. At time 2 it pays `−θ² − θ̇²`.
#[derive(Clone, Debug)]
pub struct Pendulum(Domain);

impl Default for Pendulum {
    fn default() -> Self {
        Self(domain(&[("theta", 6.0), ("omega", 6.0)], &[-1.0, 1.0], &[1.0, 0.0], 2.0))
    }
}

impl Pendulum {
    /// The softmax policy at which the estimators are compared.
    pub fn first_policy() -> Policy {
        Policy::new(Family::Softmax, vec![0.0, 0.0, 0.0, 0.0, 0.3, 0.0, -0.5, -0.4])
    }
}

impl Problem for Pendulum {
    fn domain(&self) -> &Domain {
        &self.0
    }

    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        (f[0], f[1]) = (x[1], u[0] - x[0].sin() - 0.2 * x[1]);
    }

    fn exit_reward(&self, x: &[f64]) -> f64 {
        -squared_norm(x)
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("pend".into()))
    }
}

/// `target`: a hand `h` moves at unit speed along either axis of a plane, and pulls a mass `p` by a
/// spring: `p̈ = h − p`. All start at 0, and time 10 pays `−|h|² − |p − (2,2)|² − |ṗ|²`.
#[derive(Clone, Debug)]
pub struct Target(Domain);

impl Default for Target {
    fn default() -> Self {
        let axes = [("hx", 12.), ("hy", 12.), ("px", 24.), ("py", 24.), ("vx", 12.), ("vy", 12.)];
        Self(Domain {
            controls: vec!["ux".into(), "uy".into()],
            actions: [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]].map(Vec::from).into(),
            ..domain(&axes, &[], &[0.0; 6], 10.0)
        })
    }
}

impl Problem for Target {
    fn domain(&self) -> &Domain {
        &self.0
    }

    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        f.copy_from_slice(&[u[0], u[1], x[4], x[5], x[0] - x[2], x[1] - x[3]]);
    }

    fn exit_reward(&self, x: &[f64]) -> f64 {
        -squared_norm(&[x[0], x[1], x[2] - 2.0, x[3] - 2.0, x[4], x[5]])
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("target".into()))
    }
}

/// `dip`: two uniform rods (0.5 kg and 0.5 m, then 0.75 kg and 0.75 m) stand on a cart of 1.5 kg
/// that a force `u` pushes. Both start 0.05 rad from the vertical, and `r = −|x|² − u²` for 5 s.
#[derive(Clone, Debug)]
pub struct DoublePendulum(Domain);

impl Default for DoublePendulum {
    fn default() -> Self {
        let axes = [
            ("y", 10.0),
            ("v", 20.0),
            ("theta1", FRAC_PI_2),
            ("omega1", 50.0),
            ("theta2", FRAC_PI_2),
            ("omega2", 50.0),
        ];
        Self(domain(&axes, &[-20.0, 0.0, 20.0], &[0.0, 0.0, 0.05, 0.0, 0.05, 0.0], 5.0))
    }
}

impl DoublePendulum {
    /// The size of each gain, which scales its learning rate.
    pub const GAIN_SCALES: [f64; 6] = [10.0, 20.0, 350.0, 10.0, 480.0, 75.0];

    /// Gains that keep the rods up, at nearly twice the least cost.
    pub fn first_policy() -> Policy {
        let family = Family::Gaussian { spread: 1.0, offset: false };
        Policy::new(family, vec![-10.0, -20.0, 351.0, 4.0, -481.0, -75.0])
    }
}

impl Problem for DoublePendulum {
    fn domain(&self) -> &Domain {
        &self.0
    }

    fn drift(&self, x: &[f64], u: &[f64], f: &mut [f64]) {
        const GRAVITY: f64 = 9.81;
        // The total mass, the first moments of the rods' angles, and their second moments.
        let (a, b, c, d, e, k) = (2.75, 0.5, 0.28125, 11.0 / 48.0, 0.140625, 0.140625);
        let ((sin1, cos1), (sin2, cos2)) = (x[2].sin_cos(), x[4].sin_cos());
        let (sin, cos) = (sin1 * cos2 - cos1 * sin2, cos1 * cos2 + sin1 * sin2);
        let (spin1, spin2) = (x[3] * x[3], x[5] * x[5]);
        let mass = Matrix3::from([
            [a, b * cos1, c * cos2],
            [b * cos1, d, e * cos],
            [c * cos2, e * cos, k],
        ]);
        let force = Vector3::new(
            u[0] + b * spin1 * sin1 + c * spin2 * sin2,
            b * GRAVITY * sin1 - e * spin2 * sin,
            c * GRAVITY * sin2 + e * spin1 * sin,
        );
        let pull = mass.try_inverse().map_or(Vector3::repeat(f64::NAN), |inverse| inverse * force);
        f.copy_from_slice(&[x[1], pull[0], x[3], pull[1], x[5], pull[2]]);
    }

    fn reward(&self, x: &[f64], u: &[f64]) -> f64 {
        -squared_norm(x) - u[0] * u[0]
    }

    fn definition(&self) -> Option<Definition> {
        Some(Definition::BuiltIn("dip".into()))
    }
}

use serde::{Deserialize, Serialize};

use crate::world::{Pose, Readings, World};

/// The map `x → (x − shift) × scale`, applied to a reading before a network sees it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// Subtracted first.
    pub shift: f32,
    /// Then multiplied.
    pub scale: f32,
}

impl Scaling {
    /// Leaves readings as they are.
    pub const NONE: Self = Self { shift: 0.0, scale: 1.0 };

    /// Centres the readings of `action`: bits become ±0.5, and other values get mean 0 and
    /// standard deviation 0.5 over every heading of `poses`.
    pub fn centring(world: &World, action: usize, poses: &[Pose]) -> Self {
        let Readings::Reals(values) = &world.readings[action] else {
            return Self { shift: 0.5, scale: 1.0 };
        };
        let size = world.repertoire().headings as usize * world.repertoire().actions[action].width;
        if size * poses.len() == 0 {
            return Self::NONE;
        }
        let all = || poses.iter().flat_map(|pose| &values[pose.spot as usize * size..][..size]);
        let count = (size * poses.len()) as f64;
        let mean = all().map(|&x| f64::from(x)).sum::<f64>() / count;
        let variance = all().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / count;
        let scale = (0.5 / variance.sqrt()) as f32;
        Self { shift: mean as f32, scale: if scale.is_finite() { scale } else { 1.0 } }
    }

    /// Writes the scaled `reading` to `out`.
    #[inline]
    pub fn apply<X: Copy + Into<f32>>(self, reading: &[X], out: &mut [f32]) {
        for (out, &x) in out.iter_mut().zip(reading) {
            *out = (x.into() - self.shift) * self.scale;
        }
    }
}

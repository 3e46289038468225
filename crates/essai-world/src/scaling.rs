use essai_simd::prelude::*;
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

    /// One scaling for each value that `action` reads, for values in different units. It gives
    /// mean 0 and standard deviation 0.5 over the `poses` where the action is not missing, and
    /// turns a value that never varies there into 0.
    pub fn standardising(world: &World, action: usize, poses: &[Pose]) -> Vec<Self> {
        let width = world.repertoire().actions[action].width;
        let (mut reading, mut first) = (vec![0.0; width], Vec::new());
        let (mut count, mut sums) = (0.0, vec![[0.0; 2]; width]);
        for &pose in poses.iter().filter(|&&pose| !world.is_missing(pose, action)) {
            world.read(pose, action, Self::NONE, &mut reading);
            if first.is_empty() {
                first.clone_from(&reading);
            }
            // Measured from the first reading, so that a large mean does not swamp the variance.
            for (([sum, squares], &x), &origin) in sums.iter_mut().zip(&reading).zip(&first) {
                let offset = f64::from(x) - f64::from(origin);
                (*sum, *squares) = (*sum + offset, *squares + offset * offset);
            }
            count += 1.0;
        }
        first.resize(width, 0.0);
        let scaling = |([sum, squares], origin): ([f64; 2], f32)| {
            let mean = sum / f64::max(count, 1.0);
            let scale = (0.5 / (squares / count - mean * mean).sqrt()) as f32;
            let shift = (f64::from(origin) + mean) as f32;
            Self { shift, scale: if scale.is_finite() { scale } else { 0.0 } }
        };
        sums.into_iter().zip(first).map(scaling).collect()
    }

    /// Writes the scaled `reading` to `out`.
    #[inline(always)]
    pub fn apply(self, reading: &[f32], out: &mut [f32]) {
        out.iter_mut().zip(reading).for_each(|(out, &x)| *out = self.of(x));
    }

    #[inline(always)]
    pub(crate) fn apply_to_bits<S: Simd>(self, simd: S, words: &[u16], out: &mut [f32]) {
        let (lanes, off, on) = (S::f32s::LEN, self.of(0.0), self.of(1.0));
        let Some(last) = out.len().checked_sub(lanes) else {
            return (0..)
                .zip(out)
                .for_each(|(k, out)| *out = [off, on][usize::from(words[0] >> k & 1)]);
        };
        // The last vector overlaps the one before.
        for at in (0..out.len().div_ceil(lanes)).map(|v| last.min(v * lanes)) {
            let [low, high] = [at, at + lanes - 1].map(|bit| u64::from(words[bit / 16]));
            let is_on = S::mask32s::from_bitmask(simd, (high << 16 | low) >> (at % 16));
            let values = is_on.select(S::f32s::splat(simd, on), S::f32s::splat(simd, off));
            values.store_slice(&mut out[at..at + lanes]);
        }
    }

    /// One value, scaled.
    #[inline(always)]
    pub fn of(self, x: f32) -> f32 {
        (x - self.shift) * self.scale
    }
}

use std::f64::consts::PI;

use essai_simd::{Adam, Real, dispatch, level, prelude::*};

use crate::gradients::Gradients;
use crate::lanes::{lanes, load, splat, store};
use crate::matrix::Matrix;
use crate::params::{Block, Params};

/// Plain gradient descent or AdamW, with optional clipping.
#[derive(Clone, Debug)]
pub struct Optimizer<T> {
    adam: Option<AdamW<T>>,
    rate_factors: Vec<f64>,
    max_norm: Option<f64>,
}

#[derive(Clone, Debug)]
struct AdamW<T> {
    /// Running means of the gradient and of its square, by block.
    moments: Vec<[Matrix<T>; 2]>,
    weight_decay: f64,
    steps: u32,
}

impl<T: Real> Optimizer<T> {
    /// `w ← w − rate g`.
    pub fn sgd(params: &Params<T>) -> Self {
        let learns = |block| f64::from(!params.statistics.contains(&block));
        Self { adam: None, rate_factors: params.blocks().map(learns).collect(), max_norm: None }
    }

    /// `w ← w − rate (m̂ / (√v̂ + ε) + weight_decay w)`, where `m̂` and `v̂` are the running means of
    /// `g` and `g²`, corrected for their start at zero (β₁ = 0.9, β₂ = 0.999, ε = 10⁻⁸).
    ///
    /// Loshchilov and Hutter, *Decoupled weight decay regularization*, 2019.
    pub fn adamw(params: &Params<T>, weight_decay: f64) -> Self {
        let zeros = |(rows, cols)| [Matrix::zeros(rows, cols), Matrix::zeros(rows, cols)];
        let moments = params.values.iter().map(Matrix::shape).map(zeros).collect();
        Self { adam: Some(AdamW { moments, weight_decay, steps: 0 }), ..Self::sgd(params) }
    }

    /// Scales down any gradient whose norm over all blocks exceeds `max_norm`.
    pub fn clip(&mut self, max_norm: f64) {
        self.max_norm = Some(max_norm);
    }

    /// Makes one block learn at `factor` times the rate of the others.
    pub fn scale_rate(&mut self, block: Block, factor: f64) {
        self.rate_factors[block.0] = factor;
    }

    /// Updates the weights, and clears `gradients` for the next batch.
    pub fn step(&mut self, params: &mut Params<T>, gradients: &mut Gradients<T>, rate: f64) {
        let shrink = self.max_norm.map_or(1.0, |max| (max / gradients.norm()).min(1.0));
        let rule = self.adam.as_mut().map(|adam| {
            adam.steps = adam.steps.saturating_add(1);
            Adam::step(adam.steps)
        });
        let blocks = params.values.iter_mut().zip(gradients.drain());
        dispatch!(level(), simd => {
            for (block, (weights, gradient)) in blocks.enumerate() {
                let (w, g) = (weights.view_mut().data, gradient.view_mut().data);
                let rate = rate * self.rate_factors[block];
                match self.adam.as_mut().zip(rule) {
                    Some((adam, rule)) => adam.update(simd, rule, block, [w, g], rate, shrink),
                    None => descend(simd, w, g, rate * shrink),
                }
            }
        });
    }
}

#[inline(always)]
fn descend<S: Simd, T: Real>(simd: S, weights: &mut [T], gradient: &mut [T], rate: f64) {
    let lanes = lanes::<S, T>();
    for (w, g) in weights.chunks_exact_mut(lanes).zip(gradient.chunks_exact_mut(lanes)) {
        store::<S, T>(w, 0, load(simd, g, 0).mul_add(T::from_f64(-rate), load(simd, w, 0)));
        store::<S, T>(g, 0, splat(simd, T::ZERO));
    }
}

impl<T: Real> AdamW<T> {
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        rule: Adam,
        block: usize,
        [weights, gradient]: [&mut [T]; 2],
        rate: f64,
        shrink: f64,
    ) {
        let real = T::from_f64;
        let keep = real(1.0 - rate * self.weight_decay);
        let [means, squares] = self.moments[block].each_mut().map(|m| m.view_mut().data);
        for at in (0..weights.len()).step_by(lanes::<S, T>()) {
            let g = load(simd, gradient, at) * real(shrink);
            let mut moments = [load(simd, means, at), load(simd, squares, at)];
            let change = rule.change(rate, g, &mut moments);
            store::<S, T>(weights, at, load(simd, weights, at).mul_sub(keep, change));
            store::<S, T>(means, at, moments[0]);
            store::<S, T>(squares, at, moments[1]);
            store::<S, T>(gradient, at, splat(simd, T::ZERO));
        }
    }
}

/// The share of the peak rate to use at `step` (from 0) of `steps`: it rises in a line to 1 over
/// `warmup` steps, then falls to 0 along half a cosine.
pub fn warmup_cosine(step: u64, warmup: u64, steps: u64) -> f64 {
    if step < warmup {
        return (step + 1) as f64 / warmup as f64;
    }
    let elapsed = (step - warmup) as f64 / steps.saturating_sub(warmup).max(1) as f64;
    0.5 + 0.5 * (PI * elapsed.min(1.0)).cos()
}

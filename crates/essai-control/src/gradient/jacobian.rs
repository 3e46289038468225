//! A running least-squares estimate of ∇ₓf from observed moves.

use nalgebra::{Cholesky, DMatrix, DVector};

/// Only keeps a singular covariance solvable: a large ridge would bias the gradient.
const RIDGE: f64 = 1e-9;

/// What the ridge is a share of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ridge {
    /// The mean variance of the inputs.
    Trace,
    /// Each input's own variance, for inputs of unlike scales.
    Diagonal,
}

/// The regression of velocities on inputs, with centred sums that forget.
#[derive(Clone, Debug)]
pub(super) struct Regression {
    forgetting: f64,
    weight: f64,
    input_mean: Vec<f64>,
    velocity_mean: Vec<f64>,
    /// The latest input less the mean before it.
    offset: DVector<f64>,
    /// `C`: inputs by inputs.
    covariance: DMatrix<f64>,
    /// `D'`: inputs by velocities.
    cross: DMatrix<f64>,
    factor: Option<DMatrix<f64>>,
}

impl Regression {
    pub fn new(inputs: usize, velocities: usize, forgetting: f64) -> Self {
        Self {
            forgetting,
            weight: 0.0,
            input_mean: vec![0.0; inputs],
            velocity_mean: vec![0.0; velocities],
            offset: DVector::zeros(inputs),
            covariance: DMatrix::zeros(inputs, inputs),
            cross: DMatrix::zeros(inputs, velocities),
            factor: None,
        }
    }

    pub fn observe(&mut self, input: &[f64], velocity: &[f64]) {
        let kept = self.forgetting * self.weight;
        self.weight = kept + 1.0;
        let (share, forgetting) = (1.0 / self.weight, self.forgetting);
        let offset = self.offset.as_mut_slice();
        for ((p, mean), x) in offset.iter_mut().zip(&mut self.input_mean).zip(input) {
            *p = x - *mean;
            *mean += share * *p;
        }
        let add = |column: &mut [f64], q: f64| {
            let scale = kept * share * q;
            column
                .iter_mut()
                .zip(&*offset)
                .for_each(|(sum, p)| *sum = forgetting * *sum + scale * p);
        };
        let columns = self.covariance.as_mut_slice().chunks_exact_mut(input.len());
        columns.zip(&*offset).for_each(|(column, &p)| add(column, p));
        let columns = self.cross.as_mut_slice().chunks_exact_mut(input.len());
        for ((column, mean), y) in columns.zip(&mut self.velocity_mean).zip(velocity) {
            add(column, y - *mean);
            *mean += share * (y - *mean);
        }
    }

    /// Sets column `i` of `slopes` to the gradient of velocity `i`; zero while nothing has varied.
    pub fn solve(&mut self, ridge: Ridge, slopes: &mut DMatrix<f64>) {
        let inputs = self.offset.len();
        let mut factor = self.factor.take().unwrap_or_else(|| DMatrix::zeros(inputs, inputs));
        factor.as_mut_slice().copy_from_slice(self.covariance.as_slice());
        let mean_variance = factor.trace() / inputs as f64;
        for variance in factor.as_mut_slice().iter_mut().step_by(inputs + 1) {
            let own = matches!(ridge, Ridge::Diagonal) && *variance > 0.0;
            *variance += RIDGE * if own { *variance } else { mean_variance };
        }
        match Cholesky::new(factor) {
            Some(cholesky) => {
                slopes.as_mut_slice().copy_from_slice(self.cross.as_slice());
                cholesky.solve_mut(slopes);
                self.factor = Some(cholesky.unpack_dirty());
            }
            None => slopes.fill(0.0),
        }
    }
}

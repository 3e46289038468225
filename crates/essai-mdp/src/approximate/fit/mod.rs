//! Linear fits: the w that minimises a loss of the residuals `y − Φw`.

mod cholesky;
mod interior;
mod power;

use nalgebra::DMatrix;

pub(super) use cholesky::Cholesky;

use super::design::{Design, mix, orthonormalise};
use super::error::{Error, require};
use super::vector::{add_scaled, combine, largest, update};
use super::{Distribution, Norm};

/// Dense features that overlap more than this are made orthonormal before any fit.
const WELL_SEPARATED: f64 = 1e-2;
/// A sparse feature is dependent if the others leave this share of its squared length.
const DEPENDENT: f64 = 1e-10;

/// What a fit minimises over its residuals r.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// `Σ μ r²`.
    Squared,
    /// `Σ μ |r|`.
    Absolute,
    /// `Σ μ max(0, |r| − ε)`, as in support vector regression.
    Insensitive(f64),
    /// `Σ μ |r|^p`, for any p from 1 to ∞.
    Power(f64),
    /// `max |r|` over every point, whatever its weight.
    Minimax,
}

impl From<Norm> for Loss {
    /// The loss whose fit is best in this norm.
    fn from(norm: Norm) -> Self {
        match norm.p() {
            1.0 => Self::Absolute,
            2.0 => Self::Squared,
            // K^(1/p) is then so near 1 that the two fits are as good as f64 can tell.
            1e9.. => Self::Minimax,
            p => Self::Power(p),
        }
    }
}

impl Loss {
    /// The same loss in its simplest form, if it is valid.
    pub(super) fn checked(self) -> Result<Self, Error> {
        match self {
            Self::Power(p) => Norm::new(p).map(Self::from),
            Self::Insensitive(width) => {
                let valid = width >= 0.0 && width.is_finite();
                require(valid, "the insensitivity", "finite and not negative", width).map(|()| self)
            }
            _ => Ok(self),
        }
    }

    /// A measure of `residuals` that rises and falls with the loss.
    pub(super) fn measure(self, residuals: &[f64], mu: &Distribution) -> Result<f64, Error> {
        Ok(match self {
            Self::Squared => Norm::L2.of(residuals, mu),
            Self::Absolute => Norm::L1.of(residuals, mu),
            Self::Insensitive(width) => excess(residuals, mu.weights(), width),
            Self::Power(p) => Norm::new(p)?.of(residuals, mu),
            Self::Minimax => largest(residuals),
        })
    }
}

/// `Σ μ max(0, |r| − width)`.
fn excess(residuals: &[f64], weights: &[f64], width: f64) -> f64 {
    residuals.iter().zip(weights).map(|(r, weight)| weight * (r.abs() - width).max(0.0)).sum()
}

/// Features and weights, factored once for any number of fits.
#[derive(Clone, Debug)]
pub(super) struct Fitter {
    /// The features as given, or an orthonormal basis of their span.
    pub design: Design,
    /// Takes weights of that basis to weights of the given features.
    transform: Option<DMatrix<f64>>,
    mu: Distribution,
    factor: Cholesky,
    loss: Loss,
}

impl Fitter {
    /// `loss` must be [`Loss::checked`].
    pub fn new(mut design: Design, mu: &Distribution, loss: Loss) -> Result<Self, Error> {
        let mu = match loss {
            Loss::Minimax => Distribution::uniform(design.points()),
            _ => mu.clone(),
        };
        let factor_of = |design: &Design| match design.gram(mu.weights()) {
            gram if !largest(gram.as_slice()).is_finite() => Err(Error::Overflow),
            gram => Ok(Cholesky::new(gram, vec![true; design.features()], DEPENDENT)),
        };
        let (mut factor, mut transform) = (factor_of(&design)?, None);
        if matches!(design, Design::Chebyshev { .. }) && factor.least_pivot < WELL_SEPARATED / 10.0
        {
            // Their Gram matrix is good only to a rounding of its largest entry, which is 1.
            design = design.written_out().into_owned();
            factor = factor_of(&design)?;
        }
        if let Design::Dense(matrix) = &mut design
            && factor.least_share < WELL_SEPARATED
        {
            transform = Some(orthonormalise(matrix, mu.weights()));
            factor = factor_of(&design)?;
        }
        Ok(Self { design, transform, mu, factor, loss })
    }

    /// Which features do not depend on earlier ones, where the weights are positive.
    pub fn kept(&self) -> &[bool] {
        &self.factor.kept
    }

    pub fn rank(&self) -> usize {
        self.kept().iter().filter(|&&kept| kept).count()
    }

    /// The best weights of [`Self::design`].
    pub fn fit(&self, targets: &[f64]) -> Vec<f64> {
        let mut residuals = vec![0.0; targets.len()];
        combine(&mut residuals, targets, self.mu.weights(), |y, weight| y * weight);
        let mut weights = self.factor.solve(self.design.transposed_times(&residuals));
        if self.loss == Loss::Squared {
            return weights;
        }
        // The other losses correct the least-squares fit, on residuals scaled to at most 1.
        self.design.times(&weights, &mut residuals);
        update(&mut residuals, targets, |fitted, y| y - fitted);
        let scale = largest(&residuals);
        let width = if let Loss::Insensitive(width) = self.loss { width } else { 0.0 };
        if scale > width + 4.0 * f64::EPSILON * largest(targets) {
            residuals.iter_mut().for_each(|residual| *residual /= scale);
            let correction = match self.loss {
                Loss::Power(p) => power::fit(self, &residuals, p),
                Loss::Insensitive(_) if width > 0.0 => {
                    interior::fit::<3>(self, &residuals, width / scale)
                }
                _ => interior::fit::<2>(self, &residuals, 0.0),
            };
            add_scaled(&mut weights, scale, &correction);
        }
        weights
    }

    /// Turns weights of [`Self::design`] into weights of the features as given.
    pub fn as_given(&self, weights: &[f64]) -> Vec<f64> {
        let mut given = weights.to_vec();
        if let Some(transform) = &self.transform {
            mix(transform.as_slice(), weights.len(), weights, &mut given);
        }
        given
    }

    /// Factors a Newton system over the independent features.
    fn newton(&self, matrix: DMatrix<f64>) -> Cholesky {
        Cholesky::new(matrix, self.kept().to_vec(), 1e-15)
    }
}

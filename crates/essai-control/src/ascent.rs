//! Rules that turn a noisy gradient into a step uphill.

const MEAN_MEMORY: f64 = 0.9;
const SQUARE_MEMORY: f64 = 0.999;

/// Adam (Kingma and Ba, 2015), with a rate for each parameter.
#[derive(Clone, Debug)]
pub(crate) struct Adam {
    /// Running means of the gradient and of its square.
    moments: Vec<(f64, f64)>,
    steps: i32,
}

impl Adam {
    pub fn new(parameters: usize) -> Self {
        Self { moments: vec![(0.0, 0.0); parameters], steps: 0 }
    }

    pub fn step(&mut self, parameters: &mut [f64], gradient: &[f64], rate: impl Fn(usize) -> f64) {
        self.steps = self.steps.saturating_add(1);
        let [first, second] = [MEAN_MEMORY, SQUARE_MEMORY].map(|beta| 1.0 - beta.powi(self.steps));
        for (i, (mean, square)) in self.moments.iter_mut().enumerate() {
            *mean += (1.0 - MEAN_MEMORY) * (gradient[i] - *mean);
            *square += (1.0 - SQUARE_MEMORY) * (gradient[i] * gradient[i] - *square);
            parameters[i] += rate(i) * (*mean / first) / ((*square / second).sqrt() + 1e-8);
        }
    }
}

/// `α += length · g / |g|`.
pub(crate) fn normalised_step(parameters: &mut [f64], gradient: &[f64], length: f64) {
    let norm = gradient.iter().map(|g| g * g).sum::<f64>().sqrt();
    if norm > 0.0 {
        parameters.iter_mut().zip(gradient).for_each(|(alpha, g)| *alpha += length * g / norm);
    }
}

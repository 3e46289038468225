//! Could this experiment find the truth, if the truth were one of the models?

use rand::Rng;

use crate::{Candidates, Error, Likelihood, stats};

/// One parameter's true and recovered values, a pair for each simulated subject.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recovered {
    /// The index of the model among the candidates.
    pub model: usize,
    /// The parameter's [label](crate::Free::label).
    pub parameter: String,
    /// The values that made the choices.
    pub truth: Vec<f64>,
    /// The values that were fitted to them.
    pub found: Vec<f64>,
}

impl Recovered {
    /// Pearson's correlation; NaN if either side is constant.
    pub fn correlation(&self) -> f64 {
        stats::correlation(&self.truth, &self.found)
    }

    /// Spearman's correlation, which a few wild estimates do not sway.
    pub fn rank_correlation(&self) -> f64 {
        stats::correlation(&stats::ranks(&self.truth), &stats::ranks(&self.found))
    }

    /// The median of the recovered value less the true one.
    pub fn bias(&self) -> f64 {
        stats::median(self.found.iter().zip(&self.truth).map(|(found, truth)| found - truth))
    }
}

/// Parameter recovery and model recovery.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// Every parameter of every model.
    pub parameters: Vec<Recovered>,
    /// `confusion[a][b]`: the share of subjects simulated by model `a` whose lowest BIC is `b`'s.
    pub confusion: Vec<Vec<f64>>,
}

impl Candidates<'_> {
    /// Lets each model play the subjects' trials `repeats` times, and fits every model to each play.
    ///
    /// `truths` holds each model's parameter vector for each subject, usually the fitted ones.
    /// `progress` hears the number of fits done, of `models² × repeats`, and cancels on false.
    pub fn recover<G: Rng + ?Sized>(
        &self,
        truths: &[Vec<Vec<f64>>],
        repeats: usize,
        starts: Option<usize>,
        rng: &mut G,
        mut progress: impl FnMut(usize) -> bool,
    ) -> Result<Recovery, Error> {
        let models = self.likelihoods.len();
        if truths.len() != models || repeats == 0 {
            return Err(Error::setting(
                "truths",
                "needs parameters for each model, and a repeat or more",
            ));
        }
        let mut recovery =
            Recovery { parameters: Vec::new(), confusion: vec![vec![0.0; models]; models] };
        let mut done = 0;
        for (model, (source, truth)) in self.likelihoods.iter().zip(truths).enumerate() {
            let blank = |free: &crate::Free| Recovered {
                model,
                parameter: free.label(),
                truth: Vec::new(),
                found: Vec::new(),
            };
            let mut recovered: Vec<Recovered> = source.free.iter().map(blank).collect();
            for _ in 0..repeats {
                let (data, mut fits) = (source.simulate(truth, rng)?, Vec::new());
                for rival in &self.likelihoods {
                    let likelihood = Likelihood::new(&rival.model, &data, &rival.constraints)?;
                    fits.push(likelihood.fit(starts, rng, |_| progress(done))?);
                    done += 1;
                }
                for (subject, truth) in truth.iter().enumerate() {
                    let bic = |model: &usize| fits[*model].subjects[subject].bic();
                    let winner = (0..models).min_by(|a, b| bic(a).total_cmp(&bic(b))).unwrap_or(0);
                    recovery.confusion[model][winner] += 1.0;
                    let estimates = fits[model].subjects[subject].estimates.iter().zip(truth);
                    for (own, (estimate, &value)) in
                        recovered.iter_mut().zip(estimates).filter(|(_, pair)| pair.0.observed)
                    {
                        own.truth.push(value);
                        own.found.push(estimate.value);
                    }
                }
            }
            recovery.confusion[model]
                .iter_mut()
                .for_each(|count| *count /= (truth.len() * repeats) as f64);
            recovery.parameters.extend(recovered);
        }
        Ok(recovery)
    }
}

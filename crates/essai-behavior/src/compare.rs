//! Which of several models do the subjects follow?

use statrs::function::gamma::{digamma, gamma_lr, ln_gamma};

use crate::{Constraints, Dataset, Error, Fit, Likelihood, Model};

/// Different models, compiled for one dataset.
#[non_exhaustive]
pub struct Candidates<'a> {
    /// The models, each once, in the order given.
    pub likelihoods: Vec<Likelihood<'a>>,
    /// The name of each model that was left out, and of the earlier one that it equals.
    pub duplicates: Vec<(String, String)>,
}

impl<'a> Candidates<'a> {
    /// Compiles `models`, of which identical ones count once: twins would split their evidence.
    ///
    /// A constraint applies to each model that has the parameter, and some model must have it.
    pub fn new(
        models: &[Model],
        data: &'a Dataset,
        constraints: &Constraints,
    ) -> Result<Self, Error> {
        let mut set = Self { likelihoods: Vec::new(), duplicates: Vec::new() };
        let mut known = std::collections::BTreeSet::new();
        for model in models {
            let likelihood = Likelihood::new(model, data, constraints)?;
            known.extend(likelihood.parameter_names().iter().cloned());
            match set.likelihoods.iter().find(|other| other.is_same_model(&likelihood)) {
                Some(twin) => {
                    set.duplicates.push((model.name().to_owned(), twin.model.name().to_owned()))
                }
                None => set.likelihoods.push(likelihood),
            }
        }
        if let Some(name) = constraints.names().find(|name| !known.contains(*name)) {
            let known: Vec<_> = known.into_iter().collect();
            let cause = format!("is in none of the models, which have: {}", known.join(", "));
            return Err(Error::Parameter { name: name.clone(), cause });
        }
        if models.is_empty() { Err(Error::setting("model", "names no model")) } else { Ok(set) }
    }
}

/// Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014).
///
/// Each subject follows one model, drawn with frequencies that have a flat Dirichlet prior.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// The expected share of subjects who follow each model.
    pub frequency: Vec<f64>,
    /// The probability that each model is the most frequent, *if* frequencies differ.
    pub exceedance: Vec<f64>,
    /// The probability that all models are equally frequent: the Bayesian omnibus risk.
    pub omnibus_risk: f64,
    /// The exceedance probabilities, protected against that risk. Report these.
    pub protected: Vec<f64>,
}

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = values.clone().fold(f64::NEG_INFINITY, f64::max);
    top + values.map(|value| (value - top).exp()).sum::<f64>().ln()
}

impl Selection {
    /// Selects among fits to the same subjects, with `-BIC / 2` as the log evidence.
    pub fn by_bic(fits: &[&Fit]) -> Result<Self, Error> {
        let evidence =
            |fit: &&Fit| fit.subjects.iter().map(|subject| -subject.bic() / 2.0).collect();
        Self::new(&fits.iter().map(evidence).collect::<Vec<_>>())
    }

    /// Selects from each model's log evidence for each subject.
    pub fn new(evidence: &[Vec<f64>]) -> Result<Self, Error> {
        let (models, subjects) = (evidence.len(), evidence.first().map_or(0, Vec::len));
        if subjects == 0
            || evidence
                .iter()
                .any(|own| own.len() != subjects || !own.iter().sum::<f64>().is_finite())
        {
            return Err(Error::setting(
                "evidence",
                "needs a finite number for each model and subject",
            ));
        }
        let (mut counts, mut free_energy) = (vec![1.0; models], 0.0);
        for _ in 0..10_000 {
            let whole = digamma(counts.iter().sum());
            let expected_logs: Vec<f64> =
                counts.iter().map(|&count| digamma(count) - whole).collect();
            let mut next = vec![1.0; models];
            // The subjects' terms, less the Dirichlet's divergence from its prior.
            free_energy = ln_gamma(models as f64) - ln_gamma(counts.iter().sum())
                + counts
                    .iter()
                    .zip(&expected_logs)
                    .map(|(&count, log)| ln_gamma(count) - (count - 1.0) * log)
                    .sum::<f64>();
            for subject in 0..subjects {
                let joint =
                    evidence.iter().zip(&expected_logs).map(|(own, log)| own[subject] + log);
                let total = log_sum_exp(joint.clone());
                next.iter_mut()
                    .zip(joint)
                    .for_each(|(count, joint)| *count += (joint - total).exp());
                free_energy += total;
            }
            let settled = next.iter().zip(&counts).all(|(a, b)| (a - b).abs() < 1e-8);
            counts = next;
            if settled {
                break;
            }
        }
        let if_equal = |subject: usize| {
            log_sum_exp(evidence.iter().map(|own| own[subject])) - (models as f64).ln()
        };
        let omnibus_risk =
            1.0 / (1.0 + (free_energy - (0..subjects).map(if_equal).sum::<f64>()).exp());
        let exceedance = exceedance(&counts);
        Ok(Self {
            frequency: counts.iter().map(|count| count / (models + subjects) as f64).collect(),
            protected: exceedance
                .iter()
                .map(|p| p * (1.0 - omnibus_risk) + omnibus_risk / models as f64)
                .collect(),
            exceedance,
            omnibus_risk,
        })
    }
}

/// The probability that each share of a Dirichlet is the largest.
///
/// Shares are in proportion to independent gamma variables, so it is one integral over the largest.
fn exceedance(counts: &[f64]) -> Vec<f64> {
    const NODES: usize = 2000;
    // On a square-root scale every gamma has a deviation near one half.
    let centre = counts.iter().fold(0.0, |top: f64, &count| top.max(count)).sqrt();
    let (low, high) = ((centre - 5.0).max(0.0), centre + 5.0);
    let mut chances = vec![0.0; counts.len()];
    for node in 0..NODES {
        let root = low + (high - low) * (node as f64 + 0.5) / NODES as f64;
        let x = root * root;
        let below: Vec<f64> = counts.iter().map(|&count| gamma_lr(count, x)).collect();
        for (at, (chance, &count)) in chances.iter_mut().zip(counts).enumerate() {
            let others: f64 = below
                .iter()
                .enumerate()
                .filter(|&(other, _)| other != at)
                .map(|(_, p)| p)
                .product();
            *chance += root * ((count - 1.0) * x.ln() - x - ln_gamma(count)).exp() * others;
        }
    }
    let total: f64 = chances.iter().sum();
    chances.iter().map(|chance| chance / total).collect()
}

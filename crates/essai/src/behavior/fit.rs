//! The `fit` kind: fits models to choices, compares them and checks the best.

use std::time::Instant;

use essai_behavior::{
    Curves, Dataset, Fit, Holdout, Likelihood, Payoffs, Sampling, Selection, stats,
};
use essai_sweep::{Bars, Experiment, Failure, Inputs, Invalid, Lines, Metric, Outcome, Run, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::estimate::{Estimates, Fitted, Method};
use super::modelling::Modelling;
use super::reading::{Loaded, Reading};
use super::{cells, curves, tables};
use crate::bandit::task::settle;

/// What a comparison holds out, in a second fit, if the user does not say.
const USUAL_HOLDOUT: f64 = 0.25;
/// About how many simulated trials go into the check's curves.
const CHECK_TRIALS: usize = 1_000_000;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct FitModels {
    #[serde(flatten)]
    reading: Reading,
    #[serde(flatten)]
    modelling: Modelling,
    /// The share of each subject's trials, the last ones, to keep out of the fit and predict. If
    /// not given, all trials are fitted, and a comparison is fitted again with 0.25; 0 skips that.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    holdout: Option<f64>,
    /// Hold out this session and all later ones instead.
    holdout_from_session: Option<f64>,
    /// How to estimate the parameters.
    method: Method,
    /// The chains of `nuts`; 4 if not given.
    #[schemars(range(min = 2, max = 64))]
    chains: Option<usize>,
    /// The draws of each chain that tune the sampler; 500 if not given.
    #[schemars(range(min = 20, max = 100_000))]
    warmup: Option<usize>,
    /// The draws of each chain that are kept; 1,000 if not given.
    #[schemars(range(min = 20, max = 100_000))]
    draws: Option<usize>,
    /// The sampler's acceptance rate, 0.9 if not given. Raise it if there are divergences.
    #[schemars(range(min = 0.5, max = 0.999))]
    target_accept: Option<f64>,
}

/// The one way of holding trials out that two keys ask for.
pub fn holdout(share: Option<f64>, session: Option<f64>) -> Result<Holdout, Invalid> {
    match (share.filter(|&share| share > 0.0), session) {
        (Some(_), Some(_)) => Err(Invalid::keys(
            &["holdout", "holdout_from_session"],
            "give `holdout` or `holdout_from_session`, not both",
        )),
        (Some(share), None) => Ok(Holdout::Last(share)),
        (None, session) => Ok(session.map_or(Holdout::None, Holdout::FromSession)),
    }
}

impl FitModels {
    fn load(&self, inputs: &Inputs) -> Result<Loaded, Invalid> {
        self.reading.load(inputs, self.modelling.by.as_deref())
    }

    fn prepare(&self, loaded: &Loaded) -> Result<Dataset, Invalid> {
        loaded.prepare(self.modelling.design(holdout(self.holdout, self.holdout_from_session)?))
    }

    fn sampling(&self) -> Sampling {
        let usual = Sampling::default();
        Sampling {
            chains: self.chains.unwrap_or(usual.chains),
            warmup: self.warmup.unwrap_or(usual.warmup),
            draws: self.draws.unwrap_or(usual.draws),
            target_accept: self.target_accept.unwrap_or(usual.target_accept),
        }
    }

    /// Fits every model, as the part of the run from `first` that takes `share` of it.
    fn fit_all(
        &self,
        likelihoods: &[Likelihood<'_>],
        run: &Run,
        first: f64,
        share: f64,
    ) -> Result<Vec<Fitted>, Failure> {
        let how = (self.method, self.sampling(), self.modelling.starts);
        let fit = |(at, likelihood)| {
            let overall = |done: f64| first + share * (at as f64 + done) / likelihoods.len() as f64;
            Fitted::new(likelihood, how, run, |done| run.checkpoint(overall(done)).is_ok())
        };
        likelihoods.iter().enumerate().map(fit).collect()
    }

    /// Each model's held-out score from a second fit, if the trials allow one.
    fn refit(
        &self,
        loaded: &Loaded,
        run: &Run,
        outcome: &mut Outcome,
    ) -> Result<Vec<Option<f64>>, Failure> {
        let Ok(data) = loaded.prepare(self.modelling.design(Holdout::Last(USUAL_HOLDOUT))) else {
            outcome.note("There are too few free trials to hold any out.");
            return Ok(Vec::new());
        };
        outcome
            .note("Held-out scores come from a second fit, without each subject's last quarter.");
        let fitted =
            self.fit_all(&self.modelling.candidates(&data)?.likelihoods, run, 0.55, 0.45)?;
        Ok(fitted.iter().map(|model| model.fit().holdout_nll_per_trial()).collect())
    }

    /// Simulated against real curves, and the regressors.
    fn check_model(
        &self,
        likelihood: &Likelihood<'_>,
        fit: &Fit,
        run: &Run,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let (data, values, rule) = (likelihood.data(), fit.values(), self.reading.win_shift());
        let repeats = (CHECK_TRIALS / data.trials().count()).clamp(1, 100);
        let simulated =
            likelihood.simulated_curves(&values, repeats, rule, &mut run.rng("check"))?;
        curves::note_wins(data, outcome);
        outcome.note(format!(
            "In the curves, the model plays each subject's trials {repeats} time(s), {}.",
            match Payoffs::of(data.trials()) {
                Payoffs::Recorded => "for the recorded payoffs",
                Payoffs::ByBest => "for rewards drawn from those of best and of other options",
                _ => "for the rewards that the subject got from each option on nearby trials",
            }
        ));
        curves::add(
            &[("observed", &Curves::observed(data, rule)), ("simulated", &simulated)],
            outcome,
        );

        let regressors = likelihood.regressors(&values)?;
        for name in regressors.names().iter().filter_map(|name| name.strip_prefix("current_")) {
            let curves = regressors.curves(data, &format!("current_{name}")).unwrap_or_default();
            let figure = Lines::new(format!("{name} within a block"), curves::X_LABEL, name);
            outcome.figure(
                curves.iter().fold(figure, |figure, curve| figure.with(curves::series(curve, ""))),
            );
        }
        if run.wants_tables() {
            outcome.table(tables::regressors(data.trials(), &regressors));
        }
        Ok(())
    }
}

/// The table and figures that rank the models.
fn compare(
    models: &[Fitted],
    held_out: &[Option<f64>],
    outcome: &mut Outcome,
) -> Result<(), Failure> {
    let selection =
        Selection::by_bic(&models.iter().map(|model| &model.alone).collect::<Vec<_>>())?;
    let held_out = |at: usize| held_out.get(at).copied().flatten().unwrap_or(f64::NAN);
    let mut order: Vec<usize> = (0..models.len()).collect();
    order.sort_by(|&a, &b| models[a].bic().total_cmp(&models[b].bic()));
    let column = |figure: &dyn Fn(usize) -> f64| cells(&order, |&at| figure(at));
    let table = Table::new("models")
        .column("model", cells(&order, |&at| models[at].name.clone()))
        .column("parameters", cells(&order, |&at| models[at].alone.free.len()))
        .column("nll", column(&|at| models[at].fit().nll()))
        .column("holdout_nll_per_trial", column(&held_out))
        .column("aic", column(&|at| models[at].aic()))
        .column("bic", column(&|at| models[at].bic()))
        .column("frequency", column(&|at| selection.frequency[at]))
        .column(
            "protected_exceedance",
            column(&|at| (selection.protected[at] * 1e6).round() / 1e6),
        );
    outcome.table(table.shown("Models, by BIC"));
    outcome
        .metric("protected_exceedance", selection.protected[order[0]])
        .metric("omnibus_risk", selection.omnibus_risk);

    let bars = |title, label, figure: &dyn Fn(usize) -> f64| {
        Bars::new(title, label, order.iter().map(|&at| (&*models[at].name, figure(at))))
    };
    let mut verdict = format!(
        "The lowest BIC is that of {}, which the other figures describe.",
        models[order[0]].name
    );
    if let Some(&best) = order
        .iter()
        .filter(|&&at| !held_out(at).is_nan())
        .min_by(|&&a, &&b| held_out(a).total_cmp(&held_out(b)))
    {
        verdict += &format!(" {} predicts the held-out trials best.", models[best].name);
        outcome.figure(bars("Held-out likelihood", "nats a trial (lower is better)", &held_out));
    }
    outcome.note(verdict);
    outcome
        .figure(bars("BIC", "above the lowest", &|at| models[at].bic() - models[order[0]].bic()));
    outcome.figure(
        bars("Protected exceedance", "probability of being the most frequent", &|at| {
            selection.protected[at]
        })
        .percent(),
    );
    Ok(())
}

/// The metrics, warnings and tables of one model's estimates.
fn describe(model: &Fitted, data: &Dataset, outcome: &mut Outcome) {
    let fit = model.fit();
    let on_bound = fit
        .subjects
        .iter()
        .filter(|subject| subject.estimates.iter().any(|own| own.on_bound))
        .count();
    outcome.metric("subjects_on_bound", on_bound as f64);
    let unsettled = model.alone.subjects.iter().filter(|subject| !subject.converged).count();
    if unsettled > 0 {
        outcome.note(format!("The search for {unsettled} subject(s) was still creeping when it was stopped: see `converged`."));
    }
    if let Estimates::Sampled(posterior) = &model.estimates {
        let (worst, divergences) = (posterior.worst, posterior.divergences);
        outcome
            .metric("r_hat", worst.r_hat)
            .metric("ess", worst.effective_size)
            .metric("divergences", divergences as f64);
        if worst.r_hat > 1.01 || worst.effective_size < 400.0 || divergences > 0 {
            outcome.note(
                "Take care: a posterior is trusted with R-hat below 1.01, an effective size above 400 and no \
                 divergence. Raise `draws` for the first two, and `target_accept` for the last.",
            );
        }
    }
    for (at, free) in fit.free.iter().enumerate() {
        outcome.metric(
            format!("median_{}", free.label()),
            stats::median(tables::observed(fit, at).map(|own| own.value)),
        );
    }
    let own = (!fit.free.is_empty()).then(|| tables::parameters(model));
    for table in [own, tables::population(model), tables::contrasts(data.trials(), model)]
        .into_iter()
        .flatten()
    {
        outcome.table(table);
    }
    let places: Vec<usize> = (0..fit.free.len()).collect();
    for levels in places
        .chunk_by(|&a, &b| fit.free[a].name() == fit.free[b].name())
        .filter(|_| fit.subjects.len() > 1)
    {
        let name = fit.free[levels[0]].name();
        let figure = Lines::new(format!("Estimates of {name}"), "percentile of subjects", name);
        outcome.figure(
            levels.iter().fold(figure, |figure, &at| figure.with(tables::distribution(fit, at))),
        );
    }
}

impl Experiment for FitModels {
    const NAME: &str = "fit";
    const ABOUT: &str = "Fit learning models to a table of choices, and compare them";
    const INPUT: Option<&str> = Some("data");
    const STARTER: &str = r#"
        params = { data = "simulated-rats", holdout = 0.25 }
        grid = { model = ["q-softmax", "q-forget", "q-forget+kernel"] }
    "#;

    fn metrics() -> Vec<Metric> {
        vec![
            Metric::lower(
                "holdout_nll_per_trial",
                "The negative log-likelihood of a held-out trial, in nats",
            )
            .headline()
            .picks_best(),
            Metric::lower(
                "nll",
                "The negative log-likelihood of all fitted trials, without any prior",
            )
            .headline(),
            Metric::lower("nll_per_trial", "The same, for one trial"),
            Metric::lower("aic", "Akaike's criterion, summed over subjects"),
            Metric::lower("bic", "Schwarz's criterion, summed over subjects")
                .headline()
                .picks_best(),
            Metric::higher(
                "protected_exceedance",
                "The probability that this model is the most frequent",
            )
            .percent(),
            Metric::new("omnibus_risk", "The probability that all models are equally frequent")
                .percent(),
            Metric::new("subjects", "The subjects"),
            Metric::new("trials", "The trials that are scored in the fit"),
            Metric::new("holdout_trials", "The trials that are scored as held out"),
            Metric::new("missed_trials", "Trials with no choice or no reward"),
            Metric::new("reward_scale", "The factor on every reward"),
            Metric::lower("subjects_on_bound", "Subjects with an estimate on a bound"),
            Metric::new("median_*", "A parameter's median over subjects"),
            Metric::lower("r_hat", "The highest R-hat of any parameter"),
            Metric::higher("ess", "The lowest effective sample size of any parameter"),
            Metric::lower("divergences", "Draws whose trajectory diverged"),
            Metric::lower("fit_seconds", "The time to prepare the trials and fit the models"),
        ]
    }

    fn check(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        self.modelling.settle()?;
        let (sampled, usual) = (self.method == Method::Nuts, Sampling::default());
        settle(&mut self.chains, sampled, usual.chains);
        settle(&mut self.warmup, sampled, usual.warmup);
        settle(&mut self.draws, sampled, usual.draws);
        settle(&mut self.target_accept, sampled, usual.target_accept);
        let loaded = self.load(inputs)?;
        let data = self.prepare(&loaded)?;
        let candidates = self.modelling.candidates(&data).map_err(|error| loaded.blame(error))?;
        let hierarchical = candidates.likelihoods.iter().filter(|_| self.method != Method::Ml);
        hierarchical
            .map(Likelihood::suits_hierarchy)
            .find_map(Result::err)
            .map_or(Ok(()), |error| Err(Invalid::key("method", error)))
    }

    fn cost(&self, inputs: &Inputs) -> f64 {
        let trials = self.load(inputs).map_or(0, |loaded| loaded.trials.count());
        let sizes = self.modelling.model.iter().map(|name| (1 + name.matches('+').count()).pow(2));
        (trials * sizes.sum::<usize>()) as f64 * [1e-6, 2e-6, 5e-4][self.method as usize]
    }

    fn run(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure> {
        let (loaded, start) = (self.load(inputs)?, Instant::now());
        let (data, mut outcome) = (self.prepare(&loaded)?, loaded.outcome());
        let candidates = self.modelling.candidates(&data)?;
        self.modelling.explain(&data, &candidates, &mut outcome);
        let several = candidates.likelihoods.len() > 1;
        let twice = several && self.holdout.is_none() && self.holdout_from_session.is_none();
        let models =
            self.fit_all(&candidates.likelihoods, run, 0.0, if twice { 0.55 } else { 1.0 })?;
        let held_out = match twice {
            true => self.refit(&loaded, run, &mut outcome)?,
            false => models.iter().map(|model| model.fit().holdout_nll_per_trial()).collect(),
        };
        outcome.timing("fit_seconds", start.elapsed().as_secs_f64());

        // By BIC, so that held-out trials take no part in the choice.
        let best = (0..models.len())
            .min_by(|&a, &b| models[a].bic().total_cmp(&models[b].bic()))
            .unwrap_or(0);
        let (model, trials) = (&models[best], data.trials());
        outcome
            .metric("nll", model.fit().nll())
            .metric("nll_per_trial", model.fit().nll() / data.fitted_count() as f64);
        if let Some(&Some(score)) = held_out.get(best) {
            outcome.metric("holdout_nll_per_trial", score);
        }
        outcome.metric("aic", model.aic()).metric("bic", model.bic());
        outcome
            .metric("subjects", trials.subjects().len() as f64)
            .metric("trials", data.fitted_count() as f64);
        if data.held_out_count() > 0 {
            outcome.metric("holdout_trials", data.held_out_count() as f64);
        }
        outcome
            .metric("missed_trials", trials.missed() as f64)
            .metric("reward_scale", data.reward_scale());
        if several {
            compare(&models, &held_out, &mut outcome)?;
        }
        describe(model, &data, &mut outcome);
        if run.wants_tables() || run.wants_figures() {
            outcome.table(tables::subjects(trials, &models));
            self.check_model(&candidates.likelihoods[best], model.fit(), run, &mut outcome)?;
        }
        Ok(outcome)
    }
}

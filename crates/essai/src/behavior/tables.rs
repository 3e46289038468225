//! The tables of a fit.

use essai_behavior::{Estimate, Fit, Regressors, Trials, stats};
use essai_sweep::table::Column;
use essai_sweep::{Series, Table};

use super::cells;
use super::estimate::{Estimates, Fitted};

fn coded(labels: &[String], codes: impl Iterator<Item = u32>) -> Column {
    Column::Coded { labels: labels.to_vec(), codes: codes.collect() }
}

/// Adds the subject of each row, and their group if there are any.
pub fn who(table: Table, trials: &Trials, rows: impl Iterator<Item = usize> + Clone) -> Table {
    let names: Vec<String> = trials.subjects().iter().map(|subject| subject.name.clone()).collect();
    let table = table.column("subject", coded(&names, rows.clone().map(|subject| subject as u32)));
    match trials.groups() {
        [] => table,
        groups => table.column(
            "group",
            coded(groups, rows.map(|subject| trials.subjects()[subject].group as u32)),
        ),
    }
}

/// A table with a row for each valid trial, saying which it is.
pub fn trial_rows(name: &str, trials: &Trials) -> Table {
    let subjects = trials.subjects();
    let records = || subjects.iter().flat_map(|subject| &subject.records);
    let owners =
        (0..subjects.len()).flat_map(|at| std::iter::repeat_n(at, subjects[at].records.len()));
    let mut table = who(Table::new(name), trials, owners);
    type Code = fn(&essai_behavior::Record) -> u32;
    let labelled: [(_, _, Code); 5] = [
        ("session", trials.sessions(), |record| record.session),
        ("block", trials.blocks(), |record| record.block),
        ("condition", trials.conditions(), |record| record.condition),
        ("level", trials.levels(), |record| record.level),
        ("stimulus", trials.stimuli(), |record| record.stimulus),
    ];
    for (name, labels, code) in labelled.into_iter().filter(|column| !column.1.is_empty()) {
        table = table.column(name, coded(labels, records().map(code)));
    }
    table = table
        .column("trial", cells(records(), |record| record.index + 1))
        .column("choice", coded(trials.arms(), records().map(|record| record.choice.into())))
        .column("reward", cells(records(), |record| record.reward));
    if records().any(|record| record.best.is_some()) {
        table = table.column(
            "best",
            coded(trials.arms(), records().map(|record| record.best.map_or(u32::MAX, u32::from))),
        );
    }
    table
}

pub fn regressors(trials: &Trials, regressors: &Regressors) -> Table {
    let lines =
        cells(trials.subjects().iter().flat_map(|subject| &subject.records), |record| record.line);
    let columns = regressors.names().iter().enumerate();
    columns.fold(trial_rows("regressors", trials).column("line", lines), |table, (at, name)| {
        table.column(name, cells(regressors.subjects().flatten(), |row| row[at]))
    })
}

/// A row for each model and subject.
pub fn subjects(trials: &Trials, models: &[Fitted]) -> Table {
    let count = trials.subjects().len();
    let rows: Vec<(&Fitted, usize)> =
        models.iter().flat_map(|model| (0..count).map(move |at| (model, at))).collect();
    let own = |figure: fn(&essai_behavior::SubjectFit) -> f64| {
        cells(&rows, |&(model, at)| figure(&model.fit().subjects[at]))
    };
    let mut table = who(Table::new("subjects"), trials, rows.iter().map(|row| row.1))
        .column("model", cells(&rows, |row| row.0.name.clone()))
        .column("trials", cells(&rows, |&(model, at)| model.fit().subjects[at].trials))
        .column("nll", own(|subject| subject.nll))
        .column("aic", cells(&rows, |&(model, at)| model.alone.subjects[at].aic()))
        .column("bic", cells(&rows, |&(model, at)| model.alone.subjects[at].bic()));
    if models[0].fit().holdout_nll_per_trial().is_some() {
        table = table
            .column(
                "holdout_trials",
                cells(&rows, |&(model, at)| model.fit().subjects[at].holdout_trials),
            )
            .column("holdout_nll", own(|subject| subject.holdout_nll));
    }
    let labels: Vec<Vec<String>> = models
        .iter()
        .map(|model| model.alone.free.iter().map(|free| free.label()).collect())
        .collect();
    let mut seen = std::collections::HashSet::new();
    for label in labels.iter().flatten().filter(|label| seen.insert(*label)) {
        let column = |figure: fn(&Estimate) -> Option<f64>| {
            let each = models.iter().zip(&labels).flat_map(|(model, labels)| {
                let place = labels.iter().position(|own| own == label);
                model
                    .fit()
                    .subjects
                    .iter()
                    .map(move |subject| place.map(|at| subject.estimates[at]))
            });
            cells(each, |estimate| {
                estimate.filter(|own| own.observed).and_then(|own| figure(&own)).unwrap_or(f64::NAN)
            })
        };
        table = table
            .column(label, column(|own| Some(own.value)))
            .column(format!("{label}_se"), column(|own| own.error));
    }
    let on_bound = |&(model, at): &(&Fitted, usize)| {
        let flagged = model
            .alone
            .free
            .iter()
            .zip(&model.fit().subjects[at].estimates)
            .filter(|pair| pair.1.on_bound);
        flagged.map(|pair| pair.0.label()).collect::<Vec<_>>().join(" ")
    };
    table
        .column("on_bound", cells(&rows, on_bound))
        .column("converged", cells(&rows, |&(model, at)| model.alone.subjects[at].converged))
}

/// The estimates of one parameter, from the subjects who have it.
pub fn observed(fit: &Fit, at: usize) -> impl Iterator<Item = Estimate> {
    fit.subjects
        .iter()
        .map(move |subject| subject.estimates[at])
        .filter(|estimate| estimate.observed)
}

/// How each parameter of one model is spread over subjects.
pub fn parameters(model: &Fitted) -> Table {
    let (fit, rows) = (model.fit(), 0..model.alone.free.len());
    let quantile = |level| {
        cells(rows.clone(), |at| {
            stats::quantiles(observed(fit, at).map(|own| own.value).collect(), [level])[0]
        })
    };
    Table::new("parameters")
        .column("parameter", cells(&fit.free, |free| free.label()))
        .column("median", quantile(0.5))
        .column("lower_quartile", quantile(0.25))
        .column("upper_quartile", quantile(0.75))
        .column(
            "median_se",
            cells(rows.clone(), |at| stats::median(observed(fit, at).filter_map(|own| own.error))),
        )
        .column(
            "on_bound",
            cells(rows.clone(), |at| observed(fit, at).filter(|own| own.on_bound).count()),
        )
        .shown(format!("Subjects' estimates in {}", model.name))
}

/// The share of subjects at or below each estimate of one parameter.
pub fn distribution(fit: &Fit, at: usize) -> Series {
    let mut values: Vec<f64> = observed(fit, at).map(|own| own.value).collect();
    values.sort_by(f64::total_cmp);
    let shares = (1..=values.len()).map(|rank| 100.0 * rank as f64 / values.len() as f64);
    let name = fit.free[at].level().map(|_| fit.free[at].label());
    Series::new(name.unwrap_or_default(), shares.zip(values.clone()))
}

/// What a hierarchical method says of the population.
pub fn population(model: &Fitted) -> Option<Table> {
    let table = Table::new("population");
    let table = match &model.estimates {
        Estimates::Alone => return None,
        Estimates::Empirical(fit, population) => table
            .column("parameter", cells(&fit.free, |free| free.label()))
            .column("median", cells(&population.percentiles, |own| own[1]))
            .column("percentile_2.5", cells(&population.percentiles, |own| own[0]))
            .column("percentile_97.5", cells(&population.percentiles, |own| own[2])),
        Estimates::Sampled(posterior) => {
            let rows = &posterior.population;
            table
                .column("parameter", cells(rows, |row| row.parameter.clone()))
                .column("quantity", cells(rows, |row| row.kind.to_owned()))
                .column("group", cells(rows, |row| row.group.clone().unwrap_or_default()))
                .column("mean", cells(rows, |row| row.mean))
                .column("low", cells(rows, |row| row.interval.0))
                .column("high", cells(rows, |row| row.interval.1))
                .column("r_hat", cells(rows, |row| row.mixing.r_hat))
                .column("ess", cells(rows, |row| row.mixing.effective_size))
        }
    };
    Some(table.shown(format!("The population in {}", model.name)))
}

pub fn contrasts(trials: &Trials, model: &Fitted) -> Option<Table> {
    let rows = &model.contrasts(trials);
    let table = Table::new("contrasts")
        .column("parameter", cells(rows, |row| row.parameter.clone()))
        .column(
            "between",
            cells(rows, |row| if row.within_subjects { "levels" } else { "groups" }.to_owned()),
        )
        .column("from", cells(rows, |row| row.from.clone()))
        .column("to", cells(rows, |row| row.to.clone()))
        .column("at", cells(rows, |row| row.at.clone().unwrap_or_default()))
        .column("difference", cells(rows, |row| row.difference))
        .column("low", cells(rows, |row| row.interval.0))
        .column("high", cells(rows, |row| row.interval.1))
        .column("p", cells(rows, |row| row.p.unwrap_or(f64::NAN)));
    (!rows.is_empty())
        .then(|| table.shown(format!("Contrasts in {}, with 95% intervals", model.name)))
}

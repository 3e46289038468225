//! What the agent is up against: the same network on the same features for every row.

use essai_localizer::essai_world::Split;
use essai_localizer::{Agent, Error, Form, Settings, bundle, greedy_subset, train};
use essai_sweep::{Inputs, Outcome, Run};

use super::outputs::list;
use super::table::Loaded;

pub(super) fn score(
    outcome: &mut Outcome,
    loaded: &Loaded,
    split: &Split,
    settings: &Settings,
    agent: &Agent,
    inputs: &Inputs,
    run: &Run,
) -> Result<(), Error> {
    let (world, repertoire) = (&loaded.features.world, agent.repertoire());
    let mut allowance = settings.clone();
    if settings.stops() {
        let spent = || agent.evaluate(world, &split.validation).map(|test| test.mean_cost());
        let mean = settings.mean_budget.map_or_else(spent, Ok)?.max(repertoire.cheapest_reading());
        allowance.hard_budget = Some(mean.min(settings.hard_budget.unwrap_or(mean)));
    }
    let subset = greedy_subset(world, split, &allowance, &mut run.rng("subset"))?;
    let names = subset.iter().map(|&action| repertoire.actions[action].name.clone());
    list(outcome, "The best fixed subset", names);

    let Settings { hidden, epochs, noise, .. } = *settings;
    let recipe = Settings::table(split.train.len());
    let plain = Settings { budget: 1, form: Form::Exact, hidden, epochs, noise, ..recipe };
    for (name, actions) in [("subset", subset), ("all", (0..repertoire.actions.len()).collect())] {
        let accuracy = || {
            let (bundled, rng) = (bundle(world, split, &actions)?, &mut run.rng("baseline"));
            let training = train(&bundled, split, &plain, rng, |_| !run.is_cancelled())?;
            training.agent.evaluate(&bundled, &split.test).map(|test| test.accuracy())
        };
        let key = (loaded.identity, &actions, format!("{plain:?}"), run.seed());
        let cost = actions.iter().map(|&action| repertoire.actions[action].cost).sum();
        outcome
            .metric(format!("{name}_accuracy"), *inputs.cached(key, |_| 8, accuracy)?)
            .metric(format!("{name}_cost"), cost);
    }
    Ok(())
}

//! Models and policies as delimited tables.

use std::io::Read;

use essai_table::{Column, Row, Table};

use crate::{Builder, Labels, Model, ModelError, Policy, SUM_TOLERANCE};

const STATE: &[&str] = &["state", "s", "from", "from_state", "state_from", "current_state"];
const ACTION: &[&str] = &["action", "a"];
const NEXT: &[&str] =
    &["next_state", "next", "to", "to_state", "state_to", "s_next", "s_prime", "sp", "successor"];
const PROBABILITY: &[&str] = &["probability", "prob", "p"];
const REWARD: &[&str] = &["reward", "r"];
const COST: &[&str] = &["cost"];
pub(super) const TERMINAL: &[&str] = &["terminal", "terminated", "done", "is_terminal"];

fn name<'a>(row: &Row<'a>, column: Column) -> Result<&'a str, essai_table::Error> {
    match row.text(column)? {
        "" => Err(row.error(column, "is empty")),
        name => Ok(name),
    }
}

/// A number, or a fraction such as `1/3`.
fn probability(row: &Row, column: Column) -> Result<f64, essai_table::Error> {
    let fraction = || {
        let (above, below) = row.text(column).ok()?.split_once('/')?;
        Some(above.trim().parse::<u64>().ok()? as f64 / below.trim().parse::<u64>().ok()? as f64)
    };
    match row.number(column).or_else(|error| fraction().ok_or(error))? {
        p if (0.0..=1.0 + SUM_TOLERANCE).contains(&p) => Ok(p),
        _ => Err(row.error(column, "is not a probability")),
    }
}

/// Reads a table with one row for each transition.
///
/// Its columns, in any order, are `state`, `action`, `next_state`, `probability`, either `reward`
/// or `cost`, and optionally `terminal`. A terminal transition pays its reward and ends the
/// episode, whatever its next state. Repeated rows add up. See [`essai_table`] for the ways in
/// which the table may be saved, and [`Builder`] for the order of the states.
pub fn table(source: impl Read) -> Result<Model, ModelError> {
    let known = [STATE, ACTION, NEXT, PROBABILITY, REWARD, COST, TERMINAL].concat();
    let mut table = Table::new(source, &known)?;
    let [state, action, next, chance] =
        [STATE, ACTION, NEXT, PROBABILITY].map(|c| table.require(c));
    let (state, action, next, chance) = (state?, action?, next?, chance?);
    let (payoff, terminal) = (table.require(&[REWARD, COST].concat())?, table.find(TERMINAL)?);
    let costs = table.find(COST)?.is_some();
    let used = [state, action, next, chance, payoff, terminal.unwrap_or(state)];
    let unused: Vec<String> = (table.columns().iter().enumerate())
        .filter(|(at, name)| !name.is_empty() && !used.contains(&Column(*at)))
        .map(|(_, name)| format!("`{name}`"))
        .collect();
    let mut builder = Builder::new();
    while let Some(row) = table.next_row()? {
        let ends = match terminal {
            Some(column) => !row.text(column)?.is_empty() && row.flag(column)?,
            None => false,
        };
        let line = u32::try_from(row.line()).unwrap_or(0);
        let (state, action) = (name(&row, state)?, name(&row, action)?);
        let next = if ends { None } else { Some(name(&row, next)?) };
        builder.add(line, state, action, next, probability(&row, chance)?, row.number(payoff)?);
        builder.check_size().map_err(|error| error.at(row.line()))?;
    }
    let mut model = builder.build()?;
    if !unused.is_empty() {
        model.notes.push(format!("Columns that were not used: {}.", unused.join(", ")));
    }
    Ok(if costs { model.with_costs() } else { model })
}

/// Reads a policy for `model` from a table with the columns `state`, `action` and, if the policy
/// is random, `probability`. Other columns are ignored, so a table of solved values will do.
pub fn policy(source: impl Read, model: &Model) -> Result<Policy, ModelError> {
    let mut table = Table::new(source, &[STATE, ACTION, PROBABILITY].concat())?;
    let (state, action) = (table.require(STATE)?, table.require(ACTION)?);
    let chance = table.find(PROBABILITY)?;
    let (mut entries, mut seen) = (Vec::new(), vec![false; model.states().count()]);
    while let Some(row) = table.next_row()? {
        let index = |labels: &Labels, column| {
            labels.find(name(&row, column)?).ok_or_else(|| row.error(column, "is not in the model"))
        };
        let (x, a) = (index(model.states(), state)?, index(model.actions(), action)?);
        let p = chance.map_or(Ok(1.0), |column| probability(&row, column))?;
        if p > 0.0 && model.choice(x, a).is_none() {
            return Err(row.error(action, "is not offered in this state").into());
        }
        if std::mem::replace(&mut seen[x], true) && chance.is_none() {
            return Err(row
                .error(state, "comes twice, and there is no `probability` column")
                .into());
        }
        entries.push((x, a, p));
    }
    Ok(Policy::random(entries))
}

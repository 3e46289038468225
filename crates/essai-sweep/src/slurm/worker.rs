//! The process that does a task's runs, and tells its task of each before it starts.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::job::{Job, RunId};
use crate::plan::{Planner, checker};
use crate::{Error, Event, Plan, Record, Registry, Session, Store, Sweep};

/// Sets a worker's messages apart from what its runs print.
const MARK: &str = "\u{1e}essai ";

/// A line of a worker's stdout.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    Started(RunId),
    GaveUp(String),
    Printed(String),
}

impl Message {
    pub fn read(line: &str) -> Self {
        let own = line.split_once(MARK).and_then(|(_, json)| serde_json::from_str(json).ok());
        own.unwrap_or_else(|| Self::Printed(line.to_owned()))
    }

    fn send(&self) {
        let json = serde_json::to_string(self).expect("a message has a JSON form");
        // With its task gone, nobody would stop this process at the time limit.
        if io::stdout().write_all(format!("{MARK}{json}\n").as_bytes()).is_err() {
            std::process::exit(1);
        }
    }
}

/// Does the runs that this process's task lists on its stdin.
pub fn worker(registry: &Registry) -> Result<(), Error> {
    work(registry).inspect_err(|error| Message::GaveUp(error.to_string()).send())
}

fn work(registry: &Registry) -> Result<(), Error> {
    let asked = serde_json::from_reader(io::stdin().lock());
    let asked: HashSet<RunId> = asked.map_err(|it| Error::io("stdin".as_ref())(it.into()))?;
    let (job, index) = Job::current()?;
    let (frozen, mut store) = (job.frozen()?, Store::open(job.results())?);
    store.tag = job.tag(index);
    let mut work = job.work(&frozen, index)?;
    for each in &mut work {
        each.seeds.retain(|&seed| asked.contains(&(each.setting, seed)));
    }
    work.retain(|each| !each.seeds.is_empty());

    let config = Arc::new(frozen.thaw(registry)?);
    let session = Session::new(Some(frozen.threads))?;
    let builds = [Session::build()?];
    let checker = checker(&config, &session, &builds);

    // An identity covers the build, every key and the content of every input.
    let (mut planner, mut missing) = (Planner::resume(Plan::of_config(&config, &[])?), Vec::new());
    let (changed, mut accepted) = (OnceLock::new(), 0);
    let check = |at: usize| Ok((&work[at], checker.of_config(&config, work[at].point.clone())));
    session.in_order(work.len(), check, |(work, checked)| match checked {
        Ok(prepared) if prepared.ids == [work.setting] => {
            missing.extend(work.seeds.iter().map(|&seed| (accepted, seed)));
            accepted += 1;
            planner.push(prepared)
        }
        other => {
            let why = changed.get_or_init(|| frozen.changed_input()).clone();
            let why = why.or(other.err().map(|error| error.to_string()));
            let why = why.as_deref().unwrap_or("its setting is not what was submitted");
            work.runs().try_for_each(|(id, seed)| store.append(Record::failed(id, seed, why), &[]))
        }
    })?;

    let sweep = Sweep::of_runs(planner.into_part(), Arc::new(store), missing);
    let herald = |setting, seed| Message::Started((setting, seed)).send();
    let ended = session.run_with_herald(&[sweep], herald, |event| {
        if let Event::Failed { run, reason } = event {
            Message::Printed(format!("{run} failed: {reason}")).send();
        }
        ControlFlow::Continue(())
    });
    ended.map(drop)
}

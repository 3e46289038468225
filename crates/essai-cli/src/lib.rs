//! The `essai` command line, over any registry of experiment kinds.
//!
//! A program that hands its own [`Registry`] to [`main`] gets `sweep`, `status`, `report`, `new`
//! and a subcommand for each kind. `examples/darts.rs` is a whole one.

mod arguments;
mod console;
mod single;
mod stored;
mod sweep;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::ArgMatches;
use essai_sweep::{Error, Registry};

/// Why a command did not succeed: what to say, and the exit status.
#[derive(Debug)]
struct Exit {
    status: u8,
    message: String,
}

impl Exit {
    /// A run failed, or its result could not be stored.
    fn failed(message: impl ToString) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// Bad usage, config or input.
    fn usage(message: impl ToString) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// The same, with more to say.
    fn and(self, more: &str) -> Self {
        Self { message: self.message + more, ..self }
    }
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::usage(error)
    }
}

/// Runs the command line of this process, and gives its exit status: 0 if done, 1 if a run
/// failed, 2 for bad usage, config or input, and 130 if interrupted.
pub fn main(registry: &Registry) -> ExitCode {
    ExitCode::from(run(registry, std::env::args_os()))
}

/// The same for other `arguments`, the first of which is the program's name. It takes over the
/// process's panic hook and, in a sweep, its interrupt signals.
pub fn run(registry: &Registry, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = match arguments::command(registry).try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(help_or_error) => {
            let _ = help_or_error.print();
            return if help_or_error.use_stderr() { 2 } else { 0 };
        }
    };
    quieten_panics();
    let Err(Exit { status, message }) = dispatch(registry, &matches) else { return 0 };
    if !message.is_empty() {
        console::tell(&format!("error: {message}"));
    }
    status
}

fn dispatch(registry: &Registry, matches: &ArgMatches) -> Result<(), Exit> {
    match matches.subcommand().expect("clap requires a subcommand") {
        ("sweep", matches) => sweep::run(registry, matches),
        ("status", matches) => stored::status(arguments::folder(matches)),
        ("report", matches) => stored::report(arguments::folder(matches)),
        ("new", matches) => {
            let name = matches.get_one::<String>("kind").expect("clap requires it");
            console::print(&registry.get(name).map_err(Exit::usage)?.starter())
        }
        (name, matches) => single::run(registry.get(name).map_err(Exit::usage)?, matches),
    }
}

/// A run's panic is reported as its failure, so it is printed too only if a backtrace is asked for.
fn quieten_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let traced = std::env::var_os("RUST_BACKTRACE").is_some_and(|level| level != "0");
        if traced || rayon::current_thread_index().is_none() {
            usual(panic);
        }
    }));
}

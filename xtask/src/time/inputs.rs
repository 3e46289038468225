//! The files that the kinds are timed on, drawn afresh at any size.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use crate::measure::usage;
use crate::programs::Essai;

#[derive(Clone, Copy)]
pub enum Input {
    /// No file.
    BuiltIn,
    /// `in.csv`: named states with four actions, each with five random successors.
    Transitions,
    /// `in.csv`: rows of twenty features, of which three decide the label; and in `in/`, an agent.
    Features,
    /// `in/trials.csv`: simulated rats.
    Trials,
    /// `in/tour.bag`, a simulated robot's tour, and `in/agent`, trained briefly on its map.
    Bag,
}

impl Input {
    pub fn make(self, essai: &Essai, folder: &Path, size: usize) -> Result<()> {
        let run = |line: &str| {
            usage(essai.command().args(line.split(' ')).current_dir(folder)).map(|_| ())
        };
        let table = |write: fn(&mut dyn Write, &mut Rng, usize) -> Result<()>, size| {
            let mut file = BufWriter::new(File::create(folder.join("in.csv"))?);
            write(&mut file, &mut Rng::with_seed(1), size)?;
            Ok(file.flush()?)
        };
        match self {
            Self::BuiltIn => Ok(()),
            Self::Transitions => table(transitions, size),
            Self::Features => {
                table(features, 200)?;
                run("features in.csv --epochs 1 --out in")?;
                table(features, size)
            }
            Self::Trials => run(&format!("simulate three-lever --subjects {size} --out in")),
            Self::Bag => {
                run(&format!("record office --spots {size} --out in"))?;
                run("localize office --epochs 1 --out in/agent")
            }
        }
    }
}

fn transitions(file: &mut dyn Write, rng: &mut Rng, states: usize) -> Result<()> {
    writeln!(file, "state,action,next_state,probability,reward")?;
    for state in 0..states {
        for action in ["north", "south", "east", "west"] {
            for probability in [0.4, 0.25, 0.2, 0.1, 0.05] {
                let (next, reward) = (rng.usize(..states), rng.f64());
                writeln!(file, "s{state},{action},s{next},{probability},{reward:.3}")?;
            }
        }
    }
    Ok(())
}

fn features(file: &mut dyn Write, rng: &mut Rng, rows: usize) -> Result<()> {
    (0..20).try_for_each(|column| write!(file, "x{column},"))?;
    writeln!(file, "label")?;
    for _ in 0..rows {
        let row: [f64; 20] = std::array::from_fn(|_| rng.f64());
        row.iter().try_for_each(|value| write!(file, "{value:.4},"))?;
        let deciding = if row[3] < 0.5 { row[8] } else { row[15] };
        writeln!(file, "{}", if deciding < 0.5 { "low" } else { "high" })?;
    }
    Ok(())
}

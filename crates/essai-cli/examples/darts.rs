//! A program with one kind of its own, and the whole essai command line around it.
//!
//! ```text
//! cargo run --example darts -- darts disc --throws 100000 --out one
//! cargo run --example darts -- new darts > darts.toml
//! cargo run --example darts -- sweep darts.toml
//! ```

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use essai_sweep::rand::RngExt;
use essai_sweep::{
    Bars, Experiment, Failure, Heatmap, Input, Inputs, Invalid, Lines, Metric, Outcome, Registry,
    Run, Source, Table,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Darts {
    /// The target: `disc`, `diamond`, or a text file of `#` and `.`.
    board: Input,
    /// A set of defaults.
    recipe: Recipe,
    /// How many darts to throw; 100 with the quick recipe.
    #[schemars(range(min = 1, max = 100_000_000))]
    throws: usize,
    /// Where the darts are aimed.
    aim: Aim,
    /// Strips a side, for `aim = "strata"`; 4 if not given.
    #[schemars(range(min = 1, max = 1000))]
    strips: Option<usize>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Recipe {
    Default,
    Quick,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Aim {
    /// anywhere
    Uniform,
    /// at each square of a grid in turn
    Strata,
}

impl Default for Darts {
    fn default() -> Self {
        let board = Input::default();
        Self { board, recipe: Recipe::Default, throws: 10_000, aim: Aim::Uniform, strips: None }
    }
}

/// A square of cells, each on or off the target.
struct Board {
    side: usize,
    cells: Vec<bool>,
}

impl Board {
    fn ball(norm: f64) -> Self {
        let side = 24;
        let off_centre = |at: usize| ((2 * at + 1) as f64 / side as f64 - 1.0).abs().powf(norm);
        let cells = (0..side * side).map(|at| off_centre(at % side) + off_centre(at / side) < 1.0);
        Self { side, cells: cells.collect() }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let side = text.lines().count().max(1);
        let mut lines = (0..side).map(|at| text.lines().nth(at).unwrap_or_default());
        match lines.position(|line| line.len() != side) {
            Some(at) => Err(format!("line {}: expected {side} cells", at + 1)),
            None => {
                let cells = text.lines().flat_map(str::bytes).map(|cell| cell == b'#');
                Ok(Self { side, cells: cells.collect() })
            }
        }
    }
}

impl Darts {
    /// Called by both the check and the runs; the file is parsed once.
    fn load(&self, inputs: &Inputs) -> Result<Arc<Board>, Invalid> {
        let source = inputs.resolve(&self.board, &["disc", "diamond"])?;
        let build = || match &source {
            Source::BuiltIn(name) => Ok(Board::ball(if *name == "disc" { 2.0 } else { 1.0 })),
            Source::File(file) => Board::parse(&file.text()?).map_err(|cause| file.invalid(cause)),
        };
        inputs.cached(&source, |board: &Board| board.cells.len(), build)
    }
}

impl Experiment for Darts {
    const NAME: &str = "darts";
    const ABOUT: &str = "Measure an area by throwing darts at it";
    const INPUT: Option<&str> = Some("board");
    const STARTER: &str = r#"
        seeds = 5
        params = { board = "disc" }
        grid = { aim = ["uniform", "strata"], throws = [100, 1000, 10000] }
    "#;

    fn metrics() -> Vec<Metric> {
        vec![
            Metric::new("area", "The share of darts that hit").percent().headline(),
            Metric::lower("error", "Its distance from the true share").headline().picks_best(),
            Metric::higher("throws_per_second", "Darts thrown a second"),
        ]
    }

    fn defaults(&mut self, _: &Inputs) -> Result<(), Invalid> {
        if self.recipe == Recipe::Quick {
            self.throws = 100;
        }
        Ok(())
    }

    fn check(&mut self, inputs: &Inputs) -> Result<(), Invalid> {
        self.load(inputs)?;
        // Uniform runs that differ only in `strips` become one run.
        self.strips = (self.aim == Aim::Strata).then(|| self.strips.unwrap_or(4));
        match self.strips.map(|strips| strips * strips) {
            Some(squares) if squares > self.throws => Err(Invalid::keys(
                &["strips", "throws"],
                format!("{} darts cannot cover {squares} squares", self.throws),
            )),
            _ => Ok(()),
        }
    }

    fn cost(&self, _: &Inputs) -> f64 {
        self.throws as f64 * 1e-8
    }

    fn run(&self, inputs: &Inputs, run: &Run) -> Result<Outcome, Failure> {
        let Board { side, cells } = &*self.load(inputs)?;
        let truth = cells.iter().filter(|&&on| on).count() as f64 / cells.len() as f64;
        let (strips, mut rng, start) = (self.strips.unwrap_or(1), run.rng("darts"), Instant::now());
        let (mut hits, mut landed, mut curve) = (0.0, vec![0.0; cells.len()], Vec::new());
        for throw in 1..=self.throws {
            let mut line = |strip| (strip % strips * side + rng.random_range(0..*side)) / strips;
            let cell = line(throw / strips) * side + line(throw);
            landed[cell] += 1.0;
            hits += f64::from(cells[cell]);
            if throw.is_power_of_two() || throw == self.throws {
                run.checkpoint(throw as f64 / self.throws as f64)?;
                curve.push((throw as f64, hits / throw as f64));
            }
        }

        let area = hits / self.throws as f64;
        let mut outcome = Outcome::new();
        outcome.note(format!("The board has {side} cells a side."));
        outcome.metric("area", area).metric("error", (area - truth).abs());
        outcome.timing("throws_per_second", self.throws as f64 / start.elapsed().as_secs_f64());
        if run.wants_tables() {
            let (throws, areas): (Vec<f64>, Vec<f64>) = curve.iter().copied().unzip();
            outcome.table(Table::new("curve").column("throws", throws).column("area", areas));
        }
        if run.wants_figures() {
            let off: Vec<bool> = cells.iter().map(|on| !on).collect();
            let shares = [("hit", area), ("miss", 1.0 - area)];
            outcome
                .figure(Lines::new("Estimate", "throws", "area").line("", curve).log_x().percent())
                .figure(Bars::new("Hits", "share of darts", shares).shares())
                .figure(Heatmap::new("Where they land", "darts", *side, landed).walls(*side, &off));
        }
        Ok(outcome)
    }
}

fn main() -> ExitCode {
    essai_cli::main(&Registry::new().with::<Darts>())
}

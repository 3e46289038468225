//! Runs a program through the trials of many lanes at once.

use std::ops::Range;

use essai_simd::{Real, Vector, dispatch, prelude::*};

use super::graph::{Input, Op};
use super::program::{Instruction, Program};

/// Enough lanes to pay for decoding an instruction, and few enough for a lab's subjects to fill.
pub(crate) const LANES: usize = 32;
/// The furthest that a model can look back, in trials.
pub(crate) const MAX_LAG: usize = 1024;
/// A program with no more slots than this can take twice the lanes.
const FEW_SLOTS: usize = 64;
/// Trials whose inputs are gathered into lanes at a time.
const CHUNK: usize = 16;

/// How finely to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Single precision, in twice the lanes: enough to find the way to an optimum.
    Rough,
    /// Double precision, for everything that is reported.
    Exact,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Row<T, const N: usize>([T; N]);

/// The trials that one lane steps through.
pub(crate) trait Source {
    /// One number for each trial.
    fn column(&self, input: Input) -> &[f64];
}

#[derive(Clone, Copy)]
pub(crate) struct Lane<'a> {
    pub parameters: &'a [f64],
    pub source: &'a dyn Source,
    /// How many trials to take, at least one. Where other lanes go on, the last trial repeats
    /// without counting in any score.
    pub trials: usize,
}

/// A program's outputs after some trial.
pub(crate) struct Outputs<'a, T, const N: usize> {
    program: &'a Program,
    slots: &'a [Row<T, N>],
}

impl<T, const N: usize> Outputs<'_, T, N> {
    /// An output's value in each lane.
    pub fn get(&self, output: usize) -> &[T; N] {
        &self.slots[self.program.outputs[output]].0
    }
}

struct Machine<T, const N: usize> {
    slots: Vec<Row<T, N>>,
    /// For each delay, a ring of its past values.
    histories: Vec<Vec<Row<T, N>>>,
}

impl Program {
    /// The number of outputs.
    pub fn width(&self) -> usize {
        self.outputs.len()
    }

    /// Steps through up to [`LANES`] lanes, and shows `observe` each trial's number and outputs.
    pub fn run(
        &self,
        lanes: &[Lane<'_>],
        observe: &mut dyn FnMut(usize, &Outputs<'_, f64, LANES>),
    ) {
        self.run_from(0, lanes, observe);
    }

    /// The most lanes worth taking at once, if there are `wanted` to share out.
    ///
    /// More lanes hide the wait between dependent instructions, while the slots fit the cache.
    pub fn capacity(&self, precision: Precision, wanted: usize) -> usize {
        let usual = if precision == Precision::Rough { 2 * LANES } else { LANES };
        if self.slots <= FEW_SLOTS && wanted >= 2 * usual { 2 * usual } else { usual }
    }

    /// Writes each lane's outputs after the last trial, one lane after another.
    pub fn totals(&self, precision: Precision, lanes: &[Lane<'_>], totals: &mut [f64]) {
        match (precision, lanes.len().div_ceil(LANES)) {
            (Precision::Rough, ..=1) => self.totals_in::<f32, LANES>(lanes, totals),
            (Precision::Rough, 2) => self.totals_in::<f32, { 2 * LANES }>(lanes, totals),
            (Precision::Rough, _) => self.totals_in::<f32, { 4 * LANES }>(lanes, totals),
            (Precision::Exact, ..=1) => self.totals_in::<f64, LANES>(lanes, totals),
            (Precision::Exact, _) => self.totals_in::<f64, { 2 * LANES }>(lanes, totals),
        }
    }

    fn totals_in<T: Real, const N: usize>(&self, lanes: &[Lane<'_>], totals: &mut [f64]) {
        let last = lanes.iter().map(|lane| lane.trials - 1).max().unwrap_or(0);
        self.run_from::<T, N>(last, lanes, &mut |_, outputs| {
            for (lane, totals) in totals.chunks_mut(self.width()).enumerate() {
                totals
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, total)| *total = outputs.get(at)[lane].to_f64());
            }
        });
    }

    fn run_from<T: Real, const N: usize>(
        &self,
        first_observed: usize,
        lanes: &[Lane<'_>],
        observe: &mut dyn FnMut(usize, &Outputs<'_, T, N>),
    ) {
        let trials = lanes.iter().map(|lane| lane.trials).max().unwrap_or(0);
        let mut machine = Machine::<T, N>::new(self, lanes, trials);
        let columns: Vec<&[f64]> = (self.inputs.iter())
            .flat_map(|&(_, input)| {
                lanes.iter().map(move |lane| &lane.source.column(input)[..lane.trials])
            })
            .collect();
        let mut chunk = vec![[Row([T::ZERO; N]); CHUNK]; self.inputs.len()];
        for first in (0..trials).step_by(CHUNK) {
            let sources = self.inputs.iter().zip(columns.chunks(lanes.len()));
            for ((&(_, input), columns), rows) in sources.zip(&mut chunk) {
                gather(input, columns, first, rows);
            }
            let steps = Steps {
                program: self,
                chunk: &chunk,
                trials: first..trials.min(first + CHUNK),
                first_observed,
            };
            dispatch!(essai_simd::level(), simd => machine.step(simd, steps, observe));
        }
    }
}

/// The trials of one chunk, with their inputs.
struct Steps<'a, T, const N: usize> {
    program: &'a Program,
    chunk: &'a [[Row<T, N>; CHUNK]],
    trials: Range<usize>,
    first_observed: usize,
}

/// Turns the next trials of each lane's column into one row for each trial.
fn gather<T: Real, const N: usize>(
    input: Input,
    columns: &[&[f64]],
    first: usize,
    rows: &mut [Row<T, N>; CHUNK],
) {
    let mut lane = 0;
    for same in columns.chunk_by(|a, b| std::ptr::eq(*a, *b)) {
        let rest = same[0].get(first..).unwrap_or_default();
        let values = rest.first_chunk::<CHUNK>().copied().unwrap_or_else(|| {
            let scored = matches!(input, Input::Fitted | Input::HeldOut);
            let padding = if scored { 0.0 } else { same[0][same[0].len() - 1] };
            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(padding))
        });
        let (end, values) = (N.min(lane + same.len()), values.map(T::from_f64));
        while lane < end {
            // One subject often has several lanes. Any filled past them are filled again later.
            if end - lane > 1 && lane + 8 <= N {
                rows.iter_mut()
                    .zip(values)
                    .for_each(|(row, value)| row.0[lane..lane + 8].fill(value));
                lane = end.min(lane + 8);
            } else {
                rows.iter_mut().zip(values).for_each(|(row, value)| row.0[lane] = value);
                lane += 1;
            }
        }
    }
}

impl<T: Real, const N: usize> Machine<T, N> {
    fn new(program: &Program, lanes: &[Lane<'_>], trials: usize) -> Self {
        let empty = Row([T::ZERO; N]);
        let ring = |_| vec![empty; MAX_LAG.min(trials.next_power_of_two())];
        let mut machine = Self {
            slots: vec![empty; program.slots],
            histories: (0..program.histories).map(ring).collect(),
        };
        for &(slot, value) in &program.starts {
            // A constant that stands for "tiny" or "huge" must stay so in single precision.
            let size = if size_of::<T>() == 4 && value != 0.0 {
                value.abs().clamp(1e-30, 1e36)
            } else {
                value.abs()
            };
            machine.slots[slot] = Row([T::from_f64(size.copysign(value)); N]);
        }
        for &(slot, index) in &program.parameters {
            // Spare lanes repeat the last, so that they meet no slow special case.
            let lane = |at: usize| &lanes[at.min(lanes.len() - 1)];
            machine.slots[slot] =
                Row(std::array::from_fn(|at| T::from_f64(lane(at).parameters[index])));
        }
        machine
    }

    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        steps: Steps<'_, T, N>,
        observe: &mut dyn FnMut(usize, &Outputs<'_, T, N>),
    ) {
        let Steps { program, chunk, trials, first_observed } = steps;
        for trial in trials {
            // A loop over the two parts keeps the interpreter to one copy.
            let before = if trial == 0 { &program.setup } else { &program.carry };
            for (part, code) in [before, &program.trial].into_iter().enumerate() {
                if part == 1 {
                    for (&(slot, _), rows) in program.inputs.iter().zip(chunk) {
                        self.slots[slot] = rows[trial % CHUNK];
                    }
                }
                self.execute(simd, code, trial);
            }
            if trial >= first_observed {
                observe(trial, &Outputs { program, slots: &self.slots });
            }
        }
    }

    #[inline(always)]
    fn execute<S: Simd>(&mut self, simd: S, code: &[Instruction], trial: usize) {
        let (slots, width) = (&mut self.slots[..], Vector::<S, T>::LEN);
        let (zero, one) =
            (Vector::<S, T>::splat(simd, T::ZERO), Vector::<S, T>::splat(simd, T::ONE));
        for &Instruction { op, to, from } in code {
            let [first, second, third] = [from[0] as usize, from[1] as usize, from[2] as usize];
            /// Applies a formula to each vector of the named operands' rows.
            macro_rules! each {
                ($($name:ident = $slot:ident),+ => $formula:expr) => {{
                    let mut row = Row([T::ZERO; N]);
                    for at in 0..N / width {
                        let part = width * at..width * (at + 1);
                        $(let $name = Vector::<S, T>::from_slice(simd, &slots[$slot].0[part.clone()]);)+
                        $formula.store_slice(&mut row.0[part]);
                    }
                    slots[to as usize] = row;
                }};
            }
            match op {
                Op::Add => each!(a = first, b = second => a + b),
                Op::Sub => each!(a = first, b = second => a - b),
                Op::Mul => each!(a = first, b = second => a * b),
                Op::Div => each!(a = first, b = second => a / b),
                Op::Max => each!(a = first, b = second => a.max(b)),
                Op::Min => each!(a = first, b = second => a.min(b)),
                Op::Above => each!(a = first, b = second => a.simd_gt(b).select(one, zero)),
                Op::Equals => each!(a = first, b = second => a.simd_eq(b).select(one, zero)),
                Op::Neg => each!(a = first => -a),
                Op::Exp => each!(a = first => essai_simd::exp(a)),
                Op::Ln => each!(a = first => essai_simd::ln(a)),
                Op::Sqrt => each!(a = first => a.sqrt()),
                Op::Copy => each!(a = first => a),
                Op::Select => {
                    each!(a = first, b = second, c = third => a.simd_gt(zero).select(b, c))
                }
                Op::MulAdd => each!(a = first, b = second, c = third => a.mul_add(b, c)),
                Op::MulSub => each!(a = first, b = second, c = third => a.mul_sub(b, c)),
                Op::SubMul => each!(a = first, b = second, c = third => (-a).mul_add(b, c)),
                Op::ExpSub => each!(a = first, b = second => essai_simd::exp(a - b)),
                Op::Delay => {
                    slots[to as usize] =
                        delay(&mut self.histories[third], trial, &slots[first], &slots[second]);
                }
            }
        }
    }
}

/// Records `now`, and returns each lane's value of `lags` trials ago, rounded down.
#[inline(always)]
fn delay<T: Real, const N: usize>(
    ring: &mut [Row<T, N>],
    trial: usize,
    now: &Row<T, N>,
    lags: &Row<T, N>,
) -> Row<T, N> {
    let wrap = ring.len() - 1;
    ring[trial & wrap] = *now;
    let then = |lane: usize| &ring[trial.wrapping_sub(lags.0[lane].to_f64() as usize) & wrap];
    if lags.0.iter().fold(true, |same, &lag| same & (lag == lags.0[0])) {
        *then(0)
    } else {
        Row(std::array::from_fn(|lane| then(lane).0[lane]))
    }
}

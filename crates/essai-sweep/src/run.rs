//! What a run knows of its surroundings: its seed, who is watching, and what is wanted.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::{Digest, Failure, Wants};

/// A worker's link to whoever watches it.
#[derive(Debug, Default)]
pub(crate) struct Gauge {
    fraction: AtomicU32,
    pub cancelled: AtomicBool,
}

impl Gauge {
    pub fn set(&self, fraction: f64) {
        let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) as f32 };
        self.fraction.store(fraction.to_bits(), Relaxed);
    }

    pub fn fraction(&self) -> f64 {
        f32::from_bits(self.fraction.load(Relaxed)).into()
    }
}

/// The context of one run. It may be shared between threads.
#[derive(Debug)]
pub struct Run<'a> {
    seed: u64,
    wants: Wants,
    gauge: &'a Gauge,
    /// Once the experiment has seen a cancellation, its outcome may be cut short.
    saw_cancellation: AtomicBool,
}

impl<'a> Run<'a> {
    pub(crate) fn new(seed: u64, wants: Wants, gauge: &'a Gauge) -> Self {
        Self { seed, wants, gauge, saw_cancellation: AtomicBool::new(false) }
    }

    /// The seed that the user gave.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// A generator that depends only on the seed and `purpose`, so that settings with the same
    /// seed share their random numbers.
    pub fn rng(&self, purpose: &str) -> Pcg64 {
        Pcg64::seed_from_u64(self.seed_for(purpose))
    }

    /// A seed that depends only on the run's seed and `purpose`, for code that makes its own
    /// generators.
    pub fn seed_for(&self, purpose: &str) -> u64 {
        Digest::of_bytes(&[&self.seed.to_le_bytes(), purpose.as_bytes()].concat()).0 as u64
    }

    /// Reports the fraction of the work that is done. It costs one atomic store.
    pub fn progress(&self, fraction: f64) {
        self.gauge.set(fraction);
    }

    /// Whether the run should stop. Once this has been true, whatever it returns is discarded.
    pub fn is_cancelled(&self) -> bool {
        let cancelled = self.gauge.cancelled.load(Relaxed);
        if cancelled {
            self.saw_cancellation.store(true, Relaxed);
        }
        cancelled
    }

    /// Reports progress, and fails if the run should stop: `run.checkpoint(0.5)?`.
    pub fn checkpoint(&self, fraction: f64) -> Result<(), Failure> {
        self.progress(fraction);
        if self.is_cancelled() { Err(Failure::new("cancelled")) } else { Ok(()) }
    }

    /// Whether figures will be drawn. If not, skip the costly ones.
    pub fn wants_figures(&self) -> bool {
        self.wants.figures
    }

    /// Whether tables and files will be saved. If not, skip the costly ones.
    pub fn wants_tables(&self) -> bool {
        self.wants.tables
    }

    pub(crate) fn was_cut_short(&self) -> bool {
        self.saw_cancellation.load(Relaxed)
    }
}

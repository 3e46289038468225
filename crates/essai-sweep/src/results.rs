//! A sweep's runs, read back from its store in the order of its grid.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use crate::record::Figures;
use crate::{Digest, Error, Figure, Manifest, Record, Store};

/// How many runs are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Finished with a result.
    pub done: usize,
    /// Finished without one.
    pub failed: usize,
    /// Not finished.
    pub pending: usize,
}

impl Counts {
    fn of(runs: &[Option<Arc<Record>>]) -> Self {
        let finished = runs.iter().flatten().count();
        let failed = runs.iter().flatten().filter(|run| run.failure.is_some()).count();
        Self { done: finished - failed, failed, pending: runs.len() - finished }
    }

    /// All the runs.
    pub fn total(self) -> usize {
        self.done + self.failed + self.pending
    }
}

/// A sweep and what its store holds for it.
#[derive(Debug)]
pub struct Results {
    manifest: Arc<Manifest>,
    /// Row by row, then seed by seed.
    runs: Vec<Option<Arc<Record>>>,
    damaged: usize,
}

impl Results {
    /// The latest sweep in `folder`.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let store = Store::open(folder)?;
        Self::read(&store, Arc::new(store.latest()?))
    }

    pub(crate) fn read(store: &Store, manifest: Arc<Manifest>) -> Result<Self, Error> {
        let seeds: HashMap<u64, usize> = manifest.seeds.iter().copied().zip(0..).collect();
        let mut first_rows: HashMap<Digest, usize> = HashMap::new();
        for (at, row) in manifest.rows.iter().enumerate() {
            first_rows.entry(row.setting).or_insert(at);
        }
        let width = manifest.seeds.len();
        let mut runs: Vec<Option<Arc<Record>>> = vec![None; manifest.rows.len() * width];
        let damaged = store.scan(|record| {
            if let (Some(row), Some(seed)) =
                (first_rows.get(&record.setting), seeds.get(&record.seed))
            {
                // The first result stands; until there is one, the latest failure does.
                let slot = &mut runs[row * width + seed];
                if slot.as_ref().is_none_or(|old| old.failure.is_some()) {
                    *slot = Some(Arc::new(record));
                }
            }
        })?;
        for at in 0..runs.len() {
            let first = first_rows[&manifest.rows[at / width].setting] * width + at % width;
            if first != at {
                runs[at] = runs[first].clone();
            }
        }
        Ok(Self { manifest, runs, damaged })
    }

    pub(crate) fn of_one(manifest: Arc<Manifest>, record: Record) -> Self {
        Self { manifest, runs: vec![Some(Arc::new(record))], damaged: 0 }
    }

    /// The sweep.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Each seed of a row, with its record unless it is pending.
    pub fn runs(&self, row: usize) -> impl Iterator<Item = (u64, Option<&Record>)> {
        self.manifest.seeds.iter().copied().zip(self.of_row(row).iter().map(Option::as_deref))
    }

    /// The runs of a row that gave a result.
    pub fn done(&self, row: usize) -> impl Iterator<Item = &Record> {
        self.runs(row).filter_map(|(_, run)| run).filter(|run| run.failure.is_none())
    }

    /// The row and record of every finished run, failed or not.
    pub fn finished(&self) -> impl Iterator<Item = (usize, &Record)> {
        let runs = self.runs.iter().enumerate();
        runs.filter_map(|(at, run)| Some((at / self.manifest.seeds.len(), run.as_deref()?)))
    }

    /// The states of all the runs.
    pub fn counts(&self) -> Counts {
        Counts::of(&self.runs)
    }

    /// The states of the runs of a row.
    pub fn row_counts(&self, row: usize) -> Counts {
        Counts::of(self.of_row(row))
    }

    /// How many records in the store were torn or damaged, and so ignored.
    pub fn damaged(&self) -> usize {
        self.damaged
    }

    /// Reads the figures of a run.
    pub fn figures(&self, record: &Record) -> Result<Vec<Figure>, Error> {
        match &record.figures {
            Figures::Here(figures) => Ok(figures.clone()),
            Figures::Stored { segment, offset, length } => {
                let read = || {
                    let (mut file, mut bytes) = (File::open(&**segment)?, vec![0; *length]);
                    file.seek(SeekFrom::Start(*offset))?;
                    file.read_exact(&mut bytes)?;
                    Ok(serde_json::from_slice(&bytes)?)
                };
                read().map_err(Error::io(segment))
            }
        }
    }

    fn of_row(&self, row: usize) -> &[Option<Arc<Record>>] {
        let width = self.manifest.seeds.len();
        &self.runs[row * width..][..width]
    }
}

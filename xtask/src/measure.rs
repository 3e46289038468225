//! Timing commands.

use std::io::{Read, Seek};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// What a command took, and what it printed.
pub struct Usage {
    pub seconds: f64,
    /// The peak of its resident memory.
    pub megabytes: f64,
    pub printed: String,
}

/// Runs `command`, which must succeed. Its progress is not shown.
pub fn usage(command: &mut Command) -> Result<Usage> {
    let mut streams = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
    let start = Instant::now();
    let ended = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    let [mut printed, mut errors] = [String::new(), String::new()];
    for (stream, text) in streams.iter_mut().zip([&mut printed, &mut errors]) {
        stream.rewind()?;
        stream.read_to_string(text)?;
    }
    ensure!(ended.status.success(), "{command:?} ended with {}\n{errors}", ended.status);
    Ok(Usage { seconds, megabytes: ended.rusage.maxrss as f64 / 1e6, printed })
}

/// Takes `N` measurements in turn, `rounds` times, so that a busy spell slows them alike.
/// Returns the median of each.
pub fn medians<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let mut all = (0..rounds).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|k| {
        all.sort_by(|a, b| a[k].total_cmp(&b[k]));
        all[rounds / 2][k]
    }))
}

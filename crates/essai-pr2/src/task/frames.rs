//! Whether recordings give their poses in one and the same frame.

use super::error::TaskError;
use super::laser::{distance, wrapped};
use super::plan::Part;

/// The metres and radians that a robot may move between two files of one outing.
const SEAM: (f64, f64) = (0.5, 0.5);

/// The frame of the poses, if there are any.
pub(super) fn shared_frame(parts: &[Part]) -> Result<Option<String>, TaskError> {
    let mut frames = parts.iter().filter_map(|part| part.survey.frame.as_ref());
    let Some(frame) = frames.next() else { return Ok(None) };
    if let Some(other) = frames.find(|&other| other != frame) {
        return Err(TaskError::Frames(frame.clone(), other.clone()));
    }
    if parts.iter().any(|part| part.survey.is_odometry) {
        check_one_outing(parts)?;
        parts.iter().filter(|part| part.survey.is_odometry).try_for_each(check_no_restart)?;
    }
    Ok(Some(frame.clone()))
}

/// Odometry keeps its frame's name when it starts afresh, so in order of time each recording must
/// take up where the one before left off.
fn check_one_outing(parts: &[Part]) -> Result<(), TaskError> {
    let ends = |part: &Part| {
        let posed = || part.survey.samples.iter().filter_map(|s| Some((s.stamp_ns, s.pose?)));
        posed().next().zip(posed().next_back())
    };
    let mut spans: Vec<_> = parts.iter().filter_map(ends).collect();
    spans.sort_by_key(|((stamp_ns, _), _)| *stamp_ns);
    for [(_, (_, end)), ((_, start), _)] in spans.array_windows() {
        let (metres, turn) = (distance(end, start), wrapped(start[2] - end[2]).abs());
        if metres > SEAM.0 || turn > SEAM.1 {
            return Err(TaskError::Outings { metres, degrees: turn.to_degrees() });
        }
    }
    Ok(())
}

/// Odometry that restarts jumps back to its origin, much farther than any step that ends elsewhere.
fn check_no_restart(part: &Part) -> Result<(), TaskError> {
    let posed: Vec<_> =
        part.survey.samples.iter().filter_map(|s| Some((s.number, s.pose?))).collect();
    let (mut longest, mut home) = (0.0_f64, (0.0, 0));
    for [(_, from), (number, to)] in posed.array_windows() {
        let metres = distance(from, to);
        if distance(to, &[0.0; 3]) > SEAM.0 || wrapped(to[2]).abs() > SEAM.1 {
            longest = longest.max(metres);
        } else if metres > home.0 {
            home = (metres, number + 1);
        }
    }
    let (metres, entry) = home;
    if metres > SEAM.0 + 2.0 * longest { Err(TaskError::Restart { entry, metres }) } else { Ok(()) }
}

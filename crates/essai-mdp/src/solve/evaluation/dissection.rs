//! An order of elimination for chains on grids: nested dissection by level sets (George and Liu,
//! 1978). The middle level of a breadth-first search splits a part in two, and is eliminated after
//! both halves.

use std::ops::Range;

use super::Chain;
use crate::solve::graph::Inflow;

/// Parts this small are not worth splitting.
const LEAF: usize = 8;

/// A permutation of the states, in which each part is a range.
struct Parts {
    neighbours: Inflow,
    state_at: Vec<u32>,
    place: Vec<u32>,
}

impl Parts {
    fn move_to(&mut self, state: u32, place: usize) {
        let from = self.place[state as usize] as usize;
        self.state_at.swap(from, place);
        self.place[self.state_at[from] as usize] = from as u32;
        self.place[state as usize] = place as u32;
    }

    /// Brings what `root` reaches within `part` to its front, level by level, and gives the places
    /// at which the levels start and the last one ends.
    fn search(&mut self, part: &Range<usize>, root: u32) -> Vec<usize> {
        self.move_to(root, part.start);
        let (mut bounds, mut level) = (vec![part.start], part.start..part.start + 1);
        while !level.is_empty() {
            let mut reached = level.end;
            for at in level.clone() {
                for edge in 0..self.neighbours.to(self.state_at[at]).len() {
                    let next = self.neighbours.to(self.state_at[at])[edge];
                    if (reached..part.end).contains(&(self.place[next as usize] as usize)) {
                        self.move_to(next, reached);
                        reached += 1;
                    }
                }
            }
            bounds.push(level.end);
            level = level.end..reached;
        }
        bounds
    }
}

/// The order, unless a separator shows that eliminating would take more than `allowance`; and the
/// work spent.
pub(super) fn order(chain: &Chain, allowance: u64) -> (Option<Vec<u32>>, u64) {
    let states = chain.pick.len();
    let neighbours = Inflow::new(states, |edge| {
        for state in 0..states as u32 {
            for &next in chain.row(state as usize).next {
                edge(state, next);
                edge(next, state);
            }
        }
    });
    // A hub would put every state within two levels of any other, so hubs come last.
    let is_hub = |&state: &u32| neighbours.to(state).len() > 10 * states.isqrt();
    let mut reversed: Vec<u32> = (0..states as u32).filter(is_hub).collect();
    let identity = || (0..states as u32).collect();
    let mut parts = Parts { neighbours, state_at: identity(), place: identity() };
    reversed.iter().enumerate().for_each(|(place, &hub)| parts.move_to(hub, place));
    let (mut pending, mut visits, mut dense_work) = (Vec::new(), states, 0_u64);
    pending.push(reversed.len()..states);
    let work = |visits: usize| visits as u64 * (4 * chain.work / states as u64);
    while let Some(part) = pending.pop() {
        if part.len() <= LEAF {
            reversed.extend(&parts.state_at[part]);
            continue;
        }
        let connected = parts.search(&part, parts.state_at[part.start]).pop().unwrap_or(part.end);
        let bounds = parts.search(&part, parts.state_at[connected - 1]);
        let middle = bounds.partition_point(|&bound| bound <= part.start.midpoint(connected));
        let separator = bounds[middle - 1]..bounds[middle];
        visits += 2 * (connected - part.start);
        dense_work = dense_work.saturating_add((separator.len() as u64).saturating_pow(3));
        if dense_work > allowance {
            return (None, work(visits));
        }
        pending.extend([
            connected..part.end,
            part.start..separator.start,
            separator.end..connected,
        ]);
        reversed.extend(&parts.state_at[separator]);
    }
    reversed.reverse();
    (Some(reversed), work(visits))
}

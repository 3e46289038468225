//! Solves `x = b + γPx` by sparse Gaussian elimination, if that is cheap.
//!
//! States are eliminated as a depth-first search leaves them. A state's equation then mentions
//! only states still on the search's path; when it mentions none, a strongly connected component is
//! complete and is solved by substituting back. Acyclic parts cost one visit, and lines, bands and
//! hubs little more, however the states are numbered. As in Grassmann, Taksar and Heyman (1985),
//! each pivot is a sum of positive terms, so nothing cancels even at a discount of 1.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Chain;

const UNSEEN: u32 = u32::MAX;
const ON_PATH: u32 = u32::MAX - 1;
const SOLVED: u32 = u32::MAX - 2;
/// Weights are kept above this, so that no link underflows out of the graph.
const FAINT: f64 = 1e-150;

/// `x(state) = constant + Σ weight · x(y)`, with the constant held in `x(state)` meanwhile.
struct Equation {
    state: u32,
    /// Where its terms start.
    first_term: u32,
    /// One less the sum of the weights.
    leak: f64,
}

struct Frame {
    state: u32,
    /// How many successors have been looked at.
    visited: u32,
    /// How many equations there were when the state was entered.
    equations: u32,
}

struct Elimination<'a> {
    chain: &'a Chain<'a>,
    x: Vec<f64>,
    /// One of the three marks above, or the state's place in `equations`.
    mark: Vec<u32>,
    equations: Vec<Equation>,
    term_state: Vec<u32>,
    term_weight: Vec<f64>,
    /// The equation being formed: its weight on each state, its states that are on the path, and
    /// the earlier equations yet to be substituted into it.
    weight: Vec<f64>,
    on_path: Vec<u32>,
    queue: BinaryHeap<Reverse<u32>>,
    work: u64,
}

/// The solution, unless it takes too much work or memory or is not finite; and the work spent.
///
/// The allowance is `slack` plus a multiple of the rows done, so a hopeless case is dropped early.
pub(super) fn solve(chain: &Chain, b: &[f64], slack: u64) -> (Option<Vec<f64>>, u64) {
    let states = b.len();
    let most_terms = (chain.rows.next.len() / 4 + states).max(1 << 21);
    let mut solver = Elimination {
        chain,
        x: b.to_vec(),
        mark: vec![UNSEEN; states],
        equations: Vec::new(),
        term_state: Vec::new(),
        term_weight: Vec::new(),
        weight: vec![0.0; states],
        on_path: Vec::new(),
        queue: BinaryHeap::new(),
        work: 0,
    };
    let (mut path, mut allowance) = (Vec::new(), slack);
    for root in 0..states as u32 {
        let mut entering = Some(root).filter(|&root| solver.mark[root as usize] == UNSEEN);
        loop {
            if let Some(state) = entering {
                solver.mark[state as usize] = ON_PATH;
                path.push(Frame { state, visited: 0, equations: solver.equations.len() as u32 });
            }
            let Some(frame) = path.last_mut() else { break };
            let next = chain.row(frame.state as usize).next;
            entering = (next[frame.visited as usize..].iter().copied())
                .inspect(|_| frame.visited += 1)
                .find(|&y| solver.mark[y as usize] == UNSEEN);
            if entering.is_none() {
                let finite = solver.eliminate(frame.state as usize, frame.equations as usize);
                path.pop();
                allowance += 16 * (next.len() as u64 + 3);
                if !finite || solver.work > allowance || solver.term_state.len() > most_terms {
                    return (None, solver.work);
                }
            }
        }
    }
    (Some(solver.x), solver.work)
}

impl Elimination<'_> {
    /// Adds `weight · x(y)` to the equation of `state`; a solved `y` is left to the caller.
    #[inline(always)]
    fn add_term(&mut self, state: usize, y: u32, weight: f64) {
        if y as usize == state {
            return;
        }
        if self.weight[y as usize] == 0.0 {
            match self.mark[y as usize] {
                ON_PATH => self.on_path.push(y),
                equation => self.queue.push(Reverse(equation)),
            }
        }
        self.weight[y as usize] += weight;
    }

    /// Forms the equation of `state`, and solves its component if that is complete: the one whose
    /// equations start at `first_equation`. False if the pivot vanishes.
    #[inline(always)]
    fn eliminate(&mut self, state: usize, first_equation: usize) -> bool {
        let (row, discount) = (self.chain.row(state), self.chain.discount);
        let end = self.chain.rows.end(self.chain.pick[state] as usize);
        let (mut constant, mut leak) = (self.x[state], (1.0 - discount) + discount * end);
        self.work += 2 * (row.next.len() as u64 + 3);
        for (y, probability) in row.entries() {
            let weight = discount * probability;
            if self.mark[y as usize] == SOLVED {
                constant += weight * self.x[y as usize];
                leak += weight;
            } else {
                self.add_term(state, y, weight.max(FAINT));
            }
        }
        while let Some(Reverse(place)) = self.queue.pop() {
            let Equation { state: y, first_term, leak: its_leak } = self.equations[place as usize];
            let following = self.equations.get(place as usize + 1);
            let past = following.map_or(self.term_state.len(), |next| next.first_term as usize);
            let weight = std::mem::take(&mut self.weight[y as usize]).max(FAINT);
            constant += weight * self.x[y as usize];
            leak += weight * its_leak;
            for term in first_term as usize..past {
                self.add_term(state, self.term_state[term], weight * self.term_weight[term]);
            }
            self.work += 8 + (past - first_term as usize) as u64;
        }
        let pivot = self.on_path.iter().fold(leak, |sum, &y| sum + self.weight[y as usize]);
        self.x[state] = constant / pivot;
        if self.on_path.is_empty() {
            self.mark[state] = SOLVED;
            self.substitute_back(first_equation);
        } else {
            self.mark[state] = self.equations.len() as u32;
            let first_term = self.term_state.len() as u32;
            self.equations.push(Equation { state: state as u32, first_term, leak: leak / pivot });
            for y in self.on_path.drain(..) {
                self.term_state.push(y);
                let weight = std::mem::take(&mut self.weight[y as usize]);
                self.term_weight.push((weight / pivot).max(FAINT));
            }
        }
        self.x[state].is_finite()
    }

    fn substitute_back(&mut self, first_equation: usize) {
        while self.equations.len() > first_equation
            && let Some(Equation { state, first_term, .. }) = self.equations.pop()
        {
            let first = first_term as usize;
            let terms = self.term_state.drain(first..).zip(self.term_weight.drain(first..));
            let sum: f64 = terms.map(|(y, weight)| weight * self.x[y as usize]).sum();
            self.x[state as usize] += sum;
            self.mark[state as usize] = SOLVED;
        }
    }
}

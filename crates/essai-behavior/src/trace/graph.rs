//! One trial's arithmetic, with constants folded and equal expressions shared.

use std::cell::RefCell;
use std::collections::HashMap;

use essai_bandit::Number;

use super::Expr;

/// A node's position. Operands always come before their users.
pub(crate) type Id = usize;

pub(crate) const ZERO: Id = 0;
const ONE: Id = 1;

/// One bit of a `u128` stands for each parameter.
pub(crate) const MAX_PARAMETERS: usize = 128;

/// A number that the data give for each trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The index of the chosen arm.
    Choice,
    Reward,
    /// 1 on a trial that counts in the fit.
    Fitted,
    /// 1 on a trial that counts in the held-out score.
    HeldOut,
    /// 1 where the learner starts afresh, the first trial included.
    Reset,
    /// The index of the level that picks among a split parameter's values.
    Level,
    Offered(usize),
    /// 1 where the subject had no say.
    Forced,
    /// The draw that decides a simulated choice.
    Uniform,
    /// What an arm would pay a simulated subject.
    Payoff(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Above,
    Equals,
    Neg,
    Exp,
    Ln,
    Sqrt,
    /// The first operand, with no derivative.
    Copy,
    Select,
    /// The first operand as it was the second operand's number of trials ago.
    Delay,
    /// `a b + c`. This and the rest appear only in programs.
    MulAdd,
    /// `a b - c`.
    MulSub,
    /// `c - a b`.
    SubMul,
    /// `exp(a - b)`.
    ExpSub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Constant(u64),
    Parameter(usize),
    Input(Input),
    State(usize),
    /// Operands that the operation does not take are [`ZERO`].
    Apply(Op, [Id; 3]),
}

/// A number carried from one trial to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carry {
    pub node: Id,
    pub start: f64,
    pub next: Id,
}

#[derive(Default)]
struct Nodes {
    list: Vec<Node>,
    known: HashMap<Node, Id>,
}

pub(crate) struct Graph {
    nodes: RefCell<Nodes>,
    carries: RefCell<Vec<Carry>>,
}

impl Graph {
    pub fn new() -> Self {
        let graph = Self { nodes: RefCell::default(), carries: RefCell::default() };
        graph.constant(0.0);
        graph.constant(1.0);
        graph
    }

    pub fn len(&self) -> usize {
        self.nodes.borrow().list.len()
    }

    pub fn node(&self, id: Id) -> Node {
        self.nodes.borrow().list[id]
    }

    pub fn carries(&self) -> Vec<Carry> {
        self.carries.borrow().clone()
    }

    pub fn expr(&self, id: Id) -> Expr<'_> {
        Expr { graph: self, id }
    }

    pub fn leaf(&self, node: Node) -> Expr<'_> {
        let Nodes { list, known } = &mut *self.nodes.borrow_mut();
        self.expr(*known.entry(node).or_insert_with(|| {
            list.push(node);
            list.len() - 1
        }))
    }

    pub fn constant(&self, value: f64) -> Expr<'_> {
        // Adding zero turns -0 into 0.
        self.leaf(Node::Constant((value + 0.0).to_bits()))
    }

    pub fn input(&self, input: Input) -> Expr<'_> {
        self.leaf(Node::Input(input))
    }

    pub fn value(&self, id: Id) -> Option<f64> {
        if let Node::Constant(bits) = self.node(id) { Some(f64::from_bits(bits)) } else { None }
    }

    /// A new state, which keeps its value until [`set`](Self::set) says otherwise.
    pub fn state(&self, start: f64) -> Expr<'_> {
        let mut carries = self.carries.borrow_mut();
        let state = self.leaf(Node::State(carries.len()));
        carries.push(Carry { node: state.id, start, next: state.id });
        state
    }

    pub fn set(&self, state: Id, next: Id) {
        if let Node::State(index) = self.node(state) {
            self.carries.borrow_mut()[index].next = next;
        }
    }

    /// The sum of `term` over the trials so far, this one included.
    pub fn accumulate(&self, term: Expr<'_>) -> Id {
        let sum = self.state(0.0);
        let next = self.apply(Op::Add, [sum.id, term.id, ZERO]);
        self.set(sum.id, next);
        next
    }

    pub fn apply(&self, op: Op, operands: [Id; 3]) -> Id {
        (self.fold(op, operands))
            .or_else(|| self.simplify(op, operands))
            .unwrap_or_else(|| self.leaf(Node::Apply(op, operands)).id)
    }

    fn fold(&self, op: Op, [a, b, c]: [Id; 3]) -> Option<Id> {
        let x = self.value(a)?;
        if op == Op::Select {
            return Some(if x > 0.0 { b } else { c });
        }
        let y = self.value(b)?;
        let value = match op {
            Op::Add => x + y,
            Op::Sub => x - y,
            Op::Mul => x * y,
            Op::Div => x / y,
            Op::Max => x.max(y),
            Op::Min => x.min(y),
            Op::Above => x.above(y),
            Op::Equals => x.equals(y),
            Op::Neg => -x,
            Op::Exp => x.exp(),
            Op::Ln => x.ln(),
            Op::Sqrt => x.sqrt(),
            Op::Copy => x,
            _ => return None,
        };
        Some(self.constant(value).id)
    }

    /// Identities that derivatives, full of zeros, ones and signs, would otherwise pay for.
    fn simplify(&self, op: Op, [a, b, c]: [Id; 3]) -> Option<Id> {
        let two = |op, a, b| self.apply(op, [a, b, ZERO]);
        let negative = |a| two(Op::Neg, a, ZERO);
        Some(match (op, (a, self.node(a)), (b, self.node(b))) {
            (Op::Add | Op::Sub, _, (ZERO, _)) | (Op::Mul | Op::Div, _, (ONE, _)) => a,
            (Op::Add, (ZERO, _), _) | (Op::Mul, (ONE, _), _) => b,
            (Op::Mul | Op::Div | Op::Delay, (ZERO, _), _) | (Op::Mul, _, (ZERO, _)) => ZERO,
            (Op::Sub, (ZERO, _), _) => negative(b),
            (Op::Neg, (_, Node::Apply(Op::Neg, [x, ..])), _) => x,
            (Op::Add, _, (_, Node::Apply(Op::Neg, [y, ..]))) => two(Op::Sub, a, y),
            (Op::Add, (_, Node::Apply(Op::Neg, [x, ..])), _) => two(Op::Sub, b, x),
            (Op::Sub, _, (_, Node::Apply(Op::Neg, [y, ..]))) => two(Op::Add, a, y),
            (Op::Mul | Op::Div, (_, Node::Apply(Op::Neg, [x, ..])), _) => negative(two(op, x, b)),
            (Op::Mul, _, (_, Node::Apply(Op::Neg, [y, ..]))) => negative(two(op, a, y)),
            (
                Op::Add,
                (_, Node::Apply(Op::Select, [m, yes, ZERO])),
                (_, Node::Apply(Op::Select, [n, ZERO, no])),
            )
            | (
                Op::Add,
                (_, Node::Apply(Op::Select, [m, ZERO, no])),
                (_, Node::Apply(Op::Select, [n, yes, ZERO])),
            ) if m == n => self.apply(Op::Select, [m, yes, no]),
            (Op::Select, ..) if b == c => b,
            _ => return None,
        })
    }

    /// Marks what `roots` need in this trial and, if `across_trials`, in earlier ones.
    pub fn needed(&self, roots: &[Id], across_trials: bool) -> Vec<bool> {
        let (mut marked, mut pending) = (vec![false; self.len()], roots.to_vec());
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id], true) {
                match self.node(id) {
                    Node::Apply(_, operands) => pending.extend(operands),
                    Node::State(index) if across_trials => {
                        pending.push(self.carries.borrow()[index].next);
                    }
                    _ => {}
                }
            }
        }
        marked
    }

    /// Rebuilds the first `count` nodes and their states' updates with some nodes replaced.
    pub fn substitute(&self, count: usize, replaced: &[(Id, Id)]) {
        let mut became: Vec<Id> = Vec::with_capacity(count);
        for id in 0..count {
            became.push(match (replaced.iter().find(|pair| pair.0 == id), self.node(id)) {
                (Some(&(_, new)), _) => new,
                (None, Node::Apply(op, operands)) => self.apply(op, operands.map(|id| became[id])),
                (None, _) => id,
            });
        }
        for carry in self.carries() {
            self.set(carry.node, became[carry.next]);
        }
    }
}

//! Exact derivatives of a trial's score.
//!
//! With `s` the states and `θ` the parameters, `dℓ/dθ = ∂ℓ/∂θ + ∂ℓ/∂s · ds/dθ`. The partial
//! derivatives come from one backward sweep through the trial. Each `ds/dθ` that can differ from
//! zero becomes a state itself, so one pass through the trials gives the gradient, storing nothing.

use essai_bandit::Number;

use super::Expr;
use super::graph::{Graph, Id, Node, Op, ZERO};

/// Whether the result jumps, and does not slope, with the operand at `position`.
fn jumps(op: Op, position: usize) -> bool {
    matches!((op, position), (Op::Above | Op::Equals, _) | (Op::Select, 0) | (Op::Delay, 1))
}

/// For each node, the parameters that reach it along the operands that `follow` allows.
fn influence(graph: &Graph, follow: impl Fn(Op, usize) -> bool) -> Vec<u128> {
    let (carries, mut reach) = (graph.carries(), vec![0; graph.len()]);
    loop {
        let mut grew = false;
        for id in 0..reach.len() {
            let bits = match graph.node(id) {
                Node::Parameter(index) => 1 << index,
                Node::State(index) => reach[carries[index].next],
                Node::Apply(op, operands) => (0..3)
                    .filter(|&position| follow(op, position))
                    .fold(0, |bits, position| bits | reach[operands[position]]),
                Node::Constant(_) | Node::Input(_) => 0,
            };
            grew |= std::mem::replace(&mut reach[id], bits) != bits;
        }
        if !grew {
            return reach;
        }
    }
}

/// For each parameter, whether `score` can jump as it changes.
pub(crate) fn stepwise(score: Expr<'_>, parameters: usize) -> Vec<bool> {
    let graph = score.graph;
    let (reach, needed) = (influence(graph, |_, _| true), graph.needed(&[score.id], true));
    let mut bits = 0;
    for id in (0..needed.len()).filter(|&id| needed[id]) {
        if let Node::Apply(op, operands) = graph.node(id) {
            (0..3).filter(|&at| jumps(op, at)).for_each(|at| bits |= reach[operands[at]]);
        }
    }
    (0..parameters).map(|index| bits >> index & 1 == 1).collect()
}

/// `change` times the slope of `result` along its operand at `position`.
fn chain<'g>(result: Expr<'g>, position: usize, change: Expr<'g>) -> Expr<'g> {
    let zero = result.constant(0.0);
    let Node::Apply(op, operands) = result.graph.node(result.id) else { return zero };
    let [a, b, _] = operands.map(|id| result.graph.expr(id));
    let branch = |mask: Expr<'g>, yes| {
        if yes { mask.select(change, zero) } else { mask.select(zero, change) }
    };
    match (op, position) {
        (Op::Add, 0 | 1) | (Op::Sub, 0) => change,
        (Op::Sub, 1) | (Op::Neg, 0) => -change,
        (Op::Mul, 0) => change * b,
        (Op::Mul, 1) => change * a,
        (Op::Div, 0) => change / b,
        (Op::Div, 1) => -(change / b * result),
        (Op::Max, 0 | 1) => branch(b.above(a), position == 1),
        (Op::Min, 0 | 1) => branch(a.above(b), position == 1),
        (Op::Exp, 0) => change * result,
        (Op::Ln, 0) => change / a,
        (Op::Sqrt, 0) => a.select(change * 0.5 / result, zero),
        (Op::Select, 1 | 2) => branch(a, position == 1),
        (Op::Delay, 0) => change.binary(Op::Delay, b),
        _ => zero,
    }
}

/// The derivative of `weight * score` along each parameter, for a weight that has none.
pub(crate) fn gradient<'g>(score: Expr<'g>, weight: Expr<'g>, parameters: usize) -> Vec<Expr<'g>> {
    let graph = score.graph;
    let reach = influence(graph, |op, position| op != Op::Copy && !jumps(op, position));
    let (carries, zero) = (graph.carries(), graph.expr(ZERO));
    let operands = |id: Id| match graph.node(id) {
        Node::Apply(_, operands) => operands,
        _ => [ZERO; 3],
    };

    let mut partial = vec![zero; reach.len()];
    partial[score.id] = weight;
    for id in (0..reach.len()).rev().filter(|&id| reach[id] != 0) {
        for (position, operand) in operands(id).into_iter().enumerate() {
            if reach[operand] != 0 {
                partial[operand] = partial[operand] + chain(graph.expr(id), position, partial[id]);
            }
        }
    }

    let along = |parameter: usize| {
        let moved = |id: &Id| reach[*id] >> parameter & 1 == 1;
        let (mut tangent, mut total) = (vec![zero; reach.len()], zero);
        for id in (0..reach.len()).filter(moved) {
            tangent[id] = match graph.node(id) {
                Node::Parameter(_) => graph.constant(1.0),
                Node::State(_) => graph.state(0.0),
                _ => continue,
            };
            total = total + partial[id] * tangent[id];
        }
        for id in (0..reach.len()).filter(moved) {
            for (position, operand) in operands(id).into_iter().enumerate() {
                tangent[id] = tangent[id] + chain(graph.expr(id), position, tangent[operand]);
            }
        }
        for carry in carries.iter().filter(|carry| moved(&carry.node)) {
            graph.set(tangent[carry.node].id, tangent[carry.next].id);
        }
        total
    };
    (0..parameters).map(along).collect()
}

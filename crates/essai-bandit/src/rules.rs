//! The rules that turn values into choices.
//!
//! Each works in place on one entry for each arm, and needs at least one arm. *Weights* are
//! probabilities up to a common factor, which [`pick`] does not need removed.
//!
//! ```
//! use essai_bandit::rules;
//!
//! let mut choice = [0.2, 0.7, 0.7];
//! rules::epsilon_greedy(&mut choice, 0.3);
//! assert!((choice[0] - 0.1).abs() < 1e-12 && (choice[1] - 0.45).abs() < 1e-12);
//! assert_eq!(rules::pick_index(&choice, 0.5), 1);
//! rules::pick(&mut choice, 0.5);
//! assert_eq!(choice, [0.0, 1.0, 0.0]);
//! ```

use crate::Number;

/// The index of an arm that was never pulled: finite, and above any other.
const UNTRIED: f64 = 1e30;

/// The sum of the entries.
#[inline(always)]
pub fn total<R: Number>(values: &[R]) -> R {
    let mut sum = values[0];
    for &value in &values[1..] {
        sum = sum + value;
    }
    sum
}

/// The largest entry.
#[inline(always)]
pub fn largest<R: Number>(values: &[R]) -> R {
    let mut top = values[0];
    for &value in &values[1..] {
        top = top.max(value);
    }
    top
}

/// The entry of `values` at the arm that the one-hot `chosen` marks.
#[inline(always)]
pub fn at_choice<R: Number>(values: &[R], chosen: &[R]) -> R {
    let mut sum = values[0] * chosen[0];
    for (&value, &mark) in values[1..].iter().zip(&chosen[1..]) {
        sum = sum + value * mark;
    }
    sum
}

/// Turns weights into probabilities.
#[inline(always)]
pub fn normalize<R: Number>(weights: &mut [R]) {
    let share = weights[0].constant(1.0) / total(weights);
    for weight in weights {
        *weight = *weight * share;
    }
}

/// Turns logits `x` into the weights `exp(x - max x)`, which cannot overflow.
#[inline(always)]
pub fn softmax_weights<R: Number>(logits: &mut [R]) {
    let top = largest(logits).frozen();
    for logit in logits {
        *logit = (*logit - top).exp();
    }
}

/// Turns values into weights: 1 for each arm tied at the top, 0 for the others.
#[inline(always)]
pub fn greedy_weights<R: Number>(values: &mut [R]) {
    let top = largest(values);
    for value in values {
        *value = value.equals(top);
    }
}

/// Mixes probabilities with a uniform choice: `p ← (1 - rate) p + rate / K`.
#[inline(always)]
pub fn explore<R: Number>(probabilities: &mut [R], rate: R) {
    let (keep, floor) = (rate.complement(), rate * (1.0 / probabilities.len() as f64));
    for p in probabilities {
        *p = *p * keep + floor;
    }
}

/// Turns values into probabilities: any arm with probability `epsilon`, else one of the best.
#[inline(always)]
pub fn epsilon_greedy<R: Number>(values: &mut [R], epsilon: R) {
    greedy_weights(values);
    normalize(values);
    explore(values, epsilon);
}

/// Turns weights into a one-hot choice, given a `uniform` draw from `[0, 1)`.
#[inline(always)]
pub fn pick<R: Number>(weights: &mut [R], uniform: R) {
    let target = uniform * total(weights);
    let (mut reached, mut passed) = (uniform.constant(0.0), uniform.constant(0.0));
    for weight in weights {
        reached = reached + *weight;
        let passes = reached.above(target);
        (*weight, passed) = (passes - passed, passes);
    }
}

/// The arm that [`pick`] would mark, for a single agent. The weights are left as they are.
#[inline(always)]
pub fn pick_index(weights: &[f64], uniform: f64) -> usize {
    let (target, mut reached, mut passed) = (uniform * total(weights), 0.0, 0);
    for weight in &weights[..weights.len() - 1] {
        reached += weight;
        passed += usize::from(reached <= target);
    }
    passed
}

/// The factor `rho √(ln n)` that every arm's [`ucb_index`] shares after `n` pulls in all.
#[inline(always)]
pub fn ucb_bonus<R: Number>(rho: R, pulls: R) -> R {
    rho * pulls.max(pulls.constant(1.0)).ln().sqrt()
}

/// The upper confidence bound `S / N + bonus / √N`. An arm with `N = 0` comes first.
#[inline(always)]
pub fn ucb_index<R: Number>(sum: R, count: R, bonus: R) -> R {
    untried_first(count, (sum + bonus * count.sqrt()) / count)
}

/// `index`, unless the arm's `count` is zero: then a value above any index.
#[inline(always)]
pub fn untried_first<R: Number>(count: R, index: R) -> R {
    count.select(index, count.constant(UNTRIED))
}

//! The two criteria by which chapter 7 of the thesis picks a budget: each picks its largest value.

/// RG, equation 7.1: the share of the errors at the budget before that this budget mends. It is 0
/// if there were none. Before the first budget stands a blind guess, `1 / classes`.
pub fn relative_gain(accuracy: f64, accuracy_before: f64) -> f64 {
    if accuracy_before < 1.0 { (accuracy - accuracy_before) / (1.0 - accuracy_before) } else { 0.0 }
}

/// CB, equation 7.2: the accuracy over the `n`-th root of the mean cost. A larger `n` pays more for
/// a small gain.
pub fn cost_benefit(accuracy: f64, cost: f64, n: f64) -> f64 {
    accuracy / cost.powf(n.recip())
}

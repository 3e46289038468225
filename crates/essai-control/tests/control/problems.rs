//! The built-in problems and the look-ahead, against closed forms.

use approx::assert_abs_diff_eq;
use essai_control::{LookAhead, Scheme, builtin};

#[test]
fn the_regulators_have_the_values_of_their_riccati_equations() {
    let at_zero = [0.079450, 0.274677, 0.553787, 0.878211, 1.222269, 1.574154];
    let at_ones = [0.520842, 2.166452, 4.428951, 6.737786, 9.111468, 11.583709];
    for d in 1..=6 {
        let problem = builtin::named(&format!("lq-{d}")).unwrap();
        assert_abs_diff_eq!(problem.exact(&vec![0.0; d]).unwrap(), -at_zero[d - 1], epsilon = 1e-5);
        assert_abs_diff_eq!(problem.exact(&vec![1.0; d]).unwrap(), -at_ones[d - 1], epsilon = 1e-5);
    }
}

#[test]
fn the_double_integrator_has_its_least_times() {
    let problem = builtin::named("di").unwrap();
    for (x, value) in [([1.0, 0.0], 0.135335), ([1.0, 1.0], 0.031762), ([-0.5, 1.0], 0.367879)] {
        assert_abs_diff_eq!(problem.exact(&x).unwrap(), value, epsilon = 1e-6);
    }
}

#[test]
fn a_closed_form_is_a_fixed_point_of_a_short_look_ahead() {
    const STEP: f64 = 1e-3;
    for name in ["lq-3", "bump-5", "di"] {
        let problem = builtin::named(name).unwrap();
        let d = problem.domain().dimension();
        let points: Vec<f64> = (1..=100 * d).map(|at| (at as f64 * 1.7).sin()).collect();
        let exact = |x: &[f64]| problem.exact(x).unwrap();
        let mut ahead = LookAhead::new(&*problem, Scheme::new(STEP)).unwrap();
        for (x, best) in points.chunks(d).zip(ahead.best(&points, &exact).unwrap()) {
            // Actions half a unit apart lose up to (1/4)² / 4 in the Hamiltonian.
            assert_abs_diff_eq!((best.value - exact(x)) / STEP, 0.0, epsilon = 0.03);
        }
    }
}

//! The mean over seeds, and how far it can be trusted.

use std::cell::RefCell;
use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A mean with its 95% confidence interval, `mean ± t(0.975, n − 1) s / √n`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of values.
    pub count: usize,
    /// Their mean.
    pub mean: f64,
    /// Half the width of the interval. One value, or an infinite one, gives none.
    pub margin: Option<f64>,
}

impl Estimate {
    /// The estimate from `values`, unless there are none.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (&first, count) = (values.first()?, values.len());
        // Measuring from the first value gives equal values back exactly.
        let origin = if first.is_finite() { first } else { 0.0 };
        let mean = origin + values.iter().map(|value| value - origin).sum::<f64>() / count as f64;
        let margin = (count > 1 && mean.is_finite()).then(|| {
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            t_quantile(count - 1) * (squares / (count - 1) as f64 / count as f64).sqrt()
        });
        Some(Self { count, mean, margin })
    }

    /// The ends of the interval.
    pub fn interval(self) -> Option<(f64, f64)> {
        self.margin.map(|margin| (self.mean - margin, self.mean + margin))
    }
}

/// Remembered, as inverting the distribution costs more than all else in a large summary.
fn t_quantile(freedom: usize) -> f64 {
    thread_local!(static KNOWN: RefCell<HashMap<usize, f64>> = RefCell::default());
    // Past this the quantile moves by less than 3e-5, and its inversion loses accuracy.
    let freedom = freedom.min(100_000);
    let compute =
        || StudentsT::new(0.0, 1.0, freedom as f64).map_or(f64::NAN, |t| t.inverse_cdf(0.975));
    KNOWN.with_borrow_mut(|known| *known.entry(freedom).or_insert_with(compute))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_printed_tables() {
        for (freedom, t) in [(1, 12.7062), (2, 4.3027), (4, 2.7764), (30, 2.0423), (999_999, 1.96)]
        {
            assert!((t_quantile(freedom) - t).abs() < 1e-4, "{freedom}: {}", t_quantile(freedom));
        }
    }

    #[test]
    fn the_interval_of_one_to_five_is_as_by_hand() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.margin.unwrap() - 2.776445 * 0.5f64.sqrt()).abs() < 1e-5);
    }

    #[test]
    fn edge_cases_claim_no_more_than_is_known() {
        assert_eq!(Estimate::of(&[]), None);
        assert_eq!(Estimate::of(&[2.0]).unwrap().margin, None);
        assert_eq!(Estimate::of(&[0.1; 3]).unwrap().interval(), Some((0.1, 0.1)));
        let infinite = Estimate::of(&[f64::INFINITY, 1.0]).unwrap();
        assert_eq!((infinite.mean, infinite.margin), (f64::INFINITY, None));
    }
}

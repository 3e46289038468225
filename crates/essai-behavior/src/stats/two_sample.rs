//! Two-sided tests of whether two samples come from one distribution. Both give SciPy's p-values.

use statrs::function::erf::erfc;

/// The rank-sum test is exact, if there are no ties, when a sample is no larger than this.
const EXACT_UP_TO: usize = 8;

/// For each distinct value in rising order, how many times each sample has it.
fn merged(first: &[f64], second: &[f64]) -> Vec<[usize; 2]> {
    let tagged = first.iter().map(|&x| (x, 0)).chain(second.iter().map(|&x| (x, 1)));
    let mut all: Vec<(f64, usize)> = tagged.collect();
    all.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let count = |tied: &[(f64, usize)]| {
        let seconds: usize = tied.iter().map(|entry| entry.1).sum();
        [tied.len() - seconds, seconds]
    };
    all.chunk_by(|a, b| a.0 == b.0).map(count).collect()
}

/// The p-value of Wilcoxon's (1945) rank-sum test, also known as Mann and Whitney's.
///
/// It is exact for a small sample without ties. Otherwise it is the normal approximation, corrected
/// for ties and continuity. It is 1 if a sample is empty or all values are equal.
pub fn rank_sum(first: &[f64], second: &[f64]) -> f64 {
    let (small, large) = (first.len().min(second.len()), first.len().max(second.len()));
    let (pairs, total) = ((small * large) as f64, (small + large) as f64);
    let (mut u, mut below, mut ties) = (0.0, 0.0, 0.0);
    for counts in merged(first, second) {
        let [firsts, seconds] = counts.map(|count| count as f64);
        u += firsts * (below + seconds / 2.0);
        below += seconds;
        ties += (firsts + seconds).powi(3) - (firsts + seconds);
    }
    let lower = u.min(pairs - u);
    if small <= EXACT_UP_TO && ties == 0.0 {
        return (2.0 * exact_tail(small, large, lower as usize)).min(1.0);
    }
    let variance = pairs / 12.0 * (total + 1.0 - ties / (total * (total - 1.0)));
    if variance > 0.0 {
        erfc((pairs / 2.0 - lower - 0.5) / (2.0 * variance).sqrt()).min(1.0)
    } else {
        1.0
    }
}

/// `P(U ≤ most)`, from the generating function `∏ (1 - x^(large + i)) / (1 - x^i)`.
fn exact_tail(small: usize, large: usize, most: usize) -> f64 {
    let mut chances = vec![0.0; most + 1];
    chances[0] = 1.0;
    for i in 1..=small {
        (large + i..=most).rev().for_each(|u| chances[u] -= chances[u - large - i]);
        (i..=most).for_each(|u| chances[u] += chances[u - i]);
        chances.iter_mut().for_each(|chance| *chance *= i as f64 / (large + i) as f64);
    }
    chances.iter().sum()
}

/// The exact p-value of the Kolmogorov-Smirnov test, which ties make conservative.
///
/// It is 1 if a sample is empty. Its time grows with the product of the sizes, unless they are equal.
pub fn kolmogorov_smirnov(first: &[f64], second: &[f64]) -> f64 {
    let (n, m) = (first.len(), second.len());
    let (mut i, mut j, mut widest) = (0, 0, 0);
    for [firsts, seconds] in merged(first, second) {
        (i, j) = (i + firsts, j + seconds);
        widest = widest.max((i * m).abs_diff(j * n));
    }
    if n == m && widest > 0 { by_reflection(n, widest / n) } else { by_paths(n, m, widest) }
}

/// The chance that two samples of `n` are ever `gap` values apart, by Gnedenko and Korolyuk's formula:
/// twice the alternating sum over `k` of `C(2n, n − k gap) / C(2n, n)`.
fn by_reflection(n: usize, gap: usize) -> f64 {
    let (mut ratio, mut sign, mut sum) = (1.0, 2.0, 0.0);
    for away in 1..=n {
        ratio *= (n + 1 - away) as f64 / (n + away) as f64;
        if away % gap == 0 {
            (sum, sign) = (sum + sign * ratio, -sign);
        }
    }
    sum.min(1.0)
}

/// The chance that `|i m − j n|` ever reaches `widest`, along an ordering of `n` and `m` values.
fn by_paths(n: usize, m: usize, widest: usize) -> f64 {
    // The share of orderings of `i` firsts and `j` seconds that have had so wide a gap.
    let mut reached = vec![0.0; m + 1];
    for i in 0..=n {
        for j in 0..=m {
            reached[j] = if (i * m).abs_diff(j * n) >= widest {
                1.0
            } else if j == 0 {
                reached[0]
            } else {
                (i as f64 * reached[j] + j as f64 * reached[j - 1]) * (1.0 / (i + j) as f64)
            };
        }
    }
    reached[m].min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_formula_for_equal_sizes_counts_the_same_paths() {
        for (n, gap) in
            [1, 2, 7, 24, 100].into_iter().flat_map(|n| (1..=n).map(move |gap| (n, gap)))
        {
            approx::assert_relative_eq!(
                by_reflection(n, gap),
                by_paths(n, n, gap * n),
                max_relative = 1e-10
            );
        }
    }
}

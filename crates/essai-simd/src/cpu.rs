use std::sync::LazyLock;

use fearless_simd::Level;

/// The widest instruction set that this CPU runs, detected once.
///
/// On x86, the environment variable `ESSAI_SIMD` (`avx2` or `sse2`) caps it.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let cap = std::env::var("ESSAI_SIMD").unwrap_or_default();
        capped(Level::new(), &cap.to_ascii_lowercase())
    });
    *LEVEL
}

/// `dispatch!(level(), simd => kernel(simd, ..))` compiles an expression for each instruction set,
/// and evaluates it with that of the level.
///
/// SSE4.2 runs the code of SSE2: few CPUs stop there, and a fourth copy of every kernel would
/// lengthen every build.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! dispatch {
    (@with $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        $crate::prelude::Simd::vectorize(
            token,
            #[inline(always)]
            || $body,
        )
    }};
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            $crate::Level::Avx512(token) => $crate::dispatch!(@with token, $simd => $body),
            $crate::Level::Avx2(token) => $crate::dispatch!(@with token, $simd => $body),
            level => {
                $crate::dispatch!(@with level.as_sse2().expect("x86-64 has SSE2"), $simd => $body)
            }
        }
    };
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn capped(best: Level, cap: &str) -> Level {
    let lower = match cap {
        "avx2" => best.as_avx2().map(Level::Avx2),
        "sse4.2" => best.as_sse4_2().map(Level::Sse4_2),
        "sse2" => best.as_sse2().map(Level::Sse2),
        _ => None,
    };
    lower.unwrap_or(best)
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
fn capped(best: Level, _cap: &str) -> Level {
    best
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn a_cap_only_lowers_the_level() {
        assert!(capped(Level::new(), "avx2").as_avx512().is_none());
        let lowest = capped(Level::new(), "sse2");
        assert!(lowest.as_sse4_2().is_none());
        assert!(capped(lowest, "avx2").as_avx2().is_none());
    }
}

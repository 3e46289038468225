//! Asking for memory before it is read.

/// Starts to load `items[at]` without waiting for it. `at` may be past the end.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    hint(items.as_ptr().wrapping_add(at), false);
}

/// As [`prefetch`], but into the second-level cache, so that a long stream leaves the first alone.
#[inline(always)]
pub fn prefetch_far<T>(items: &[T], at: usize) {
    hint(items.as_ptr().wrapping_add(at), true);
}

#[inline(always)]
#[allow(unsafe_code, unused_variables)]
fn hint<T>(address: *const T, is_far: bool) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has this instruction, which reads nothing and faults at no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        if is_far {
            _mm_prefetch::<_MM_HINT_T1>(address.cast());
        } else {
            _mm_prefetch::<_MM_HINT_T0>(address.cast());
        }
    }
}

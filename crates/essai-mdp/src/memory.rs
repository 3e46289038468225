//! Room for large arrays that are read out of order.

/// Below this, huge pages would waste more than they save.
const HUGE_BYTES: usize = 4 << 20;

/// An empty vector with room for `count` items, on huge pages where Linux grants them on request,
/// as NumPy's arrays are. Scattered reads then miss the TLB less, and filling it faults less.
///
/// If the room cannot be had, the vector is left to grow as it is filled.
pub fn with_room<T>(count: usize) -> Vec<T> {
    let mut items = Vec::new();
    if items.try_reserve_exact(count).is_ok() && size_of::<T>() * count >= HUGE_BYTES {
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(items.spare_capacity_mut());
    }
    items
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages<T>(room: &mut [T]) {
    // A multiple of every page size.
    const ALIGNMENT: usize = 1 << 16;
    let start = room.as_mut_ptr().cast::<libc::c_void>();
    let skipped = start.addr().next_multiple_of(ALIGNMENT) - start.addr();
    let length = size_of_val(room).saturating_sub(skipped) / ALIGNMENT * ALIGNMENT;
    // SAFETY: the range lies within `room`, and this advice changes neither its content nor its
    // mapping. If it is refused, nothing happens.
    unsafe { libc::madvise(start.wrapping_byte_add(skipped), length, libc::MADV_HUGEPAGE) };
}

//! A hint that memory will soon be read.

/// Starts to load a value's cache line, so that several misses can overlap.
#[inline(always)]
pub(crate) fn prefetch<T: Copy>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        return prefetch_address(sse2, std::ptr::from_ref(value).cast());
    }
    // Stable Rust has no hint for other CPUs, and a load does nearly as well.
    std::hint::black_box(*value);
}

/// The same for a list's first lines. By their end the CPU has noticed the pattern.
#[inline]
pub(crate) fn prefetch_start<T: Copy>(items: &[T]) {
    let per_line = (64 / size_of::<T>()).max(1);
    items.iter().step_by(per_line).take(24).for_each(prefetch);
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    pub(super) fn prefetch_address(sse2: Sse2, address: *const i8) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }
);

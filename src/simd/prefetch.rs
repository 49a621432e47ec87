//! A hint that memory will soon be read.

use std::ops::Range;

const LINE: usize = 64;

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

/// The same for whatever lies `n_bytes` after a value. It does nothing on CPUs without a hint.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch_after<T>(value: &T, n_bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        let address = std::ptr::from_ref(value).wrapping_byte_add(n_bytes);
        prefetch_address(sse2, address.cast());
    }
}

/// The same for a list's first lines. By their end the CPU has noticed the pattern.
#[inline]
pub(crate) fn prefetch_start<T: Copy>(items: &[T]) {
    let per_line = (LINE / size_of::<T>()).max(1);
    items.iter().step_by(per_line).take(24).for_each(prefetch);
}

/// The same for each line of a value, where the CPU has a hint that does not wait.
#[inline(always)]
pub(crate) fn prefetch_all<T>(value: *const T) {
    prefetch_lines(value.addr()..value.addr().wrapping_add(size_of::<T>()));
}

/// The addresses need not be valid. Code can use the lines too, from the second-level cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch_lines(addresses: Range<usize>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        let mut line = addresses.start & !(LINE - 1);
        while line < addresses.end {
            prefetch_address(sse2, std::ptr::without_provenance(line));
            line = line.saturating_add(LINE);
        }
    }
}

/// The addresses of the current level's kernels in a section.
macro_rules! kernels_of {
    ($section:literal) => {
        match $crate::SimdLevel::current_index() {
            index if index == $crate::SimdLevel::Avx2 as u8 => {
                $crate::os::addresses_of!(concat!($section, "_avx2"))
            }
            index if index == $crate::SimdLevel::Avx512 as u8 => {
                $crate::os::addresses_of!(concat!($section, "_avx512"))
            }
            _ => 0..0,
        }
    };
}
pub(crate) use kernels_of;

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    pub(super) fn prefetch_address(sse2: Sse2, address: *const i8) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }
);

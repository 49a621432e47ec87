//! Keeps the code of a usual call together.
//!
//! A decode step leaves none of our code in cache, and each page of it then costs a walk of the page
//! tables as well as its lines. Functions in a section of their own share a few pages, and can be
//! prefetched by the bounds that the linker gives it. Only x86-64 Linux does this.
//! The C functions name their sections by hand, since the header's generator expands no macro.

/// Puts a function in a section. What it calls on its usual way must be in one too, or be inlined.
///
/// | Section | Code | Prefetched |
/// |---|---|---|
/// | `entry` | the first that a call runs | never |
/// | `peek`, `step` | those calls' own | on entry |
/// | `pass`, `sum` | the pass, for maxima alone or with exponentials | on entry |
/// | `best`, `mass` | selection, and what completes the sum | during the pass |
/// | `reply` | the draw, and pushing its token | during the pass |
/// | `record` | recording a position | after the pass |
/// | `chain`, `grammar` | the whole chain, and asking a constraint | as they start |
#[rustfmt::skip] // It would indent the attribute further each time.
macro_rules! hot {
    ($section:expr, $function:item) => {
        #[allow(unsafe_code, reason = "the section holds only functions")]
        #[cfg_attr(
            all(target_os = "linux", target_arch = "x86_64"),
            unsafe(link_section = concat!("logitkit_", $section))
        )]
        #[inline(never)]
        $function
    };
}

/// A section's addresses.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
macro_rules! addresses_of {
    ($section:expr) => {{
        // The linker gives no bounds to a section of which a program uses nothing.
        $crate::os::hot!($section, fn anchor() {});
        let (start, end): (usize, usize);
        #[allow(unsafe_code)]
        // SAFETY: it only takes two addresses. An `extern` static would read them from a cold table.
        unsafe {
            std::arch::asm!(
                ".reloc ., R_X86_64_NONE, {anchor}",
                concat!(".hidden __start_logitkit_", $section),
                concat!(".hidden __stop_logitkit_", $section),
                concat!("lea {start}, [rip + __start_logitkit_", $section, "]"),
                concat!("lea {end}, [rip + __stop_logitkit_", $section, "]"),
                anchor = sym anchor,
                start = out(reg) start,
                end = out(reg) end,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        start..end
    }};
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
macro_rules! addresses_of {
    ($section:expr) => {
        0..0
    };
}

pub(crate) use {addresses_of, hot};

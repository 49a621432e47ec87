//! How much memory a piece of work takes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt;

/// Bytes that were allocated, without the allocator's own overhead.
#[derive(Clone, Copy)]
pub struct Usage {
    kept: isize,
    peak: isize,
}

thread_local!(static USAGE: Cell<Usage> = const { Cell::new(Usage { kept: 0, peak: 0 }) });

fn count(change: isize) {
    let Usage { kept, peak } = USAGE.get();
    let kept = kept + change;
    USAGE.set(Usage {
        kept,
        peak: peak.max(kept),
    });
}

struct Counting;

// SAFETY: it passes every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // As if it moved, with both copies alive for a moment.
        count(size as isize);
        count(-(layout.size() as isize));
        // SAFETY: the caller's contract.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn measure<R>(work: impl FnOnce() -> R) -> (R, Usage) {
    USAGE.set(Usage { kept: 0, peak: 0 });
    (work(), USAGE.get())
}

/// The megabytes that are kept, and those at the peak.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kept, peak) = (self.kept as f64 / 1e6, self.peak as f64 / 1e6);
        write!(f, "{kept:.1} {peak:.1}")
    }
}

//! Another Rust static library in the same program, with its own allocator and panic hook.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static PANICS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn other_allocations() -> usize {
    ALLOCATIONS.load(SeqCst)
}

/// Panics here and on a thread. Returns how many panics its hook has seen, if both were caught.
#[unsafe(no_mangle)]
pub extern "C" fn other_catch_panics() -> usize {
    std::panic::set_hook(Box::new(|_| {
        PANICS.fetch_add(1, SeqCst);
    }));
    let here = std::panic::catch_unwind(|| panic!("here"));
    let there = std::thread::spawn(|| panic!("there")).join();
    if here.is_err() && there.is_err() {
        PANICS.load(SeqCst)
    } else {
        0
    }
}

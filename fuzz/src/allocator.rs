//! An allocator that refuses the library memory. If the library cannot take that, it aborts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Always refused, so that huge reservations fail quickly.
const TOO_LARGE: usize = 8 << 20;

thread_local! {
    /// The least size that may be refused. Outside the library's calls there is none.
    static LEAST_REFUSED: Cell<usize> = const { Cell::new(usize::MAX) };
    static N_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Grants this many more sizeable allocations, and then none until `relent`.
pub fn run_out_after(n_allocations: usize) {
    N_LEFT.set(n_allocations);
}

pub fn relent() {
    N_LEFT.set(usize::MAX);
}

/// Memory may run out until this is dropped.
pub struct Scarcity(usize);

impl Scarcity {
    /// The library does not promise to survive without room for a message, a handle or a thread.
    pub fn during(function: &str) -> Self {
        let least = match function {
            "lgk_cost_curve_new" | "lgk_bad_words_add_text" => TOO_LARGE,
            "lgk_pool_new" | "lgk_trie_queue_new" => TOO_LARGE,
            // Rayon takes 1,520 bytes now and then for its queue of jobs.
            _ => 1600,
        };
        Self(LEAST_REFUSED.replace(least))
    }
}

impl Drop for Scarcity {
    fn drop(&mut self) {
        LEAST_REFUSED.set(self.0);
    }
}

fn is_refused(size: usize) -> bool {
    if size < LEAST_REFUSED.get() || std::thread::panicking() {
        return false;
    }
    size >= TOO_LARGE || N_LEFT.replace(N_LEFT.get().saturating_sub(1)) == 0
}

struct Refusing;

#[global_allocator]
static ALLOCATOR: Refusing = Refusing;

// SAFETY: it is the system's allocator, but for more failures.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_refused(layout.size()) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

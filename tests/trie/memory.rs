//! What is allocated, and what happens when nothing can be.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use logitkit::trie::{Healing, Input, Queue, Reduction, Trie};
use logitkit::{ErrorKind, Result, TokenKind, Vocab};

use crate::vocabs::weights;

/// Smaller blocks do not grow with the input, and are not counted or refused.
const LARGE: usize = 1024;

thread_local! {
    static N_ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static N_LARGE_ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Rationed;

// SAFETY: it only refuses requests, or passes them on to the system's allocator.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        N_ALLOCATIONS.set(N_ALLOCATIONS.get() + 1);
        match N_LARGE_ALLOWED
            .get()
            .checked_sub((layout.size() >= LARGE).into())
        {
            Some(n_left) => N_LARGE_ALLOWED.set(n_left),
            None => return std::ptr::null_mut(),
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

fn rationed<R>(n_large: usize, work: impl FnOnce() -> R) -> R {
    N_LARGE_ALLOWED.set(n_large);
    let result = work();
    N_LARGE_ALLOWED.set(usize::MAX);
    result
}

/// Refuses each large allocation in turn, until the work needs no more.
fn starve<R>(mut work: impl FnMut() -> Result<R>) -> R {
    let mut n_large = 0;
    loop {
        match rationed(n_large, &mut work) {
            Ok(_) if n_large == 0 => panic!("the work needs no memory"),
            Ok(result) => return result,
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory),
        }
        n_large += 1;
    }
}

fn vocab() -> Vocab {
    let numbers = (0..5000).map(|id| (id * 7).to_string());
    let runs = (0..300).map(|len| "a".repeat(len));
    Vocab::new(numbers.chain(runs).map(|text| (text, TokenKind::Text))).unwrap()
}

#[test]
fn a_lack_of_memory_is_an_error_wherever_it_strikes() {
    let (vocab, row) = (vocab(), weights(5300, 1));
    let trie = starve(|| Trie::new(&vocab));
    let mut values = vec![0.0; trie.n_nodes()];
    starve(|| trie.reduce(&row, Input::Weights, Reduction::Sum, &mut values));
    starve(|| trie.next_bytes(&row, Input::Weights, b""));
    starve(|| trie.reachability());
    starve(|| trie.to_dot(&Default::default()));
    let queue = starve(|| Queue::new(&trie, Default::default()));
    let request = starve(|| queue.submit(&row, Input::Weights, Reduction::Sum));
    assert_eq!(*request.wait().unwrap(), values);
}

#[test]
fn a_second_query_allocates_nothing() {
    let (trie, row) = (Trie::new(&vocab()).unwrap(), weights(5300, 1));
    let (mut values, mut mask) = (vec![0.0; trie.n_nodes()], vec![0; 200]);
    let mut query = || {
        for input in [Input::Logits, Input::Weights] {
            trie.reduce(&row, input, Reduction::Sum, &mut values)
                .unwrap();
            trie.next_bytes(&row, input, b"1").unwrap();
            trie.prefix_mass(&row, input, b"1").unwrap();
        }
        trie.healing_mask(b"12", Healing::Consistent, &mut mask)
            .unwrap();
        N_ALLOCATIONS.get()
    };
    assert_eq!(query(), query());
}

#[test]
fn a_queue_reuses_the_memory_of_its_answers() {
    let (trie, row) = (Trie::new(&vocab()).unwrap(), weights(5300, 1));
    let queue = Queue::new(&trie, Default::default()).unwrap();
    let ask = || queue.submit(&row, Input::Weights, Reduction::Sum)?.wait();
    let first = ask().unwrap().to_vec();
    assert_eq!(*rationed(0, ask).unwrap(), first);
}

//! The memory that requests share.

use logitkit::{
    DraftMemory, DraftSource, DraftStrategy::Adaptive, Drafter, ErrorKind, MIN_MEMORY_BYTES,
};

use super::{drafter, emit, fresh_text};
use crate::memory::{bytes_allocated, with_small_allocations};
use crate::support::{assert_fails, assert_invalid};

pub fn small_memory() -> DraftMemory {
    DraftMemory::new(MIN_MEMORY_BYTES).unwrap()
}

pub fn request(memory: Option<&DraftMemory>, prompt: &[i32]) -> Drafter {
    let mut drafter = drafter(Adaptive, |p| {
        (p.memory, p.cost_per_token) = (memory.cloned(), 0.05)
    });
    drafter.add_prompt(prompt).unwrap();
    drafter
}

pub fn knows(memory: Option<&DraftMemory>, text: &[i32]) -> bool {
    let mut drafter = request(memory, &text[..20]);
    let draft = drafter.draft(1).unwrap();
    draft.tokens == [text[20]] && draft.source == DraftSource::Memory
}

#[test]
fn only_shared_output_reaches_others_and_only_with_the_same_memory() {
    let (memory, prompt, output) = (small_memory(), fresh_text(50, 1), fresh_text(50, 2));
    let mut first = request(Some(&memory), &prompt);
    emit(&mut first, &output);
    assert!(!knows(Some(&memory), &output));
    first.share().unwrap();
    first.share().unwrap();
    assert!(knows(Some(&memory), &output) && !knows(Some(&memory), &prompt));
    assert!(!knows(Some(&small_memory()), &output) && !knows(None, &output));
    assert!(memory.stats().unwrap().n_tokens < 60);
    memory.reset().unwrap();
    assert!(!knows(Some(&memory), &output));
}

#[test]
fn no_draft_runs_from_one_sequence_into_the_next() {
    let (memory, text) = (small_memory(), fresh_text(60, 1));
    text.chunks(30).for_each(|piece| memory.add(piece).unwrap());
    assert_eq!(
        request(Some(&memory), &text[..28]).draft(9).unwrap().tokens,
        &text[28..30]
    );
}

#[test]
fn it_stays_in_its_budget_and_keeps_the_newest() {
    let memory = small_memory();
    for seed in 0..500 {
        memory.add(&fresh_text(100, seed)).unwrap();
        assert!(memory.stats().unwrap().n_bytes <= MIN_MEMORY_BYTES);
    }
    let stats = memory.stats().unwrap();
    assert_eq!(stats.n_tokens + stats.n_evicted, 500 * 101);
    assert!(
        !knows(Some(&memory), &fresh_text(100, 0)) && knows(Some(&memory), &fresh_text(100, 499))
    );
    assert_invalid(memory.add(&[1, -5]), "tokens[1] is -5");
    assert_invalid(DraftMemory::new(5), "max_bytes is 5");
}

#[test]
fn a_full_one_takes_at_most_32_bytes_a_token_and_allocates_no_more() {
    for max_bytes in [MIN_MEMORY_BYTES, 1_500_000, 2 << 20, 9_999_999] {
        let (memory, text) = (DraftMemory::new(max_bytes).unwrap(), fresh_text(500, 0));
        while memory.stats().unwrap().n_evicted == 0 {
            memory.add(&text).unwrap();
        }
        for _ in 0..20 {
            assert_eq!(bytes_allocated(|| memory.add(&text).unwrap()), 0);
            let stats = memory.stats().unwrap();
            assert!(
                stats.n_bytes <= max_bytes && max_bytes <= 32 * stats.n_tokens,
                "{stats:?}"
            );
        }
    }
}

#[test]
fn a_long_reply_is_indexed_over_later_tokens_and_a_long_addition_at_once() {
    let (memory, reply) = (small_memory(), fresh_text(10_000, 1));
    let mut drafter = request(Some(&memory), &[1]);
    drafter.accept(&reply).unwrap();
    drafter.share().unwrap();
    assert!(knows(Some(&memory), &reply[900..]) && !knows(Some(&memory), &reply[9900..]));
    drafter.accept(&fresh_text(600, 2)).unwrap();
    assert!(knows(Some(&memory), &reply[9900..]));

    let larger_than_it = fresh_text(100_000, 3);
    memory.add(&larger_than_it).unwrap();
    assert!(knows(Some(&memory), &larger_than_it[99_900..]));
}

#[test]
fn a_lack_of_memory_adds_nothing() {
    let (memory, text) = (small_memory(), fresh_text(3000, 1));
    memory.add(&text[..9]).unwrap();
    let before = memory.stats().unwrap();
    let outcome = with_small_allocations(|| memory.add(&text));
    assert_fails(outcome, ErrorKind::OutOfMemory, "out of memory");
    assert_eq!(memory.stats().unwrap(), before);
}

#[test]
fn threads_draft_and_share_while_it_evicts() {
    let (memory, common) = (small_memory(), fresh_text(100, 0));
    let serve = |thread: u64| {
        let reply = |i| {
            let mut drafter = request(Some(&memory), &[1]);
            emit(
                &mut drafter,
                &[&common[..], &fresh_text(100, 1000 * thread + i)].concat(),
            );
            drafter.share().unwrap();
            if i % 25 == thread {
                let bytes = memory.save(None, None).unwrap();
                let opened = DraftMemory::open(bytes, None, MIN_MEMORY_BYTES).unwrap();
                assert!(knows(Some(&opened), &common));
            }
            drafter.stats().n_accepted
        };
        (1..=100).map(reply).sum::<u64>()
    };
    std::thread::scope(|scope| {
        for worker in [1, 2, 3, 4].map(|thread| scope.spawn(move || serve(thread))) {
            assert!(worker.join().unwrap() > 0);
        }
    });
    let stats = memory.stats().unwrap();
    assert_eq!(stats.n_tokens + stats.n_evicted, 400 * 202);
    memory.add(&common).unwrap();
    assert!(stats.n_evicted > 0 && knows(Some(&memory), &common));
}

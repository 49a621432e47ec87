//! A memory as bytes.

use logitkit::{DraftMemory, ErrorKind, MIN_MEMORY_BYTES, TokenKind, Vocab};

use super::fresh_text;
use super::sharing::{knows, request, small_memory};
use crate::memory::{bytes_allocated, with_small_allocations};
use crate::support::{assert_fails, assert_invalid};

/// The rhyme of `tests/levels/saved.rs`. Every later release has to open it.
const FORMAT_1: &[u8] = include_bytes!("../../formats/draft-memory-1.bin");

fn bytes_and(others: &[(&str, TokenKind)]) -> Vocab {
    let bytes = (0..=255).map(|byte| (vec![byte], TokenKind::Text));
    Vocab::new(bytes.chain(others.iter().map(|&(text, kind)| (text.into(), kind)))).unwrap()
}

fn open(bytes: &[u8], vocab: Option<&Vocab>) -> logitkit::Result<DraftMemory> {
    DraftMemory::open(bytes.to_vec(), vocab, MIN_MEMORY_BYTES)
}

fn drafted(memory: &DraftMemory, prompt: &str) -> String {
    let mut drafter = request(
        Some(memory),
        &prompt.bytes().map(i32::from).collect::<Vec<_>>(),
    );
    let draft = drafter.draft(3).unwrap().tokens;
    draft.iter().map(|&id| char::from(id as u8)).collect()
}

#[test]
fn the_first_format_opens_whole() {
    let memory = open(FORMAT_1, Some(&bytes_and(&[]))).unwrap();
    assert_eq!(memory.stats().unwrap().n_saved_tokens, 148_835);
    assert_eq!(drafted(&memory, "the "), "roo");
    assert_eq!(drafted(&memory, "he c"), "row");
    assert_eq!(drafted(&memory, "two "), "to ");
    assert_eq!(memory.save(None, None).unwrap(), FORMAT_1);
}

#[test]
fn every_cut_and_every_changed_bit_is_refused_with_its_cause() {
    for len in 0..FORMAT_1.len() {
        assert_invalid(open(&FORMAT_1[..len], None), "cut short");
    }
    assert_invalid(open(&[FORMAT_1, b"\n"].concat(), None), "damaged");
    assert_invalid(open(b"[1, 2, 3]\n", None), "not a saved draft memory");
    for bit in 0..8 * FORMAT_1.len() {
        let mut bytes = FORMAT_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let outcome = open(&bytes, None);
        match bit {
            0..=63 => assert_invalid(outcome, "not a saved draft memory"),
            65..=95 => assert_fails(outcome, ErrorKind::Unsupported, "from a newer logitkit"),
            160..=191 => assert_invalid(outcome, " bytes"),
            _ => assert_invalid(outcome, "damaged"),
        }
    }
}

#[test]
fn it_is_for_one_vocabulary_whatever_the_special_tokens_and_padding() {
    let tuned = bytes_and(&[("<end>", TokenKind::Eos), ("", TokenKind::Text)]);
    let other = bytes_and(&[("word", TokenKind::Text)]);
    assert!(open(FORMAT_1, Some(&tuned)).is_ok());
    assert_invalid(open(FORMAT_1, Some(&other)), "another vocabulary");
    let unchecked = open(FORMAT_1, None).unwrap();
    assert_invalid(unchecked.save(Some(&other), None), "another vocabulary");

    // Ids alone name no vocabulary, until they are opened with one that has them.
    let memory = small_memory();
    memory.add(&[1, 256]).unwrap();
    let bytes = memory.save(None, None).unwrap();
    assert_invalid(open(&bytes, Some(&bytes_and(&[]))), "it has token 256");
    let bytes = open(&bytes, Some(&other))
        .unwrap()
        .save(None, None)
        .unwrap();
    assert_invalid(open(&bytes, Some(&tuned)), "its fingerprint");
}

#[test]
fn each_save_keeps_the_earlier_ones_and_forks_share_nothing_else() {
    let texts = [1, 2, 3].map(|seed| fresh_text(50, seed));
    let mut memory = small_memory();
    for text in &texts[..2] {
        memory.add(text).unwrap();
        memory = open(&memory.save(None, None).unwrap(), None).unwrap();
    }
    memory.add(&texts[2]).unwrap();
    let known = |memory: &DraftMemory| texts.each_ref().map(|text| knows(Some(memory), text));
    let fork = memory.fork(MIN_MEMORY_BYTES).unwrap();
    assert_eq!(known(&memory), [true; 3]);
    assert_eq!(known(&fork), [true, true, false]);
    let saved_fork = open(&fork.save(None, None).unwrap(), None).unwrap();
    assert_eq!(known(&saved_fork), [true, true, false]);
    memory.reset().unwrap();
    assert_eq!(known(&memory), [true, true, false]);
}

#[test]
fn a_limit_leaves_out_the_rarest_and_the_bytes_are_not_copied() {
    let (memory, common) = (DraftMemory::new(16 << 20).unwrap(), fresh_text(30, 0));
    for seed in [0, 0].into_iter().chain(1..400) {
        memory.add(&fresh_text(30, seed)).unwrap();
    }
    for max_bytes in [4096, 30_000, 400_000] {
        let bytes = memory.save(None, Some(max_bytes)).unwrap();
        assert!((max_bytes - 10..=max_bytes).contains(&bytes.len()));
        let mut opened = None;
        let open = || opened = DraftMemory::open(bytes, None, MIN_MEMORY_BYTES).ok();
        assert!(bytes_allocated(open) < 100_000 && knows(opened.as_ref(), &common));
    }
    assert_invalid(memory.save(None, Some(100)), "max_bytes is 100");
    let outcome = with_small_allocations(|| memory.save(None, None));
    assert_fails(outcome, ErrorKind::OutOfMemory, "out of memory");
}

//! A saved memory with any bytes changed. The checksum is mostly made right again, as a forger would.

use logitkit::{DraftMemory, DraftParams, Drafter, MIN_MEMORY_BYTES};
use twox_hash::XxHash64;

use crate::host::Host;

const N_VOCAB: usize = 12;

fn forge(bytes: &mut Vec<u8>, host: &mut Host) {
    let directory_end = 48 + 4 * 257;
    for _ in 0..host.below(24) {
        let (start, len) = host.pick(&[(directory_end, bytes.len()), (48, 4 * 257), (20, 28)]);
        let (at, near) = (start + host.below(len), host.below(bytes.len()) as u32);
        let word = [near, host.word(), 0, u32::MAX][host.below(4)].to_le_bytes();
        let changed = bytes.iter_mut().skip(at).take(1 + host.below(4));
        changed.zip(word).for_each(|(byte, new)| *byte = new);
    }
    if host.one_in(8) {
        bytes.resize(host.below(2 * bytes.len()), host.byte());
    }
    if bytes.len() >= 24 && !host.one_in(16) {
        let len = bytes.len() as u32;
        bytes[20..24].copy_from_slice(&len.to_le_bytes());
        let checksum = XxHash64::oneshot(0, &bytes[20..]);
        bytes[12..20].copy_from_slice(&checksum.to_le_bytes());
    }
}

/// Whatever opens has to draft only ids that it declares, and to save as bytes that open.
pub fn run(input: &[u8]) {
    let host = &mut Host::new(input);
    let mut text = host.tokens(N_VOCAB, 300);
    text.retain(|id| (0..N_VOCAB as i32).contains(id));
    let original = DraftMemory::new(MIN_MEMORY_BYTES).unwrap();
    original.add(&text).unwrap();
    let mut bytes = original.save(None, None).unwrap();
    forge(&mut bytes, host);
    let Ok(memory) = DraftMemory::open(bytes.clone(), None, MIN_MEMORY_BYTES) else {
        return;
    };

    let n_ids = i32::from_le_bytes(*bytes[40..].first_chunk().unwrap()).max(N_VOCAB as i32);
    let mut params = DraftParams::default();
    (params.memory, params.cost_per_token) = (Some(memory.clone()), 0.0);
    let mut drafter = Drafter::new(params).unwrap();
    for &token in text.iter().take(60) {
        let draft = drafter.draft(2).unwrap();
        assert!(draft.tokens.iter().all(|id| (0..n_ids).contains(id)));
        assert!((0.0..=1.0).contains(&draft.confidence));
        drafter.accept(&[token]).unwrap();
    }
    drafter.share().unwrap();
    let max_bytes = 4096 + host.below(4096);
    let again = memory.save(None, Some(max_bytes)).unwrap();
    assert!(again.len() <= max_bytes);
    DraftMemory::open(again, None, MIN_MEMORY_BYTES).unwrap();
}

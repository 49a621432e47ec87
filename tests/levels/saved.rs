//! A saved memory is the same on every CPU.

use logitkit::{DraftMemory, TokenKind, Vocab};

/// Each line, and how often it was added.
const RHYME: [(&str, usize); 4] = [
    ("one for the rook", 9000),
    ("one for the crow", 300),
    ("two to rot", 2),
    ("and one to grow", 1),
];

#[test]
fn the_same_text_gives_the_committed_bytes() {
    let vocab = Vocab::new((0..=255).map(|byte| ([byte], TokenKind::Text))).unwrap();
    let memory = DraftMemory::new(16 << 20).unwrap();
    for (line, n_times) in RHYME {
        let ids: Vec<_> = line.bytes().map(i32::from).collect();
        (0..n_times).for_each(|_| memory.add(&ids).unwrap());
    }
    let bytes = memory.save(Some(&vocab), None).unwrap();
    assert_eq!(bytes, include_bytes!("../formats/draft-memory-1.bin"));
}

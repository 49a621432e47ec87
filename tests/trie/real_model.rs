//! SmolLM2's vocabulary and logits.

use logitkit::trie::{Healing, Input, Reduction, Trie};
use logitkit::{TokenKind, Vocab};

use crate::reference::{Reference, allowed, check_against_matrix, weights_of};
use crate::support::real_or_skip;

fn check(vocab: &Vocab, rows: &[Vec<f32>]) {
    let (trie, reference) = (Trie::new(vocab).unwrap(), Reference::new(vocab));
    let prefixes: [&[u8]; 8] = [
        b"",
        b" ",
        b" t",
        b" the",
        b"<",
        b"\n",
        b"\xe2\x80",
        b" lighthouses",
    ];
    for logits in rows.iter().step_by(17) {
        let weights = Vec::from_iter(weights_of(logits, Input::Logits).iter().map(|&p| p as f32));
        check_against_matrix(&trie, &weights);
        reference.check_reduce(&trie, logits, Input::Logits, Reduction::Sum);
        reference.check_reduce(&trie, logits, Input::Weights, Reduction::Max);
        for prefix in prefixes {
            reference.check_prefix(&trie, logits, Input::Logits, prefix);
            reference.check_prefix(&trie, &weights, Input::Weights, prefix);
        }
    }
    for prefix in prefixes {
        let expected = reference.healing(prefix, Healing::Consistent);
        assert_eq!(allowed(&trie, prefix, Healing::Consistent), expected);
    }
}

#[test]
fn real_rows_match_the_reference() {
    let Some(real) = real_or_skip() else { return };
    check(&real.vocab, &real.rows);
}

/// SentencePiece vocabularies have a token for each byte, beside pieces with the same bytes.
#[test]
fn so_they_do_with_byte_fallback_duplicates() {
    let Some(real) = real_or_skip() else { return };
    let fallback = (0..=255).map(|byte| (vec![byte], TokenKind::Text));
    let token = |id| {
        (
            real.vocab.bytes(id).unwrap().to_vec(),
            real.vocab.kind(id).unwrap(),
        )
    };
    let vocab = Vocab::new(fallback.chain((0..real.vocab.n_tokens() as i32).map(token))).unwrap();
    check(&vocab, &real.resized(vocab.n_tokens()));
}

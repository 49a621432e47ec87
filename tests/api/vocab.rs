//! The vocabulary.

use logitkit::{MAX_TOKEN_BYTES, TokenKind, Vocab};

use crate::support::assert_invalid;

#[test]
fn any_bytes_round_trip() {
    let tokens: [&[u8]; 6] = [b"\xff", b"\0", b"", &[b'x'; 300], b"a", b"a"];
    let vocab = Vocab::new(tokens.map(|bytes| (bytes, TokenKind::Text))).unwrap();
    assert_eq!(vocab.n_tokens(), 6);
    for (bytes, id) in tokens.into_iter().zip(0..) {
        assert_eq!(vocab.bytes(id), Ok(bytes));
    }
}

#[test]
fn kinds_are_kept() {
    use TokenKind::*;
    let vocab = Vocab::new([("a", Text), ("</s>", Eos), ("<s>", Special), ("<eot>", Eos)]).unwrap();
    assert_eq!(vocab.eos_ids(), [1, 3]);
    assert_eq!(vocab.kind(2), Ok(Special));
    assert_invalid(vocab.kind(4), "token id 4 is outside [0, 4)");
    assert_invalid(vocab.bytes(-1), "token id -1 is outside");
}

#[test]
fn limits_are_stated() {
    assert_invalid(Vocab::new::<&str>([]), "at least one token");
    let tokens = [vec![], vec![0; MAX_TOKEN_BYTES + 1]].map(|bytes| (bytes, TokenKind::Text));
    assert_invalid(Vocab::new(tokens), "token 1: its size in bytes is 1048577");
}

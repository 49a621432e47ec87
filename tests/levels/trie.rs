//! The trie's passes over weights, with the one that matters at each place in a vector.

use logitkit::ErrorKind::{InvalidLogits, InvalidWeights};
use logitkit::trie::Input::{Logits, Weights};
use logitkit::trie::Reduction::{Max, Sum};
use logitkit::trie::Trie;
use logitkit::{TokenKind, Vocab};

use crate::each_level;
use crate::support::{assert_fails, assert_near};

#[test]
fn a_bad_or_dominant_weight_is_found_anywhere() {
    const N_TOKENS: usize = 133;
    let tokens = (0..N_TOKENS).map(|id| ([b'a', id as u8], TokenKind::Text));
    let trie = Trie::new(&Vocab::new(tokens).unwrap()).unwrap();
    let mut values = vec![0.0; trie.n_nodes()];
    each_level(|_| {
        for place in 0..N_TOKENS {
            let row = |others: f32, own: f32| {
                let mut row = [others; N_TOKENS];
                row[place] = own;
                row
            };
            for (bad, reduction) in [(-1e-45, Sum), (f32::INFINITY, Sum), (-f32::NAN, Max)] {
                let result = trie.reduce(&row(-0.0, bad), Weights, reduction, &mut values);
                assert_fails(result, InvalidWeights, &format!("token {place} is"));
            }
            let result = trie.next_bytes(&row(1.0, f32::NAN), Logits, b"a");
            assert_fails(result, InvalidLogits, &format!("index {place} is NaN"));

            let next = trie.next_bytes(&row(-900.0, -500.0), Logits, b"a").unwrap();
            assert_near(&next.bytes[..N_TOKENS], &row(0.0, 1.0));
            assert_eq!(trie.prefix_mass(&row(1.0, 9.0), Weights, b"a"), Ok(141.0));
        }
    });
}

//! Building and navigating.

use logitkit::TokenKind::{Eos, Special, Text};
use logitkit::trie::{Input, Reduction, Trie};
use logitkit::{MAX_TOKEN_BYTES, Vocab};
use proptest::prelude::*;

use crate::reference::{Reference, check_against_matrix, sums};
use crate::support::{assert_invalid, seeded};
use crate::vocabs::{WEIGHTS, any_vocab, example, example_vocab, of_text};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_walk_from_the_root_meets_each_prefix_and_token_once(vocab in any_vocab()) {
        let (trie, reference) = (Trie::new(&vocab).unwrap(), Reference::new(&vocab));
        let counts = reference.reduce(&vec![1.0; vocab.n_tokens()], Reduction::Sum);
        let (mut met, mut prefixes, mut to_visit) = (Vec::new(), Vec::new(), vec![trie.root()]);
        assert_eq!(trie.node(trie.root()).unwrap().parent(), None);
        while let Some(id) = to_visit.pop() {
            met.push(id);
            let node = trie.node(id).unwrap();
            let children: Vec<_> = node.children().collect();
            assert_eq!(children.len(), node.n_children());
            if let Some(token) = node.token() {
                assert_eq!(trie.leaf(token), Ok(id));
                assert_eq!(node.prefix(), reference.tokens[token as usize].0);
                assert_eq!((children.len(), node.n_tokens(), node.child(0)), (0, 1, None));
                continue;
            }
            prefixes.push(node.prefix());
            assert_eq!(trie.find(node.prefix()), Some(id));
            assert_eq!(node.n_tokens() as f64, counts[node.prefix()]);
            for byte in [0, b'a', b'z', 0xff] {
                assert_eq!(node.child(byte), trie.find(&[node.prefix(), &[byte]].concat()));
            }
            let views = children.iter().map(|&child| trie.node(child).unwrap());
            assert!(views.clone().all(|child| child.parent() == Some(id)));
            assert!(views.is_sorted_by_key(|child| (child.prefix(), child.token())));
            to_visit.extend(children.iter().rev());
        }
        assert!(prefixes.iter().eq(counts.keys()));
        met.sort_unstable();
        assert!(met.into_iter().eq(0..trie.n_nodes() as u32));
    }
}

#[test]
fn ids_out_of_range_are_errors() {
    let trie = example();
    assert_invalid(trie.leaf(-1), "token id -1 is outside [0, 4)");
    assert_invalid(trie.node(8), "node 8 is outside [0, 8)");
}

#[test]
fn no_byte_is_a_marker() {
    let tokens = [vec![0xff], vec![0], vec![], vec![b'x'; 300]];
    let trie = of_text(&tokens);
    let masses = sums(&trie, &[1.0, 2.0, 4.0, 8.0]);
    for (id, bytes) in (0..).zip(&tokens) {
        let leaf = trie.node(trie.leaf(id).unwrap()).unwrap();
        assert_eq!((leaf.prefix(), leaf.token()), (&bytes[..], Some(id)));
        assert_eq!(leaf.parent(), trie.find(bytes));
    }
    let mass = |bytes: &[u8]| masses[trie.find(bytes).unwrap() as usize];
    assert_eq!(
        [mass(b""), mass(b"\xff"), mass(b"\0"), mass(b"xx")],
        [15.0, 1.0, 2.0, 8.0]
    );
}

#[test]
fn a_special_token_adds_no_mass_under_its_name() {
    let vocab = Vocab::new([("</s>", Eos), ("<nl>", Text), ("<pad>", Special)]).unwrap();
    let trie = Trie::new(&vocab).unwrap();
    assert_eq!(
        sums(&trie, &[0.5, 0.2, 0.3])[trie.find(b"<").unwrap() as usize],
        0.2
    );
    assert_eq!((trie.find(b"</"), trie.find(b"<p")), (None, None));
}

#[test]
fn a_respelled_eos_sits_under_its_new_bytes() {
    let vocab = example_vocab();
    let trie = Trie::with_eos(&vocab, b"<eos>", b"a$").unwrap();
    let mut reference = Reference::new(&vocab);
    reference.tokens[3].0 = b"a$".to_vec();
    reference.check_reduce(&trie, &WEIGHTS, Input::Weights, Reduction::Sum);
    for prefix in ["", "a", "a$"] {
        reference.check_prefix(&trie, &WEIGHTS, Input::Weights, prefix.as_bytes());
    }
}

#[test]
fn respelling_prefers_a_token_of_kind_eos_but_takes_any() {
    for (kinds, respelled) in [([Text, Eos], 1), ([Special, Eos], 1), ([Text, Text], 0)] {
        let vocab = Vocab::new(kinds.map(|kind| ("</s>", kind))).unwrap();
        let trie = Trie::with_eos(&vocab, b"</s>", b"$").unwrap();
        assert_eq!(
            trie.node(trie.leaf(respelled).unwrap()).unwrap().prefix(),
            b"$"
        );
        assert_eq!(
            trie.next_bytes(&[1.0, 1.0], Input::Weights, b"$")
                .unwrap()
                .eos,
            1.0
        );
    }
}

#[test]
fn respelling_needs_an_old_name_that_exists_and_a_new_one_that_does_not() {
    let respell = |old: &[u8], new: &[u8]| Trie::with_eos(&example_vocab(), old, new);
    assert_invalid(
        respell(b"</s>", b"$"),
        "old_eos is \"</s>\", which is no token",
    );
    assert_invalid(
        respell(b"<eos>", b"ab"),
        "new_eos is \"ab\", which is already token 2",
    );
    assert_invalid(respell(b"<eos>", b"<eos>"), "already token 3");
    assert_invalid(respell(b"<eos>", b""), "new_eos is empty");
    assert_invalid(
        respell(b"<eos>", &vec![0; MAX_TOKEN_BYTES + 1]),
        "the limit is 1048576",
    );
}

#[test]
fn a_long_token_needs_no_deep_stack() {
    let work = || {
        let long = vec![b'a'; 100_000];
        let trie = of_text([&long[..], b"ab"]);
        assert_eq!(trie.n_nodes(), 100_004);
        assert_eq!(
            sums(&trie, &[1.0, 2.0])[trie.find(&long[..50_000]).unwrap() as usize],
            1.0
        );
        assert_eq!(
            trie.next_bytes(&[1.0, 2.0], Input::Weights, &long)
                .unwrap()
                .end_of_token,
            1.0
        );
        check_against_matrix(&trie, &[1.0, 2.0]);
        let dot = trie.to_dot(&Default::default()).unwrap();
        assert!(dot.len() < 100 * trie.n_nodes());
    };
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    thread.spawn(work).unwrap().join().unwrap();
}

#[test]
fn too_many_nodes_are_refused() {
    let vocab = Vocab::new((0..64).map(|byte| (vec![byte; MAX_TOKEN_BYTES], Text))).unwrap();
    assert_invalid(
        Trie::new(&vocab),
        "the number of nodes is 67108929; the limit is 67108864",
    );
}

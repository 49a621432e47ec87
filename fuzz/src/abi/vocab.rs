//! Vocabularies.

use std::ptr::null;
use std::rc::Rc;

use logitkit::ffi::*;
use rand::Rng;

use super::World;
use super::handles::Owned;
use crate::call::lent_bytes;
use crate::host::Host;

pub struct Token {
    pub bytes: Vec<u8>,
    pub kind: lgk_token_kind,
}

pub struct Vocab {
    pub handle: Owned<lgk_vocab>,
    pub tokens: Rc<[Token]>,
}

impl Vocab {
    pub fn new(host: &mut Host) -> Option<Self> {
        let n_tokens = if host.rarely() { 0 } else { host.vocab_size() };
        let mut spellings: Vec<_> = (0..n_tokens.min(2 + host.below(12)))
            .map(|_| host.spelling())
            .collect();
        let (n_chosen, mut random) = (spellings.len(), host.random());
        while spellings.len() < n_tokens {
            let stem = &spellings[random.random_range(0..spellings.len())];
            let ending = match random.random_range(0..4) {
                0 => &spellings[random.random_range(0..n_chosen)][..],
                1 => &[random.random()],
                _ => &[random.random_range(b'a'..b'e')],
            };
            spellings.push([&stem[..stem.len().min(20)], &ending[..ending.len().min(8)]].concat());
        }
        let mut kinds = vec![LGK_TOKEN_TEXT; n_tokens];
        let n_marked = host.below(4).min(n_tokens);
        (0..n_marked).for_each(|_| kinds[host.below(n_tokens)] = host.constant(3));

        let all: Vec<_> = spellings.iter().map(|bytes| host.bytes(bytes)).collect();
        let given_kinds = if n_marked > 0 {
            host.keep(&kinds).cast_const()
        } else {
            null()
        };
        let handle = Owned::new(|vocab| {
            call!(lgk_vocab_new(
                host.array(&all),
                given_kinds,
                n_tokens,
                vocab
            ))
        })?;
        assert_eq!(ask!(lgk_vocab_n_tokens(handle.0)), n_tokens);
        let tokens = spellings
            .into_iter()
            .zip(kinds)
            .map(|(bytes, kind)| Token { bytes, kind });
        Some(Self {
            handle,
            tokens: tokens.collect(),
        })
    }
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    match host.below(8) {
        0 => world.vocabs.add(Vocab::new(host)),
        1 => world.vocabs.free_one(host),
        _ => {
            let vocab = world.vocabs.choose(host)?;
            let (id, bytes, kind) = (
                host.token(vocab.tokens.len()),
                host.optional_outs(1),
                host.optional_outs(1),
            );
            if call!(lgk_vocab_get_token(
                host.spoil(vocab.handle.0),
                id,
                bytes.pointer,
                kind.pointer
            )) == LGK_OK
            {
                let token = &vocab.tokens[id as usize];
                assert!(
                    bytes
                        .all()
                        .into_iter()
                        .all(|bytes| lent_bytes(bytes) == token.bytes)
                );
                assert!(kind.all().iter().all(|&kind| kind == token.kind));
            }
        }
    }
    Some(())
}

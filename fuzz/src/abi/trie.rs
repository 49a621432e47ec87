//! Tries, against a scan of their tokens' bytes.

use std::ptr::null;

use logitkit::ffi::*;

use super::World;
use super::handles::Owned;
use crate::call::lent_bytes;
use crate::host::Host;

pub struct Trie {
    pub handle: Owned<lgk_trie>,
    /// The bytes that each token is placed under.
    pub spellings: Vec<Vec<u8>>,
    pub n_nodes: usize,
}

pub fn new(world: &mut World, host: &mut Host) -> Option<Trie> {
    let vocab = world.vocabs.choose(host)?;
    let (tokens, mut params) = (&vocab.tokens, readied!(lgk_trie_params_init));
    let placed = tokens.iter().map(|token| {
        if token.kind == LGK_TOKEN_TEXT {
            token.bytes.clone()
        } else {
            Vec::new()
        }
    });
    let (mut spellings, mut respelled) = (placed.collect::<Vec<_>>(), None);
    if host.one_in(3) {
        let old = if host.one_in(8) {
            host.spelling()
        } else {
            tokens[host.below(tokens.len())].bytes.clone()
        };
        let new = host.spelling();
        params.old_eos = host.bytes(&old);
        if !host.rarely() {
            params.new_eos = host.bytes(&new);
        }
        let alike = (0..tokens.len()).filter(|&id| tokens[id].bytes == old);
        respelled = alike
            .min_by_key(|&id| LGK_TOKEN_EOS - tokens[id].kind)
            .map(|id| (id, new));
    }
    let handle = Owned::new(|trie| {
        call!(lgk_trie_new(
            host.spoil(vocab.handle.0),
            host.versioned(params).pointer,
            trie
        ))
    })?;
    if let Some((id, bytes)) = respelled {
        spellings[id] = bytes;
    }
    assert_eq!(ask!(lgk_trie_n_tokens(handle.0)), tokens.len());
    Some(Trie {
        n_nodes: ask!(lgk_trie_n_nodes(handle.0)),
        handle,
        spellings,
    })
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.tries.wants_more(host) {
        let trie = new(world, host);
        world.tries.add(trie);
    }
    let (pool, trie) = (world.pools.optional(host), world.tries.choose(host)?);
    let stem = &trie.spellings[host.below(trie.spellings.len())];
    let mut prefix = stem[..host.below(stem.len() + 1)].to_vec();
    if host.one_in(4) {
        prefix.extend(host.spelling());
    }
    match host.below(16) {
        0..4 => trie.reduce(host, pool, &prefix),
        4..6 => trie.prefix_mass(host, &prefix),
        6..8 => trie.next_bytes(host, &prefix),
        8..10 => trie.heal(host, &prefix),
        10..13 => trie.navigate(host, &prefix),
        13 => trie.write_reachability(host),
        14 => trie.draw(host, &prefix),
        _ => world.tries.free_one(host),
    }
    Some(())
}

impl Trie {
    pub fn tokens_under(&self, prefix: &[u8]) -> impl Iterator<Item = usize> {
        (0..self.spellings.len()).filter(move |&id| self.spellings[id].starts_with(prefix))
    }

    pub fn node_of(&self, prefix: &[u8]) -> Option<lgk_trie_node> {
        let mut node = 0;
        must!(lgk_trie_find(
            self.handle.0,
            prefix.as_ptr().cast(),
            prefix.len(),
            &mut node
        ));
        assert_eq!(
            node == LGK_TRIE_NO_NODE,
            self.tokens_under(prefix).next().is_none()
        );
        (node != LGK_TRIE_NO_NODE).then_some(node)
    }

    fn heal(&self, host: &mut Host, prefix: &[u8]) {
        let (healing, mask, n_allowed) = (
            host.constant(2),
            host.room::<u32>(self.spellings.len().div_ceil(32)),
            host.optional_outs(1),
        );
        let given = host.array(prefix).cast();
        if call!(lgk_trie_healing_mask(
            self.handle.0,
            given,
            prefix.len(),
            healing,
            mask.pointer,
            mask.len,
            n_allowed.pointer
        )) != LGK_OK
        {
            return;
        }
        let mut expected = vec![0; mask.len];
        for (id, bytes) in self.spellings.iter().enumerate() {
            let is_start =
                healing == LGK_HEALING_CONSISTENT && !bytes.is_empty() && prefix.starts_with(bytes);
            expected[id / 32] |= u32::from(is_start || bytes.starts_with(prefix)) << (id % 32);
        }
        assert_eq!(mask.all(), expected);
        let n_ones: u32 = expected.iter().map(|word| word.count_ones()).sum();
        assert!(
            n_allowed
                .all()
                .iter()
                .all(|&count| count == n_ones as usize)
        );
    }

    fn navigate(&self, host: &mut Host, prefix: &[u8]) {
        let (trie, found) = (host.spoil(self.handle.0), host.out());
        let status = match host.below(3) {
            0 => call!(lgk_trie_find(
                trie,
                host.array(prefix).cast(),
                prefix.len(),
                found.pointer
            )),
            1 => call!(lgk_trie_get_leaf(
                trie,
                host.token(self.spellings.len()),
                found.pointer
            )),
            _ => call!(lgk_trie_get_child(
                trie,
                host.size(self.n_nodes) as u32,
                host.pick(b"abc\xc3"),
                found.pointer
            )),
        };
        let node = if status == LGK_OK {
            found.get()
        } else {
            host.size(self.n_nodes) as u32
        };
        let info = host.required(readied!(lgk_trie_node_info_init));
        if call!(lgk_trie_get_node(trie, node, info.pointer)) != LGK_OK {
            call!(lgk_trie_get_children(
                trie,
                node,
                found.pointer,
                1,
                host.out().pointer
            ));
            return;
        }
        let (info, bytes) = (info.get(), lent_bytes(info.get().prefix));
        match info.token {
            -1 => assert_eq!(
                (Some(node), info.n_tokens),
                (self.node_of(&bytes), self.tokens_under(&bytes).count())
            ),
            id => assert_eq!(
                (Some(info.parent), &bytes),
                (self.node_of(&bytes), &self.spellings[id as usize])
            ),
        }
        let (children, n_children) = (host.room(info.n_children), host.out());
        if call!(lgk_trie_get_children(
            trie,
            node,
            children.pointer,
            children.len,
            n_children.pointer
        )) == LGK_OK
        {
            assert_eq!(n_children.get(), info.n_children);
            assert!(
                children
                    .first(info.n_children)
                    .iter()
                    .all(|&child| (child as usize) < self.n_nodes)
            );
        }
    }

    fn write_reachability(&self, host: &mut Host) {
        let (n_tokens, needed) = (
            self.spellings.len(),
            self.spellings.iter().map(|bytes| bytes.len() + 2).sum(),
        );
        let (starts, columns, n_ones) = (
            host.room::<u32>(n_tokens + 1),
            host.room::<u32>(needed),
            host.out(),
        );
        if call!(lgk_trie_write_reachability(
            self.handle.0,
            starts.pointer,
            starts.len,
            columns.pointer,
            columns.len,
            n_ones.pointer
        )) == LGK_OK
        {
            assert_eq!(
                (n_ones.get(), starts.all()[n_tokens] as usize),
                (needed, needed)
            );
            assert!(
                columns
                    .first(needed)
                    .iter()
                    .all(|&node| (node as usize) < self.n_nodes)
            );
        }
    }

    fn draw(&self, host: &mut Host, prefix: &[u8]) {
        let n_masses = if host.one_in(2) {
            host.capacity(self.n_nodes)
        } else {
            0
        };
        let masses = host.logits(n_masses);
        let params = lgk_trie_dot_params {
            prefix: host.bytes(prefix),
            masses: if n_masses > 0 {
                host.array(&masses).cast_const()
            } else {
                null()
            },
            n_masses,
            max_depth: if self.n_nodes < 500 {
                host.size(4)
            } else {
                host.below(2)
            },
            min_mass: if host.one_in(2) {
                host.float(0.0, 2.0)
            } else {
                0.0
            },
            reserved: host.reserved(),
            ..readied!(lgk_trie_dot_params_init)
        };
        let (text, size) = (host.room::<u8>(30_000), host.out());
        if call!(lgk_trie_write_dot(
            self.handle.0,
            host.versioned(params).pointer,
            text.pointer.cast(),
            text.len,
            size.pointer
        )) == LGK_OK
        {
            let text = String::from_utf8(text.first(size.get())).expect("a drawing is UTF-8");
            assert!(text.ends_with("}\n") && !text.contains('\0'));
        }
    }
}

//! A drafter's settings.

use std::ptr::null_mut;

use logitkit::ffi::*;

use super::World;
use super::draft_shared::{Memory, new_curve};
use crate::host::Host;

/// Settings, and the tokens that they exclude.
#[derive(Clone)]
pub struct Settings {
    pub params: lgk_draft_params,
    excluded: Vec<i32>,
}

impl Settings {
    pub fn new(world: &mut World, host: &mut Host) -> Self {
        let mut params = readied!(lgk_draft_params_init);
        let strategy = if host.one_in(4) {
            LGK_DRAFT_ADAPTIVE
        } else {
            host.constant(7)
        };
        call!(lgk_draft_params_use_preset(
            host.spoil(&raw mut params),
            strategy
        ));
        let uses = |host: &mut Host, users: &[u32]| {
            (users.contains(&strategy) && host.one_in(2)) || host.byte() == 255
        };
        let excluded = if host.one_in(4) {
            host.few_tokens(world.n_vocab(), 2)
        } else {
            Vec::new()
        };
        (params.excluded, params.n_excluded) = (host.array(&excluded), excluded.len());
        if !host.one_in(4) {
            params.max_bytes = LGK_MIN_INDEX_BYTES.wrapping_add(host.size(1000));
        }
        if strategy != LGK_DRAFT_OFF && host.one_in(2) {
            params.max_draft = host.size(40) as u32;
        }
        if uses(host, &[LGK_DRAFT_ADAPTIVE]) {
            if world.memories.0.is_empty() {
                world.memories.add(Memory::new(host));
            }
            params.memory = world
                .memories
                .choose(host)
                .map_or(null_mut(), |memory| memory.handle.0);
        }
        if uses(host, &[LGK_DRAFT_ADAPTIVE]) {
            if world.curves.0.is_empty() {
                world.curves.add(new_curve(host));
            }
            params.cost_curve = world.curves.optional(host);
        } else if uses(host, &[LGK_DRAFT_ADAPTIVE]) {
            params.cost_per_token = host.float(0.0, 0.2);
        }
        let (copiers, fuzzy) = (
            [LGK_DRAFT_LOOKUP, LGK_DRAFT_PROMPT_LOOKUP, LGK_DRAFT_HYBRID],
            [LGK_DRAFT_FUZZY, LGK_DRAFT_HYBRID],
        );
        if uses(
            host,
            &[&copiers[..], &fuzzy, &[LGK_DRAFT_WEIGHTED]].concat(),
        ) {
            let usual = host.pick(&[6, 6, LGK_MAX_NGRAM]);
            params.max_n = host.size(usual) as u32;
        }
        if uses(host, &[&copiers[..], &[LGK_DRAFT_WEIGHTED]].concat()) {
            params.min_n = host.size(3) as u32;
        }
        if uses(host, &copiers) {
            params.earliest = host.constant(2);
        }
        if uses(host, &[LGK_DRAFT_WEIGHTED]) {
            params.decay = host.float(0.01, 1.0);
        }
        if uses(host, &fuzzy) {
            params.max_distance = host.size(3) as u32;
        }
        Self { params, excluded }
    }

    pub fn check_draft(&self, draft: &[i32], n_vocab: usize) {
        assert!(draft.len() <= self.params.max_draft as usize);
        assert!(
            draft
                .iter()
                .all(|id| (*id as usize) < n_vocab && !self.excluded.contains(id)),
            "{draft:?}"
        );
    }
}

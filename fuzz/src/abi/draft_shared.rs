//! What drafters share: memories and cost curves.

use std::ffi::c_void;
use std::ptr::null_mut;

use logitkit::ffi::*;

use super::World;
use super::handles::Owned;
use crate::host::Host;

pub struct Memory {
    pub handle: Owned<lgk_draft_memory>,
    max_bytes: usize,
}

impl Memory {
    pub fn new(host: &mut Host) -> Option<Self> {
        let max_bytes = LGK_MIN_MEMORY_BYTES.wrapping_add(host.size(100));
        let handle =
            Owned::new(|memory| call!(lgk_draft_memory_new(max_bytes, host.spoil(memory))))?;
        Some(Self { handle, max_bytes })
    }

    /// A fork, or one that is opened on what this one saves.
    fn offspring(&self, vocab: *const lgk_vocab, host: &mut Host) -> Option<Self> {
        unsafe extern "C" fn keep(saved: *mut c_void, bytes: *const c_void, len: usize) -> i32 {
            crate::allocator::relent();
            // SAFETY: it is the vector below.
            unsafe { *saved.cast() = crate::call::lent::<u8>(bytes.cast(), len) };
            LGK_OK
        }
        unsafe extern "C" fn release(saved: *mut c_void) {
            // SAFETY: it is the box below, which is the library's to release once.
            drop(unsafe { Box::<Vec<u8>>::from_raw(saved.cast()) });
        }
        let (max_bytes, from) = (self.max_bytes, host.spoil(self.handle.0));
        if host.one_in(2) {
            let fork = |made| call!(lgk_draft_memory_fork(from, max_bytes, host.spoil(made)));
            return Owned::new(fork).map(|handle| Self { handle, max_bytes });
        }
        let saved = Box::into_raw(Box::<Vec<u8>>::default());
        let (limit, write) = (
            host.size(2) % 5000 * 4096,
            (!host.rarely()).then_some(keep as _),
        );
        call!(lgk_draft_memory_save(
            from,
            vocab,
            limit,
            write,
            saved.cast()
        ));
        // SAFETY: nothing else has it yet.
        let bytes = unsafe { &**saved };
        let handle = Owned::new(|made| {
            call!(lgk_draft_memory_open(
                bytes.as_ptr().cast(),
                bytes.len(),
                Some(release as _),
                saved.cast(),
                vocab,
                max_bytes,
                host.spoil(made)
            ))
        });
        if handle.is_none() {
            // SAFETY: after a failure it is still the host's.
            unsafe { release(saved.cast()) };
        }
        handle.map(|handle| Self { handle, max_bytes })
    }

    /// Evicted tokens too.
    fn n_tokens(&self) -> usize {
        let mut stats = readied!(lgk_draft_memory_stats_init);
        must!(lgk_draft_memory_get_stats(self.handle.0, &mut stats));
        assert!(stats.n_bytes <= self.max_bytes);
        stats.n_tokens + stats.n_evicted
    }
}

pub fn new_curve(host: &mut Host) -> Option<Owned<lgk_cost_curve>> {
    Owned::new(|curve| call!(lgk_cost_curve_new(host.spoil(curve))))
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    match host.below(32) {
        31 => world.memories.free_one(host),
        30 => world.curves.free_one(host),
        0..12 => memory(world, host)?,
        _ => curve(world, host)?,
    }
    Some(())
}

fn memory(world: &mut World, host: &mut Host) -> Option<()> {
    if world.memories.wants_more(host) {
        world.memories.add(Memory::new(host));
    }
    if host.one_in(6) {
        let vocab = world.vocabs.choose(host).filter(|_| host.one_in(2));
        let vocab = vocab.map_or(null_mut(), |vocab| vocab.handle.0);
        let offspring = world.memories.choose(host)?.offspring(vocab, host);
        world.memories.add(offspring);
    }
    let (n_vocab, memory) = (world.n_vocab(), world.memories.choose(host)?);
    let (mut expected, handle) = (memory.n_tokens(), host.spoil(memory.handle.0));
    if host.one_in(8) {
        if call!(lgk_draft_memory_reset(handle)) == LGK_OK {
            expected = 0;
        }
    } else {
        let most = if expected < 20_000 && host.one_in(4) {
            20_000
        } else {
            200
        };
        let tokens = host.tokens(n_vocab, most);
        if call!(lgk_draft_memory_add(
            handle,
            host.array(&tokens),
            tokens.len()
        )) == LGK_OK
            && !tokens.is_empty()
        {
            expected += tokens.len() + 1;
        }
    }
    assert_eq!(memory.n_tokens(), expected);
    Some(())
}

fn curve(world: &mut World, host: &mut Host) -> Option<()> {
    if world.curves.wants_more(host) {
        world.curves.add(new_curve(host));
    }
    let curve = world.curves.choose(host)?.0;
    let curve = host.spoil(curve);
    if host.one_in(16) {
        call!(lgk_cost_curve_reset(curve));
    }
    for _ in 0..host.below(8) {
        let seconds = match host.one_in(8) {
            true => host.pick(&[1e-9, 1e-10, 1e19, 2e19, f64::MAX, f64::MIN_POSITIVE]),
            false => host.float(0.001, 0.1).into(),
        };
        let n_rows = host.size(40);
        for _ in 0..host.pick(&[1, 1, 4, 40]) {
            call!(lgk_cost_curve_report(curve, n_rows, seconds));
        }
    }
    let cost = host.out::<f64>();
    if call!(lgk_cost_curve_get_cost(curve, host.size(100), cost.pointer)) == LGK_OK {
        assert!(
            cost.get() > 0.0 && cost.get().is_finite(),
            "a step costs {}",
            cost.get()
        );
    }
    Some(())
}

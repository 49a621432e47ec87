//! Calls without a handle, and thread pools.

use std::ffi::CStr;
use std::ptr::null;

use logitkit::ffi::*;

use super::World;
use super::handles::Owned;
use crate::call::last_error;
use crate::host::Host;

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    match host.below(8) {
        0 => name_things(host),
        1 => _ = call!(lgk_simd_set_level(host.constant(4))),
        2 => set_message(host),
        3 => {
            let n_threads = host.pick(&[2, 1, 3, 0, LGK_MAX_THREADS + 1, usize::MAX]);
            world.pools.add(Owned::new(|pool| {
                call!(lgk_pool_new(n_threads, host.spoil(pool)))
            }));
        }
        4 => world.pools.free_one(host),
        5 => ready_any_size(host),
        _ => ask_of_null(),
    }
    Some(())
}

fn name_things(host: &mut Host) {
    for name in [
        ask!(lgk_version()),
        ask!(lgk_simd_level_name(host.constant(4))),
    ] {
        // SAFETY: both are static and NUL-terminated.
        assert!(!unsafe { CStr::from_ptr(name) }.to_str().unwrap().is_empty());
    }
}

fn set_message(host: &mut Host) {
    let mut message = host.spelling().repeat(host.pick(&[1, 300]));
    message.retain(|&byte| byte != 0);
    ask!(lgk_set_last_error(
        host.keep(&[&message[..], &[0]].concat()).cast()
    ));
    assert!(String::from_utf8_lossy(&message).starts_with(&last_error()));
}

fn ready_any_size(host: &mut Host) {
    let size = host.size(2 * size_of::<lgk_query>());
    let room = host.outs::<u8>(size.min(4096));
    if call!(lgk_query_init(room.pointer.cast(), size)) == LGK_OK {
        assert_eq!(room.first(8), size.to_ne_bytes());
        assert!(room.all()[8..].iter().all(|&byte| byte == 0));
    }
}

fn ask_of_null() {
    assert_eq!(ask!(lgk_vocab_n_tokens(null())), 0);
    assert_eq!(ask!(lgk_logprobs_n_positions(null())), 0);
    assert_eq!(ask!(lgk_trie_n_tokens(null())), 0);
    assert_eq!(ask!(lgk_trie_n_nodes(null())), 0);
}

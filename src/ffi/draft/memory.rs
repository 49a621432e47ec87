//! The memory that requests share.

use std::ffi::c_void;
use std::sync::OnceLock;

use triomphe::Arc;

use crate::DraftMemory;
use crate::boundary::handles::{create, free, get, get_optional, handle};
use crate::boundary::pointers::slice;
use crate::boundary::versioned::{self, versioned};
use crate::error::invalid;
use crate::ffi::guard::{call_back, guard};
use crate::ffi::sampler::tokens_from;
use crate::ffi::status::lgk_status;
use crate::ffi::vocab::lgk_vocab;
use crate::memory::try_arc;

/// The least budget for an lgk_draft_memory.
pub const LGK_MIN_MEMORY_BYTES: usize = 1_048_576;
const _: () = assert!(LGK_MIN_MEMORY_BYTES == crate::MIN_MEMORY_BYTES);

/// The most bytes of a saved lgk_draft_memory.
pub const LGK_MAX_SAVED_BYTES: usize = 1_073_741_824;
const _: () = assert!(LGK_MAX_SAVED_BYTES == crate::MAX_SAVED_BYTES);

/// Finished replies, and what was learned from them, for the adaptive drafters that are given it.
/// The speed of a reply can reveal what is in here, so give each tenant its own.
///
/// Threads: any number may use it at once, in any call but the free.
pub struct lgk_draft_memory(());
handle!(lgk_draft_memory holds DraftMemory as "memory");

/// How full a memory is.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_draft_memory_stats {
    /// Set by lgk_draft_memory_stats_init.
    pub struct_size: usize,
    /// The tokens held, with one more for each sequence.
    pub n_tokens: usize,
    /// The tokens that have been evicted.
    pub n_evicted: usize,
    /// The bytes allocated. Saved ones are not among them.
    pub n_bytes: usize,
    /// The tokens that were counted for the saved memory that it was opened on.
    pub n_saved_tokens: u64,
}
versioned!(lgk_draft_memory_stats through n_bytes: usize);

/// Is told that the bytes of lgk_draft_memory_open are no longer used. It runs on the thread that
/// frees their last user, and must not throw.
pub type lgk_release_fn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// Takes the bytes of lgk_draft_memory_save, which stay until it returns. If it fails, so does that
/// call, with LGK_BACKEND_FAILED and whatever it gave lgk_set_last_error. It must not throw.
pub type lgk_write_fn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        bytes: *const c_void,
        n_bytes: usize,
    ) -> lgk_status,
>;

struct Release(unsafe extern "C" fn(*mut c_void), *mut c_void);

// SAFETY: the header says that any thread may call it, and it is called once.
unsafe impl Send for Release {}
// SAFETY: nothing is done with a reference to it.
unsafe impl Sync for Release {}

impl Drop for Release {
    fn drop(&mut self) {
        // SAFETY: the caller vouched for the function and its data.
        unsafe { (self.0)(self.1) }
    }
}

struct HostBytes {
    bytes: &'static [u8],
    /// Set once nothing can fail, so that after a failure the bytes are still the host's.
    _release: Arc<OnceLock<Release>>,
}

impl AsRef<[u8]> for HostBytes {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

/// Makes a memory that grows up to `max_bytes`, and then evicts the oldest text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_new(
    max_bytes: usize,
    memory: *mut *mut lgk_draft_memory,
) -> lgk_status {
    let make = || DraftMemory::new(max_bytes);
    guard(|| create("memory", memory, make))
}

/// The same, on top of what lgk_draft_memory_save gave. The bytes are used where they lie, so they
/// may be a mapped file, at any alignment. They must not change until `release` is called, which is
/// when this memory, its forks and their drafters are all freed. After a failure it is never
/// called. It may be NULL.
///
/// Bytes that are cut short, damaged or for another vocabulary give LGK_INVALID_ARGUMENT, and those
/// of a newer release LGK_UNSUPPORTED. With a NULL `vocab`, the vocabulary is not checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_open(
    bytes: *const c_void,
    n_bytes: usize,
    release: lgk_release_fn,
    user_data: *mut c_void,
    vocab: *const lgk_vocab,
    max_bytes: usize,
    memory: *mut *mut lgk_draft_memory,
) -> lgk_status {
    guard(|| {
        let mut unset = None;
        create("memory", memory, || {
            let bytes = HostBytes {
                bytes: slice("bytes", bytes.cast(), n_bytes)?,
                _release: unset.insert(try_arc(OnceLock::new())?).clone(),
            };
            DraftMemory::open(bytes, get_optional(vocab)?, max_bytes)
        })?;
        if let Some((unset, release)) = unset.zip(release) {
            unset.get_or_init(|| Release(release, user_data));
        }
        Ok(())
    })
}

/// Makes another memory on the same saved bytes, with nothing that `from` has had or learned since.
/// It is as quick as lgk_draft_memory_new, so each tenant can have one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_fork(
    from: *const lgk_draft_memory,
    max_bytes: usize,
    memory: *mut *mut lgk_draft_memory,
) -> lgk_status {
    guard(|| create("memory", memory, || get(from)?.fork(max_bytes)))
}

/// Counts the text that it holds, adds the counts that it was opened on, and calls `write` once with
/// the sum. The rarest contexts are left out as far as `max_bytes` asks. 0 is 24,000,000, or the
/// size of what was opened if that is more. With a NULL `vocab`, the bytes name the vocabulary
/// that the memory was opened with, if any.
///
/// It takes about a second for 4 million tokens, and 36 bytes for each. Other threads can draft and
/// add meanwhile. Evicted text is not counted: to keep more than the budget holds, save and open again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_save(
    memory: *const lgk_draft_memory,
    vocab: *const lgk_vocab,
    max_bytes: usize,
    write: lgk_write_fn,
    user_data: *mut c_void,
) -> lgk_status {
    guard(|| {
        let write = write.ok_or_else(|| invalid!("write is NULL"))?;
        let max_bytes = (max_bytes > 0).then_some(max_bytes);
        let bytes = get(memory)?.save(get_optional(vocab)?, max_bytes)?;
        call_back(&mut || write(user_data, bytes.as_ptr().cast(), bytes.len()))
    })
}

/// Frees the handle. Drafters that have the memory keep it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_free(memory: *mut lgk_draft_memory) {
    free(memory)
}

/// Forgets all text, and all that was learned. The saved bytes that it was opened on stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_reset(memory: *mut lgk_draft_memory) -> lgk_status {
    guard(|| get(memory)?.reset())
}

/// Adds one sequence, such as an earlier reply. No match reaches from one to the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_add(
    memory: *mut lgk_draft_memory,
    tokens: *const i32,
    n_tokens: usize,
) -> lgk_status {
    guard(|| get(memory)?.add(tokens_from(tokens, n_tokens)?))
}

/// Readies the struct to be filled in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_stats_init(
    stats: *mut lgk_draft_memory_stats,
    struct_size: usize,
) -> lgk_status {
    guard(|| versioned::init(stats, struct_size))
}

/// Says how full it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_draft_memory_get_stats(
    memory: *const lgk_draft_memory,
    stats: *mut lgk_draft_memory_stats,
) -> lgk_status {
    guard(|| {
        let own = get(memory)?.stats()?;
        versioned::write(
            "stats",
            stats,
            lgk_draft_memory_stats {
                struct_size: 0,
                n_tokens: own.n_tokens,
                n_evicted: own.n_evicted,
                n_bytes: own.n_bytes,
                n_saved_tokens: own.n_saved_tokens,
            },
        )
    })
}

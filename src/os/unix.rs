//! Threads and their own data, from pthreads.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::OnceLock;

use super::Local;
use crate::error::failure;
use crate::memory::try_box;
use crate::{Error, Result};

/// For each thread: NULL, its `Local`, or `REFUSED`.
static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

/// There was no memory for the thread's `Local`, and so none for the message that says so.
const REFUSED: *mut Local = without_provenance_mut(1);
const REFUSAL: &CStr = c"out of memory";

/// Rust's default. Some systems give a thread far less.
const STACK_BYTES: usize = 2 << 20;

/// Runs `work` on this thread's `Local`, which the first call makes.
#[inline(always)]
pub(crate) fn with_local<R>(work: impl FnOnce(&Local) -> R) -> Result<R> {
    // SAFETY: it is this thread's alone, and is freed only as the thread ends.
    Ok(work(unsafe { &*own_local()? }))
}

/// Stays until the thread ends.
pub(crate) fn last_message() -> *const c_char {
    match stored() {
        REFUSED => REFUSAL.as_ptr(),
        // SAFETY: as in `with_local`.
        local => unsafe { local.as_ref() }.map_or(c"".as_ptr(), |own| own.message.as_ptr().cast()),
    }
}

pub(crate) fn is_queue_worker() -> bool {
    let local = stored();
    // SAFETY: as in `with_local`.
    local != REFUSED && unsafe { local.as_ref() }.is_some_and(|own| own.is_queue_worker)
}

#[inline(always)]
fn stored() -> *mut Local {
    // SAFETY: the key is never deleted.
    let get = |key| unsafe { libc::pthread_getspecific(key) }.cast();
    KEY.get().copied().flatten().map_or(null_mut(), get)
}

#[inline(always)]
fn own_local() -> Result<*mut Local> {
    match stored() {
        local if local.is_null() || local == REFUSED => make_local(local == REFUSED),
        local => Ok(local),
    }
}

#[cold]
fn make_local(was_refused: bool) -> Result<*mut Local> {
    let (key, mut local) = (key()?, Local::new());
    if was_refused {
        local.message.get_mut()[..REFUSAL.count_bytes()].copy_from_slice(REFUSAL.to_bytes());
    }
    store(key, try_box(local).map_or(REFUSED, Box::into_raw))
}

/// The thread takes `local` over.
fn store(key: libc::pthread_key_t, local: *mut Local) -> Result<*mut Local> {
    // SAFETY: the key is never deleted, and `local` is what `release` takes.
    unsafe {
        if libc::pthread_setspecific(key, local.cast()) == 0 && local != REFUSED {
            return Ok(local);
        }
        release(local.cast());
    }
    Err(Error::OUT_OF_MEMORY)
}

/// `local` is `REFUSED`, or a box that nothing else uses.
unsafe extern "C" fn release(local: *mut c_void) {
    if local.cast() != REFUSED {
        // SAFETY: see above.
        drop(unsafe { Box::from_raw(local.cast::<Local>()) });
    }
}

fn key() -> Result<libc::pthread_key_t> {
    // Not within the initialiser, where it would wait for the loader's lock while holding ours.
    if KEY.get().is_none() {
        stay_loaded();
    }
    let create = || {
        let mut key = 0;
        // SAFETY: the key's values are those that `store` is given.
        (unsafe { libc::pthread_key_create(&mut key, Some(release)) } == 0).then_some(key)
    };
    KEY.get_or_init(create).ok_or(Error::OUT_OF_MEMORY)
}

/// A thread may end, and run `release`, after the host has unloaded a plug-in that holds this code.
/// In a program this finds no library and does nothing.
fn stay_loaded() {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills `info` in when it succeeds, and nothing new is loaded.
    unsafe {
        if libc::dladdr((&raw const KEY).cast(), info.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(info.assume_init().dli_fname, flags);
            // The host's next check of its own calls must not find our error.
            libc::dlerror();
        }
    }
}

/// A thread of the library's. Dropping it lets the thread run on.
#[derive(Debug)]
pub(crate) struct Thread(libc::pthread_t);

// SAFETY: an id may be used from any thread, and only its owner joins or detaches it.
unsafe impl Send for Thread {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Thread {}

struct Start<F> {
    name: &'static CStr,
    key: libc::pthread_key_t,
    local: Box<Local>,
    work: F,
}

impl Thread {
    /// `work` does not panic.
    pub(crate) fn spawn<F>(name: &'static CStr, local: Local, work: F) -> Result<Self>
    where
        F: FnOnce() + Send + 'static,
    {
        let start = Box::into_raw(try_box(Start {
            name,
            key: key()?,
            local: try_box(local)?,
            work,
        })?);
        let (mut id, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let attributes = attributes.as_mut_ptr();
        // SAFETY: each output is used only after it has been written. `start` is the new thread's
        // if there is one, and otherwise still ours.
        unsafe {
            let mut code = libc::pthread_attr_init(attributes);
            if code == 0 {
                libc::pthread_attr_setstacksize(attributes, STACK_BYTES);
                code = libc::pthread_create(id.as_mut_ptr(), attributes, run::<F>, start.cast());
                libc::pthread_attr_destroy(attributes);
            }
            if code == 0 {
                return Ok(Self(id.assume_init()));
            }
            drop(Box::from_raw(start));
            Err(failure!(OutOfMemory, "cannot start a thread: error {code}"))
        }
    }

    pub(crate) fn join(self) {
        // SAFETY: it has not been joined or detached, and will not be again.
        unsafe { libc::pthread_join(ManuallyDrop::new(self).0, null_mut()) };
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: it has not been joined or detached.
        unsafe { libc::pthread_detach(self.0) };
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
extern "C" fn run<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` gave this box up.
    let Start {
        name,
        key,
        local,
        work,
    } = *unsafe { Box::from_raw(start.cast::<Start<F>>()) };
    #[cfg(target_os = "linux")]
    // SAFETY: the name is NUL-terminated.
    unsafe {
        libc::pthread_setname_np(libc::pthread_self(), name.as_ptr())
    };
    // If this fails, the work's own calls find no memory, and report that.
    let _ = store(key, Box::into_raw(local));
    work();
    null_mut()
}

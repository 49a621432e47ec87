//! Calls into the library, with the checks that hold for all of them.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::Mutex;

use logitkit::ffi::*;

// The header has these two from cbindgen.toml.
pub const LGK_END: usize = usize::MAX;
pub const LGK_RANDOM_SEED: u64 = u64::MAX;

static REACHED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// The library's functions that have succeeded in this process.
pub fn functions_reached() -> BTreeSet<&'static str> {
    REACHED.lock().unwrap().clone()
}

pub fn note_reached(function: &'static str) {
    REACHED.lock().unwrap().insert(function);
}

macro_rules! reached {
    ($function:ident) => {{
        static NOTED: std::sync::Once = std::sync::Once::new();
        NOTED.call_once(|| $crate::call::note_reached(stringify!($function)));
    }};
}

macro_rules! unchecked {
    ($function:ident($($argument:expr),*)) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the harness passes only live handles, and arrays of the lengths that it states.
        let result = unsafe { logitkit::ffi::$function($($argument),*) };
        result
    }};
}

/// Calls a function that has no status.
macro_rules! ask {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        reached!($function);
        unchecked!($function($($argument),*))
    }};
}

/// Calls a function that has no reason to fail.
macro_rules! must {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let status = ask!($function($($argument),*));
        assert_eq!(status, LGK_OK, "{}: {}", stringify!($function), $crate::call::last_error());
    }};
}

/// Calls a function that may fail, and may find no memory. It gives the status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        call!(@bind $function [] $($argument,)*)
    };
    // The arguments come first, since making them takes memory.
    (@bind $function:ident [$($bound:ident)*] $next:expr, $($rest:expr,)*) => {{
        let argument = $next;
        call!(@bind $function [$($bound)* argument] $($rest,)*)
    }};
    (@bind $function:ident [$($bound:ident)*]) => {{
        ask!(lgk_set_last_error(std::ptr::null()));
        let scarcity = $crate::allocator::Scarcity::begin();
        let status = unchecked!($function($($bound),*));
        drop(scarcity);
        $crate::call::check_status(stringify!($function), status);
        if status == LGK_OK {
            reached!($function);
        }
        status
    }};
}

/// A struct as its `_init` leaves it.
macro_rules! readied {
    ($init:ident) => {{
        let mut value = std::mem::MaybeUninit::uninit();
        let size = size_of_val(&value);
        must!($init(value.as_mut_ptr(), size));
        // SAFETY: `_init` wrote all of it.
        unsafe { value.assume_init() }
    }};
}

pub fn last_error() -> String {
    // SAFETY: the text is NUL-terminated, and stays until the next failure.
    let message = unsafe { CStr::from_ptr(ask!(lgk_last_error())) };
    message.to_str().expect("a message is UTF-8").to_owned()
}

pub fn check_status(function: &str, status: lgk_status) {
    if status == LGK_OK {
        return;
    }
    let message = last_error();
    assert!(
        status != LGK_INTERNAL_ERROR && (LGK_OK..=LGK_BACKEND_FAILED).contains(&status),
        "{function} gave {status}: {message}"
    );
    assert!(!message.is_empty(), "{function} gave {status} in silence");
}

/// A batch returns the status of its first bad row.
pub fn check_statuses(status: lgk_status, statuses: &[lgk_status]) {
    assert!(!statuses.contains(&LGK_INTERNAL_ERROR));
    let first = statuses.iter().find(|&&status| status != LGK_OK);
    assert!(
        statuses.is_empty() || status == *first.unwrap_or(&LGK_OK),
        "the status is {status}, but the rows have {statuses:?}"
    );
}

/// A copy of an array that the library lent, so that the sanitizer checks all of it.
pub fn lent<T: Copy>(pointer: *const T, len: usize) -> Vec<T> {
    if len == 0 {
        return Vec::new();
    }
    // SAFETY: the library's promise, which is under test.
    unsafe { std::slice::from_raw_parts(pointer, len) }.to_vec()
}

pub fn lent_bytes(bytes: lgk_bytes) -> Vec<u8> {
    lent(bytes.data.cast(), bytes.size)
}

pub fn lent_text(text: lgk_bytes) -> String {
    String::from_utf8(lent_bytes(text)).expect("text is UTF-8")
}

//! What the benchmarks share: real rows, and timing beside a peer.

#[path = "../../tests/support/real.rs"]
mod real;
mod session;
mod workload;

pub use real::Real;
pub use session::Session;
pub use workload::Workload;

/// The size of row that the targets are stated for.
pub const N_VOCAB: usize = 151_936;

/// The demo model's rows.
pub fn real() -> Real {
    Real::load().expect("LOGITKIT_REAL_ROWS is not set; `./run bench` sets it")
}

/// Panics with the library's message unless a C call succeeded.
pub fn check(status: logitkit::ffi::lgk_status) {
    if status != logitkit::ffi::LGK_OK {
        // SAFETY: the message is always a NUL-terminated string.
        panic!("{:?}", unsafe {
            std::ffi::CStr::from_ptr(logitkit::ffi::lgk_last_error())
        });
    }
}

/// A struct of the C ABI with its defaults.
pub fn defaults<T>(init: unsafe extern "C" fn(*mut T, usize) -> logitkit::ffi::lgk_status) -> T {
    let mut value = std::mem::MaybeUninit::uninit();
    // SAFETY: an `_init` function writes all of the size that it is given.
    unsafe {
        check(init(value.as_mut_ptr(), size_of::<T>()));
        value.assume_init()
    }
}

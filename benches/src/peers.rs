//! What servers do without logitkit, where several benchmarks need it.

use std::ffi::c_void;

use logitkit::ffi::{lgk_bytes, lgk_logprobs_arrays, lgk_sampler_params};

use crate::N_VOCAB;

unsafe extern "C" {
    fn peer_sampler_new(params: *const c_void, n_vocab: i32) -> *mut c_void;
    fn peer_sampler_with_logitkit(params: *const c_void, n_vocab: i32) -> *mut c_void;
    fn peer_sampler_free(peer: *mut c_void);
    fn peer_sampler_start(peer: *mut c_void, prompt: *const i32, n_prompt: usize);
    fn peer_sampler_sample(peer: *mut c_void, row: *const f32, n_vocab: i32, n_top: usize) -> i32;

    /// nlohmann-json's text for a buffer. It stays until the next call.
    pub fn peer_json(
        arrays: &lgk_logprobs_arrays,
        vocab: *const lgk_bytes,
        shape: u32,
    ) -> lgk_bytes;
}

/// A chain of libllama's, followed by the partial sort if the settings ask for logprobs.
pub struct Chain {
    handle: *mut c_void,
    n_top: usize,
}

impl Chain {
    /// libllama's own samplers.
    pub fn new(params: &lgk_sampler_params) -> Self {
        Self::made_by(peer_sampler_new, params)
    }

    /// logitkit as the chain's one link.
    pub fn with_logitkit(params: &lgk_sampler_params) -> Self {
        Self::made_by(peer_sampler_with_logitkit, params)
    }

    fn made_by(
        make: unsafe extern "C" fn(*const c_void, i32) -> *mut c_void,
        params: &lgk_sampler_params,
    ) -> Self {
        Self {
            // SAFETY: the settings are live.
            handle: unsafe { make(std::ptr::from_ref(params).cast(), N_VOCAB as i32) },
            n_top: params.top_logprobs,
        }
    }

    /// Begins a reply.
    pub fn start(&mut self, prompt: &[i32]) {
        // SAFETY: the handle is live.
        unsafe { peer_sampler_start(self.handle, prompt.as_ptr(), prompt.len()) }
    }

    /// Draws a token and accepts it.
    pub fn sample(&mut self, row: &[f32]) -> i32 {
        // SAFETY: the handle is live.
        unsafe { peer_sampler_sample(self.handle, row.as_ptr(), row.len() as i32, self.n_top) }
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { peer_sampler_free(self.handle) }
    }
}

/// Where the latest of the longest matches ends, for n up to 4, in one pass from the end.
pub fn scan_for_suffix(text: &[i32]) -> Option<usize> {
    let (mut best, last) = (None, text[text.len() - 1]);
    for end in (1..text.len()).rev().filter(|&end| text[end - 1] == last) {
        let pairs = text[..end].iter().rev().zip(text.iter().rev());
        let len = pairs.take(4).take_while(|(a, b)| a == b).count();
        best = best.max(Some((len, end)));
        if len == 4 {
            break;
        }
    }
    best.map(|(_, end)| end)
}

//! libFuzzer's way into [`logitkit_fuzz::saved`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| logitkit_fuzz::saved(input));

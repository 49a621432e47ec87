//! Tests that run at every SIMD level. Forcing a level is process-wide, so they are a program of
//! their own, which is also what runs under the emulators.

use logitkit_test_support as support;

mod accuracy;
mod bad_rows;
mod identity;
mod sampling;
mod saved;
mod trie;
mod usual;

use std::sync::{Mutex, PoisonError};

use logitkit::SimdLevel;

/// Runs `test` at each level of this CPU, or at the one that `LOGITKIT_ONLY_LEVEL` names.
fn each_level(mut test: impl FnMut(SimdLevel)) {
    static FORCING: Mutex<()> = Mutex::new(());
    let _only_test = FORCING.lock().unwrap_or_else(PoisonError::into_inner);
    let only = std::env::var("LOGITKIT_ONLY_LEVEL").ok();
    let is_wanted = |level: &SimdLevel| match &only {
        Some(name) => *name == level.to_string(),
        None => level.is_supported(),
    };
    let levels: Vec<_> = SimdLevel::ALL.iter().copied().filter(is_wanted).collect();
    assert!(!levels.is_empty(), "no level is named {only:?}");
    for level in levels {
        level.force().unwrap();
        assert_eq!(SimdLevel::current(), level);
        test(level);
    }
}

#[test]
fn no_level_goes_untested() {
    // `./run test` names the levels that it covers in other runs, under an emulator.
    let elsewhere = std::env::var("LOGITKIT_LEVELS_ELSEWHERE").unwrap_or_default();
    for level in SimdLevel::ALL.iter().filter(|level| !level.is_supported()) {
        support::assert_fails(
            level.force(),
            logitkit::ErrorKind::Unsupported,
            &level.to_string(),
        );
        if !elsewhere.split(',').any(|name| name == level.to_string()) {
            support::skip(&format!(
                "this CPU lacks {level}; `./run test emulators` covers it"
            ));
        }
    }
}

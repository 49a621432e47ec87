//! Random bits from the system.

/// It asks each time, because whatever a process keeps, its forked children share.
pub(crate) fn random_bits() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

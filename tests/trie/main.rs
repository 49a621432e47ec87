//! The token trie through its Rust API, held to a plain f64 reference.

#[path = "../support/mod.rs"]
mod support;

mod reference;
mod vocabs;

mod drawing;
mod memory;
mod prefixes;
mod queue;
mod real_model;
mod reducing;
mod structure;

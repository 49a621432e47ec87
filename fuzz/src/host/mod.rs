//! The program that calls the library: the choices that it makes, and the memory that it passes.

mod choices;
mod memory;
mod rows;
mod summary;

pub use memory::NO_BYTES;
pub use rows::{Mask, Rows};

pub struct Host<'a> {
    /// What is left of the fuzzer's input. Past its end, every choice is the plainest.
    input: &'a [u8],
    allocations: Vec<memory::Allocation>,
}

impl<'a> Host<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let allocations = Vec::new();
        Self { input, allocations }
    }

    /// Frees all that was passed so far, which exposes any pointer that the library kept. It says
    /// whether there is input for another action.
    pub fn begin_action(&mut self) -> bool {
        self.allocations.clear();
        crate::allocator::relent();
        !self.input.is_empty()
    }
}

//! The probability of every byte prefix of the next token.
//!
//! A [`Trie`] has a node for each distinct prefix of a vocabulary's tokens, and a leaf for each
//! token. A leaf holds its token's weight, and any other node the sum or maximum of its children.
//!
//! ```
//! use logitkit::trie::{Input, Reduction, Trie};
//! use logitkit::{TokenKind::{Eos, Text}, Vocab};
//!
//! let vocab = Vocab::new([("a", Text), ("b", Text), ("ab", Text), ("<eos>", Eos)])?;
//! let trie = Trie::new(&vocab)?;
//! let weights = [0.125, 0.25, 0.375, 0.25];
//!
//! let mut masses = vec![0.0; trie.n_nodes()];
//! trie.reduce(&weights, Input::Weights, Reduction::Sum, &mut masses)?;
//! assert_eq!(masses[trie.find(b"a").unwrap() as usize], 0.5);
//!
//! let next = trie.next_bytes(&weights, Input::Weights, b"a")?;
//! assert_eq!((next.bytes[usize::from(b'b')], next.end_of_token), (0.75, 0.25));
//! # Ok::<(), logitkit::Error>(())
//! ```

mod branches;
mod chains;
mod dot;
mod healing;
mod input;
mod matrix;
mod navigate;
mod queue;
mod reduce;
mod spellings;
mod subtree;
mod tree;

use triomphe::Arc;

pub use dot::DotParams;
pub use healing::Healing;
pub use input::Input;
pub use navigate::Node;
pub use queue::{
    Backend, Batch, CustomBackend, MAX_QUEUE_CAPACITY, NodeValues, Queue, QueueParams, QueueStats,
    Request,
};
pub use reduce::Reduction;
pub use sprs;
pub use subtree::NextBytes;

use crate::memory::try_arc;
use crate::{Result, Vocab};
use branches::Branches;
use chains::Chains;
use spellings::Spellings;
use tree::Tree;

/// A node's index among the values of [`Trie::reduce`]. The numbering may change between versions.
pub type NodeId = u32;

/// The most nodes that a trie may have, leaves included.
pub const MAX_NODES: usize = 1 << 26;

/// A vocabulary's tokens, arranged by their bytes. It never changes, and clones share its memory.
#[derive(Clone, Debug)]
pub struct Trie(Arc<Parts>);

/// Nodes are numbered in the order that their values are found: the leaves in order of token id,
/// then the nodes with several children, then those with one.
#[derive(Debug)]
struct Parts {
    spellings: Spellings,
    tree: Tree,
    branches: Branches,
    chains: Chains,
}

impl Trie {
    /// Builds the trie. Special tokens and empty ones are leaves under the root.
    pub fn new(vocab: &Vocab) -> Result<Self> {
        Self::build(Spellings::new(vocab))
    }

    /// Builds the trie with the token `old_eos` placed under the bytes `new_eos`, which no token
    /// may have. That token counts as EOS whatever its kind. If several are spelled `old_eos`, it is
    /// the first of kind EOS, else the first special one, else the first.
    pub fn with_eos(vocab: &Vocab, old_eos: &[u8], new_eos: &[u8]) -> Result<Self> {
        Self::build(Spellings::with_eos(vocab, old_eos, new_eos)?)
    }

    fn build(spellings: Spellings) -> Result<Self> {
        let mut tree = Tree::new(&spellings)?;
        let mut branches = Branches::number(&mut tree)?;
        let chains = Chains::number(&mut tree, &mut branches.sources)?;
        Ok(Self(try_arc(Parts {
            spellings,
            tree,
            branches,
            chains,
        })?))
    }

    /// The number of tokens, and so of leaves.
    pub fn n_tokens(&self) -> usize {
        self.0.tree.n_tokens()
    }

    /// The number of nodes, leaves included.
    pub fn n_nodes(&self) -> usize {
        self.0.tree.n_numbered()
    }
}

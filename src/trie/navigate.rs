//! From bytes and tokens to nodes, and back.

use super::tree::{Prefix, ROOT};
use super::{NodeId, Trie};
use crate::error::ensure;
use crate::token::index_of;
use crate::{Result, TokenId};

/// A view of one node.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    trie: &'a Trie,
    id: NodeId,
}

impl Trie {
    /// The node of the empty prefix.
    pub fn root(&self) -> NodeId {
        self.0.tree.at(ROOT).node
    }

    /// The prefix's node, if any token starts with it.
    pub fn find(&self, prefix: &[u8]) -> Option<NodeId> {
        self.0.tree.find(prefix).map(|prefix| prefix.node)
    }

    /// The token's leaf.
    pub fn leaf(&self, token: TokenId) -> Result<NodeId> {
        Ok(index_of(token, self.n_tokens())? as NodeId)
    }

    /// The node with this id.
    pub fn node(&self, id: NodeId) -> Result<Node<'_>> {
        let n_nodes = self.n_nodes();
        ensure!(
            (id as usize) < n_nodes,
            "node {id} is outside [0, {n_nodes})"
        );
        Ok(Node { trie: self, id })
    }
}

impl<'a> Node<'a> {
    /// The bytes that lead here from the root. A leaf has its parent's.
    pub fn prefix(self) -> &'a [u8] {
        let (tree, spellings) = (&self.trie.0.tree, &self.trie.0.spellings);
        let prefix = tree.prefix_of(self.id);
        &spellings.of(tree.tokens(prefix)[0])[..prefix.len as usize]
    }

    /// A leaf's token.
    pub fn token(self) -> Option<TokenId> {
        self.trie
            .0
            .tree
            .is_leaf(self.id)
            .then_some(self.id as TokenId)
    }

    /// The root has none.
    pub fn parent(self) -> Option<NodeId> {
        let tree = &self.trie.0.tree;
        tree.parent_of(self.id).map(|place| tree.at(place).node)
    }

    /// The node of this prefix followed by `byte`.
    pub fn child(self, byte: u8) -> Option<NodeId> {
        Some(self.trie.0.tree.step(self.inner()?, byte)?.node)
    }

    /// Leaves in order of token id, and then longer prefixes in order of their last byte.
    pub fn children(self) -> impl Iterator<Item = NodeId> + 'a {
        let tree = &self.trie.0.tree;
        let leaves = self
            .inner()
            .map_or(&[][..], |prefix| tree.own_tokens(prefix));
        let longer = self.inner().map_or(&[][..], |prefix| tree.longer(prefix));
        leaves
            .iter()
            .copied()
            .chain(longer.iter().map(|prefix| prefix.node))
    }

    /// The number of children.
    pub fn n_children(self) -> usize {
        self.inner()
            .map_or(0, |prefix| self.trie.0.tree.n_children(prefix))
    }

    /// The number of leaves at or below this node.
    pub fn n_tokens(self) -> usize {
        self.inner().map_or(1, Prefix::n_tokens)
    }

    fn inner(self) -> Option<&'a Prefix> {
        let tree = &self.trie.0.tree;
        (!tree.is_leaf(self.id)).then(|| tree.prefix_of(self.id))
    }
}

impl std::fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Node({})", self.id)
    }
}

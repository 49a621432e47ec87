//! The memory of answers, which is reused: fresh pages would cost more than the sums in them.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::Result;
use crate::memory::TryGrow;

/// A value for each node. Dropping it gives the memory back to its queue, if that still exists.
#[derive(Debug)]
pub struct NodeValues {
    values: Vec<f32>,
    home: Weak<Spares>,
}

#[derive(Debug)]
pub(super) struct Spares {
    n_nodes: usize,
    limit: usize,
    buffers: Mutex<Vec<Vec<f32>>>,
}

impl Spares {
    pub(super) fn new(n_nodes: usize, limit: usize) -> Result<Arc<Self>> {
        let mut buffers = Vec::new();
        buffers.try_reset(limit)?;
        Ok(Arc::new(Self {
            n_nodes,
            limit,
            buffers: Mutex::new(buffers),
        }))
    }

    pub(super) fn take(self: &Arc<Self>) -> Result<NodeValues> {
        let mut values = lock(&self.buffers).pop().unwrap_or_default();
        values.try_resize(self.n_nodes, 0.0)?;
        let home = Arc::downgrade(self);
        Ok(NodeValues { values, home })
    }
}

impl Drop for NodeValues {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else {
            return;
        };
        let mut buffers = lock(&home.buffers);
        if buffers.len() < home.limit {
            buffers.push(std::mem::take(&mut self.values));
        }
    }
}

impl Deref for NodeValues {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl DerefMut for NodeValues {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }
}

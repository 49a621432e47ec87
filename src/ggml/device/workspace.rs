//! Running graphs of our own.

use super::store::no_device_memory;
use super::sys::*;
use crate::Result;
use crate::error::failure;

/// A device's memory for the values inside a graph. It grows to what the largest has needed.
#[derive(Debug)]
pub(super) struct Workspace {
    allocator: ggml_gallocr_t,
    kind: ggml_backend_buffer_type_t,
}

impl Workspace {
    /// `kind` is live.
    pub(super) unsafe fn new(kind: ggml_backend_buffer_type_t) -> Self {
        // SAFETY: see above.
        let allocator = unsafe { ggml_gallocr_new(kind) };
        Self { allocator, kind }
    }

    /// `graph` is live. The one that was placed before can no longer run.
    pub(super) unsafe fn place(&mut self, graph: *mut ggml_cgraph) -> Result<()> {
        // SAFETY: see above; `kind` is as live as it was in `new`.
        unsafe {
            if ggml_gallocr_alloc_graph(self.allocator, graph) {
                return Ok(());
            }
            // One that has failed keeps its plan, and would next use a buffer that it lacks.
            *self = Self::new(self.kind);
        }
        Err(no_device_memory())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // SAFETY: `new` made it.
        unsafe { ggml_gallocr_free(self.allocator) }
    }
}

/// Returns once the graph has run. It has been placed in memory that `backend` can use.
pub(super) unsafe fn compute(backend: ggml_backend_t, graph: *mut ggml_cgraph) -> Result<()> {
    // SAFETY: see above.
    match unsafe { ggml_backend_graph_compute(backend, graph) } {
        GGML_STATUS_SUCCESS => Ok(()),
        status => Err(failure!(BackendFailed, "ggml's status is {status}")),
    }
}

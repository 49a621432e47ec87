//! A trie's queues and their requests, against `lgk_trie_reduce`.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use logitkit::ffi::*;

use super::handles::Owned;
use super::trie_masses::weighed_rows;
use super::{World, trie};
use crate::call::{check_status, lent};
use crate::host::Host;

pub struct Queue {
    handle: Owned<lgk_trie_queue>,
    /// Another trie of the same tokens, since the queue's own may be freed.
    reference: Option<trie::Trie>,
    n_tokens: usize,
    n_nodes: usize,
    n_callbacks: usize,
    n_answers: Arc<AtomicUsize>,
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.handle = Owned(null_mut());
        assert_eq!(self.n_answers.load(SeqCst), self.n_callbacks);
    }
}

pub struct Request {
    handle: Owned<lgk_trie_request>,
    n_nodes: usize,
    expected: Option<Vec<f32>>,
}

/// It fails if there is `user_data`.
unsafe extern "C" fn reduce(user_data: *mut c_void, batch: *const lgk_trie_batch) -> lgk_status {
    let batch = lent(batch, 1)[0];
    assert!(
        !lent(batch.weights, batch.n_rows * batch.n_tokens)
            .iter()
            .any(|weight| weight.is_nan())
    );
    for row in lent(batch.values, batch.n_rows) {
        // SAFETY: the library's promise, which is under test.
        unsafe { row.write_bytes(0, batch.n_nodes) };
    }
    if user_data.is_null() {
        LGK_OK
    } else {
        LGK_UNSUPPORTED
    }
}

unsafe extern "C" fn answer(
    user_data: *mut c_void,
    status: lgk_status,
    values: *const f32,
    n_values: usize,
) {
    check_status("a callback", status);
    assert_eq!(values.is_null(), status != LGK_OK);
    assert!(!lent(values, n_values).iter().any(|value| value.is_nan()));
    // SAFETY: it is a queue's counter, which outlives its handle.
    unsafe { &*user_data.cast::<AtomicUsize>() }.fetch_add(1, SeqCst);
}

fn new(world: &mut World, host: &mut Host) -> Option<Queue> {
    let trie = trie::new(world, host)?;
    let backend = host.constant(3);
    let is_custom = backend == LGK_TRIE_BACKEND_CUSTOM || host.rarely();
    let params = lgk_trie_queue_params {
        capacity: host.size(4),
        n_threads: if backend == LGK_TRIE_BACKEND_PARALLEL {
            host.pick(&[2, 1, 0, usize::MAX])
        } else {
            host.reserved() as usize
        },
        reduce: if is_custom && !host.rarely() {
            Some(reduce)
        } else {
            None
        },
        user_data: std::ptr::without_provenance_mut(usize::from(is_custom && host.one_in(3))),
        backend,
        reserved: host.reserved(),
        ..readied!(lgk_trie_queue_params_init)
    };
    let handle = Owned::new(|queue| {
        call!(lgk_trie_queue_new(
            host.spoil(trie.handle.0),
            host.versioned(params).pointer,
            queue
        ))
    })?;
    Some(Queue {
        handle,
        n_tokens: ask!(lgk_trie_n_tokens(trie.handle.0)),
        n_nodes: ask!(lgk_trie_n_nodes(trie.handle.0)),
        reference: (!is_custom && !host.one_in(4)).then_some(trie),
        n_callbacks: 0,
        n_answers: Arc::default(),
    })
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.queues.wants_more(host) {
        let queue = new(world, host);
        world.queues.add(queue);
    }
    let queue = world.queues.choose(host)?;
    match host.below(16) {
        0..7 => world.requests.add(queue.submit(host)),
        7..12 => world.requests.choose(host)?.wait(host),
        12 => {
            _ = call!(lgk_trie_queue_get_stats(
                host.spoil(queue.handle.0),
                host.required(readied!(lgk_trie_queue_stats_init)).pointer
            ))
        }
        13 => {
            if call!(lgk_trie_queue_shutdown(host.spoil(queue.handle.0))) == LGK_OK {
                assert_eq!(queue.n_answers.load(SeqCst), queue.n_callbacks);
            }
        }
        14 => world.requests.free_one(host),
        _ => world.queues.free_one(host),
    }
    Some(())
}

impl Queue {
    fn submit(&mut self, host: &mut Host) -> Option<Request> {
        let ((rows, input), reduction) = (weighed_rows(host, 1, self.n_tokens), host.constant(2));
        let queue = host.spoil(self.handle.0);
        if host.one_in(3) {
            let callback: lgk_trie_answer_fn = if host.rarely() { None } else { Some(answer) };
            let counter = Arc::as_ptr(&self.n_answers).cast_mut().cast();
            let status = call!(lgk_trie_queue_submit_callback(
                queue,
                rows.pointer,
                input,
                reduction,
                callback,
                counter
            ));
            self.n_callbacks += usize::from(status == LGK_OK);
            return None;
        }
        let handle = Owned::new(|request| {
            call!(lgk_trie_queue_submit(
                queue,
                rows.pointer,
                input,
                reduction,
                request
            ))
        })?;
        let expected = self.reference.as_ref().and_then(|trie| {
            let mut values = vec![0.0; self.n_nodes];
            let status = call!(lgk_trie_reduce(
                trie.handle.0,
                rows.pointer,
                input,
                reduction,
                null(),
                values.as_mut_ptr(),
                values.len(),
                null_mut()
            ));
            (status == LGK_OK).then_some(values)
        });
        Some(Request {
            handle,
            n_nodes: self.n_nodes,
            expected,
        })
    }
}

impl Request {
    fn wait(&self, host: &mut Host) {
        if host.one_in(2) {
            let (timeout_us, is_done) = (host.size(1) as u64, host.out());
            let status = call!(lgk_trie_request_poll(
                host.spoil(self.handle.0),
                timeout_us,
                is_done.pointer
            ));
            assert!(
                status != LGK_OK
                    || is_done.get() == 1
                    || (is_done.get() == 0 && timeout_us < 1 << 24)
            );
        }
        let (mut values, n_values) = (null(), host.optional_outs(1));
        if call!(lgk_trie_request_wait(
            self.handle.0,
            &mut values,
            n_values.pointer
        )) != LGK_OK
        {
            return assert!(self.expected.is_none(), "{}", crate::call::last_error());
        }
        assert!(n_values.all().iter().all(|&count| count == self.n_nodes));
        let values = lent(values, self.n_nodes);
        // The SIMD level may have changed since the request was made.
        let is_near = |(a, b): (&f32, &f32)| a == b || (a - b).abs() <= 1e-4 * b.abs() + 1e-33;
        assert!(
            self.expected
                .iter()
                .all(|expected| values.iter().zip(expected).all(is_near))
        );
    }
}

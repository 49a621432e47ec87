//! The batching queue.

use std::error::Error;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use logitkit::ErrorKind;
use logitkit::trie::Input::{Logits, Weights};
use logitkit::trie::Reduction::{Max, Sum};
use logitkit::trie::{Backend, Batch, CustomBackend, Queue, QueueParams, Reduction, Trie};

use crate::reference::{reduced, sums};
use crate::support::{assert_fails, assert_invalid};
use crate::vocabs::{WEIGHTS, example, of_text, weights};

/// Long enough that only a lost answer runs it out.
const PATIENCE: Duration = Duration::from_secs(60);

/// A host's backend, which leaves the work to the trie and reports each call.
#[derive(Debug)]
struct Relay(Trie, mpsc::Sender<(Reduction, usize)>);

impl CustomBackend for Relay {
    fn reduce(&mut self, batch: Batch) -> Result<(), Box<dyn Error>> {
        let _ = self.1.send((batch.reduction, batch.values.len()));
        assert!(batch.weights.is_standard_layout());
        for (row, values) in batch.weights.outer_iter().zip(batch.values) {
            match row[0] {
                LOSES_THE_DEVICE => return Err("the device is lost".into()),
                PANICS => std::panic::resume_unwind(Box::new(())),
                _ => self
                    .0
                    .reduce(row.as_slice().unwrap(), Weights, batch.reduction, values)?,
            }
        }
        Ok(())
    }
}

const LOSES_THE_DEVICE: f32 = -1234.0;
const PANICS: f32 = -5678.0;

fn backends(trie: &Trie) -> [Backend; 3] {
    let relay = Relay(trie.clone(), mpsc::channel().0);
    [
        Backend::Sequential,
        Backend::Parallel { n_threads: 2 },
        Backend::Custom(Box::new(relay)),
    ]
}

fn new_queue(trie: &Trie, capacity: usize, backend: Backend) -> logitkit::Result<Queue> {
    let mut params = QueueParams::default();
    (params.capacity, params.backend) = (capacity, backend);
    Queue::new(trie, params)
}

/// Keeps the worker in a callback until the result is dropped.
fn hold(queue: &Queue) -> mpsc::Sender<()> {
    let ((arrive, has_arrived), (release, is_released)) = (mpsc::channel(), mpsc::channel());
    let stay = move |_| {
        arrive.send(()).unwrap();
        let _ = is_released.recv();
    };
    queue.submit_with(&WEIGHTS, Weights, Sum, stay).unwrap();
    has_arrived.recv_timeout(PATIENCE).unwrap();
    release
}

#[test]
fn concurrent_callers_each_get_their_own_answer() {
    let trie = of_text((0..700).map(|id| (id * 3).to_string()));
    for backend in backends(&trie) {
        let queue = new_queue(&trie, 8, backend).unwrap();
        let call = |seed: u64| {
            let (input, reduction) = (
                [Logits, Weights][seed as usize % 2],
                [Sum, Sum, Max][seed as usize % 3],
            );
            let row = weights(700, seed);
            let answer = queue
                .submit(&row, input, reduction)
                .unwrap()
                .wait()
                .unwrap();
            assert_eq!(*answer, reduced(&trie, &row, input, reduction));
        };
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || (0..40).for_each(|round| call(40 * thread + round)));
            }
        });
        assert_eq!(queue.stats().n_taken, 320);
    }
}

#[test]
fn what_waits_is_one_batch_in_which_a_bad_request_fails_alone() {
    let trie = example();
    for backend in backends(&trie) {
        let queue = new_queue(&trie, 3, backend).unwrap();
        let held = hold(&queue);
        assert_invalid(
            queue.submit(&[0.0; 3], Weights, Sum),
            "the row has 3 values",
        );
        let rows = [WEIGHTS, [0.0, f32::NAN, 0.0, 0.0], [1.0; 4]];
        let [first, bad, last] = rows.map(|row| queue.submit(&row, Weights, Sum).unwrap());
        assert_fails(
            queue.submit(&WEIGHTS, Weights, Sum),
            ErrorKind::QueueFull,
            "capacity is 3",
        );
        assert_eq!(first.wait_for(Duration::from_millis(1)), Ok(false));
        assert_eq!((first.is_done(), queue.stats().n_waiting), (false, 3));

        drop(held);
        assert_eq!(last.wait_for(PATIENCE), Ok(true));
        assert_eq!(*first.wait().unwrap(), sums(&trie, &rows[0]));
        assert_fails(bad.wait(), ErrorKind::InvalidWeights, "token 1 is NaN");
        assert_eq!(*last.wait().unwrap(), sums(&trie, &rows[2]));
        let stats = queue.stats();
        assert_eq!((stats.n_waiting, stats.n_taken, stats.n_batches), (0, 4, 2));
    }
}

#[test]
fn shutdown_answers_every_pending_request() {
    let trie = example();
    for backend in backends(&trie) {
        let queue = new_queue(&trie, 5, backend).unwrap();
        let held = hold(&queue);
        let requests = [(); 5].map(|()| queue.submit(&WEIGHTS, Weights, Sum).unwrap());
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    queue.shutdown();
                    assert!(requests.iter().all(|request| request.is_done()));
                });
            }
            let refusal = || queue.submit(&WEIGHTS, Weights, Sum).unwrap_err().kind();
            while refusal() != ErrorKind::QueueClosed {
                std::thread::yield_now();
            }
            drop(held);
        });
        drop(queue);
        for request in requests {
            assert_eq!(*request.wait().unwrap(), sums(&trie, &WEIGHTS));
        }
    }
}

#[test]
fn a_request_is_a_future_that_wakes_its_latest_task() {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
        }
    }
    let trie = example();
    let queue = new_queue(&trie, 1, Backend::Sequential).unwrap();
    let held = hold(&queue);
    let request = queue.submit(&WEIGHTS, Weights, Sum).unwrap();
    let mut task = pin!(async { request.await.unwrap().to_vec() });
    let (signal, is_woken) = mpsc::channel();
    let mut poll = |waker: &Waker| task.as_mut().poll(&mut Context::from_waker(waker));
    assert_eq!(poll(Waker::noop()), Poll::Pending);
    assert_eq!(poll(&Arc::new(Signal(signal)).into()), Poll::Pending);
    drop(held);
    is_woken.recv_timeout(PATIENCE).unwrap();
    assert_eq!(poll(Waker::noop()), Poll::Ready(sums(&trie, &WEIGHTS)));
}

#[test]
fn a_panicking_callback_or_a_dropped_request_harms_no_other() {
    let queue = new_queue(&example(), 3, Backend::Sequential).unwrap();
    let panic = |_| std::panic::resume_unwind(Box::new(()));
    queue.submit_with(&WEIGHTS, Weights, Sum, panic).unwrap();
    drop(queue.submit(&WEIGHTS, Weights, Sum).unwrap());
    assert_eq!(
        queue
            .submit(&WEIGHTS, Weights, Sum)
            .unwrap()
            .wait_for(PATIENCE),
        Ok(true)
    );
}

#[test]
fn a_callback_may_submit_and_drop_the_queue_but_not_wait() {
    for backend in backends(&example()) {
        let queue = Arc::new(new_queue(&example(), 2, backend).unwrap());
        let (held, own) = (hold(&queue), queue.clone());
        let (report, outcome) = mpsc::channel();
        let callback = move |_| {
            let request = own.submit(&WEIGHTS, Weights, Sum).unwrap();
            let waited = request.wait_for(PATIENCE);
            drop(own);
            report.send((request, waited)).unwrap();
        };
        queue.submit_with(&WEIGHTS, Weights, Sum, callback).unwrap();
        drop(queue);
        drop(held);
        let (request, waited) = outcome.recv_timeout(PATIENCE).unwrap();
        assert_invalid(waited, "a queue's callback cannot wait");
        assert_eq!(request.wait_for(PATIENCE), Ok(true));
    }
}

#[test]
fn a_custom_backend_gets_good_rows_together_and_its_failure_spares_the_rest() {
    for (poison, cause) in [
        (LOSES_THE_DEVICE, "the device is lost"),
        (PANICS, "it panicked"),
    ] {
        let (trie, (report, calls)) = (example(), mpsc::channel());
        let backend = Backend::Custom(Box::new(Relay(trie.clone(), report)));
        let queue = new_queue(&trie, 5, backend).unwrap();
        let held = hold(&queue);
        let [first, innocent, bad, poisoned, last] = [
            (WEIGHTS, Weights, Sum),
            (WEIGHTS, Weights, Max),
            ([f32::NAN; 4], Logits, Max),
            ([poison; 4], Weights, Max),
            ([3.0; 4], Logits, Sum),
        ]
        .map(|(row, input, reduction)| queue.submit(&row, input, reduction).unwrap());
        drop(held);
        assert_eq!(*first.wait().unwrap(), sums(&trie, &WEIGHTS));
        assert_eq!(
            *last.wait().unwrap(),
            reduced(&trie, &[3.0; 4], Logits, Sum)
        );
        assert_fails(bad.wait(), ErrorKind::InvalidLogits, "index 0 is NaN");
        assert_fails(innocent.wait(), ErrorKind::BackendFailed, cause);
        assert_fails(poisoned.wait(), ErrorKind::BackendFailed, cause);

        let again = queue.submit(&WEIGHTS, Weights, Max).unwrap().wait();
        assert_eq!(*again.unwrap(), reduced(&trie, &WEIGHTS, Weights, Max));
        assert_eq!(
            Vec::from_iter(calls.try_iter()),
            [(Sum, 1), (Sum, 2), (Max, 2), (Max, 1)]
        );
    }
}

#[test]
fn a_future_that_has_ended_does_not_wait_for_ever() {
    let queue = new_queue(&example(), 1, Backend::Sequential).unwrap();
    let mut request = queue.submit(&WEIGHTS, Weights, Sum).unwrap();
    queue.shutdown();
    let polled = pin!(&mut request).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(polled, Poll::Ready(Ok(_))));
    assert_invalid(request.wait(), "answer has been taken");
}

#[test]
fn bad_settings_are_errors() {
    assert_invalid(
        new_queue(&example(), 0, Backend::Sequential),
        "capacity is 0",
    );
    assert_invalid(
        new_queue(&example(), 1, Backend::Parallel { n_threads: 0 }),
        "n_threads is 0",
    );
}

//! What is allocated, and what happens when nothing can be, as an allocator sees it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use logitkit::{
    ErrorKind, JsonShape, Logprobs, MAX_STRINGS, Mirostat, Preset, Query, Row, Sampler,
    SamplerParams, Scale, Scanner, Sequence, SequenceParams, ffi,
};

use crate::support::assert_fails;
use crate::support::rows::{KINDS, Kind, make_row};
use crate::support::sampling::{params, plain_vocab, text_vocab};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static LARGEST_ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Counting;

// SAFETY: it only refuses requests, or passes them on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOWED.get() {
            return std::ptr::null_mut();
        }
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn bytes_allocated(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

pub fn with_small_allocations<R>(work: impl FnOnce() -> R) -> R {
    LARGEST_ALLOWED.set(4096);
    let result = work();
    LARGEST_ALLOWED.set(usize::MAX);
    result
}

#[test]
fn a_token_allocates_nothing_within_reserved_capacity() {
    let vocab = text_vocab((0..5000).map(|id| id.to_string()));
    let rows = KINDS.map(|kind| make_row(kind, 5000, 1));
    let (mut buffer, mut json) = (Logprobs::new(), Vec::with_capacity(1 << 16));
    buffer.reserve(11, 11 * 23).unwrap();
    let mut query = Query::top(20);
    query.ids = &[7, 8];
    let mut step = |row: &Vec<f32>| {
        buffer.record(&Row::from(row), &[9], &query, None).unwrap();
        for shape in [JsonShape::Chat, JsonShape::Completions] {
            json.clear();
            buffer
                .write_json(buffer.len() - 1.., Some(&vocab), shape, &mut json)
                .unwrap();
        }
    };
    step(&rows[0]);
    assert_eq!(bytes_allocated(|| rows.iter().for_each(step)), 0);
}

#[test]
fn the_buffer_takes_12_bytes_an_entry_and_16_a_position() {
    let original = crate::buffer::recorded(&make_row(Kind::Natural, 300, 1), &[5; 1000], 20);
    let n_entries = original.stats().n_entries;
    let bytes = bytes_allocated(|| drop(original.slice(..)));
    assert!(
        bytes <= 12 * n_entries + 16 * 1000 + 16,
        "{bytes} for {n_entries} entries"
    );
}

#[test]
fn a_lack_of_memory_is_an_error_that_changes_nothing() {
    let row = make_row(Kind::Natural, 200_000, 1);
    let scan = with_small_allocations(|| Scanner::new().scan(&row, Scale::Logprob).map(drop));
    assert_fails(scan, ErrorKind::OutOfMemory, "out of memory");

    let original = crate::buffer::recorded(&row[..3000], &[1], 2000);
    let mut buffer = original.clone();
    let (query, vocab) = (Query::top(2000), text_vocab(["a"; 3000]));
    let results = with_small_allocations(|| {
        [
            buffer.record(&Row::from(&row[..3000]), &[1], &query, None),
            buffer.extend(&original, ..),
            buffer.to_json(.., Some(&vocab), JsonShape::Chat).map(drop),
        ]
    });
    for result in results {
        assert_fails(result, ErrorKind::OutOfMemory, "out of memory");
    }
    assert_eq!(buffer.arrays(), original.arrays());
}

#[test]
fn sampling_allocates_nothing_within_reserved_capacity() {
    const N_VOCAB: usize = 80_000;
    const N_STEPS: usize = 300;
    let settings: [fn(&mut SamplerParams); 7] = [
        |p| p.temperature = 0.0,
        |p| *p = p.clone().with(Preset::LlamaCpp).with(Preset::Basic),
        |p| *p = p.clone().with(Preset::Adaptive),
        |p| (p.top_p, p.processed_logprobs) = (0.95, true),
        |p| (p.typical_p, p.xtc_probability, p.top_n_sigma) = (0.9, 0.5, 4.0),
        |p| (p.mirostat, p.dry_multiplier, p.dry_breakers) = (Mirostat::V1, 1.0, vec!["y".into()]),
        |p| (p.mirostat, p.no_repeat_ngram_size, p.frequency_penalty) = (Mirostat::V2, 3, 0.1),
    ];
    let rows = KINDS.map(|kind| make_row(kind, N_VOCAB, 1));
    let (vocab, mask) = (plain_vocab(N_VOCAB), vec![!2; N_VOCAB / 32]);
    for set in settings {
        let mut params = params(set);
        (
            params.repetition_penalty,
            params.penalty_range,
            params.top_logprobs,
        ) = (1.1, 16, 20);
        (params.stop_strings, params.logprob_ids) = (vec!["xy".into()], vec![7]);
        let (mut sampler, mut logprobs) = (Sampler::new(&vocab, params).unwrap(), Logprobs::new());
        sampler.reserve(N_STEPS, N_STEPS).unwrap();
        logprobs.reserve(N_STEPS, N_STEPS * 22).unwrap();
        let mut step = |i: usize| {
            let mask = (i % 7 == 6).then_some(&mask[..]);
            sampler
                .sample(&rows[(i + 1) % rows.len()], mask, Some(&mut logprobs))
                .unwrap();
            assert!(sampler.take_text().len() <= i + 1);
        };
        // The first token sizes the thread's scratch memory.
        step(0);
        assert_eq!(bytes_allocated(|| (1..N_STEPS).for_each(step)), 0);
    }
}

#[test]
fn a_mask_after_usual_tokens_allocates_nothing() {
    let (row, mask) = (make_row(KINDS[0], 8192, 1), [!2; 256]);
    let basic = params(|p| *p = p.clone().with(Preset::LlamaCpp).with(Preset::Basic));
    let mut sampler = Sampler::new(&plain_vocab(row.len()), basic).unwrap();
    sampler.reserve(4, 4).unwrap();
    let mut step = |mask| _ = sampler.sample(&row, mask, None).unwrap();
    step(None);
    let later = [None, Some(&mask[..]), None];
    assert_eq!(bytes_allocated(|| later.into_iter().for_each(step)), 0);
}

#[test]
fn a_lack_of_memory_leaves_the_sampler_and_its_buffer_in_step() {
    let vocab = text_vocab(["a".repeat(5000)]);
    let (mut sampler, mut logprobs) = (
        Sampler::new(&vocab, params(|_| ())).unwrap(),
        Logprobs::new(),
    );
    sampler.sample(&[0.0], None, Some(&mut logprobs)).unwrap();
    let result = with_small_allocations(|| sampler.sample(&[0.0], None, Some(&mut logprobs)));
    assert_fails(result, ErrorKind::OutOfMemory, "out of memory");
    assert_eq!((sampler.output().len(), logprobs.len()), (1, 1));
}

#[test]
fn copying_many_stop_strings_reports_a_lack_of_memory() {
    let vocab = plain_vocab(1);
    let settings = params(|p| p.stop_strings = vec!["a".into(); MAX_STRINGS]);
    let result = with_small_allocations(|| Sampler::new(&vocab, settings));
    assert_fails(result, ErrorKind::OutOfMemory, "out of memory");

    let token = ffi::lgk_bytes {
        data: c"a".as_ptr(),
        size: 1,
    };
    let strings = [token; MAX_STRINGS];
    let (mut vocab, mut sampler) = (null_mut(), null_mut());
    let mut settings = MaybeUninit::<ffi::lgk_sampler_params>::uninit();
    // SAFETY: every pointer is to a local, and the struct is readied before it is read.
    let status = unsafe {
        ffi::lgk_vocab_new(&token, null(), 1, &mut vocab);
        ffi::lgk_sampler_params_init(settings.as_mut_ptr(), size_of_val(&settings));
        let settings = settings.assume_init_mut();
        (settings.dry_breakers, settings.n_dry_breakers) = (strings.as_ptr(), strings.len());
        let status = with_small_allocations(|| ffi::lgk_sampler_new(vocab, settings, &mut sampler));
        ffi::lgk_vocab_free(vocab);
        status
    };
    assert_eq!(status, ffi::LGK_OUT_OF_MEMORY);
}

#[test]
fn a_clone_needs_no_memory_to_get_back_the_text_that_a_stop_string_cut() {
    let vocab = text_vocab(["a".repeat(5000), "b".into()]);
    let mut settings = SequenceParams::default();
    settings.sampler.stop_strings = vec!["ab".into()];
    let mut sequence = Sequence::new(&vocab, settings).unwrap();
    for token in [0, 1] {
        sequence.commit(token, None, None).unwrap();
    }
    let mut copy = sequence.clone();
    assert_eq!(bytes_allocated(|| copy.rewind(1).unwrap()), 0);
}

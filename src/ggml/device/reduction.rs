//! Rows reduced on their device, and kept there in case a summary is not enough.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::graph::{Context, Tensor, check_context, check_supported_from};
use super::logits::{Element, LogitsTensor};
use super::store::{Store, download, upload};
use super::summarise::{Figures, Inputs, SHRINK};
use super::sys::*;
use super::workspace::{Workspace, compute};
use crate::error::{ensure, invalid};
use crate::memory::TryGrow;
use crate::token::index_of;
use crate::{Entry, MAX_VOCAB, Result, TokenId};

const MAX_ROWS: usize = 4096;
const MAX_TOKENS: usize = 1024;
const MAX_RANKED: usize = 16;

/// A reduction's sizes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReductionParams {
    /// The tokens of the vocabulary. Logits past them are padding.
    pub n_vocab: usize,
    /// How many rows it holds at once, at 4 bytes a token on the device. Up to 4,096.
    pub max_rows: usize,
    /// The best tokens to list. Default 128; up to 1,024.
    pub n_top: usize,
    /// How many tokens a row's request may name. Default 32; from 1 to 1,024.
    pub n_ids: usize,
    /// How many of those get a rank, at five passes over the row each. Default 2; up to 16.
    pub n_ranked: usize,
}

impl ReductionParams {
    /// The defaults.
    pub fn new(n_vocab: usize, max_rows: usize) -> Self {
        Self {
            n_vocab,
            max_rows,
            n_top: 128,
            n_ids: 32,
            n_ranked: 2,
        }
    }

    fn check(&self) -> Result<()> {
        let ranges = [
            ("n_vocab", self.n_vocab, 1, MAX_VOCAB),
            ("max_rows", self.max_rows, 1, MAX_ROWS),
            ("n_top", self.n_top, 1, MAX_TOKENS),
            ("n_ids", self.n_ids, 1, MAX_TOKENS),
            ("n_ranked", self.n_ranked, 0, MAX_RANKED.min(self.n_ids)),
        ];
        for (name, value, least, most) in ranges {
            ensure!(
                (least..=most).contains(&value),
                "{name} is {value}; it must be in [{least}, {most}]"
            );
        }
        Ok(())
    }

    /// The ids, the row's number and its sharpness, all as floats so that they take one upload.
    fn n_inputs(&self) -> usize {
        self.n_ids + 2
    }
}

/// What has crossed between the host and the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The summaries read.
    pub n_rows: u64,
    /// The rows fetched whole.
    pub n_fetched: u64,
    /// The bytes of requests and summaries.
    pub n_summary_bytes: u64,
    /// The bytes of fetched rows.
    pub n_fetched_bytes: u64,
}

/// One row's summary. The fields are those of a `Summary`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Reduced<'a> {
    pub entries: &'a [Entry],
    pub floor: f32,
    pub tail: f64,
    pub temperature: f32,
    pub tempered_tail: f64,
    pub is_void: bool,
}

#[derive(Clone, Debug, Default)]
struct Request {
    ids: Vec<TokenId>,
    /// 0 in one that was never sent.
    temperature: f32,
}

#[derive(Clone, Debug, Default)]
struct Slot {
    next: Request,
    /// What the device's outputs answer, whatever has been asked since.
    sent: Request,
    entries: Range<usize>,
    figures: Figures,
}

/// The graph of the last `run`, which serves again for as many rows.
#[derive(Debug)]
struct Plan {
    n_rows: usize,
    graph: *mut ggml_cgraph,
    _context: Context,
}

/// Summarises rows on their device, and reads the summaries back.
///
/// A host's graph can [`keep`](Self::keep) its rows here, to be reduced together by
/// [`run`](Self::run). Or it can reduce them itself, with [`build`](Self::build) and then
/// [`upload`](Self::upload) for each batch. Either way, [`request`](Self::request) comes first and
/// [`read`](Self::read) last. It must outlive the graphs that it was built into.
#[derive(Debug)]
pub struct Reduction {
    params: ReductionParams,
    kind: ggml_backend_buffer_type_t,
    inputs: Tensor,
    rows: Tensor,
    outputs: Tensor,
    constants: [Tensor; 2],
    _store: Store,
    workspace: Workspace,
    plan: Option<Plan>,
    slots: Vec<Slot>,
    n_read: usize,
    entries: Vec<Entry>,
    staged: Vec<f32>,
    /// Its lock also keeps fetches apart, which not every backend allows at once.
    traffic: Mutex<Traffic>,
}

// SAFETY: ggml's objects belong to no thread, and shared use only fetches, under the lock.
unsafe impl Send for Reduction {}
// SAFETY: as above.
unsafe impl Sync for Reduction {}

impl Reduction {
    /// Allocates on the device, and checks that it can run every operation.
    ///
    /// # Safety
    ///
    /// `kind` is NULL, or the buffer type of the logits' device.
    pub unsafe fn new(
        kind: ggml_backend_buffer_type_t,
        mut params: ReductionParams,
    ) -> Result<Self> {
        params.check()?;
        params.n_top = params.n_top.min(params.n_vocab);
        let tensors = Context::new(5)?;
        let constants = [(); 2].map(|()| tensors.tensor(GGML_TYPE_F32, params.n_padded(), 1));
        let [inputs, rows, outputs] = [params.n_inputs(), params.n_vocab, params.n_outputs()]
            .map(|width| tensors.tensor(GGML_TYPE_F32, width, params.max_rows));
        let (mut slots, mut entries, mut staged) = (Vec::new(), Vec::new(), Vec::new());
        slots.try_resize(params.max_rows, Slot::default())?;
        for Slot { next, sent, .. } in &mut slots {
            next.temperature = 1.0;
            next.ids.try_reset(params.n_ids)?;
            sent.ids.try_reset(params.n_ids)?;
        }
        let mut numbers = Vec::new();
        numbers.try_reset(params.n_padded())?;
        numbers.extend((0..params.n_padded()).map(|place| place as f32));
        entries.try_reset(params.max_rows * (params.n_top + params.n_ids))?;
        staged.try_reset(params.max_rows * params.n_outputs())?;
        // SAFETY: the caller's contract.
        unsafe {
            let _store = Store::new(tensors, kind)?;
            upload(constants[0], 0, &numbers);
            let padding = &mut numbers[params.n_vocab..];
            padding.fill(f32::NEG_INFINITY);
            upload(constants[1], 4 * params.n_vocab, padding);
            let traffic = Mutex::default();
            let reduction = Self {
                params,
                kind,
                inputs,
                rows,
                outputs,
                constants,
                _store,
                workspace: Workspace::new(kind),
                plan: None,
                slots,
                n_read: 0,
                entries,
                staged,
                traffic,
            };
            let trial = Context::new(params.n_tensors() + 1)?;
            let logits = LogitsTensor::new(trial.tensor(GGML_TYPE_F32, params.n_vocab, 1))?;
            trial.graph(reduction.build(trial.0, &logits, 0)?, kind)?;
            Ok(reduction)
        }
    }

    /// The sizes, with `n_top` no larger than the vocabulary.
    pub fn params(&self) -> ReductionParams {
        self.params
    }

    /// Adds a node that copies row i of `logits` to the row `places[i]` here, for
    /// [`run`](Self::run). Logits that are not f32 take one more. It returns a tensor of one float,
    /// of no meaning, for `ggml_build_forward_expand`.
    ///
    /// # Safety
    ///
    /// `context` and `places` are NULL or live. When the graph runs, each place is below `max_rows`.
    pub unsafe fn keep(
        &self,
        context: *mut ggml_context,
        logits: &LogitsTensor,
        places: *mut ggml_tensor,
    ) -> Result<*mut ggml_tensor> {
        self.check_logits(logits)?;
        // SAFETY: it is NULL or live.
        let given = unsafe { places.as_ref() }.ok_or_else(|| invalid!("places is NULL"))?;
        let n_rows = logits.n_rows as i64;
        ensure!(
            given.type_ == GGML_TYPE_I32 && given.ne == [n_rows, 1, 1, 1] && given.nb[0] == 4,
            "the shape of places is {:?}; it must be {n_rows} adjacent i32",
            given.ne
        );
        check_context(context, 4)?;
        // SAFETY: the context has room, and the shapes have been checked.
        unsafe {
            let unpadded = self.unpadded(context, logits);
            let rows = match logits.element {
                Element::F32 => unpadded,
                _ => ggml_cast(context, unpadded, GGML_TYPE_F32),
            };
            let kept = ggml_set_rows(context, self.rows, rows, places);
            check_supported_from(context, unpadded, self.kind)?;
            Ok(ggml_view_1d(context, kept, 1, 0))
        }
    }

    /// Reduces the first `n_rows` that have been kept, as they were last requested, and waits.
    ///
    /// # Safety
    ///
    /// `backend` is NULL or live, and nothing else uses it meanwhile. The graphs that kept the rows
    /// have finished.
    pub unsafe fn run(&mut self, backend: ggml_backend_t, n_rows: usize) -> Result<()> {
        ensure!(!backend.is_null(), "the backend is NULL");
        self.check_rows(0..n_rows)?;
        // SAFETY: the backend is live, and the graph's tensors are ours.
        unsafe {
            ensure!(
                ggml_backend_supports_buft(backend, self.kind),
                "the backend cannot use the reduction's buffer type"
            );
            if n_rows == 0 {
                return Ok(());
            }
            let plan = match self.plan.take() {
                Some(plan) if plan.n_rows == n_rows => plan,
                _ => self.plan(n_rows)?,
            };
            let graph = self.plan.insert(plan).graph;
            self.upload(0..n_rows)?;
            compute(backend, graph)
        }
    }

    unsafe fn plan(&mut self, n_rows: usize) -> Result<Plan> {
        let context = Context::new(self.params.n_tensors())?;
        // SAFETY: the context has room, and `n_rows` is at most `max_rows`.
        unsafe {
            let first_rows = |all: Tensor| {
                ggml_view_2d(context.0, all, (*all).ne[0], n_rows as i64, (*all).nb[1], 0)
            };
            let outputs = self.summaries(context.0, first_rows(self.rows), 0);
            let stored = ggml_cpy(context.0, outputs, first_rows(self.outputs));
            let graph = context.graph(stored, self.kind)?;
            self.workspace.place(graph)?;
            Ok(Plan {
                n_rows,
                graph,
                _context: context,
            })
        }
    }

    /// Adds nodes that reduce each row of `logits`, as the graph's rows from `first` on. It returns
    /// a tensor of one float, of no meaning, for `ggml_build_forward_expand`.
    ///
    /// # Safety
    ///
    /// `context` is NULL or live.
    pub unsafe fn build(
        &self,
        context: *mut ggml_context,
        logits: &LogitsTensor,
        first: usize,
    ) -> Result<*mut ggml_tensor> {
        self.check_logits(logits)?;
        self.check_rows(first..first.saturating_add(logits.n_rows))?;
        check_context(context, self.params.n_tensors())?;
        // SAFETY: the context has room, and every view lies within its tensor.
        unsafe {
            let (ctx, n_rows) = (context, logits.n_rows as i64);
            let rows = ggml_cast(ctx, self.unpadded(ctx, logits), GGML_TYPE_F32);
            let outputs = self.summaries(ctx, rows, first);

            // Where a row goes is an input, since one graph may serve several parts of a batch.
            let places = self.input(ctx, self.params.n_ids, 1, first, n_rows);
            let places = ggml_reshape_1d(ctx, ggml_cast(ctx, places, GGML_TYPE_I32), n_rows);
            let keep =
                |store, values| ggml_view_1d(ctx, ggml_set_rows(ctx, store, values, places), 1, 0);
            let done = ggml_add(ctx, keep(self.rows, rows), keep(self.outputs, outputs));
            check_supported_from(ctx, rows, self.kind)?;
            Ok(done)
        }
    }

    fn check_logits(&self, logits: &LogitsTensor) -> Result<()> {
        let (width, n_vocab) = (logits.n_vocab, self.params.n_vocab);
        ensure!(
            width >= n_vocab,
            "the tensor's rows have {width} logits, but n_vocab is {n_vocab}"
        );
        ensure!(logits.n_rows > 0, "the tensor has no rows");
        Ok(())
    }

    unsafe fn unpadded(&self, ctx: *mut ggml_context, logits: &LogitsTensor) -> Tensor {
        let (n_vocab, n_rows) = (self.params.n_vocab as i64, logits.n_rows as i64);
        // SAFETY: the context has room, and the logits have been checked.
        unsafe { ggml_view_2d(ctx, logits.tensor, n_vocab, n_rows, logits.stride, 0) }
    }

    /// `width` of the uploaded inputs from `start` on, for the rows from `first` on.
    unsafe fn input(
        &self,
        ctx: *mut ggml_context,
        start: usize,
        width: usize,
        first: usize,
        n_rows: i64,
    ) -> Tensor {
        let stride = 4 * self.params.n_inputs();
        let offset = first * stride + 4 * start;
        // SAFETY: the context has room, and the rows have been checked.
        unsafe { ggml_view_2d(ctx, self.inputs, width as i64, n_rows, stride, offset) }
    }

    /// The outputs for contiguous f32 `rows`, which answer the uploaded requests from `first` on.
    unsafe fn summaries(&self, ctx: *mut ggml_context, rows: Tensor, first: usize) -> Tensor {
        let (n_ids, [numbers, padding]) = (self.params.n_ids, self.constants);
        // SAFETY: the context has room, and the rows have been checked.
        unsafe {
            let input = |start, width, kind| {
                ggml_cast(
                    ctx,
                    self.input(ctx, start, width, first, (*rows).ne[1]),
                    kind,
                )
            };
            let inputs = Inputs {
                rows,
                ids: input(0, n_ids, GGML_TYPE_I32),
                sharpness: input(n_ids + 1, 1, GGML_TYPE_F32),
                numbers,
                padding,
            };
            self.params.summarise(ctx, inputs)
        }
    }

    /// Says what a row's summary is to hold. The first `n_ranked` ids get ranks.
    pub fn request(&mut self, row: usize, ids: &[TokenId], temperature: f32) -> Result<()> {
        let ReductionParams { n_vocab, n_ids, .. } = self.params;
        self.check_rows(row..row.saturating_add(1))?;
        ensure!(
            ids.len() <= n_ids,
            "there are {} ids, but n_ids is {n_ids}",
            ids.len()
        );
        ids.iter()
            .try_for_each(|&id| index_of(id, n_vocab).map(drop))?;
        ensure!(
            temperature > 0.0 && temperature.is_finite(),
            "temperature is {temperature}; it must be finite and above 0"
        );
        let slot = &mut self.slots[row].next;
        slot.ids.clear();
        slot.ids.extend(ids);
        // Beyond these a product could be NaN, or give masked tokens weight.
        slot.temperature = temperature.clamp(1e-6, 1e6);
        Ok(())
    }

    /// Before a graph from [`build`](Self::build) runs, and once the one before it has finished: its
    /// rows, from the first on, are to be these.
    pub fn upload(&mut self, rows: Range<usize>) -> Result<()> {
        self.check_rows(rows.clone())?;
        self.staged.clear();
        for (Slot { next, sent, .. }, row) in self.slots[rows.clone()].iter_mut().zip(rows) {
            sent.ids.clone_from(&next.ids);
            sent.temperature = next.temperature;
            let ids = sent
                .ids
                .iter()
                .map(|&id| id as f32)
                .chain(std::iter::repeat(0.0));
            self.staged.extend(ids.take(self.params.n_ids));
            self.staged
                .extend([row as f32, (SHRINK * sent.temperature).recip()]);
        }
        // SAFETY: the tensor has room for `max_rows`.
        let n_bytes = unsafe { upload(self.inputs, 0, &self.staged) };
        self.lock().n_summary_bytes += n_bytes as u64;
        Ok(())
    }

    /// Once the graphs have finished: gets the summaries of the first `n_rows`.
    pub fn read(&mut self, n_rows: usize) -> Result<()> {
        self.check_rows(0..n_rows)?;
        for (slot, row) in self.slots.iter().zip(0..n_rows) {
            ensure!(
                slot.sent.temperature > 0.0,
                "row {row} has never been uploaded"
            );
        }
        let width = self.params.n_outputs();
        self.staged.resize(n_rows * width, 0.0);
        // SAFETY: the tensor has room for `max_rows`.
        let n_bytes = unsafe { download(self.outputs, 0, &mut self.staged) };
        self.entries.clear();
        for (slot, outputs) in self.slots.iter_mut().zip(self.staged.chunks(width)) {
            let first = self.entries.len();
            slot.figures = self.params.unpack(
                outputs,
                &slot.sent.ids,
                slot.sent.temperature,
                &mut self.entries,
            );
            slot.entries = first..self.entries.len();
        }
        self.n_read = n_rows;
        let mut traffic = self.lock();
        traffic.n_rows += n_rows as u64;
        traffic.n_summary_bytes += n_bytes as u64;
        Ok(())
    }

    /// The rows of the last [`read`](Self::read).
    pub fn reduced(&self) -> impl ExactSizeIterator<Item = Reduced<'_>> {
        self.slots[..self.n_read].iter().map(|slot| Reduced {
            entries: &self.entries[slot.entries.clone()],
            floor: slot.figures.floor,
            tail: slot.figures.tail,
            temperature: slot.figures.temperature,
            tempered_tail: slot.figures.tempered_tail,
            is_void: slot.figures.is_void,
        })
    }

    /// Copies a row's first logits from the device, and counts it.
    pub fn fetch_row(&self, row: usize, logits: &mut [f32]) -> Result<()> {
        let n_vocab = self.params.n_vocab;
        self.check_rows(row..row.saturating_add(1))?;
        ensure!(
            logits.len() <= n_vocab,
            "{} logits are wanted, but n_vocab is {n_vocab}",
            logits.len()
        );
        let mut traffic = self.lock();
        // SAFETY: the row is within the tensor.
        traffic.n_fetched_bytes += unsafe { download(self.rows, 4 * row * n_vocab, logits) } as u64;
        traffic.n_fetched += 1;
        Ok(())
    }

    /// What has crossed since it was made.
    pub fn traffic(&self) -> Traffic {
        *self.lock()
    }

    fn lock(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_rows(&self, Range { start, end }: Range<usize>) -> Result<()> {
        let max_rows = self.params.max_rows;
        ensure!(
            start <= end && end <= max_rows,
            "rows [{start}, {end}) are not within max_rows = {max_rows}"
        );
        Ok(())
    }
}

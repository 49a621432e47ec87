//! A row's summary as ggml operations, and reading the numbers that they give.

use super::ReductionParams;
use super::graph::{Tensor, check_supported};
use super::sys::*;
use crate::{Entry, Result, TokenId};

/// The operations work on half of each logit. A masked token then becomes `f32::MIN`, which lies
/// below every other, and no difference is NaN.
pub(super) const SHRINK: f32 = 0.5;

/// Rows are padded to whole blocks. The best k tokens lie in the k blocks with the best maxima.
const BLOCK: usize = 32;

/// What a row's operations read.
pub(super) struct Inputs {
    /// `[n_vocab, R]`, contiguous.
    pub(super) rows: Tensor,
    /// `[n_ids, R]`.
    pub(super) ids: Tensor,
    /// `[1, R]` of 1 / (`SHRINK` * temperature).
    pub(super) sharpness: Tensor,
    /// For each place of a padded row: its number; and 0, or -inf if it is padding.
    pub(super) numbers: Tensor,
    pub(super) padding: Tensor,
}

/// Each row's sum, by 64 at a time: a device's running f32 sum would drop a long row's small terms.
unsafe fn precise_sums(ctx: *mut ggml_context, mut terms: Tensor) -> Tensor {
    const PART: i64 = 64;
    // SAFETY: the caller's contract.
    unsafe {
        while let [width, n_rows, ..] = (*terms).ne
            && width > PART
        {
            let n_parts = (width + PART - 1) / PART;
            if width % PART != 0 {
                terms = ggml_pad(ctx, terms, (n_parts * PART - width) as i32, 0, 0, 0);
            }
            let parts = ggml_reshape_3d(ctx, terms, PART, n_parts, n_rows);
            terms = ggml_reshape_2d(ctx, ggml_sum_rows(ctx, parts), n_parts, n_rows);
        }
        ggml_sum_rows(ctx, terms)
    }
}

/// What the host needs of a row besides its entries.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) floor: f32,
    pub(super) tail: f64,
    pub(super) temperature: f32,
    pub(super) tempered_tail: f64,
    pub(super) is_void: bool,
}

impl ReductionParams {
    /// The best ids, their logits, the requested logits, the tokens above and below each ranked
    /// one, two tails and a witness.
    pub(super) fn n_outputs(&self) -> usize {
        2 * self.n_top + self.n_ids + 2 * self.n_ranked + 3
    }

    pub(super) fn n_padded(&self) -> usize {
        self.n_vocab.next_multiple_of(BLOCK)
    }

    /// Gives `[n_outputs, R]`, unless it is too large for the device of `kind`.
    pub(super) unsafe fn summarise(
        &self,
        ctx: *mut ggml_context,
        kind: ggml_backend_buffer_type_t,
        inputs: Inputs,
    ) -> Result<Tensor> {
        let Inputs {
            rows,
            ids,
            sharpness,
            numbers,
            padding,
        } = inputs;
        // SAFETY: the caller checked the context, and the shapes are as each operation needs.
        unsafe {
            let (width, n_rows) = (self.n_padded() as i64, (*rows).ne[1]);
            let gather = |values: Tensor, places: Tensor| {
                let singles = ggml_reshape_3d(ctx, values, 1, (*values).ne[0], n_rows);
                ggml_reshape_2d(
                    ctx,
                    ggml_get_rows(ctx, singles, places),
                    (*places).ne[0],
                    n_rows,
                )
            };
            let padded = match (self.n_padded() - self.n_vocab) as i32 {
                0 => rows,
                n_more => ggml_add(ctx, ggml_pad(ctx, rows, n_more, 0, 0, 0), padding),
            };
            let finite = ggml_clamp(
                ctx,
                ggml_scale(ctx, padded, SHRINK),
                f32::MIN,
                SHRINK * f32::MAX,
            );

            let (k, block, n_blocks) = (self.n_top as i64, BLOCK as i64, width / BLOCK as i64);
            let top = if n_blocks < 2 * k {
                ggml_top_k(ctx, finite, k as i32)
            } else {
                let (blocks, size) = (
                    ggml_reshape_3d(ctx, finite, block, n_blocks, n_rows),
                    BLOCK as i32,
                );
                let maxima =
                    ggml_pool_2d(ctx, blocks, GGML_OP_POOL_MAX, size, 1, size, 1, 0.0, 0.0);
                let best = ggml_top_k(
                    ctx,
                    ggml_reshape_2d(ctx, maxima, n_blocks, n_rows),
                    k as i32,
                );
                let flat = |tensor| ggml_reshape_2d(ctx, tensor, k * block, n_rows);
                let values = flat(ggml_get_rows(ctx, blocks, best));
                let numbers = ggml_reshape_2d(ctx, numbers, block, n_blocks);
                let numbers = flat(ggml_get_rows(
                    ctx,
                    numbers,
                    ggml_reshape_1d(ctx, best, k * n_rows),
                ));
                ggml_cast(
                    ctx,
                    gather(numbers, ggml_top_k(ctx, values, k as i32)),
                    GGML_TYPE_I32,
                )
            };
            let top_values = gather(finite, top);
            let last = ggml_reshape_2d(ctx, ggml_argmax(ctx, ggml_neg(ctx, top_values)), 1, n_rows);
            // Each top token adds exactly 1, which the host takes off again.
            let gaps = ggml_clamp(
                ctx,
                ggml_sub(ctx, finite, gather(top_values, last)),
                f32::MIN,
                0.0,
            );
            let tail = precise_sums(ctx, ggml_exp(ctx, ggml_scale(ctx, gaps, SHRINK.recip())));
            let tempered_tail = precise_sums(ctx, ggml_exp(ctx, ggml_mul(ctx, gaps, sharpness)));
            // So scaled, only NaN and +inf have an exponential that is not finite.
            let witness =
                ggml_sum_rows(ctx, ggml_exp(ctx, ggml_scale(ctx, rows, f32::MIN_POSITIVE)));

            let join = |a, b| ggml_concat(ctx, a, b, 0);
            let mut packed = join(
                join(ggml_cast(ctx, top, GGML_TYPE_F32), gather(padded, top)),
                gather(rows, ids),
            );
            if let n @ 1.. = self.n_ranked as i64 {
                let ranked = ggml_cont_3d(
                    ctx,
                    ggml_view_2d(ctx, gather(finite, ids), n, n_rows, self.n_ids * 4, 0),
                    1,
                    n,
                    n_rows,
                );
                let copies = ggml_repeat_4d(
                    ctx,
                    ggml_reshape_3d(ctx, finite, width, 1, n_rows),
                    width,
                    n,
                    n_rows,
                    1,
                );
                check_supported(copies, kind)?;
                let leads = ggml_sub(ctx, copies, ranked);
                let count = |values| {
                    ggml_reshape_2d(ctx, ggml_sum_rows(ctx, ggml_step(ctx, values)), n, n_rows)
                };
                packed = join(packed, join(count(leads), count(ggml_neg(ctx, leads))));
            }
            Ok(join(packed, join(join(tail, tempered_tail), witness)))
        }
    }

    /// Adds a row's entries, for which there is room. `requested` are the ids that it was given.
    pub(super) fn unpack(
        &self,
        outputs: &[f32],
        requested: &[TokenId],
        temperature: f32,
        entries: &mut Vec<Entry>,
    ) -> Figures {
        let (top_ids, rest) = outputs.split_at(self.n_top);
        let (top_logits, rest) = rest.split_at(self.n_top);
        let (given, rest) = rest.split_at(self.n_ids);
        let (counts, sums) = rest.split_at(2 * self.n_ranked);
        // A row that was never reduced has a witness of 0, and so has one that is wholly masked.
        if !(sums[2].is_finite() && sums[2] > 0.0) {
            return Figures {
                is_void: true,
                temperature,
                ..Figures::default()
            };
        }
        let first = entries.len();
        let is_token = |&(&id, _): &(&f32, _)| (id as usize) < self.n_vocab;
        let top = top_ids.iter().zip(top_logits).filter(is_token);
        entries.extend(top.map(|(&id, &logprob)| Entry {
            id: id as TokenId,
            logprob,
            rank: 0,
        }));
        let floor = match entries.len() - first == self.n_vocab {
            true => f32::NEG_INFINITY,
            false => top_logits.iter().copied().fold(f32::INFINITY, f32::min),
        };
        let mut tails = [sums[0], sums[1]].map(|sum| f64::from(sum) - self.n_top as f64);
        for (i, (&id, &logprob)) in requested.iter().zip(given).enumerate() {
            if entries[first..].iter().any(|entry| entry.id == id) {
                continue;
            }
            let rank = if i < self.n_ranked {
                self.rank(counts[i], counts[self.n_ranked + i])
            } else {
                0
            };
            entries.push(Entry { id, logprob, rank });
            let gap = f64::from(logprob) - f64::from(floor);
            tails = [
                tails[0] - gap.exp(),
                tails[1] - (gap / f64::from(temperature)).exp(),
            ];
        }
        let [tail, tempered_tail] = tails.map(|tail| {
            if floor.is_finite() {
                tail.max(0.0)
            } else {
                0.0
            }
        });
        Figures {
            floor,
            tail,
            temperature,
            tempered_tail,
            is_void: false,
        }
    }

    /// 0 if the token ties with another. Backends differ on whether a step counts 0.
    fn rank(&self, n_above: f32, n_below: f32) -> u32 {
        match n_above as i64 + n_below as i64 - self.n_padded() as i64 {
            -1 => n_above as u32 + 1,
            1 => n_above as u32,
            _ => 0,
        }
    }
}

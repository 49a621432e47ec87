//! A row's summary as ggml operations, and reading the numbers that they give.

use super::ReductionParams;
use super::graph::Tensor;
use super::sys::*;
use crate::{Entry, TokenId};

/// The operations work on half of each logit. A masked token then becomes `f32::MIN`, which lies
/// below every other, and no difference is NaN.
pub(super) const SHRINK: f32 = 0.5;

/// What the host needs of a row besides its entries.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) floor: f32,
    pub(super) tail: f64,
    pub(super) tempered_tail: f64,
    pub(super) is_void: bool,
}

impl ReductionParams {
    /// The best ids, their logits, the requested logits, the tokens above and below each ranked
    /// one, two tails and a witness.
    pub(super) fn n_outputs(&self) -> usize {
        2 * self.n_top + self.n_ids + 2 * self.n_ranked + 3
    }

    /// Gives `[n_outputs, R]` from contiguous rows `[V, R]`, ids `[n_ids, R]`, and `[1, R]` of
    /// 1 / (`SHRINK` * temperature).
    pub(super) unsafe fn summarise(
        &self,
        ctx: *mut ggml_context,
        rows: Tensor,
        ids: Tensor,
        sharpness: Tensor,
    ) -> Tensor {
        // SAFETY: the caller checked the context, and the shapes are as each operation needs.
        unsafe {
            let [n_vocab, n_rows, ..] = (*rows).ne;
            let gather = |values: Tensor, places: Tensor| {
                let singles = ggml_reshape_3d(ctx, values, 1, (*values).ne[0], n_rows);
                ggml_reshape_2d(
                    ctx,
                    ggml_get_rows(ctx, singles, places),
                    (*places).ne[0],
                    n_rows,
                )
            };
            let sum_of_exps = |exponents| ggml_sum_rows(ctx, ggml_exp(ctx, exponents));

            let finite = ggml_clamp(ctx, ggml_scale(ctx, rows, SHRINK), f32::MIN, f32::MAX);
            let top = ggml_top_k(ctx, finite, self.n_top as i32);
            let top_values = gather(finite, top);
            let last = ggml_reshape_2d(ctx, ggml_argmax(ctx, ggml_neg(ctx, top_values)), 1, n_rows);
            // Each top token adds exactly 1, so its great weight costs the tail no accuracy.
            let gaps = ggml_clamp(
                ctx,
                ggml_sub(ctx, finite, gather(top_values, last)),
                f32::MIN,
                0.0,
            );
            let tail = sum_of_exps(ggml_scale(ctx, gaps, SHRINK.recip()));
            let tempered_tail = sum_of_exps(ggml_mul(ctx, gaps, sharpness));
            // So scaled, only NaN and +inf have an exponential that is not finite.
            let witness = sum_of_exps(ggml_scale(ctx, rows, f32::MIN_POSITIVE));

            let join = |a, b| ggml_concat(ctx, a, b, 0);
            let mut packed = join(
                join(ggml_cast(ctx, top, GGML_TYPE_F32), gather(rows, top)),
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
                    ggml_reshape_3d(ctx, finite, n_vocab, 1, n_rows),
                    n_vocab,
                    n,
                    n_rows,
                    1,
                );
                let leads = ggml_sub(ctx, copies, ranked);
                let count = |values| {
                    ggml_reshape_2d(ctx, ggml_sum_rows(ctx, ggml_step(ctx, values)), n, n_rows)
                };
                packed = join(packed, join(count(leads), count(ggml_neg(ctx, leads))));
            }
            join(packed, join(join(tail, tempered_tail), witness))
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
                ..Figures::default()
            };
        }
        let first = entries.len();
        let top = top_ids.iter().zip(top_logits);
        entries.extend(top.map(|(&id, &logprob)| Entry {
            id: id as TokenId,
            logprob,
            rank: 0,
        }));
        let floor = match self.n_top == self.n_vocab {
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
            tempered_tail,
            is_void: false,
        }
    }

    /// 0 if the token ties with another. Backends differ on whether a step counts 0.
    fn rank(&self, n_above: f32, n_below: f32) -> u32 {
        match n_above as i64 + n_below as i64 - self.n_vocab as i64 {
            -1 => n_above as u32 + 1,
            1 => n_above as u32,
            _ => 0,
        }
    }
}

//! Drafts for all the sequences of one decode batch.

use super::drafter::Drafter;
use super::plan::{CostCurve, Prices};
use super::proposal::Draft;
use crate::error::check_limit;
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::sort::SortCompactly;
use crate::{DraftStrategy, MAX_DRAFT, MAX_ROWS, Pool, Result, TokenId};

/// Waking a thread takes about as long as predicting this many tokens.
const WORK_PER_THREAD: usize = 64;

/// One sequence's part in [`draft_batch`], from [`Drafter::job`] or
/// [`Sequence::draft_job`](crate::Sequence::draft_job).
#[derive(Debug)]
pub struct DraftJob<'a> {
    drafter: &'a mut Drafter,
    /// `None` if the draft is settled already.
    max_len: Option<usize>,
}

impl DraftJob<'_> {
    /// The draft, once the batch has run.
    pub fn draft(&self) -> Draft<'_> {
        self.drafter.last_draft()
    }
}

impl Drafter {
    /// Drafts up to `max_len` tokens, or none if that is better. The context does not change.
    pub fn draft(&mut self, max_len: usize) -> Result<Draft<'_>> {
        draft_batch(&mut [self.job(max_len)], 0, None)?;
        Ok(self.last_draft())
    }

    /// [`draft`](Self::draft) as a part of [`draft_batch`].
    pub fn job(&mut self, max_len: usize) -> DraftJob<'_> {
        let max_len = Some(max_len.min(self.params().max_draft));
        DraftJob {
            drafter: self,
            max_len,
        }
    }

    /// A job whose draft is tokens that are sure to come.
    pub(crate) fn job_of(&mut self, tokens: &[TokenId], max_len: usize) -> DraftJob<'_> {
        let most = match self.params().strategy {
            DraftStrategy::Off => MAX_DRAFT,
            _ => self.params().max_draft,
        };
        if self
            .set_draft(&tokens[..tokens.len().min(max_len).min(most)])
            .is_err()
        {
            return self.job(0);
        }
        DraftJob {
            drafter: self,
            max_len: None,
        }
    }
}

/// Drafts for sequences that are decoded together, beside `n_other_rows` rows such as a prompt's.
///
/// Drafters with a cost curve share out the rows that are worth adding, since the cost of each
/// depends on the others. Small batches stay on the calling thread, whatever the pool.
pub fn draft_batch(jobs: &mut [DraftJob], n_other_rows: usize, pool: Option<&Pool>) -> Result<()> {
    check_n_rows(jobs.len(), n_other_rows)?;
    with_scratch(|offers: &mut Vec<Offer>| {
        let under_curve = jobs
            .iter()
            .filter(|job| job.drafter.params().cost_curve.is_some());
        offers.try_reset(under_curve.filter_map(|job| job.max_len).sum())?;
        propose_all(jobs, pool);
        for first in 0..jobs.len() {
            if let Some(curve) = jobs[first].drafter.unplanned_curve().cloned() {
                share_rows(jobs, &curve, n_other_rows, offers);
            }
        }
        Ok(())
    })
}

pub(crate) fn check_n_rows(n_jobs: usize, n_other_rows: usize) -> Result<()> {
    check_limit(
        "the number of rows",
        n_jobs.saturating_add(n_other_rows),
        MAX_ROWS,
    )
}

fn propose_all(jobs: &mut [DraftJob], pool: Option<&Pool>) {
    let propose = |jobs: &mut [DraftJob]| {
        for job in jobs {
            job.max_len.inspect(|&len| job.drafter.propose(len));
        }
    };
    // A draft tends to be about as long as the one before.
    let work: usize = jobs.iter().map(|job| 1 + job.draft().tokens.len()).sum();
    let n_shares = (work / WORK_PER_THREAD).max(1);
    let len = jobs.len().div_ceil(n_shares).max(1);
    Pool::share(pool, jobs.chunks_mut(len), &propose);
}

/// A token that a job could draft.
#[derive(Clone, Copy)]
struct Offer {
    chance: f32,
    /// The time that drafting it now is expected to save.
    saving: f32,
    /// Among the offers, which keeps a job's in order when their chances are equal.
    place: u32,
    job: u32,
}

/// Cuts the drafts under one curve to the rows that pay best.
fn share_rows(
    jobs: &mut [DraftJob],
    curve: &CostCurve,
    n_other_rows: usize,
    offers: &mut Vec<Offer>,
) {
    let is_sharing = |job: &DraftJob| {
        job.drafter
            .unplanned_curve()
            .is_some_and(|own| own.is(curve))
    };
    let (mut n_rows, mut longest) = (n_other_rows + jobs.len(), 0);
    for job in jobs.iter() {
        match is_sharing(job) {
            true => longest = longest.max(job.drafter.chances().len()),
            false => n_rows += job.draft().tokens.len(),
        }
    }
    let shape = curve.shape();
    let prices = Prices::new(&shape, jobs.len(), n_rows, longest);
    offers.clear();
    for (job, index) in jobs.iter().zip(0..).filter(|(job, _)| is_sharing(job)) {
        let chances = job.drafter.chances();
        let is_cut_short = job.max_len == Some(chances.len());
        prices.appraise(chances, is_cut_short, |chance, saving| {
            offers.push(Offer {
                chance,
                saving,
                place: offers.len() as u32,
                job: index,
            });
        });
    }
    // Chances fall along a draft, so the best offers are the start of each.
    offers.sort_unstable_by(|a, b| b.chance.total_cmp(&a.chance).then(a.place.cmp(&b.place)));
    let n_taken = prices.best_extra_rows(offers.iter().map(|offer| offer.saving));
    offers.truncate(n_taken);
    offers.sort_compactly_by(|a, b| a.job.cmp(&b.job));
    for (job, index) in jobs.iter_mut().zip(0..).filter(|(job, _)| is_sharing(job)) {
        let before = |index| offers.partition_point(|offer| offer.job < index);
        job.drafter.settle(before(index + 1) - before(index));
    }
}

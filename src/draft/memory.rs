//! What requests share: their outputs, what was learned from them, and counts of older text.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use triomphe::Arc;

use super::adaptive::Model;
use super::index::check_ids;
use super::recent::Recent;
use super::saved::{Counts, MAX_SAVED_BYTES, MIN_SAVED_BYTES, Saved, Tally};
use crate::error::{check_limit, ensure};
use crate::memory::{TryGrow, try_arc, try_box};
use crate::{Error, ErrorKind, MAX_SEQUENCE, MEDIA_TOKEN, Result, TokenId, Vocab};

/// The least budget for a [`DraftMemory`].
pub const MIN_MEMORY_BYTES: usize = 1 << 20;

const DEFAULT_SAVED_BYTES: usize = 24_000_000;

/// The tokens that are indexed under the lock at once, in about half a millisecond at most.
const N_AT_ONCE: usize = 1024;

/// What is left of a longer reply is indexed at this many tokens for each later token of output.
const N_CAUGHT_UP: usize = 16;

/// Text that adaptive drafters draw on besides their own. Clones are the same memory, and any
/// number of threads may use it.
///
/// The speed of a reply can reveal what is in here, so give each tenant its own.
///
/// ```
/// use logitkit::{DraftMemory, DraftParams, Drafter};
///
/// let memory = DraftMemory::new(16 << 20)?;
/// (0..9).try_for_each(|_| memory.add(&[5, 6, 7, 8, 9]))?;
/// let bytes = memory.save(None, None)?;
///
/// let mut params = DraftParams::default();
/// params.memory = Some(DraftMemory::open(bytes, None, 16 << 20)?);
/// let mut drafter = Drafter::new(params)?;
/// drafter.add_prompt(&[5, 6, 7])?;
/// assert_eq!(drafter.draft(4)?.tokens, [8, 9]);
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DraftMemory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    recent: RwLock<Recent>,
    /// Whether some of its text is still to be indexed.
    is_behind: AtomicBool,
    model: RwLock<Model>,
    saved: Option<Arc<Saved>>,
}

/// How full a [`DraftMemory`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DraftMemoryStats {
    /// The tokens held, with one more for each sequence.
    pub n_tokens: usize,
    /// The tokens that have been evicted.
    pub n_evicted: usize,
    /// The bytes allocated. Saved ones are not among them.
    pub n_bytes: usize,
    /// The tokens that were counted for the saved memory that it was opened on.
    pub n_saved_tokens: u64,
}

impl DraftMemory {
    /// It grows up to `max_bytes`, and then evicts the oldest text.
    pub fn new(max_bytes: usize) -> Result<Self> {
        Self::on(None, max_bytes)
    }

    /// The same, on top of what [`save`](Self::save) gave. The bytes are used where they lie, so
    /// they may be a mapped file. They are refused if they are cut short, damaged, from a newer
    /// release or for another vocabulary than `vocab`.
    pub fn open(
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
        vocab: Option<&Vocab>,
        max_bytes: usize,
    ) -> Result<Self> {
        check_budget(max_bytes)?;
        let saved = Saved::open(try_box(bytes)?, vocab)?;
        Self::on(Some(try_arc(saved)?), max_bytes)
    }

    /// Another memory on the same saved bytes, with nothing that this one has had or learned since.
    pub fn fork(&self, max_bytes: usize) -> Result<Self> {
        Self::on(self.0.saved.clone(), max_bytes)
    }

    fn on(saved: Option<Arc<Saved>>, max_bytes: usize) -> Result<Self> {
        check_budget(max_bytes)?;
        let model = Model::for_many_requests(max_bytes)?;
        Ok(Self(try_arc(Shared {
            recent: RwLock::new(Recent::new(max_bytes - model.n_bytes())),
            is_behind: AtomicBool::new(false),
            model: RwLock::new(model),
            saved,
        })?))
    }

    /// Adds one sequence, such as an earlier reply. No match reaches from one to the next.
    pub fn add(&self, tokens: &[TokenId]) -> Result<()> {
        check_limit("n_tokens", tokens.len(), MAX_SEQUENCE)?;
        check_ids("tokens", tokens, MEDIA_TOKEN)?;
        if !tokens.is_empty() {
            self.add_lazily(tokens)?;
            for _ in 0..tokens.len() / N_AT_ONCE {
                self.index(&mut *self.0.recent.write().map_err(poisoned)?, N_AT_ONCE);
            }
        }
        Ok(())
    }

    /// `add` for valid tokens, which leaves most of a long sequence to `catch_up`.
    pub(super) fn add_lazily(&self, tokens: &[TokenId]) -> Result<()> {
        let mut recent = self.0.recent.write().map_err(poisoned)?;
        recent.append(tokens)?;
        self.index(&mut recent, N_AT_ONCE);
        Ok(())
    }

    #[inline]
    pub(super) fn catch_up(&self) {
        if self.0.is_behind.load(Ordering::Relaxed)
            && let Ok(mut recent) = self.0.recent.try_write()
        {
            self.index(&mut recent, N_CAUGHT_UP);
        }
    }

    fn index(&self, recent: &mut Recent, n_tokens: usize) {
        let n_left = recent.index(n_tokens);
        self.0.is_behind.store(n_left > 0, Ordering::Relaxed);
    }

    /// The text that it holds as counts, added to those that it was opened on. The rarest contexts
    /// are left out as far as `max_bytes` asks: by default 24,000,000, or the size of what was
    /// opened if that is more.
    ///
    /// It takes a second or so for 4 million tokens, and other threads draft and add meanwhile.
    pub fn save(&self, vocab: Option<&Vocab>, max_bytes: Option<usize>) -> Result<Vec<u8>> {
        let n_opened = self.counts().map_or(0, |counts| counts.n_bytes());
        let max_bytes = max_bytes.unwrap_or(DEFAULT_SAVED_BYTES.max(n_opened));
        ensure!(
            (MIN_SAVED_BYTES..=MAX_SAVED_BYTES).contains(&max_bytes),
            "max_bytes is {max_bytes}; it must be in [{MIN_SAVED_BYTES}, {MAX_SAVED_BYTES}]"
        );
        let tally = Tally::new(self.counts(), &self.copy_text()?, vocab)?;
        tally.to_bytes(max_bytes)
    }

    /// A page at a time, so that nobody waits for the lock.
    fn copy_text(&self) -> Result<Vec<TokenId>> {
        let lock = || self.0.recent.read().map_err(poisoned);
        let (mut left, mut text) = (lock()?.text().held(), Vec::new());
        text.try_reset(left.len())?;
        while !left.is_empty() {
            let recent = lock()?;
            let page = recent.text().page_from(left.start);
            // What was evicted meanwhile leaves a gap.
            let len = page.len().min(left.len());
            text.extend(if len > 0 {
                &page[..len]
            } else {
                &[MEDIA_TOKEN]
            });
            left.start += len.max(1);
        }
        Ok(text)
    }

    /// Forgets all text, and all that was learned. The saved bytes that it was opened on stay.
    pub fn reset(&self) -> Result<()> {
        self.0.recent.write().map_err(poisoned)?.clear();
        self.model_mut().forget();
        Ok(())
    }

    /// How full it is.
    pub fn stats(&self) -> Result<DraftMemoryStats> {
        let recent = self.0.recent.read().map_err(poisoned)?;
        let held = recent.text().held();
        Ok(DraftMemoryStats {
            n_tokens: held.len(),
            n_evicted: held.start,
            n_bytes: recent.n_bytes() + self.model().n_bytes(),
            n_saved_tokens: self.counts().map_or(0, |counts| counts.n_tokens()),
        })
    }

    /// None while another thread adds text: a draft does without, and never waits.
    pub(super) fn recent(&self) -> Option<RwLockReadGuard<'_, Recent>> {
        self.0.recent.try_read().ok()
    }

    pub(super) fn counts(&self) -> Option<Counts<'_>> {
        self.0.saved.as_deref().map(Saved::counts)
    }

    // Any weights are valid ones, so a panic cannot spoil the model.
    pub(super) fn model(&self) -> RwLockReadGuard<'_, Model> {
        self.0.model.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn model_mut(&self) -> RwLockWriteGuard<'_, Model> {
        self.0.model.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn check_budget(max_bytes: usize) -> Result<()> {
    ensure!(
        max_bytes >= MIN_MEMORY_BYTES,
        "max_bytes is {max_bytes}; it must be at least {MIN_MEMORY_BYTES}"
    );
    Ok(())
}

fn poisoned<T>(_: PoisonError<T>) -> Error {
    Error::new(
        ErrorKind::Internal,
        "an earlier internal error poisoned this memory; free it",
    )
}

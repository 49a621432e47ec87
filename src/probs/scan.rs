//! One row, read once and then queried.

use super::candidates::Unpacked;
use super::order::{self, Key, Selector};
use super::row::{Candidate, Row};
use super::scale::{Normaliser, Scale};
use super::source::{Dense, Source};
use super::sweep::Sweep;
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::simd::{BLOCK, LANES, MASKED, prefetch_all};
use crate::token::{check_vocab_size, index_of};
use crate::{Entry, Result, TokenId, TokenLogprob};

/// Working memory for reading rows. Reuse it: once grown, it allocates nothing.
///
/// ```
/// use logitkit::{Scale, Scanner};
///
/// let mut scanner = Scanner::new();
/// let mut scan = scanner.scan(&[2.0, 1.0, 0.0, -1.0], Scale::Logprob)?;
/// assert_eq!(scan.top(2)?[1].id, 1);
/// assert_eq!(scan.entry(3)?.rank, 4);
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    sweep: Sweep,
    unpacked: Unpacked,
    selector: Selector,
    top: Vec<TokenLogprob>,
}

impl Scanner {
    /// A scanner that holds no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the row. Every value that the scan gives is on `scale`.
    pub fn scan<'a>(&'a mut self, row: impl Into<Row<'a>>, scale: Scale) -> Result<Scan<'a>> {
        self.scan_row(row.into(), scale)
    }

    hot!(
        "sum",
        fn scan_row<'a>(&'a mut self, row: Row<'a>, scale: Scale) -> Result<Scan<'a>> {
            check_vocab_size(row.len())?;
            let (source, candidates) = match row {
                Row::F32(logits) => (Dense::F32(logits), None),
                Row::F16(logits) => (Dense::F16(logits), None),
                Row::Bf16(logits) => (Dense::Bf16(logits), None),
                Row::Summary(summary) => {
                    (Dense::F32(summary.fetch(&mut self.unpacked.logits)?), None)
                }
                Row::Candidates(given) => {
                    self.unpacked.load(given)?;
                    (
                        Dense::F32(&self.unpacked.logits),
                        Some((given, &self.unpacked)),
                    )
                }
            };
            self.selector.prefetch();
            prefetch_all(self.top.as_ptr().cast::<[TokenLogprob; order::FEW]>());
            match scale {
                Scale::Logit => self.sweep.find_maxima(&source)?,
                _ => self.sweep.find_masses(&source, 1.0)?,
            }
            Ok(Scan {
                source,
                candidates,
                normaliser: Normaliser::new(scale, self.sweep.max, self.sweep.mass),
                sweep: &self.sweep,
                selector: &mut self.selector,
                known_top: &[],
                top: &mut self.top,
            })
        }
    );

    /// Replaces logits with their values on `scale`: a softmax or log-softmax in place.
    pub fn normalise(&mut self, logits: &mut [f32], scale: Scale) -> Result<()> {
        let normaliser = self.scan(&*logits, scale)?.normaliser;
        normaliser.apply(logits);
        Ok(())
    }
}

/// A row that has been read. Queries visit only the blocks of it that can matter.
pub struct Scan<'a> {
    source: Dense<'a>,
    candidates: Option<(&'a [Candidate], &'a Unpacked)>,
    normaliser: Normaliser,
    sweep: &'a Sweep,
    selector: &'a mut Selector,
    known_top: &'a [Key],
    top: &'a mut Vec<TokenLogprob>,
}

impl<'a> Scan<'a> {
    pub(crate) fn sweep(&self) -> &'a Sweep {
        self.sweep
    }

    /// Spares `top` its search, for as many of the row's best tokens as these are.
    pub(crate) fn with_known_top<'s>(&'s mut self, known_top: &'s [Key]) -> Scan<'s> {
        Scan {
            known_top,
            selector: self.selector,
            top: self.top,
            ..*self
        }
    }

    hot!(
        "mass",
        /// The best `k` tokens, best first; fewer if fewer are unmasked.
        pub fn top(&mut self, k: usize) -> Result<&[TokenLogprob]> {
            let keys = match self.known_top.get(..k) {
                Some(keys) => keys,
                None => self.selector.top(&self.source, &self.sweep.maxima, k)?,
            };
            self.top.try_reset(keys.len())?;
            let mut values = [0.0; BLOCK];
            for keys in keys.chunks(BLOCK) {
                let values = &mut values[..keys.len()];
                values
                    .iter_mut()
                    .zip(keys)
                    .for_each(|(value, key)| *value = key.logit());
                self.normaliser.apply(values);
                self.top
                    .extend(keys.iter().zip(values).map(|(key, value)| TokenLogprob {
                        id: match self.candidates {
                            Some((_, unpacked)) => unpacked.id_at(key.index()),
                            None => key.index() as TokenId,
                        },
                        logprob: *value,
                    }));
            }
            Ok(self.top)
        }
    );

    /// One token's value.
    pub fn value(&self, id: TokenId) -> Result<f32> {
        let logit = self
            .find(id)?
            .map_or(MASKED, |index| self.source.logit(index));
        Ok(self.normaliser.value(logit))
    }

    /// One token's value and rank. A token that a row of candidates lacks ranks after them all.
    pub fn entry(&self, id: TokenId) -> Result<Entry> {
        let rank = match self.find(id)? {
            Some(index) => order::rank(&self.source, &self.sweep.maxima, index),
            None => self.source.len() + 1,
        };
        Ok(Entry {
            id,
            logprob: self.value(id)?,
            rank: rank as u32,
        })
    }

    fn find(&self, id: TokenId) -> Result<Option<usize>> {
        match self.candidates {
            Some((_, unpacked)) => unpacked.find(id),
            None => index_of(id, self.source.len()).map(Some),
        }
    }

    /// The entropy in nats.
    pub fn entropy(&self) -> f32 {
        self.sweep.moments(&self.source, 1.0).entropy as f32
    }

    /// Writes every token's value, in the row's own order: a softmax or log-softmax.
    pub fn write_all(&self, values: &mut [f32]) -> Result<()> {
        let (len, n_vocab) = (values.len(), self.source.len());
        ensure!(
            len == n_vocab,
            "the output has {len} values, but the row has {n_vocab}"
        );
        // Small enough to be still in the first-level cache when it is converted.
        const PART: usize = BLOCK * LANES;
        for (part, start) in values.chunks_mut(PART).zip((0..).step_by(PART)) {
            match self.candidates {
                Some((given, _)) => {
                    let pairs = part.iter_mut().zip(&given[start..]);
                    pairs.for_each(|(value, candidate)| *value = candidate.logit);
                }
                None => self.source.copy_to(start, part),
            }
            self.normaliser.apply(part);
        }
        Ok(())
    }
}

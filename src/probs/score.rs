//! The same questions put to each row of a batch.

use super::ahead::expect_masses;
use super::order::Key;
use super::pool::Pool;
use super::row::{Row, Rows};
use super::scale::{Normaliser, Scale};
use super::scan::{Scan, Scanner};
use crate::error::{check_limit, ensure};
use crate::memory::TryGrow;
use crate::os::{hot, with_scratch};
use crate::summary::{Bound, Halt, Proof, Shortlist, prove, proven};
use crate::{Entry, Error, MAX_VOCAB, Result, TokenId, TokenLogprob};

/// The most rows that one call may take.
pub const MAX_ROWS: usize = 1 << 20;

pub(crate) fn check_batch_size(n_rows: usize) -> Result<()> {
    check_limit("n_rows", n_rows, MAX_ROWS)
}

/// What to find in each row.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Query<'a> {
    /// How many of the best tokens to list.
    pub k: usize,
    /// Tokens whose values are wanted wherever they rank.
    pub ids: &'a [TokenId],
    /// How values are given.
    pub scale: Scale,
    /// Whether to find the entropy, which takes a second pass.
    pub entropy: bool,
}

impl Query<'_> {
    /// The logprobs of the best `k` tokens.
    pub fn top(k: usize) -> Self {
        Self {
            k,
            ..Self::default()
        }
    }
}

/// One row's answers to a [`Query`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The best tokens, best first.
    pub top: Vec<TokenLogprob>,
    /// The row's chosen token, if one was given.
    pub chosen: Option<Entry>,
    /// The query's ids, in their order.
    pub given: Vec<TokenLogprob>,
    /// In nats, if it was asked for.
    pub entropy: Option<f32>,
}

impl Score {
    hot!(
        "record",
        pub(crate) fn fill(
            &mut self,
            scan: &mut Scan,
            chosen: Option<TokenId>,
            query: &Query,
        ) -> Result<()> {
            self.top.clear();
            self.top.try_extend(scan.top(query.k)?)?;
            let entry = |id| match self.top.iter().position(|token| token.id == id) {
                Some(place) => Ok(Entry {
                    id,
                    logprob: self.top[place].logprob,
                    rank: place as u32 + 1,
                }),
                None => scan.entry(id).map_err(|error| error.at("chosen")),
            };
            self.chosen = chosen.map(entry).transpose()?;
            self.given.try_reset(query.ids.len())?;
            for (i, &id) in query.ids.iter().enumerate() {
                let logprob = scan.value(id).map_err(|e| e.at(format_args!("ids[{i}]")))?;
                self.given.push(TokenLogprob { id, logprob });
            }
            self.entropy = query.entropy.then(|| scan.entropy());
            Ok(())
        }
    );

    /// What `fill` would give for the whole row.
    pub(crate) fn prove(
        &mut self,
        list: &Shortlist,
        chosen: Option<TokenId>,
        query: &Query,
    ) -> Proof<()> {
        let key_of = |entry: &Entry| Key::new(entry.logprob, entry.id as usize);
        self.top.try_reset(list.entries.len())?;
        self.top.extend(
            list.leaders()
                .map(|&Entry { id, logprob, .. }| TokenLogprob { id, logprob }),
        );
        self.top
            .sort_unstable_by_key(|own| Key::new(own.logprob, own.id as usize));
        prove(!query.entropy && (query.k <= self.top.len() || list.tail.is_empty()))?;
        let max = self.top[0].logprob + 0.0;
        let weight = |entry: &Entry| libm::exp(f64::from(entry.logprob) - f64::from(max));
        let mass = list.tail.total(
            list.entries.iter().map(weight).sum(),
            max,
            1.0,
            Bound::Middle,
        );
        let normaliser = Normaliser::new(query.scale, max, mass);
        self.top.truncate(query.k);
        for token in &mut self.top {
            token.logprob = normaliser.value(token.logprob + 0.0);
        }
        let entry = |id: TokenId| {
            let own = list.find(id as usize).ok_or(Halt::Unproven)?;
            let rank = match own.logprob > list.tail.ceiling {
                true => list
                    .leaders()
                    .filter(|other| key_of(other) <= key_of(own))
                    .count() as u32,
                false => own.rank,
            };
            let logprob = normaliser.value(own.logprob);
            prove(rank > 0).map(|()| Entry { id, logprob, rank })
        };
        self.chosen = chosen.map(entry).transpose()?;
        self.given.try_reset(query.ids.len())?;
        for &id in query.ids {
            let logprob = normaliser.value(list.logit(id as usize)?);
            self.given.push(TokenLogprob { id, logprob });
        }
        self.entropy = None;
        Ok(())
    }
}

/// A batch's answers. Reuse it: once grown, it allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    /// Slots past `len` are kept for their memory.
    slots: Vec<(Score, Option<Error>)>,
    len: usize,
}

impl Scores {
    /// No answers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Scores each row, with `chosen[i]` as the token of row i. A bad row fails alone: see
    /// [`iter`](Self::iter).
    ///
    /// To score a prompt, give its tokens from the second on: row i predicts token i + 1.
    pub fn compute(
        &mut self,
        rows: &dyn Rows,
        chosen: Option<&[TokenId]>,
        query: &Query,
        pool: Option<&Pool>,
    ) -> Result<()> {
        expect_masses();
        let n_rows = rows.n_rows();
        check_batch_size(n_rows)?;
        let n_chosen = chosen.map_or(n_rows, <[_]>::len);
        ensure!(
            n_chosen == n_rows,
            "there are {n_chosen} chosen tokens for {n_rows} rows"
        );
        check_limit("n_ids", query.ids.len(), MAX_VOCAB)?;
        self.slots
            .try_resize(n_rows.max(self.slots.len()), Default::default())?;
        self.len = n_rows;
        Pool::for_each(pool, &mut self.slots[..n_rows], |(i, (score, error))| {
            let chosen = chosen.map(|ids| ids[i]);
            let fill = |(scanner, list): &mut (Scanner, Shortlist)| {
                let row = rows.row(i)?;
                if let Row::Summary(summary) = &row {
                    let proof = list
                        .load(summary)
                        .and_then(|()| score.prove(list, chosen, query));
                    if proven(proof)?.is_some() {
                        return Ok(());
                    }
                }
                score.fill(&mut scanner.scan(row, query.scale)?, chosen, query)
            };
            *error = with_scratch(fill).err();
        });
        Ok(())
    }

    /// Each row's answers, or why it has none.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<&Score, &Error>> {
        let slots = self.slots[..self.len].iter();
        slots.map(|(score, error)| error.as_ref().map_or(Ok(score), Err))
    }
}

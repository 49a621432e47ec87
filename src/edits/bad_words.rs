//! Bad words in order of what they follow, so that a step searches them and does not read them all.

use crate::memory::TryGrow;
use crate::sort::SortCompactly;
use crate::{BadWords, Result, TokenId};

/// Where a word's last token is in its list, and how many come before it.
#[derive(Clone, Copy, Debug)]
struct Word {
    last: u32,
    n_before: u32,
}

impl Word {
    /// The token with `depth` others between it and the last.
    fn before(self, tokens: &[TokenId], depth: usize) -> Option<TokenId> {
        (depth < self.n_before as usize).then(|| tokens[self.last as usize - 1 - depth])
    }
}

/// Distinct words, by the tokens before their last, read backwards.
#[derive(Debug)]
pub(super) struct BadWordIndex(Vec<Word>);

impl BadWordIndex {
    pub(super) fn new(list: &BadWords) -> Result<Self> {
        let ((tokens, ends), mut words, mut start) = (list.parts(), Vec::new(), 0);
        words.try_reset(ends.len())?;
        words.extend(ends.iter().map(|&end| Word {
            last: end - 1,
            n_before: end - 1 - std::mem::replace(&mut start, end),
        }));
        let compare = |a: &Word, b: &Word| {
            let [(last_a, before_a), (last_b, before_b)] = [a, b].map(|word| {
                let before = &tokens[(word.last - word.n_before) as usize..word.last as usize];
                (tokens[word.last as usize], before.iter().rev())
            });
            before_a.cmp(before_b).then(last_a.cmp(&last_b))
        };
        words.sort_compactly_by(compare);
        words.dedup_by(|a, b| compare(a, b).is_eq());
        Ok(Self(words))
    }

    /// The tokens that may not follow `output`. `list` is the one that this was made from.
    pub(super) fn completions<'a>(
        &'a self,
        list: &'a BadWords,
        output: &'a [TokenId],
    ) -> impl Iterator<Item = TokenId> {
        let (tokens, mut agreeing) = (list.parts().0, &self.0[..]);
        // `agreeing` has the words that agree with the output's last `depth` tokens.
        let complete_at = move |depth: usize| {
            let next = |word: &Word| word.before(tokens, depth);
            let wanted = output.iter().nth_back(depth).copied();
            let (words, outer) = (agreeing, [agreeing.first()?, agreeing.last()?]);
            // Long words that end alike need no search, since the others lie between these two.
            if wanted.is_some() && outer.map(next) == [wanted; 2] {
                return Some(&words[..0]);
            }
            let (complete, longer) = words.split_at(words.partition_point(|w| next(w).is_none()));
            let from = &longer[longer.partition_point(|word| next(word) < wanted)..];
            agreeing = &from[..from.partition_point(|word| next(word) == wanted)];
            Some(complete)
        };
        let complete = (0..).map_while(complete_at).flatten();
        complete.map(|word| tokens[word.last as usize])
    }
}

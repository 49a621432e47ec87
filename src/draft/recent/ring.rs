//! Text in pages, of which the oldest is written over once there are enough.
//!
//! A *position* counts the evicted tokens too, so none ever changes.

use std::collections::VecDeque;
use std::ops::Range;

use crate::memory::try_page;
use crate::{MEDIA_TOKEN, Result, TokenId};

/// A longer match is no surer. A page starts with a copy of this many tokens before it, so that a
/// match lies in one slice.
pub const MAX_MATCH: usize = 32;

pub(super) const TOKENS_PER_PAGE: usize = 2048;

type Page = [TokenId; MAX_MATCH + TOKENS_PER_PAGE];

#[derive(Debug, Default)]
pub struct Ring {
    pages: VecDeque<Box<Page>>,
    /// It starts at the first page.
    held: Range<usize>,
}

impl Ring {
    /// With its share of the list of pages.
    pub(super) const PAGE_BYTES: usize = size_of::<Page>() + 32;

    pub fn held(&self) -> Range<usize> {
        self.held.clone()
    }

    pub(super) fn n_pages(&self) -> usize {
        self.pages.len()
    }

    /// The `MAX_MATCH` tokens before a position, and then its own.
    #[inline]
    pub fn through(&self, position: usize) -> Option<&[TokenId; MAX_MATCH + 1]> {
        let place = position.wrapping_sub(self.held.start);
        let page = (place < self.held.len()).then(|| &self.pages[place / TOKENS_PER_PAGE])?;
        page[place % TOKENS_PER_PAGE..].first_chunk()
    }

    /// The tokens from `position` to the end of their page. There are none unless it is held.
    pub fn page_from(&self, position: usize) -> &[TokenId] {
        if !self.held.contains(&position) {
            return &[];
        }
        let page = &self.pages[(position - self.held.start) / TOKENS_PER_PAGE];
        let rest = &page[MAX_MATCH + position % TOKENS_PER_PAGE..];
        &rest[..rest.len().min(self.held.end - position)]
    }

    /// Grows toward room for `n_more` tokens. A failure leaves it as it was.
    pub(super) fn reserve(&mut self, n_more: usize, max_pages: usize) -> Result<()> {
        let n_pages = self.pages.len();
        let needed = max_pages.min((self.held.len() + n_more).div_ceil(TOKENS_PER_PAGE));
        self.pages.try_reserve(needed.saturating_sub(n_pages))?;
        for _ in n_pages..needed {
            let page = try_page(MEDIA_TOKEN).inspect_err(|_| self.pages.truncate(n_pages))?;
            self.pages.push_back(page);
        }
        Ok(())
    }

    /// What `reserve` had no room for takes the place of the oldest text.
    pub(super) fn extend(&mut self, mut tokens: &[TokenId]) {
        while !tokens.is_empty() {
            let offset = self.held.end % TOKENS_PER_PAGE;
            let mut lead = [MEDIA_TOKEN; MAX_MATCH];
            if let Some(last) = self.through(self.held.end.wrapping_sub(1)) {
                lead.copy_from_slice(&last[1..]);
            }
            if self.held.len() == self.pages.len() * TOKENS_PER_PAGE {
                self.pages.rotate_left(1);
                self.held.start += TOKENS_PER_PAGE;
            }
            let page = &mut self.pages[self.held.len() / TOKENS_PER_PAGE][offset..];
            let (piece, rest) = tokens.split_at(tokens.len().min(TOKENS_PER_PAGE - offset));
            page[..MAX_MATCH].copy_from_slice(&lead);
            page[MAX_MATCH..][..piece.len()].copy_from_slice(piece);
            (self.held.end, tokens) = (self.held.end + piece.len(), rest);
        }
    }

    pub(super) fn clear(&mut self) {
        self.held = 0..0;
    }
}

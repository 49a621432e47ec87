//! OpenAI's completions shape: four arrays with an element for each position.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::text::Text;
use super::writer::Writer;
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::{Error, Position, Result, TokenKind, Vocab};

/// Finds the entries of a position that share their bytes, and so their key in its map.
#[derive(Default)]
struct DistinctKeys {
    /// For each key, in order of appearance, its entry with the highest value.
    entries: Vec<usize>,
    /// A key's hash and its place in `entries`.
    places: HashTable<(u64, usize)>,
    hasher: DefaultHashBuilder,
}

impl<'a> Writer<'a> {
    pub(super) fn completions(&self, out: &mut Text) -> Result<()> {
        out.raw(r#"{"tokens":"#)?;
        out.array(self.positions(), |out, position| {
            key(out, self.token_bytes(&position)?)
        })?;
        out.raw(r#","token_logprobs":"#)?;
        out.array(self.positions(), |out, position| {
            out.number(position.chosen().map(|entry| entry.logprob))
        })?;
        out.raw(r#","top_logprobs":"#)?;
        out.array(self.positions_with_text(), |out, position| {
            self.map(&position, out)
        })?;
        out.raw(r#","text_offset":"#)?;
        self.text_offsets(out)?;
        if self.params.with_content {
            out.raw(r#","content":"#)?;
            self.llama(out)?;
        }
        out.raw("}")
    }

    fn text_offsets(&self, out: &mut Text) -> Result<()> {
        let skips = self.params.skip_special;
        let text_of =
            |position: Position<'a>| match skips && self.kind(position.token) != TokenKind::Text {
                true => Ok(&[][..]),
                false => self.token_bytes(&position),
            };
        let (cache, spelling) = (
            &self.buffer.offset_cache,
            (self.vocab.map_or(0, Vocab::serial), skips),
        );
        let text_at = |index| text_of(self.buffer.position(index));
        let mut count = cache.count_before(self.range.start, spelling, text_at)?;
        out.array(self.positions(), |out, position| {
            let offset = count.add(text_of(position)?);
            out.integer(self.params.text_offset.saturating_add(offset))
        })
    }

    fn map(&self, position: &Position<'a>, out: &mut Text) -> Result<()> {
        if position.ids.is_empty() {
            return out.raw("null");
        }
        let start = out.0.len();
        for (entry, &value) in position.logprobs.iter().enumerate() {
            if self.short(position, entry).is_none_or(|own| own.has_twin) {
                out.0.truncate(start);
                return self.map_with_twins(position, out);
            }
            self.text_and_number((position, entry), [",", ":"], key, value, out)?;
        }
        // The brace replaces the first comma.
        out.0[start] = b'{';
        out.raw("}")
    }

    #[inline(never)]
    fn map_with_twins(&self, position: &Position<'a>, out: &mut Text) -> Result<()> {
        with_scratch(|keys: &mut DistinctKeys| {
            self.find_distinct(position, keys)?;
            out.list(["{", "}"], &keys.entries, |out, &entry| {
                let value = position.logprobs[entry];
                self.text_and_number((position, entry), ["", ":"], key, value, out)
            })
        })
    }

    fn find_distinct(&self, position: &Position<'a>, keys: &mut DistinctKeys) -> Result<()> {
        let DistinctKeys {
            entries,
            places,
            hasher,
        } = keys;
        let n_entries = position.ids.len();
        entries.try_reset(n_entries)?;
        places.clear();
        places
            .try_reserve(n_entries, |place| place.0)
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        for entry in 0..n_entries {
            let bytes = self.entry_bytes(position, entry)?;
            let hash = hasher.hash_one(bytes);
            let is_same = |&(other_hash, place): &(u64, usize)| {
                other_hash == hash && self.entry_bytes(position, entries[place]) == Ok(bytes)
            };
            match places.entry(hash, is_same, |place| place.0) {
                Entry::Occupied(found) => {
                    let best = &mut entries[found.get().1];
                    if position.logprobs[entry] > position.logprobs[*best] {
                        *best = entry;
                    }
                }
                Entry::Vacant(free) => {
                    free.insert((hash, entries.len()));
                    entries.push(entry);
                }
            }
        }
        Ok(())
    }
}

/// A token's name in this shape. Text that looks like the hex form is put in that form too, so
/// that different bytes never share a key.
fn key(out: &mut Text, bytes: &[u8]) -> Result<()> {
    let is_text = bytes.is_ascii() || str::from_utf8(bytes).is_ok();
    if is_text && !bytes.starts_with(br"bytes:\x") {
        out.string(bytes)
    } else {
        out.hex_string("bytes:", bytes)
    }
}

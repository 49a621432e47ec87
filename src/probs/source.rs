//! A row as blocks of f32, whatever it is stored as.

use half::{bf16, f16};

use crate::simd::{self, Aligned, BLOCK, Block, Group, LANES, Lanes, MASKED};

pub(crate) static MASKED_BLOCK: Block = [MASKED; BLOCK];

/// Logits that are read a block at a time. Whatever lies past the end reads as masked.
pub(crate) trait Source {
    fn len(&self) -> usize;

    fn logit(&self, index: usize) -> f32;

    /// The first blocks, as far as they are f32 in memory and need no edit.
    fn in_place(&self) -> &[Block];

    /// The block in place where it can be, and otherwise built in `spare`.
    fn block<'s>(&'s self, index: usize, spare: &'s mut Block) -> &'s Block;

    fn group<'s>(&'s self, index: usize, spares: &'s mut [Block; LANES]) -> Group<'s> {
        blocks_of_group(self, index, spares)
    }

    fn n_groups(&self) -> usize {
        self.len().div_ceil(BLOCK * LANES)
    }
}

#[inline]
pub(crate) fn blocks_of_group<'s, S: Source + ?Sized>(
    source: &'s S,
    index: usize,
    spares: &'s mut [Block; LANES],
) -> Group<'s> {
    let mut group = [&MASKED_BLOCK; LANES];
    for (i, (block, spare)) in group.iter_mut().zip(spares).enumerate() {
        *block = source.block(index * LANES + i, spare);
    }
    group
}

/// A source as a pass reads it. The usual row needs no spare blocks, and no call for each group.
pub(super) enum Groups<'a> {
    InPlace(&'a [Block]),
    Built(&'a dyn Source, &'a mut [Block; LANES]),
}

impl Groups<'_> {
    #[inline(always)]
    pub(super) fn read<R>(source: &impl Source, pass: impl FnOnce(Groups) -> R) -> R {
        #[inline(never)]
        fn build<R>(source: &dyn Source, pass: impl FnOnce(Groups) -> R) -> R {
            pass(Groups::Built(source, &mut Aligned([[0.0; BLOCK]; LANES]).0))
        }
        match source.in_place() {
            blocks if blocks.len() * BLOCK == source.len() => pass(Groups::InPlace(blocks)),
            _ => build(source, pass),
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> Group<'_> {
        let blocks = match self {
            Self::InPlace(blocks) => &blocks[index * LANES..],
            Self::Built(source, spares) => return source.group(index, spares),
        };
        if let Some(whole) = blocks.first_chunk::<LANES>() {
            // Left to itself, the compiler adds vectors of offsets from a cold table.
            return std::array::from_fn(|i| std::hint::black_box(&whole[i]));
        }
        let mut group = [&MASKED_BLOCK; LANES];
        group.iter_mut().zip(blocks).for_each(|(to, own)| *to = own);
        group
    }
}

/// A source as single blocks are read from it, with no call for those that are in place.
pub(super) struct Blocks<'a> {
    in_place: &'a [Block],
    source: &'a dyn Source,
    spare: Option<Block>,
}

impl<'a> Blocks<'a> {
    #[inline(always)]
    pub(super) fn of(source: &'a impl Source) -> Self {
        Self {
            in_place: source.in_place(),
            source,
            spare: None,
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> &Block {
        match self.in_place.get(index) {
            Some(block) => block,
            None => self.build(index),
        }
    }

    #[inline(never)]
    fn build(&mut self, index: usize) -> &Block {
        let spare = self.spare.get_or_insert([0.0; BLOCK]);
        self.source.block(index, spare)
    }
}

/// A logit for each index.
#[derive(Clone, Copy)]
pub(crate) enum Dense<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
}

impl Dense<'_> {
    /// Copies the logits from `start` on, as many as `to` holds.
    pub(crate) fn copy_to(&self, start: usize, to: &mut [f32]) {
        let range = start..start + to.len();
        match self {
            Self::F32(logits) => to.copy_from_slice(&logits[range]),
            Self::F16(logits) => simd::widen_f16(&logits[range], to),
            Self::Bf16(logits) => simd::widen_bf16(&logits[range], to),
        }
    }

    /// Fills `to` from `start` on, with masked tokens past the row's end.
    pub(crate) fn copy_padded(&self, start: usize, to: &mut [f32]) {
        let start = start.min(self.len());
        let (logits, padding) = to.split_at_mut(to.len().min(self.len() - start));
        self.copy_to(start, logits);
        padding.fill(MASKED);
    }
}

impl Source for Dense<'_> {
    fn len(&self) -> usize {
        match self {
            Self::F32(logits) => logits.len(),
            Self::F16(logits) => logits.len(),
            Self::Bf16(logits) => logits.len(),
        }
    }

    #[inline]
    fn logit(&self, index: usize) -> f32 {
        match self {
            Self::F32(logits) => logits[index],
            Self::F16(logits) => logits[index].to_f32(),
            Self::Bf16(logits) => logits[index].to_f32(),
        }
    }

    #[inline]
    fn in_place(&self) -> &[Block] {
        match self {
            Self::F32(logits) => logits.as_chunks().0,
            _ => &[],
        }
    }

    #[inline]
    fn block<'s>(&'s self, index: usize, spare: &'s mut Block) -> &'s Block {
        if let Some(block) = self.in_place().get(index) {
            return block;
        }
        if index * BLOCK >= self.len() {
            return &MASKED_BLOCK;
        }
        self.copy_padded(index * BLOCK, spare);
        spare
    }

    fn group<'s>(&'s self, index: usize, spares: &'s mut [Block; LANES]) -> Group<'s> {
        match self {
            Self::F32(logits) => match logits.as_chunks().0.as_chunks::<LANES>().0.get(index) {
                Some(blocks) => blocks.each_ref(),
                None => blocks_of_group(self, index, spares),
            },
            _ => {
                self.copy_padded(index * LANES * BLOCK, spares.as_flattened_mut());
                spares.each_ref()
            }
        }
    }
}

/// The places of a word's set bits, lowest first.
pub(crate) fn set_bits(mut bits: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// The indices of the values that reach `threshold`, in order.
pub(crate) fn reaching(values: &[Lanes], threshold: f32) -> impl Iterator<Item = usize> {
    let chunks = values.chunks(BLOCK / LANES).enumerate();
    chunks.flat_map(move |(chunk, values)| {
        set_bits(simd::lanes_at_least(values, threshold)).map(move |i| chunk * BLOCK + i)
    })
}

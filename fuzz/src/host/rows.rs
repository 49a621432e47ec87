//! Rows of logits in every dtype and layout, and masks.

use std::ffi::c_void;
use std::ptr::null;

use logitkit::Candidate;
use logitkit::ffi::*;
use logitkit::half::{bf16, f16};
use rand::Rng;
use rand::seq::SliceRandom;

use super::Host;

const MASKED: f32 = f32::NEG_INFINITY;

pub struct Rows {
    pub pointer: *const lgk_rows,
    /// Each row as the library should see it, by token id.
    pub logits: Vec<Vec<f32>>,
    /// The elements in a row, which for candidates may be fewer than the logits.
    pub n_elements: usize,
    pub dtype: lgk_dtype,
    /// Whether `logits` tells the truth: no summary lies, and no candidate is out of place.
    pub is_honest: bool,
    /// A fault in `lgk_rows` itself leaves a batch's statuses unwritten.
    pub is_well_formed: bool,
    /// Each row alone.
    pub singles: Vec<lgk_rows>,
}

#[derive(Clone)]
pub struct Mask {
    pub pointer: *const u32,
    pub words: Vec<u32>,
}

impl Mask {
    pub fn allows(&self, token: usize) -> bool {
        self.pointer.is_null() || self.words[token / 32] >> (token % 32) & 1 == 1
    }
}

impl Host<'_> {
    /// Around the ends of the kernels' blocks of 128, and of a mask's words.
    pub fn vocab_size(&mut self) -> usize {
        match self.below(32) {
            31 => self.pick(&[1025, 2048, 4100, 9000]),
            24..31 => self.pick(&[127, 128, 129, 255, 256, 257, 384, 513]),
            16..24 => 1 + self.below(200),
            _ => 1 + self.below(34),
        }
    }

    pub fn n_rows(&mut self, n_vocab: usize) -> usize {
        match self.rarely() && n_vocab < 16 {
            true => 255 + self.below(4),
            false => self.pick(&[1, 2, 3, 5, 2, 1, 4, 0]),
        }
    }

    pub fn logits(&mut self, len: usize) -> Vec<f32> {
        let spread = self.pick(&[
            4.0, 1.0, 10.0, 30.0, 0.0, 1e-3, 200.0, 4.0, 2.0, 1e-40, 3e38,
        ]);
        let offset = if self.one_in(8) {
            self.pick(&[-50.0, 1e4, -1e7, 1e30, -3e38])
        } else {
            0.0
        };
        let masked_share = self.pick(&[0.0, 0.0, 0.0, 0.0, 0.1, 0.5, 0.97]);
        let (shape, mut random) = (self.below(6), self.random());
        let logit = |id: usize| {
            let (uniform, place) = (random.random::<f32>(), id as f32 / len as f32);
            let unit = match shape {
                0 => uniform,
                1 => uniform.powi(16),
                2 => (uniform * 4.0).floor() / 4.0,
                3 => place,
                4 => -place,
                _ => uniform - 0.5,
            };
            if masked_share > 0.0 && random.random_bool(masked_share) {
                MASKED
            } else {
                offset + spread * unit
            }
        };
        let mut logits: Vec<f32> = (0..len).map(logit).collect();
        if len > 0 && self.one_in(4) {
            for _ in 0..=self.below(3) {
                logits[self.below(len)] = self.float(-20.0, 20.0);
            }
        }
        logits
    }

    /// Mostly of `n_vocab` logits. Row i tends to favour `favourites[i]`.
    pub fn rows(&mut self, n_rows: usize, n_vocab: usize, favourites: &[i32]) -> Rows {
        let len = match self.below(32) {
            31 => self.below(n_vocab),
            29..31 => n_vocab + self.below(130),
            _ => n_vocab,
        };
        let mut rows: Vec<Vec<f32>> = Vec::new();
        for index in 0..n_rows {
            let mut row = if index < 6 {
                self.logits(len)
            } else {
                rows[index % 6].clone()
            };
            if let Some(&id) = favourites.get(index).filter(|&&id| (id as usize) < len) {
                row[id as usize] = row.iter().fold(0.0, |a: f32, &b| a.max(b)) + 12.0;
            }
            rows.push(row);
        }
        self.rows_of(rows, len)
    }

    /// For a call that takes one row.
    pub fn row(&mut self, n_vocab: usize) -> Rows {
        let n_rows = if self.rarely() { self.pick(&[0, 2]) } else { 1 };
        self.rows(n_rows, n_vocab, &[])
    }

    pub fn rows_of(&mut self, mut logits: Vec<Vec<f32>>, len: usize) -> Rows {
        let dtype = self.pick(&[0, 0, 0, 1, 2, 3, 4, 4]);
        let (mut n_elements, mut is_honest) = (len, true);
        let (data, pointers, stride_bytes, starts) = match dtype {
            LGK_DTYPE_F32 => self.lay_out(&logits),
            LGK_DTYPE_F16 => self.lay_out(&rounded(&mut logits, f16::from_f32, f16::to_f32)),
            LGK_DTYPE_BF16 => self.lay_out(&rounded(&mut logits, bf16::from_f32, bf16::to_f32)),
            LGK_DTYPE_CANDIDATES => {
                n_elements = if self.one_in(2) {
                    self.below(len + 1)
                } else {
                    len
                };
                is_honest = n_elements == 0 || !self.one_in(16);
                let rows = logits
                    .iter_mut()
                    .map(|row| self.candidates(row, n_elements, is_honest));
                let rows: Vec<_> = rows.collect();
                self.lay_out(&rows)
            }
            _ => {
                is_honest = !self.one_in(6);
                let rows = logits.iter().map(|row| vec![self.summary(row, is_honest)]);
                let rows: Vec<_> = rows.collect();
                self.lay_out(&rows)
            }
        };
        let one = lgk_rows {
            n_vocab: n_elements,
            dtype,
            ..readied!(lgk_rows_init)
        };
        let singles = starts
            .into_iter()
            .map(|data| lgk_rows { data, ..one })
            .collect();
        let mut rows = lgk_rows {
            data,
            pointers,
            stride_bytes,
            n_rows: logits.len(),
            ..one
        };
        let is_well_formed = !self.rarely();
        let mut pointer = self.keep(&[rows]);
        if !is_well_formed {
            self.malform(&mut rows);
            pointer = self.required(rows).pointer;
        }
        Rows {
            pointer,
            logits,
            n_elements,
            dtype,
            is_honest,
            is_well_formed,
            singles,
        }
    }

    /// A plain row of floats.
    pub fn dense(&mut self, logits: &[f32]) -> lgk_rows {
        let (data, n_vocab) = (self.keep(logits).cast(), logits.len());
        lgk_rows {
            data,
            n_vocab,
            ..readied!(lgk_rows_init)
        }
    }

    fn malform(&mut self, rows: &mut lgk_rows) {
        match self.below(8) {
            0 => rows.dtype = self.pick(&[5, u32::MAX]),
            1 => rows.n_rows = self.pick(&[LGK_MAX_ROWS + 1, usize::MAX]),
            2 => rows.n_vocab = self.pick(&[LGK_MAX_VOCAB + 1, usize::MAX]),
            3 => rows.stride_bytes = self.pick(&[1, usize::MAX, usize::MAX - 7]),
            4 => rows.reserved = 1,
            5 => rows.data = null(),
            _ => {}
        }
    }

    /// It gives `data`, `pointers`, `stride_bytes`, and where each row starts.
    fn lay_out<T: Copy>(
        &mut self,
        rows: &[Vec<T>],
    ) -> (
        *const c_void,
        *const *const c_void,
        usize,
        Vec<*const c_void>,
    ) {
        if self.one_in(3) {
            let starts = rows.iter().map(|row| self.keep(row).cast_const().cast());
            let starts: Vec<_> = starts.collect();
            return (null(), self.keep(&starts), 0, starts);
        }
        let len = rows.first().map_or(0, Vec::len);
        let padding = if len > 0 { self.pick(&[0, 0, 1, 7]) } else { 0 };
        let padding: Vec<T> = (0..padding).map(|_| rows[0][0]).collect();
        let data: *const T = self.keep(&rows.join(&padding[..]));
        let stride = len + padding.len();
        let starts = (0..rows.len()).map(|index| data.wrapping_add(index * stride).cast());
        let stride_bytes = if padding.is_empty() {
            0
        } else {
            stride * size_of::<T>()
        };
        (data.cast(), null(), stride_bytes, starts.collect())
    }

    /// It masks the tokens that it leaves out.
    fn candidates(&mut self, row: &mut [f32], count: usize, is_honest: bool) -> Vec<Candidate> {
        let all = row.iter().zip(0..).map(|(&logit, id)| Candidate {
            id,
            logit,
            p: f32::NAN,
        });
        let mut all: Vec<_> = all.collect();
        if self.one_in(2) {
            all.shuffle(&mut self.random());
        }
        all.drain(count..)
            .for_each(|absent| row[absent.id as usize] = MASKED);
        if !is_honest {
            all[self.below(count)].id =
                self.pick(&[0, -1, row.len() as i32, (1 << 24) - 1, 1 << 24]);
        }
        all
    }

    pub fn mask_words(&mut self, n_words: usize) -> Vec<u32> {
        let (density, mut random) = (self.below(8), self.random());
        let word = |_| match density {
            0..3 => random.random(),
            3..5 => u32::MAX,
            5 => random.random::<u32>() & random.random::<u32>() & random.random::<u32>(),
            6 => u32::from(random.random_bool(0.3)),
            _ => u32::MAX * u32::from(random.random_bool(0.5)),
        };
        (0..n_words).map(word).collect()
    }

    /// Mostly none.
    pub fn mask_of(&mut self, n_words: usize) -> Mask {
        if !self.one_in(4) {
            return Mask {
                pointer: null(),
                words: Vec::new(),
            };
        }
        let words = self.mask_words(n_words);
        Mask {
            pointer: self.keep(&words),
            words,
        }
    }

    pub fn mask(&mut self, n_vocab: usize) -> Mask {
        let n_words = self.capacity(n_vocab.div_ceil(32));
        self.mask_of(n_words)
    }

    /// A batch's masks, their array, and the words in each.
    pub fn masks(
        &mut self,
        n_rows: usize,
        n_vocab: usize,
    ) -> (Vec<Mask>, *const *const u32, usize) {
        let n_words = self.capacity(n_vocab.div_ceil(32));
        let masks: Vec<_> = (0..n_rows).map(|_| self.mask_of(n_words)).collect();
        let pointers: Vec<_> = masks.iter().map(|mask| mask.pointer).collect();
        match pointers.iter().all(|pointer| pointer.is_null()) && self.one_in(2) {
            true => (masks, null(), n_words),
            false => (masks, self.keep(&pointers), n_words),
        }
    }
}

/// The rows in a narrower type. They are left with the values that it holds.
fn rounded<T: Copy>(
    rows: &mut [Vec<f32>],
    narrow: fn(f32) -> T,
    widen: fn(T) -> f32,
) -> Vec<Vec<T>> {
    let round = |logit: &mut f32| {
        let narrowed = narrow(*logit);
        *logit = widen(narrowed);
        narrowed
    };
    rows.iter_mut()
        .map(|row| row.iter_mut().map(round).collect())
        .collect()
}

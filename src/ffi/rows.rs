//! Where the caller's logits are.

use std::ffi::c_void;
use std::ops::Range;

use half::{bf16, f16};
use ndarray::{ArrayViewMut2, ShapeBuilder};

use super::guard::guard;
use super::status::lgk_status;
use super::summary::lgk_summary;
use crate::boundary::pointers::{product, slice, span};
use crate::boundary::versioned::{self, check_reserved, versioned};
use crate::error::{ensure, invalid};
use crate::os::hot;
use crate::probs::score::check_batch_size;
use crate::token::check_vocab_size;
use crate::{Candidate, Error, Fetch, Logit, Result, Row, Rows};

/// The most tokens that a row or a vocabulary may have.
pub const LGK_MAX_VOCAB: usize = 16_777_216;
/// The most rows that one call may take.
pub const LGK_MAX_ROWS: usize = 1_048_576;
const _: () = assert!(LGK_MAX_VOCAB == crate::MAX_VOCAB && LGK_MAX_ROWS == crate::MAX_ROWS);

/// What a row is made of.
pub type lgk_dtype = u32;
/// A float for each token id.
pub const LGK_DTYPE_F32: lgk_dtype = 0;
/// An IEEE half for each token id.
pub const LGK_DTYPE_F16: lgk_dtype = 1;
/// A bfloat16 for each token id.
pub const LGK_DTYPE_BF16: lgk_dtype = 2;
/// llama.cpp's llama_token_data, { int32_t id; float logit; float p; }: distinct tokens in any
/// order. Tokens that are absent are masked, and `p` is not read.
pub const LGK_DTYPE_CANDIDATES: lgk_dtype = 3;
/// One lgk_summary for each row, with the rows' `n_vocab`.
pub const LGK_DTYPE_SUMMARY: lgk_dtype = 4;

/// One or more rows of logits. -inf masks a token; NaN and +inf are errors.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_rows {
    /// Set by lgk_rows_init.
    pub struct_size: usize,
    /// The first row, when rows are evenly spaced.
    pub data: *const c_void,
    /// In place of `data`: a pointer to each row.
    pub pointers: *const *const c_void,
    /// Default 1.
    pub n_rows: usize,
    /// The elements in a row. Padding after them is never read.
    pub n_vocab: usize,
    /// From the start of one row of `data` to the next. Default 0: no padding.
    pub stride_bytes: usize,
    /// Default LGK_DTYPE_F32.
    pub dtype: lgk_dtype,
    /// Must be 0.
    pub reserved: u32,
}

versioned!(lgk_rows through reserved: u32, |rows| rows.n_rows = 1);

/// Sets the defaults.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_entry"))]
pub unsafe extern "C" fn lgk_rows_init(rows: *mut lgk_rows, struct_size: usize) -> lgk_status {
    guard(|| versioned::init(rows, struct_size))
}

/// The caller's room for a value of each column in each row. `stride` is at least a row's length,
/// and `values` has a checked span of that many for each row, which nothing else borrows.
pub(super) unsafe fn matrix<'a>(
    values: *mut f32,
    shape: (usize, usize),
    stride: usize,
) -> ArrayViewMut2<'a, f32> {
    match shape.0 * shape.1 {
        0 => ArrayViewMut2::from_shape(shape, &mut []).expect("it is empty"),
        // SAFETY: with that stride the rows are disjoint, and within the span.
        _ => unsafe { ArrayViewMut2::from_shape_ptr(shape.strides((stride, 1)), values) },
    }
}

/// The size and alignment of a row that is not of floats.
#[inline(never)]
unsafe fn other_layout(rows: &lgk_rows) -> Result<(usize, usize)> {
    let n = rows.n_vocab;
    Ok(match rows.dtype {
        LGK_DTYPE_F16 | LGK_DTYPE_BF16 => (n * size_of::<f16>(), align_of::<f16>()),
        LGK_DTYPE_CANDIDATES => (n * size_of::<Candidate>(), align_of::<Candidate>()),
        LGK_DTYPE_SUMMARY if rows.data.is_null() || rows.n_rows == 0 => {
            (0, align_of::<lgk_summary>())
        }
        LGK_DTYPE_SUMMARY => {
            let first: lgk_summary = versioned::read("summary", rows.data.cast())?;
            (first.struct_size, align_of::<lgk_summary>())
        }
        other => {
            return Err(invalid!(
                "rows.dtype is {other}, which is no LGK_DTYPE_ constant"
            ));
        }
    })
}

/// A checked [`lgk_rows`], with its stride filled in. It lives for one call.
pub(super) struct CallerRows {
    rows: lgk_rows,
    row_bytes: usize,
}

// SAFETY: the rows are only read, and the caller keeps them valid and unchanged for the call.
unsafe impl Sync for CallerRows {}

impl CallerRows {
    hot!(
        "pass",
        pub(super) unsafe fn new(rows: *const lgk_rows) -> Result<Self> {
            let mut rows = versioned::read_often("rows", rows)?;
            check_reserved("rows", rows.reserved)?;
            check_batch_size(rows.n_rows)?;
            check_vocab_size(rows.n_vocab)?;
            let (row_bytes, alignment) = match rows.dtype {
                LGK_DTYPE_F32 => (rows.n_vocab * size_of::<f32>(), align_of::<f32>()),
                _ => other_layout(&rows)?,
            };
            let stride = rows.stride_bytes;
            if rows.pointers.is_null() {
                ensure!(
                    stride == 0 || (stride >= row_bytes && stride % alignment == 0),
                    "rows.stride_bytes is {stride}; it must be a multiple of {alignment}, and at least \
                     a row's {row_bytes}"
                );
                rows.stride_bytes = stride.max(row_bytes);
            } else {
                ensure!(
                    rows.data.is_null() && stride == 0,
                    "rows.pointers is set, so rows.data and rows.stride_bytes must not be"
                );
                span("rows.pointers", rows.pointers, rows.n_rows)?;
            }
            let checked = Self { rows, row_bytes };
            checked.data_span()?;
            Ok(checked)
        }
    );

    /// The row of a call that takes just one.
    #[inline(always)]
    pub(super) fn only(&self) -> Result<Row<'_>> {
        let n_rows = self.rows.n_rows;
        ensure!(
            n_rows == 1,
            "rows.n_rows is {n_rows}, but this call takes one row"
        );
        self.row(0)
    }

    pub(super) fn n_vocab(&self) -> usize {
        self.rows.n_vocab
    }

    /// Whether these are exactly the rows of floats at `values`, `stride` floats apart.
    pub(super) fn are(&self, values: *const f32, stride: usize) -> bool {
        let is_spaced = |index| self.start(index) == values.wrapping_add(index * stride).cast();
        self.rows.dtype == LGK_DTYPE_F32 && (0..self.rows.n_rows).all(is_spaced)
    }

    pub(super) fn overlap(&self, other: &Range<usize>) -> bool {
        (0..self.rows.n_rows)
            .map(|index| self.start(index).addr())
            .any(|start| start < other.end && other.start < start.saturating_add(self.row_bytes))
    }

    #[inline(always)]
    fn data_span(&self) -> Result<Range<usize>> {
        let lgk_rows {
            data,
            n_rows,
            stride_bytes,
            ..
        } = self.rows;
        let len = match n_rows == 0 || !self.rows.pointers.is_null() {
            true => 0,
            false => product("rows.data", n_rows - 1, stride_bytes)?.saturating_add(self.row_bytes),
        };
        span("rows.data", data.cast::<u8>(), len)
    }

    #[inline(always)]
    fn start(&self, index: usize) -> *const c_void {
        assert!(index < self.rows.n_rows);
        if self.rows.pointers.is_null() {
            return self
                .rows
                .data
                .wrapping_byte_add(index * self.rows.stride_bytes);
        }
        // SAFETY: `new` checked the array, and the index is within it.
        unsafe { *self.rows.pointers.add(index) }
    }

    fn summary(&self, index: usize) -> Result<lgk_summary> {
        // SAFETY: the caller of `new` vouched for a summary in each row.
        let summary: lgk_summary = unsafe { versioned::read("summary", self.start(index).cast()) }?;
        let (own, expected) = (summary.n_vocab, self.rows.n_vocab);
        ensure!(
            own == expected,
            "summary.n_vocab is {own}, but rows.n_vocab is {expected}"
        );
        ensure!(summary.fetch.is_some(), "summary.fetch is NULL");
        Ok(summary)
    }

    #[inline(never)]
    fn other_row(&self, index: usize) -> Result<Row<'_>> {
        match self.rows.dtype {
            LGK_DTYPE_F16 => self.typed::<f16>(index),
            LGK_DTYPE_BF16 => self.typed::<bf16>(index),
            LGK_DTYPE_CANDIDATES => self.typed::<Candidate>(index),
            // SAFETY: the caller of `new` vouched for the summary's entries.
            _ => unsafe { self.summary(index)?.converted(self, index) }.map(Row::Summary),
        }
    }

    #[inline(always)]
    fn typed<'a, T: Logit + 'a>(&'a self, index: usize) -> Result<Row<'a>> {
        // SAFETY: the caller of `new` vouched for `n_vocab` elements in each row.
        unsafe { slice("the row", self.start(index).cast(), self.rows.n_vocab) }.map(T::row)
    }
}

impl Rows for CallerRows {
    fn n_rows(&self) -> usize {
        self.rows.n_rows
    }

    #[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_pass"))]
    fn row(&self, index: usize) -> Result<Row<'_>> {
        match self.rows.dtype {
            LGK_DTYPE_F32 => self.typed::<f32>(index),
            _ => self.other_row(index),
        }
    }
}

impl Fetch for CallerRows {
    fn fetch(&self, row: usize, logits: &mut [f32]) -> Result<(), Box<dyn std::error::Error>> {
        // SAFETY: the caller of `new` vouched for the summary's callback.
        let fetch = |summary: lgk_summary| unsafe { summary.fetch_into(logits) };
        self.summary(row).and_then(fetch).map_err(Error::boxed)
    }
}

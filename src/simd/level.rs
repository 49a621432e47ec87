//! Which instruction set the kernels run on.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};

use fearless_simd::{Level, Simd};

use crate::Result;
use crate::error::failure;

/// An instruction set. All but `Portable` give bit-identical results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Any CPU.
    Portable,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// x86-64 with the AVX-512 of Ice Lake and Zen 4, or later.
    Avx512,
    /// 64-bit Arm.
    Neon,
}

/// An index into `SimdLevel::ALL`, or `UNSET`.
static CURRENT: AtomicU8 = AtomicU8::new(UNSET);
const UNSET: u8 = u8::MAX;

impl SimdLevel {
    /// Every level. Of two that a CPU has, the later is faster.
    pub const ALL: &[Self] = &[Self::Portable, Self::Avx2, Self::Avx512, Self::Neon];

    /// The fastest level of this CPU.
    pub fn best() -> Self {
        let supported = Self::ALL.iter().rfind(|level| level.is_supported());
        supported.copied().unwrap_or(Self::Portable)
    }

    /// The level in use: the best one, unless another was forced.
    #[inline]
    pub fn current() -> Self {
        match Self::ALL.get(usize::from(CURRENT.load(Ordering::Relaxed))) {
            Some(&level) => level,
            None => Self::choose(),
        }
    }

    #[cold]
    fn choose() -> Self {
        let best = Self::best();
        // Losing the race to `force` must leave the forced level in place.
        let _ = CURRENT.compare_exchange(UNSET, best as u8, Ordering::Relaxed, Ordering::Relaxed);
        best
    }

    /// Whether this CPU can run the level.
    pub fn is_supported(self) -> bool {
        self.token().is_some()
    }

    /// Uses this level in the whole process from now on. Meant for tests and benchmarks.
    pub fn force(self) -> Result<()> {
        if !self.is_supported() {
            return Err(failure!(
                Unsupported,
                "this CPU cannot run the SIMD level {self}"
            ));
        }
        CURRENT.store(self as u8, Ordering::Relaxed);
        Ok(())
    }

    #[inline]
    fn token(self) -> Option<Token> {
        match self {
            Self::Portable => Some(Token::Portable(portable())),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map(Token::Avx2),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Level::new().as_avx512().map(Token::Avx512),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Level::new().as_neon().map(Token::Neon),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static std::ffi::CStr {
        match self {
            Self::Portable => c"portable",
            Self::Avx2 => c"avx2",
            Self::Avx512 => c"avx512",
            Self::Neon => c"neon",
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name().to_string_lossy())
    }
}

#[cfg(target_arch = "x86_64")]
fn portable() -> Portable {
    Level::baseline().as_sse2().expect("x86-64 includes SSE2")
}
#[cfg(target_arch = "x86_64")]
type Portable = fearless_simd::Sse2;

#[cfg(not(target_arch = "x86_64"))]
fn portable() -> Portable {
    Portable::new()
}
#[cfg(not(target_arch = "x86_64"))]
type Portable = fearless_simd::Fallback;

/// Proof that the CPU has a level.
#[derive(Clone, Copy)]
pub(super) enum Token {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

impl Token {
    #[inline]
    pub(super) fn current() -> Self {
        let token = SimdLevel::current().token();
        token.unwrap_or(Self::Portable(portable()))
    }
}

pub(super) trait Backend: Simd {
    /// Whether `mul_add` rounds once, and `a.max(b)` keeps a NaN in `b`.
    const NATIVE: bool = true;
}

impl Backend for Portable {
    const NATIVE: bool = false;
}
#[cfg(target_arch = "x86_64")]
impl Backend for fearless_simd::Avx2 {}
#[cfg(target_arch = "x86_64")]
impl Backend for fearless_simd::Avx512 {}
#[cfg(target_arch = "aarch64")]
impl Backend for fearless_simd::Neon {}

/// Runs the body compiled for the current level. Whatever it calls must be `#[inline(always)]`.
///
/// `fearless_simd::dispatch!` would also compile levels that we never select.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        match $crate::simd::level::Token::current() {
            $crate::simd::level::Token::Portable($simd) => dispatch!(@on $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::level::Token::Avx2($simd) => dispatch!(@on $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::level::Token::Avx512($simd) => dispatch!(@on $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::level::Token::Neon($simd) => dispatch!(@on $simd, $body),
        }
    };
    (@on $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}

pub(super) use dispatch;

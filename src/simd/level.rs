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

/// The index in `SimdLevel::ALL` of a level that this CPU supports, or `UNSET`.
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
    pub fn current() -> Self {
        Self::ALL[usize::from(Self::current_index())]
    }

    /// Kernels compare this, since a `match` on the level would read a cold table of jumps.
    #[inline(always)]
    pub(crate) fn current_index() -> u8 {
        match CURRENT.load(Ordering::Relaxed) {
            UNSET => Self::choose() as u8,
            index => index,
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
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Level::new().as_avx512().is_some(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Level::new().as_neon().is_some(),
            _ => false,
        }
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
pub(crate) type Portable = fearless_simd::Sse2;

#[cfg(not(target_arch = "x86_64"))]
fn portable() -> Portable {
    Portable::new()
}
#[cfg(not(target_arch = "x86_64"))]
pub(crate) type Portable = fearless_simd::Fallback;

#[cold]
#[inline(never)]
pub(crate) fn on_portable<R>(body: impl FnOnce(Portable) -> R) -> R {
    body(portable())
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

/// Runs the body compiled for the current level. Whatever it calls must be `#[inline(always)]`. A
/// kernel on the usual way names its [section](crate::os::hot), of which each level has its own.
///
/// `fearless_simd::dispatch!` would also compile levels that we never select, and has no sections.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        dispatch!("other", $simd => $body)
    };
    ($section:literal, $simd:ident => $body:expr) => {
        match $crate::SimdLevel::current_index() {
            #[cfg(target_arch = "x86_64")]
            index if index == $crate::SimdLevel::Avx2 as u8 => dispatch!(
                @on Avx2, concat!($section, "_avx2"), $simd => $body,
                "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"
            ),
            #[cfg(target_arch = "x86_64")]
            index if index == $crate::SimdLevel::Avx512 as u8 => dispatch!(
                @on Avx512, concat!($section, "_avx512"), $simd => $body,
                "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,\
                 avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,\
                 lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,\
                 xsaveopt,xsaves"
            ),
            #[cfg(target_arch = "aarch64")]
            index if index == $crate::SimdLevel::Neon as u8 => dispatch!(@on Neon, $section, $simd => $body, "neon"),
            _ => $crate::simd::level::on_portable(#[inline(always)] |$simd| $body),
        }
    };
    // `assume_supported` does not compile unless these are all of the level's features.
    (@on $level:ident, $section:expr, $simd:ident => $body:expr, $features:literal) => {{
        $crate::os::hot!(
            $section,
            #[target_feature(enable = $features)]
            fn run<R>(body: impl FnOnce(fearless_simd::$level) -> R) -> R {
                body(fearless_simd::$level::assume_supported())
            }
        );
        let body = std::convert::identity(#[inline(always)] |$simd: fearless_simd::$level| $body);
        #[allow(unsafe_code)]
        // SAFETY: a level is current only if the CPU has these features.
        unsafe { run(body) }
    }};
}

pub(crate) use dispatch;

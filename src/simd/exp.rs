//! Exponentials of logits, as 2^n times a polynomial in the remainder.
//!
//! Adding a large constant to y rounds it to an integer n in the low bits of the sum, and a shift
//! moves those bits to the exponent field. A smaller constant keeps the remainder's first bits too,
//! and the shift makes them the mantissa.
//!
//! Each polynomial is the minimax fit in relative error, by the Remez algorithm, rounded to `f32`.
//! `tools/fit/exp.py` derives them again, to within 2 parts in a million and with the same errors to
//! 2%. Coefficients are listed from the highest power down.

use std::mem::replace;

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::level::Backend;
use super::splat;
use crate::os::hot;

/// 2^f for f in [-1/2, 1/2], as 1 plus terms in f^5 to f, so that it is exact at 0.
#[expect(clippy::approx_constant, reason = "the fit's slope is not quite ln 2")]
const PRECISE: [f32; 5] = [
    0.001_326_472_8,
    0.009_671_513,
    0.055_507_336,
    0.240_222_42,
    0.693_147,
];

// The rest are a factor, and then a monic polynomial's other coefficients. The factor is applied
// once to a whole sum, which saves a multiplication for each logit.

/// 2^(g - 1) for g in [1, 2], as a multiple of g.
const LINEAR: [f32; 1] = [0.970_179];
/// The same, of g^2 + c. A term in g would gain little.
const QUADRATIC: [f32; 2] = [0.331_882_03, 2.014_423_4];
/// The same, of g^3 + c g + d. Here too the second-highest term would gain little.
const CUBIC: [f32; 3] = [0.076_294_63, 6.103_957, 6.003_753];
/// 2^f for f in [-1/2, 1/2], with every term.
const QUARTIC: [f32; 5] = [0.009_570_104, 5.842_973_7, 25.103_954, 72.425_735, 104.492];

/// Floats near this are spaced 1 apart.
const BARE_ROUNDER: f32 = 12_582_912.0;
/// The same with the exponent bias.
const ROUNDER: f32 = BARE_ROUNDER + 127.0;
/// Rough exponentials are this many powers of two too small, which keeps them below 2.
const ROUGH_DROP: f32 = 63.0;
/// The mantissa of 4y + this holds y with 16 bits of its remainder, and zeros lie above it.
const FRACTION_KEEPER: f32 = 512.0 + 4.0 * (127.0 - ROUGH_DROP);

pub(crate) const MIN_TEMPERATURE: f64 = 1e-35;

/// The factor from logits to powers of two, for a temperature from `MIN_TEMPERATURE` to 1e35.
fn binary_scale(temperature: f64) -> f32 {
    (std::f64::consts::LOG2_E / temperature) as f32
}

/// Raises `x` to `floor`, and keeps NaN.
#[inline(always)]
fn at_least<S: Backend>(x: f32x16<S>, floor: f32) -> f32x16<S> {
    let floor = splat(x.token(), floor);
    if S::NATIVE {
        floor.max(x)
    } else {
        x.simd_lt(floor).select(floor, x)
    }
}

#[inline(always)]
fn shifted_left<S: Backend>(x: f32x16<S>, bits: u32) -> f32x16<S> {
    f32x16::from_bits(x.to_bits() << bits)
}

/// exp((logit - max) / temperature) to about one ulp: exactly 1 at `max`, and 0 when masked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PreciseExp {
    max: f32,
    scale: f32,
    floor: f32,
}

impl PreciseExp {
    pub(crate) fn new(max: f32, temperature: f64) -> Self {
        let scale = binary_scale(temperature);
        let floor = -127.0 / scale;
        Self { max, scale, floor }
    }

    /// `logit - max`, made finite. No logit may exceed `max`.
    #[inline(always)]
    pub(super) fn gap<S: Backend>(&self, logits: f32x16<S>) -> f32x16<S> {
        at_least(logits - self.max, self.floor)
    }

    #[inline(always)]
    pub(super) fn of_gap<S: Backend>(&self, gap: f32x16<S>) -> f32x16<S> {
        let rounded = gap.mul_add(self.scale, ROUNDER);
        let f = gap.mul_add(self.scale, splat(gap.token(), ROUNDER) - rounded);
        let polynomial = f
            .mul_add(PRECISE[0], PRECISE[1])
            .mul_add(f, PRECISE[2])
            .mul_add(f, PRECISE[3])
            .mul_add(f, PRECISE[4])
            .mul_add(f, 1.0);
        polynomial * shifted_left(rounded, 23)
    }

    #[inline(always)]
    pub(super) fn of<S: Backend>(&self, logits: f32x16<S>) -> f32x16<S> {
        self.of_gap(self.gap(logits))
    }
}

/// The degree of a rough exponential. Each is cheaper and worse than the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grade {
    Linear,
    Quadratic,
    Cubic,
    Quartic,
}

impl Grade {
    /// A bound on the relative error, rounding included.
    pub(crate) const fn error(self) -> f32 {
        match self {
            Self::Linear => 3.1e-2,
            Self::Quadratic => 1.98e-3,
            Self::Cubic => 1.07e-4,
            Self::Quartic => 2.8e-6,
        }
    }

    /// The factor that the monic polynomial leaves out.
    pub(crate) const fn leading_coefficient(self) -> f32 {
        match self {
            Self::Linear => LINEAR[0],
            Self::Quadratic => QUADRATIC[0],
            Self::Cubic => CUBIC[0],
            Self::Quartic => QUARTIC[0],
        }
    }
}

/// An exponential for use before the row's maximum is known.
///
/// It is anchored at any one logit, and spans `REACH` powers of two on either side. Lower logits
/// count as the bottom of that span, which is far too little to matter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RoughExp {
    anchor: f32,
    scale: f32,
    /// Subtracted from each logit first, where `logit * scale` would be too large to be exact.
    shift: f32,
    /// The power of two that results are relative to.
    power: f32,
    floor: f32,
    /// 1 / scale as a sum whose first part has few bits, for levels without a fused multiply-add.
    step: [f32; 2],
}

impl RoughExp {
    const REACH: f32 = 62.0;

    hot!(
        "sum",
        pub(crate) fn new(anchor: f32, temperature: f64) -> Self {
            let anchor = anchor.max(f32::MIN);
            let scale = binary_scale(temperature);
            let is_small = (anchor * scale).abs() < 128.0;
            let shift = if is_small { 0.0 } else { anchor };
            let step = f64::from(scale).recip();
            let short_step = f32::from_bits((step as f32).to_bits() & !0xfff);
            Self {
                anchor,
                scale,
                shift,
                // Without SSE4.1, `round_ties_even` is a call.
                power: ((anchor - shift) * scale + BARE_ROUNDER) - BARE_ROUNDER,
                floor: (anchor - shift) - Self::REACH / scale,
                step: [short_step, (step - f64::from(short_step)) as f32],
            }
        }
    );

    pub(crate) fn reaches(&self, logit: f32) -> bool {
        (logit - self.anchor) * self.scale <= Self::REACH
    }

    /// With the grade's leading coefficient, turns results into exp((logit - max) / temperature).
    pub(crate) fn unit(&self, max: f32) -> f32 {
        let max_power = (f64::from(max) - f64::from(self.shift)) * f64::from(self.scale);
        libm::exp2(f64::from(self.power + ROUGH_DROP) - max_power) as f32
    }

    pub(super) fn is_shifted(&self) -> bool {
        self.shift != 0.0
    }

    /// Adds the exponentials of `logits` to `sum`.
    #[inline(always)]
    pub(super) fn add<S: Backend, const DEGREE: u8, const SHIFTED: bool>(
        &self,
        logits: f32x16<S>,
        sum: &mut RoughSum<S>,
    ) {
        let x = if SHIFTED { logits - self.shift } else { logits };
        let x = at_least(x, self.floor);
        if DEGREE == 4 {
            return self.add_quartic(x, sum);
        }
        // With y = n + f, these bits are the float 2^n * g, where g = 1 + f.
        let fixed_point = x.mul_add(4.0 * self.scale, FRACTION_KEEPER - 4.0 * self.power);
        let linear = shifted_left(fixed_point, 7);
        if DEGREE == 1 {
            sum.lanes += linear;
            sum.lost_bits |= fixed_point.to_bits();
            return;
        }
        // It is below 2, so the exponent of 1 covers its own. From NaN, g is not finite.
        let g = f32x16::from_bits(linear.to_bits() | 1f32.to_bits());
        let factor = if DEGREE == 2 {
            g
        } else {
            g.mul_add(g, CUBIC[1])
        };
        sum.lanes = linear.mul_add(factor, sum.lanes);
        sum.powers += f32x16::from_bits(linear.to_bits() & f32::NEG_INFINITY.to_bits());
    }

    /// Sixteen bits of the remainder are too few for this grade.
    #[inline(always)]
    fn add_quartic<S: Backend>(&self, x: f32x16<S>, sum: &mut RoughSum<S>) {
        let rounder = splat(x.token(), ROUNDER - ROUGH_DROP - self.power);
        let rounded = x.mul_add(self.scale, rounder);
        let minus_n = rounder - rounded;
        let f = if S::NATIVE {
            x.mul_add(self.scale, minus_n)
        } else {
            (x + minus_n * self.step[0] + minus_n * self.step[1]) * self.scale
        };
        let polynomial = (f + QUARTIC[1])
            .mul_add(f, QUARTIC[2])
            .mul_add(f, QUARTIC[3])
            .mul_add(f, QUARTIC[4]);
        sum.lanes = polynomial.mul_add(shifted_left(rounded, 23), sum.lanes);
    }
}

pub(super) struct RoughSum<S: Backend> {
    lanes: f32x16<S>,
    /// The sum of each 2^n, which the middle grades' constant term multiplies just once.
    powers: f32x16<S>,
    /// The linear grade shifts a NaN's exponent out of `lanes`; it survives here.
    pub(super) lost_bits: u32x16<S>,
}

impl<S: Backend> RoughSum<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self {
            lanes: splat(simd, -0.0),
            powers: splat(simd, -0.0),
            lost_bits: u32x16::splat(simd, 0),
        }
    }

    /// Gives the sums so far, and starts again.
    #[inline(always)]
    pub(super) fn take<const DEGREE: u8>(&mut self) -> f32x16<S> {
        let zero = splat(self.lanes.token(), -0.0);
        let (lanes, powers) = (
            replace(&mut self.lanes, zero),
            replace(&mut self.powers, zero),
        );
        match DEGREE {
            2 => powers.mul_add(QUADRATIC[1], lanes),
            3 => powers.mul_add(CUBIC[2], lanes),
            _ => lanes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::level::dispatch;
    use super::*;

    fn precise(logit: f32, max: f32, temperature: f64) -> f32 {
        let exp = PreciseExp::new(max, temperature);
        dispatch!(simd => exp.of(splat(simd, logit))[0])
    }

    /// The worst relative error of e^x, for x from -8 to 8.
    fn rough_error<const DEGREE: u8>(grade: Grade) -> f32 {
        let exp = RoughExp::new(0.0, 1.0);
        let unit = f64::from(exp.unit(0.0)) * f64::from(grade.leading_coefficient());
        let error = |x: f32| {
            let value = dispatch!(simd => {
                let mut sum = RoughSum::new(simd);
                exp.add::<_, DEGREE, false>(splat(simd, x), &mut sum);
                sum.take::<DEGREE>()[0]
            });
            (f64::from(value) * unit / f64::from(x).exp() - 1.0).abs() as f32
        };
        (-8000..=8000)
            .map(|i| error(i as f32 / 1000.0))
            .fold(0.0, f32::max)
    }

    #[test]
    fn the_precise_one_is_exact_at_the_maximum_and_when_masked() {
        assert_eq!(precise(3.0, 3.0, 0.7), 1.0);
        assert_eq!(precise(f32::NEG_INFINITY, 3.0, 0.7), 0.0);
        assert!(precise(f32::NAN, 3.0, 0.7).is_nan());
    }

    #[test]
    fn the_precise_one_has_seven_digits() {
        for (logit, temperature, expected) in [
            (2.0, 1.0, 0.367_879_45), // 1/e
            (2.0, 0.5, 0.135_335_28), // 1/e^2
            (2.0, 2.0, 0.606_530_66), // 1/sqrt(e)
        ] {
            assert!((precise(logit, 3.0, temperature) / expected - 1.0).abs() < 3e-7);
        }
    }

    #[test]
    fn each_grade_comes_close_to_its_bound_and_keeps_it() {
        use Grade::*;
        for (grade, error) in [
            (Linear, rough_error::<1>(Linear)),
            (Quadratic, rough_error::<2>(Quadratic)),
            (Cubic, rough_error::<3>(Cubic)),
            (Quartic, rough_error::<4>(Quartic)),
        ] {
            assert!(
                (0.85..=1.0).contains(&(error / grade.error())),
                "{grade:?}: {error}"
            );
        }
    }
}

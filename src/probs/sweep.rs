//! The one pass over a row: each block's maximum and, on request, its mass.
//!
//! Masses are first summed with the cheapest exponential that looks good enough, given the mass
//! seen so far. Once the total is known, so is a bound on each block's error, and the blocks with
//! the largest are summed again precisely until the rest fit `ERROR_BUDGET`. A bad guess
//! therefore costs time, never accuracy.

use super::ahead::Later;
use super::source::{Blocks, Groups, Source, reaching, set_bits};
use crate::error::failure;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::simd::{
    self, Aligned, BLOCK, Grade, LANES, Lanes, MASKED, PreciseExp, RoughExp, Sweeper, Swept,
};
use crate::{Error, ErrorKind, Result};

/// The relative error that rough exponentials may leave in the total. Of the 5e-6 promised, the
/// rest covers rounding.
const ERROR_BUDGET: f32 = 3e-6;

/// What one pass learns of a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sweep {
    /// Each block's largest logit.
    pub(crate) maxima: Vec<Lanes>,
    pub(crate) max: f32,
    /// Each block's sum of exp((logit - max) / temperature).
    pub(crate) masses: Vec<Lanes>,
    /// Their total, or 0 if the pass found maxima alone.
    pub(crate) mass: f64,
    /// A bound on each mass's error from a rough exponential.
    errors: Vec<Lanes>,
    methods: Vec<(RoughExp, Grade)>,
}

/// A distribution's figures that take every token's exponential.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moments {
    /// In nats.
    pub(crate) entropy: f64,
    /// The mean of logit - max.
    pub(crate) mean_gap: f64,
}

impl Moments {
    pub(crate) fn new(mass: f64, weighted_gap: f64, temperature: f64) -> Self {
        let mean_gap = weighted_gap / mass;
        let entropy = libm::log(mass) - mean_gap / temperature;
        Self { entropy, mean_gap }
    }
}

impl Sweep {
    /// Makes room for any pass over so many groups.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, n_groups: usize) -> Result<()> {
        // `errors` is the last to change, so this holds only if nothing failed.
        match self.errors.len() == n_groups && self.maxima.len() == n_groups {
            true => Ok(()),
            false => self.resize(n_groups),
        }
    }

    #[cold]
    fn resize(&mut self, n_groups: usize) -> Result<()> {
        self.errors.clear();
        self.methods.try_reset(n_groups)?;
        for figures in [&mut self.maxima, &mut self.masses, &mut self.errors] {
            figures.try_resize(n_groups, [0.0; LANES])?;
        }
        Ok(())
    }

    pub(crate) fn has_masses(&self) -> bool {
        self.mass > 0.0
    }

    /// `reserve` has made room.
    pub(crate) fn copy_maxima(&mut self, other: &Self) {
        self.maxima.copy_from_slice(&other.maxima);
        (self.max, self.mass) = (other.max, 0.0);
    }

    pub(crate) fn copy_masses(&mut self, other: &Self) {
        self.copy_maxima(other);
        self.masses.copy_from_slice(&other.masses);
        self.errors.copy_from_slice(&other.errors);
        self.mass = other.mass;
    }

    /// Finds `max` again after `maxima` has been changed to suit `source`, which has no faults.
    pub(crate) fn update_max(&mut self, source: &dyn Source) -> Result<()> {
        let mut columns = [[MASKED; LANES]];
        simd::column_maxima(&self.maxima, &mut columns);
        let max = columns[0].into_iter().fold(MASKED, f32::max);
        self.max = Findings {
            max,
            may_hold_nan: false,
        }
        .checked_max(source)?;
        Ok(())
    }

    /// Brings masses at temperature 1 up to date with a source that differs in `blocks`, after
    /// `update_max` has moved the maximum from `old_max`.
    #[inline(never)]
    pub(crate) fn update_masses(
        &mut self,
        source: &impl Source,
        blocks: &[usize],
        old_max: f32,
    ) -> Result<()> {
        // Far from the old maximum, the other blocks' sums have lost too many digits.
        let rise = f64::from(self.max) - f64::from(old_max);
        if !(-3.0..=30.0).contains(&rise) {
            return self.find_masses(source, 1.0);
        }
        let factor = libm::exp(-rise) as f32;
        for figures in [&mut self.masses, &mut self.errors] {
            figures
                .as_flattened_mut()
                .iter_mut()
                .for_each(|figure| *figure *= factor);
        }
        let row = &mut Blocks::of(source);
        self.sum_precisely(row, 1.0, blocks.iter().copied());
        self.refine(row, 1.0);
        Ok(())
    }

    /// A second pass, over the blocks that the maxima do not rule out.
    pub(crate) fn moments(&self, source: &dyn Source, temperature: f64) -> Moments {
        // A full row of tokens this far down would add under 1e-8.
        const NEGLIGIBLE_GAP: f64 = 40.0;
        let exp = PreciseExp::new(self.max, temperature);
        let (mut mass, mut weighted_gap) = (0.0, 0.0);
        let mut spare = [0.0; BLOCK];
        reaching(
            &self.maxima,
            self.max - (NEGLIGIBLE_GAP * temperature) as f32,
        )
        .for_each(|index| {
            let sums = simd::block_moments(source.block(index, &mut spare), &exp);
            mass += f64::from(sums.0);
            weighted_gap += f64::from(sums.1);
        });
        Moments::new(mass, weighted_gap, temperature)
    }

    /// Estimates the mass of the tokens below `logit` from the blocks that hold no others, unless
    /// those are too few to be a fair sample.
    pub(crate) fn guess_mass_below(&self, logit: f32) -> Option<f64> {
        let n_blocks = simd::count_above(&self.maxima, MASKED, false);
        let n_below = n_blocks - simd::count_above(&self.maxima, logit.max(f32::MIN), true);
        let mass = simd::rough_total_below(&self.masses, &self.maxima, logit);
        (16 * n_below > n_blocks).then(|| f64::from(mass) * n_blocks as f64 / n_below as f64)
    }

    /// Fills in `maxima` and `max`.
    #[inline(always)]
    pub(crate) fn find_maxima(&mut self, source: &impl Source) -> Result<()> {
        self.reserve(source.n_groups())?;
        (self.max, self.mass) = (read_maxima(source, &mut self.maxima)?, 0.0);
        Ok(())
    }

    /// Fills in everything.
    #[inline(always)]
    pub(crate) fn find_masses(&mut self, source: &impl Source, temperature: f64) -> Result<()> {
        self.reserve(source.n_groups())?;
        let pass = |groups: Groups| self.sum_roughly(groups, temperature);
        self.max = Groups::read(source, pass).checked_max(source)?;
        self.rescale();
        self.refine(&mut Blocks::of(source), temperature);
        Ok(())
    }

    hot!(
        "sum",
        fn sum_roughly(&mut self, mut groups: Groups, temperature: f64) -> Findings {
            self.methods.clear();
            let (mut sweeper, mut findings) = (Sweeper::default(), Findings::default());
            let (mut exp, mut forecast) = (None, Forecast::new(self.maxima.len()));
            let mut later = Later::after_masses();
            for (index, (maxima, masses)) in
                self.maxima.iter_mut().zip(&mut self.masses).enumerate()
            {
                later.fetch_some();
                simd::prefetch(&self.errors[index][0]);
                let group = groups.get(index);
                let exp = exp.get_or_insert_with(|| {
                    let first_logits = group[0][..LANES].iter().copied();
                    RoughExp::new(first_logits.fold(MASKED, f32::max), temperature)
                });
                let grade = forecast.grade;
                let mut swept = sweeper.masses(&group, exp, grade, maxima, masses);
                if !exp.reaches(swept.max) {
                    *exp = RoughExp::new(swept.max, temperature);
                    forecast.seen = 0.0;
                    swept = sweeper.masses(&group, exp, grade, maxima, masses);
                }
                findings.add(swept);
                self.methods.push((*exp, grade));
                forecast.update(masses);
            }
            findings
        }
    );

    hot!(
        "mass",
        /// Puts every group's masses in one unit, and bounds their errors.
        fn rescale(&mut self) {
            let mut groups = self
                .masses
                .iter_mut()
                .zip(&self.maxima)
                .zip(&mut self.errors);
            for run in self.methods.chunk_by(|a, b| a.0 == b.0) {
                let grades = run.iter().map(|method| method.1);
                simd::rescale(run[0].0.unit(self.max), grades.zip(&mut groups));
            }
        }
    );

    hot!(
        "mass",
        fn refine(&mut self, row: &mut Blocks, temperature: f64) {
            let least_mass = simd::total(&self.masses) as f32 * (1.0 - Grade::Linear.error());
            let budget = ERROR_BUDGET * least_mass;
            // An equal share for each block always fits. Most need less, so look for a larger limit.
            let mut fitting = budget / (self.errors.len() * LANES) as f32;
            let mut too_large = budget;
            for _ in 0..6 {
                let limit = (fitting * too_large).sqrt();
                if simd::rough_total_below(&self.errors, &self.errors, limit) <= budget {
                    fitting = limit;
                } else {
                    too_large = limit;
                }
            }
            for first in (0..self.errors.len()).step_by(BLOCK / LANES) {
                let errors = &self.errors[first..self.errors.len().min(first + BLOCK / LANES)];
                let blocks = set_bits(simd::lanes_at_least(errors, fitting));
                self.sum_precisely(row, temperature, blocks.map(|i| first * LANES + i));
            }
            self.mass = simd::total(&self.masses);
        }
    );

    #[inline(always)]
    fn sum_precisely(
        &mut self,
        row: &mut Blocks,
        temperature: f64,
        blocks: impl Iterator<Item = usize>,
    ) {
        let exp = PreciseExp::new(self.max, temperature);
        for index in blocks {
            self.masses.as_flattened_mut()[index] = simd::block_mass(row.get(index), &exp);
            self.errors.as_flattened_mut()[index] = 0.0;
        }
    }
}

/// Finds each block's maximum, and gives the row's.
#[inline(always)]
pub(crate) fn read_maxima(source: &impl Source, maxima: &mut [Lanes]) -> Result<f32> {
    Groups::read(source, |groups| sweep_maxima(groups, maxima)).checked_max(source)
}

hot!(
    "pass",
    fn sweep_maxima(mut groups: Groups, maxima: &mut [Lanes]) -> Findings {
        let (mut by_lane, mut findings) = (Aligned::default(), Findings::default());
        let mut later = Later::after_maxima();
        for (index, maxima) in maxima.iter_mut().enumerate() {
            later.fetch_some();
            findings.add(simd::group_maxima(
                &groups.get(index),
                &mut by_lane.0,
                maxima,
            ));
        }
        findings
    }
);

/// Picks the next group's grade on the guess that it resembles the last.
struct Forecast {
    grade: Grade,
    /// The mass so far, which the total cannot be less than.
    seen: f32,
    /// The share of `seen` that one block's error can be expected to get away with.
    allowance: f32,
}

impl Forecast {
    fn new(n_groups: usize) -> Self {
        Self {
            grade: Grade::Quartic,
            seen: 0.0,
            allowance: 2.5 * ERROR_BUDGET / (n_groups * LANES) as f32,
        }
    }

    #[inline(always)]
    fn update(&mut self, masses: &Lanes) {
        let unit = self.grade.leading_coefficient();
        let allowed = self.seen * self.allowance / unit;
        let limits = [Grade::Linear, Grade::Quadratic, Grade::Cubic]
            .map(|grade| allowed * grade.error().recip());
        let (sum, redone) = simd::sum_and_counts_above(masses, limits);
        self.seen += sum * unit;
        // One grade less saves about as much as three blocks take to sum again. Cubic gets more
        // credit, because until the best token is seen every row looks flat.
        self.grade = match redone {
            [linear, quadratic @ 0..=3, _] if linear <= quadratic + 3 => Grade::Linear,
            [_, 0..=3, _] => Grade::Quadratic,
            [_, _, 0..=12] => Grade::Cubic,
            _ => Grade::Quartic,
        };
    }
}

/// The groups' findings together.
struct Findings {
    max: f32,
    may_hold_nan: bool,
}

impl Default for Findings {
    fn default() -> Self {
        Self {
            max: MASKED,
            may_hold_nan: false,
        }
    }
}

impl Findings {
    fn add(&mut self, swept: Swept) {
        self.max = self.max.max(swept.max);
        self.may_hold_nan |= swept.may_hold_nan;
    }

    #[inline(always)]
    fn checked_max(&self, source: &dyn Source) -> Result<f32> {
        if self.may_hold_nan || !self.max.is_finite() {
            self.find_fault(source)?;
        }
        // Levels may disagree on which zero is the larger.
        Ok(self.max + 0.0)
    }

    #[cold]
    fn find_fault(&self, source: &dyn Source) -> Result<()> {
        if source.len() == 0 {
            return Err(Error::new(ErrorKind::InvalidLogits, "the row is empty"));
        }
        if self.may_hold_nan || self.max == f32::INFINITY {
            (0..source.len()).try_for_each(|index| check_logit(index, source.logit(index)))?;
        }
        if self.max == MASKED {
            return Err(failure!(
                AllMasked,
                "all {} tokens of the row are masked (-inf)",
                source.len()
            ));
        }
        Ok(())
    }
}

pub(crate) fn check_logit(index: usize, logit: f32) -> Result<()> {
    if logit < f32::INFINITY {
        return Ok(());
    }
    let name = if logit.is_nan() { "NaN" } else { "+inf" };
    Err(failure!(
        InvalidLogits,
        "the logit at index {index} is {name}"
    ))
}

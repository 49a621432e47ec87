//! Passes over weights of any length.

use super::level::dispatch;

/// The largest bit pattern, with -0 read as 0. It is the largest value's, unless a value is
/// negative or NaN: those lie above +inf's.
pub(crate) fn largest_bits(values: &[f32]) -> u32 {
    dispatch!(_simd => {
        // Main memory serves four streams faster than one.
        let (len, bits) = (values.len() / 4, |value: f32| (value + 0.0).to_bits());
        let quarters = [0, 1, 2, 3].map(|index| &values[index * len..][..len]);
        let mut largest = 0;
        for index in 0..len {
            for quarter in quarters {
                largest = bits(quarter[index]).max(largest);
            }
        }
        for &value in values[4 * len..].iter().take(3) {
            largest = bits(value).max(largest);
        }
        largest
    })
}

/// The same without signs, so that only NaN lies above +inf.
pub(crate) fn largest_magnitude_bits(values: &[f32]) -> u32 {
    dispatch!(_simd => {
        let mut largest = 0;
        for value in values {
            largest = value.abs().to_bits().max(largest);
        }
        largest
    })
}

/// The sum in f64.
pub(crate) fn precise_sum(values: &[f32]) -> f64 {
    let (whole, rest) = values.as_chunks();
    let start = if whole.is_empty() {
        0.0
    } else {
        super::total(whole)
    };
    rest.iter()
        .fold(start, |sum, &value| sum + f64::from(value))
}

/// The largest value, -inf if there is none, or NaN if any is.
pub(crate) fn max_or_nan(values: &[f32]) -> f32 {
    // Flipping a negative float's other bits orders floats as integers, and undoes itself.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    if largest_magnitude_bits(values) > f32::INFINITY.to_bits() {
        return f32::NAN;
    }
    let largest = dispatch!(_simd => {
        let mut largest = flip(f32::NEG_INFINITY.to_bits() as i32);
        for value in values {
            largest = flip(value.to_bits() as i32).max(largest);
        }
        largest
    });
    f32::from_bits(flip(largest) as u32)
}

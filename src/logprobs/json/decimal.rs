//! The shortest digits of an f32 that has a logprob's usual size, with no call and almost no table.
//!
//! Such a number is a fraction over a small power of two, so 64 bits hold its decimals exactly.

use std::hint::select_unpredictable;

/// The digits on each side of the point.
pub(super) struct Decimal {
    pub(super) whole: u8,
    pub(super) fraction: [u8; 16],
    /// How many of `fraction` to write: at least 1.
    pub(super) n_decimals: usize,
}

const POWERS_OF_TEN: [u64; 16] = {
    let mut powers = [1; 16];
    let mut exponent = 1;
    while exponent < 16 {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

impl Decimal {
    /// For a magnitude from 2^-19 to under 256. The sign is ignored.
    #[inline(always)]
    pub(super) fn new(value: f32) -> Option<Self> {
        // The magnitude is `significand` / `one`, and its neighbours are 1 / `one` away.
        let n_bits = 150_u32.wrapping_sub(value.abs().to_bits() >> 23);
        let stored = u64::from(value.to_bits()) % (1 << 23);
        // A power of two has a nearer neighbour below.
        if !(16..=42).contains(&n_bits) || stored == 0 {
            return None;
        }
        let (significand, one) = (stored | 1 << 23, 1_u64 << n_bits);
        // With so many decimals at most one number reads back as the value, and with one more the
        // nearest always does. 1233 / 4096 is log10(2).
        let n_coarse = n_bits as usize * 1233 / 4096;
        let scale = POWERS_OF_TEN[n_coarse];
        let scaled = significand % one * scale;
        let rest = scaled % one;
        let (rounds_down, rounds_up) = (2 * rest < scale, 2 * (one - rest) < scale);
        let (is_coarse, coarse) = (
            rounds_down | rounds_up,
            (scaled >> n_bits) + u64::from(rounds_up),
        );
        // Of the two ties, 2.5 and 7.5, the first must round down to be even.
        let nearest = (10 * rest + one / 2 - u64::from(rest == one / 4)) >> n_bits;
        let decimals = 10 * coarse + select_unpredictable(is_coarse, 0, nearest);

        // The next text waits for the length, so that does not wait for the digits.
        let n_zeros = |unit| usize::from(is_coarse & coarse.is_multiple_of(unit));
        let mut n_decimals = n_coarse + 1 - n_zeros(1) - n_zeros(10);
        if decimals.is_multiple_of(1000) {
            n_decimals = n_without_zeros(decimals, n_coarse + 1);
        }
        let (first, second) = match n_coarse {
            ..8 => (digits_of(decimals) >> (8 * (7 - n_coarse)), 0),
            _ => {
                let sixteen = decimals * POWERS_OF_TEN[15 - n_coarse];
                (
                    digits_of(sixteen / 100_000_000),
                    digits_of(sixteen % 100_000_000),
                )
            }
        };
        let text = |digits: u64| (digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes();
        Some(Self {
            whole: (significand >> n_bits) as u8,
            fraction: bytemuck::cast([text(first), text(second)]),
            n_decimals,
        })
    }
}

/// How many of its `n_digits` are left without the zeros at the end: at least 1.
#[cold]
fn n_without_zeros(number: u64, n_digits: usize) -> usize {
    let units = POWERS_OF_TEN[1..n_digits].iter();
    n_digits
        - units
            .take_while(|&&unit| number.is_multiple_of(unit))
            .count()
}

/// Eight digits, with the first in the lowest byte.
#[inline(always)]
fn digits_of(number: u64) -> u64 {
    // Each pair of digits is the number's start up to it, less 100 times the start before.
    let start = |unit: u32| u64::from(number as u32 / unit);
    let starts = start(1_000_000) + (start(10_000) << 16) + (start(100) << 32);
    let starts = starts.wrapping_add(number << 48);
    let pairs = starts.wrapping_sub(starts.wrapping_mul(100 << 16));
    // Below 100, multiplying by 103 / 1024 divides by 10.
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    (pairs << 8) - tens * ((10 << 8) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a step of 1 this checks every value, in under a minute.
    const STEP: usize = 257;

    #[test]
    fn the_digits_are_those_of_the_general_method() {
        let (first, end) = (2_f32.powi(-19).to_bits(), 256_f32.to_bits());
        // Ties and whole numbers have few bits set.
        let round = (first..end).step_by(1 << 10);
        for bits in (first..end).step_by(STEP).chain(round) {
            let value = f32::from_bits(bits);
            let Some(decimal) = Decimal::new(value) else {
                assert_eq!(bits % (1 << 23), 0, "{value} was left out");
                continue;
            };
            let fraction = str::from_utf8(&decimal.fraction[..decimal.n_decimals]).unwrap();
            let text = format!("{}.{fraction}", decimal.whole);
            assert_eq!(text, zmij::Buffer::new().format(value));
        }
        for bits in [0, 1, first - 1, end + 1, f32::MAX.to_bits()] {
            assert!(Decimal::new(f32::from_bits(bits)).is_none());
        }
    }
}

//! Made-up rows of every awkward kind. They use no libm, so they are the same on every platform.

use rand::prelude::*;

pub const MASKED: f32 = f32::NEG_INFINITY;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A bell-shaped tail under a few likely tokens, as a model gives.
    Natural,
    /// One token has nearly all the mass.
    Peaked,
    Flat,
    Equal,
    /// Few distinct values, both zeros among them.
    Tied,
    Ascending,
    Descending,
    MostlyMasked,
    /// Rises faster than any exponential can follow.
    Steep,
    /// Values from all over f32's range.
    Extreme,
}

pub const KINDS: [Kind; 10] = {
    use Kind::*;
    [
        Natural,
        Peaked,
        Flat,
        Equal,
        Tied,
        Ascending,
        Descending,
        MostlyMasked,
        Steep,
        Extreme,
    ]
};

/// A row with at least one unmasked token.
pub fn make_row(kind: Kind, len: usize, seed: u64) -> Vec<f32> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let level = rng.random_range(-20.0..20.0);
    let mut row: Vec<f32> = (0..len)
        .map(|index| match kind {
            Kind::Flat => level + rng.random::<f32>(),
            Kind::Equal => level,
            Kind::Tied => *[-2.0, -0.0, 0.0, 1.5, MASKED].choose(rng).unwrap(),
            Kind::MostlyMasked if rng.random_ratio(49, 50) => MASKED,
            Kind::Steep => index as f32 * 0.37,
            Kind::Extreme => *[f32::MAX, f32::MIN, 1e30, -1e30, 1e-42, 88.0]
                .choose(rng)
                .unwrap(),
            _ => level + (0..4).map(|_| rng.random_range(-2.5..2.5)).sum::<f32>(),
        })
        .collect();
    let (n_raised, height) = match kind {
        Kind::Natural | Kind::Ascending | Kind::Descending => (12, 8.0..16.0),
        Kind::Peaked => (1, 15.0..60.0),
        Kind::Tied | Kind::MostlyMasked => (1, -1.0..0.0),
        _ => (0, 0.0..1.0),
    };
    for _ in 0..n_raised {
        row[rng.random_range(0..len)] = level + rng.random_range(height.clone());
    }
    match kind {
        Kind::Ascending => row.sort_by(f32::total_cmp),
        Kind::Descending => row.sort_by(|a, b| b.total_cmp(a)),
        _ => {}
    }
    row
}

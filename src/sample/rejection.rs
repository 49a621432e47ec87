//! Verifies a token that a draft model drew, by rejection sampling (Leviathan et al., arXiv
//! 2211.17192). The result has the kept tokens' distribution, whatever the draft's was.

use super::draw::draw;
use super::kept::Kept;
use super::list;
use super::random::Purpose;
use crate::error::ensure;
use crate::probs::order::Key;
use crate::simd::MASKED;
use crate::summary::Proof;
use crate::token::index_of;
use crate::{Result, TokenId, TokenLogprob};

/// Draws from the residual that are tried before every token is listed.
const N_TRIES: u8 = 8;

pub(crate) fn check_proposal(
    token: TokenId,
    drawn_from: &[TokenLogprob],
    n_vocab: usize,
) -> Result<()> {
    for &TokenLogprob { id, logprob } in drawn_from {
        index_of(id, n_vocab)?;
        ensure!(
            logprob < f32::INFINITY,
            "token {id} has a logprob of {logprob}"
        );
    }
    ensure!(
        drawn_from
            .iter()
            .any(|own| own.id == token && own.logprob > MASKED),
        "the draft's token {token} is not among those that it was drawn from"
    );
    Ok(())
}

#[inline(never)]
pub(super) fn verify(
    kept: &mut Kept,
    token: TokenId,
    drawn_from: &[TokenLogprob],
    uniform: &dyn Fn(Purpose) -> f64,
) -> Proof<Key> {
    kept.prove_no_tail()?;
    let weight = |logit: f32, max: f32, temperature: f64| {
        libm::exp((f64::from(logit) - f64::from(max)) / temperature)
    };
    let draft_max = drawn_from
        .iter()
        .fold(MASKED, |max, own| max.max(own.logprob));
    let draft_weight = |own: &TokenLogprob| weight(own.logprob, draft_max, 1.0);
    let draft_mass: f64 = drawn_from.iter().map(draft_weight).sum();
    let (mass, max, temperature) = (kept.mass()?, kept.max()?, kept.temperature());
    let p = |key: Key| weight(key.logit(), max, temperature) / mass;
    let q = |key: Key| {
        let alike = drawn_from
            .iter()
            .filter(|own| own.id as usize == key.index());
        alike.map(draft_weight).sum::<f64>() / draft_mass
    };

    let drafted = kept.key_of(token as usize)?;
    if uniform(Purpose::Accept(0)) * q(drafted) < p(drafted) {
        return Ok(drafted);
    }
    // The residual is max(0, p - q). A draw from p that stays with chance 1 - q / p is one from it.
    for round in 1..=N_TRIES {
        let key = draw(kept, uniform(Purpose::Draw(round)))?;
        if uniform(Purpose::Accept(round)) * p(key) >= q(key) {
            return Ok(key);
        }
    }
    kept.list_all()?;
    let mass = kept.mass()?;
    list::sort_by_index(kept.items);
    for own in drawn_from {
        if let Ok(place) = kept
            .items
            .binary_search_by_key(&(own.id as usize), |item| item.key.index())
        {
            let left = f64::from(kept.items[place].weight) - draft_weight(own) / draft_mass * mass;
            kept.items[place].weight = left.max(0.0) as f32;
        }
    }
    let drawn = list::walk(
        kept.items,
        uniform(Purpose::Draw(0)) * list::mass(kept.items),
    );
    // Only rounding leaves no residual, and then p and q are the same.
    drawn.or_else(|_| Ok(kept.best(1)?[0].key))
}

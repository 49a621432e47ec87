//! The fixed strategies, by scanning the whole text.

use logitkit::{DraftParams, DraftStrategy, MEDIA_TOKEN, TokenId};

#[derive(Debug, Default, PartialEq)]
pub struct Expected {
    pub tokens: Vec<TokenId>,
    pub match_position: usize,
    pub match_len: usize,
    pub confidence: f32,
}

/// `n_prompt` tokens of `text` are prompt.
pub fn draft(params: &DraftParams, text: &[TokenId], n_prompt: usize) -> Expected {
    let found = match params.strategy {
        DraftStrategy::Lookup => lookup(params, text, text),
        DraftStrategy::PromptLookup => lookup(params, text, &text[..n_prompt]),
        DraftStrategy::Weighted => weighted(params, text),
        DraftStrategy::Fuzzy => fuzzy(params, text),
        DraftStrategy::Hybrid => lookup(params, text, text).or_else(|| fuzzy(params, text)),
        other => panic!("{other:?} has no fixed rule"),
    };
    found.unwrap_or_default()
}

fn distance(a: &[TokenId], b: &[TokenId]) -> usize {
    let differ = |&(a, b): &(&TokenId, &TokenId)| a != b || *a == MEDIA_TOKEN;
    a.iter().zip(b).filter(differ).count()
}

/// The longest suffix's length, and where a token follows it in `source`, the latest first.
fn longest(
    params: &DraftParams,
    text: &[TokenId],
    source: &[TokenId],
) -> Option<(usize, Vec<usize>)> {
    (params.min_n..=params.max_n.min(text.len()))
        .rev()
        .find_map(|n| {
            let matches =
                |&end: &usize| distance(&source[end - n..end], &text[text.len() - n..]) == 0;
            let ends: Vec<usize> = (n..source.len()).rev().filter(matches).collect();
            (!ends.is_empty()).then_some((n, ends))
        })
}

fn result(
    params: &DraftParams,
    tokens: &[TokenId],
    end: usize,
    n: usize,
    confidence: f32,
) -> Option<Expected> {
    let is_allowed = |id: &TokenId| *id != MEDIA_TOKEN && !params.excluded.contains(id);
    let tokens: Vec<_> = tokens
        .iter()
        .copied()
        .take(params.max_draft)
        .take_while(is_allowed)
        .collect();
    (!tokens.is_empty()).then_some(Expected {
        tokens,
        match_position: end - n,
        match_len: n,
        confidence,
    })
}

fn lookup(params: &DraftParams, text: &[TokenId], source: &[TokenId]) -> Option<Expected> {
    let (n, ends) = longest(params, text, source)?;
    let end = if params.earliest {
        ends[ends.len() - 1]
    } else {
        ends[0]
    };
    result(
        params,
        &source[end..],
        end,
        n,
        n as f32 / params.max_n as f32,
    )
}

fn fuzzy(params: &DraftParams, text: &[TokenId]) -> Option<Expected> {
    let n = params.max_n;
    let suffix = &text[text.len().checked_sub(n)?..];
    let all = (n..text.len())
        .rev()
        .map(|end| (distance(&text[end - n..end], suffix), end));
    let (least, end) = all
        .min_by_key(|found| found.0)
        .filter(|found| found.0 <= params.max_distance)?;
    let score = 1.0 - least as f32 / (params.max_distance + 1) as f32;
    result(params, &text[end..], end, n, score)
}

fn weighted(params: &DraftParams, text: &[TokenId]) -> Option<Expected> {
    let (n, ends) = longest(params, text, text)?;
    let weights = std::iter::successors(Some(1.0), |weight| Some(weight * f64::from(params.decay)));
    let mut voters: Vec<(usize, f64)> = ends.into_iter().zip(weights).collect();
    let total: f64 = voters.iter().map(|voter| voter.1).sum();
    let (mut tokens, mut first) = (Vec::new(), None);
    loop {
        let depth = tokens.len();
        let vote = |end: usize| {
            text.get(end + depth)
                .copied()
                .filter(|&id| id != MEDIA_TOKEN)
        };
        let support = |id| -> f64 {
            voters
                .iter()
                .filter(|voter| vote(voter.0) == Some(id))
                .map(|voter| voter.1)
                .sum()
        };
        // Of equals this keeps the last, which is the latest.
        let votes = voters
            .iter()
            .rev()
            .filter_map(|&(end, _)| Some((vote(end)?, end)));
        let Some((winner, end)) = votes.max_by(|a, b| support(a.0).total_cmp(&support(b.0))) else {
            let (end, confidence) = first?;
            return result(params, &tokens, end, n, confidence);
        };
        first.get_or_insert((end, (support(winner) / total) as f32));
        voters.retain(|voter| vote(voter.0) == Some(winner));
        tokens.push(winner);
    }
}

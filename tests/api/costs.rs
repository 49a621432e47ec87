//! Two settings at their limits cost their sum, and not their product. Each case here takes
//! milliseconds, and its product far longer than the bound.

use std::time::{Duration, Instant};

use logitkit::{
    JsonShape, Logprobs, MAX_BAD_WORD_TOKENS, MAX_STRING_BYTES, MAX_STRINGS, Sampler, TokenKind,
    Vocab,
};

use crate::support::sampling::{params, sampler, text_vocab};

#[track_caller]
fn assert_quick(n_times: usize, mut work: impl FnMut()) {
    let start = Instant::now();
    for n_done in 1..=n_times {
        work();
        let time = start.elapsed();
        assert!(time < Duration::from_secs(5), "{n_done} took {time:?}");
    }
}

/// As many and as long as may be. A run of "a" matches all of each but a few bytes.
fn nearly_runs(spell: fn(&str, usize) -> String) -> Vec<String> {
    let run = "a".repeat(MAX_STRING_BYTES - 4);
    (0..MAX_STRINGS).map(|i| spell(&run, i)).collect()
}

fn assert_samples_quickly(mut sampler: Sampler, n_times: usize) {
    let row = [0.0, -1e30];
    assert_quick(n_times, || {
        assert_eq!(sampler.sample(&row, None, None), Ok(0))
    });
}

#[test]
fn breakers_times_the_context() {
    let params = params(|p| {
        (p.dry_multiplier, p.dry_base) = (1.0, 1.0);
        p.dry_breakers = nearly_runs(|run, i| format!("{i:04}{run}"));
    });
    let mut sampler = Sampler::new(&text_vocab(["aaaa", "b"]), params).unwrap();
    sampler.add_prompt(&[0; 1000]).unwrap();
    assert_samples_quickly(sampler, 1000);
}

#[test]
fn breakers_times_the_tokens_to_penalise() {
    let vocab = text_vocab((0..5000).map(|id| format!("{id:a>100}")));
    let params = params(|p| {
        (p.dry_multiplier, p.dry_allowed_length) = (1.0, 0);
        p.dry_breakers = (0..MAX_STRINGS).map(|i| format!("aaaa{i}b")).collect();
    });
    let mut sampler = Sampler::new(&vocab, params).unwrap();
    sampler.add_prompt(&Vec::from_iter(0..5000)).unwrap();
    assert_quick(30, || _ = sampler.sample(&[0.0; 5000], None, None).unwrap());
}

#[test]
fn stop_strings_times_the_text() {
    let params = params(|p| p.stop_strings = nearly_runs(|run, i| format!("{run}{i:04}")));
    let vocab = text_vocab(["a".repeat(10_000), "b".into()]);
    assert_samples_quickly(Sampler::new(&vocab, params).unwrap(), 1000);
}

#[test]
fn bad_words_times_their_length() {
    let mut sampler = sampler(2, |p| {
        let mut word = [0; MAX_BAD_WORD_TOKENS];
        word[MAX_BAD_WORD_TOKENS - 1] = 1;
        for _ in 0..8192 {
            p.bad_words.add_tokens(&word).unwrap();
        }
    });
    (0..MAX_BAD_WORD_TOKENS).for_each(|_| sampler.accept(0, None).unwrap());
    assert_samples_quickly(sampler, 20_000);
}

#[test]
fn lists_of_ids_times_the_output() {
    let vocab = Vocab::new([("a", TokenKind::Special), ("b", TokenKind::Text)]).unwrap();
    let params = params(|p| {
        let many = vec![1; 1 << 21];
        (p.stop_ids, p.shown_special, p.logprob_ids) = (many.clone(), many.clone(), many);
        (p.skip_special, p.min_tokens) = (true, usize::MAX);
    });
    let (mut sampler, mut logprobs) = (Sampler::new(&vocab, params).unwrap(), Logprobs::new());
    assert_quick(30_000, || {
        assert_eq!(sampler.sample(&[0.0; 2], None, Some(&mut logprobs)), Ok(0))
    });
}

/// As a C host does, which first asks for the size.
#[test]
fn deltas_written_twice_times_the_text_before_them() {
    let (vocab, mut logprobs) = (text_vocab(["a".repeat(200)]), Logprobs::new());
    assert_quick(20_000, || {
        logprobs.append_empty(0, None).unwrap();
        let write = || logprobs.to_json(logprobs.len() - 1.., Some(&vocab), JsonShape::Completions);
        assert_eq!(write().unwrap(), write().unwrap());
    });
}

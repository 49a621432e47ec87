//! Text, and why a reply ends.

use logitkit::{ErrorKind, Finish, Logprobs, OutputKind, Sampler, SamplerParams, TokenKind, Vocab};
use proptest::prelude::*;

use crate::support::rows::MASKED;
use crate::support::sampling::{params, text_vocab};
use crate::support::{assert_fails, seeded};

const A: i32 = 0;
const BX: i32 = 1;
const YC: i32 = 2;
const SPECIAL: i32 = 3;
const EOS: i32 = 4;

fn sampler(set: impl FnOnce(&mut SamplerParams)) -> Sampler {
    use TokenKind::*;
    let tokens = [
        ("a", Text),
        ("bX", Text),
        ("Yc", Text),
        ("<s>", Special),
        ("</s>", Eos),
    ];
    Sampler::new(&Vocab::new(tokens).unwrap(), params(set)).unwrap()
}

/// Samples the tokens until the reply ends. Gives its text, its end, and how many were recorded.
fn reply(tokens: &[i32], set: impl FnOnce(&mut SamplerParams)) -> (String, Option<Finish>, usize) {
    let (mut sampler, mut logprobs) = (sampler(set), Logprobs::new());
    sampler.add_prompt(&[BX]).unwrap();
    for &token in tokens {
        if sampler.finish().is_none() {
            let row = [0, 1, 2, 3, 4].map(|id| if id == token { 0.0 } else { MASKED });
            sampler.sample(&row, None, Some(&mut logprobs)).unwrap();
        }
    }
    assert_eq!(logprobs.arrays().tokens, sampler.output());
    (sampler.take_text().into(), sampler.finish(), logprobs.len())
}

#[test]
fn a_stop_string_across_tokens_trims_the_text_but_no_entry() {
    let stop = |keep| {
        move |p: &mut SamplerParams| {
            (p.stop_strings, p.keep_stop_text) = (vec!["zz".into(), "XY".into()], keep)
        }
    };
    assert_eq!(
        reply(&[A, BX, YC, A], stop(false)),
        ("ab".into(), Some(Finish::StopString(1)), 3)
    );
    assert_eq!(
        reply(&[A, BX, YC, A], stop(true)),
        ("abXY".into(), Some(Finish::StopString(1)), 3)
    );
    // The prompt ends in "X", but is no part of the text.
    assert_eq!(reply(&[YC], stop(false)), ("Yc".into(), None, 1));
}

#[test]
fn each_stop_has_its_own_reason() {
    assert_eq!(
        reply(&[A, EOS, A], |_| ()),
        ("a".into(), Some(Finish::Eos), 2)
    );
    assert_eq!(
        reply(&[A, YC, A], |p| p.stop_ids = vec![BX, YC]),
        ("a".into(), Some(Finish::StopId(1)), 2)
    );
    assert_eq!(
        reply(&[A, A, A], |p| p.max_tokens = Some(2)),
        ("aa".into(), Some(Finish::MaxTokens), 2)
    );
    assert_eq!(
        reply(&[A], |p| p.max_tokens = Some(0)),
        (String::new(), Some(Finish::MaxTokens), 0)
    );
    assert_eq!(
        reply(&[A, A, A], |p| p.context_length = Some(3)),
        ("aa".into(), Some(Finish::ContextLength), 2)
    );
}

#[test]
fn a_stop_on_the_last_allowed_token_is_the_reason() {
    assert_eq!(
        reply(&[EOS], |p| p.max_tokens = Some(1)).1,
        Some(Finish::Eos)
    );
    let both = |p: &mut SamplerParams| (p.max_tokens, p.stop_strings) = (Some(1), vec!["X".into()]);
    assert_eq!(
        reply(&[BX], both),
        ("b".into(), Some(Finish::StopString(0)), 1)
    );
}

#[test]
fn special_tokens_are_text_unless_skipped() {
    let tokens = &[SPECIAL, A, EOS, A];
    assert_eq!(reply(tokens, |_| ()).0, "<s>a");
    assert_eq!(reply(tokens, |p| p.skip_special = true).0, "a");
    let showing = |ids: &[_]| {
        reply(tokens, |p| {
            (p.skip_special, p.shown_special) = (true, ids.to_vec())
        })
        .0
    };
    assert_eq!(showing(&[SPECIAL]), "<s>a");
    assert_eq!(showing(&[A, EOS]), "a", "a stop token is still cut");
    assert_eq!(reply(tokens, |p| p.keep_stop_text = true).0, "<s>a</s>");
    assert_eq!(
        reply(tokens, |p| p.ignore_eos = true),
        ("<s>a</s>a".into(), None, 4)
    );
}

#[test]
fn min_tokens_masks_eos_and_stop_ids() {
    let mut sampler = sampler(|p| (p.temperature, p.min_tokens, p.stop_ids) = (0.0, 2, vec![YC]));
    let tokens = [(); 3].map(|()| {
        sampler
            .sample(&[1.0, 0.0, 5.0, 0.0, 9.0], None, None)
            .unwrap()
    });
    assert_eq!(tokens, [A, A, EOS]);
}

#[test]
fn min_tokens_holds_off_stop_strings() {
    let after = |min_tokens, stop: &str, tokens: &[i32]| {
        reply(tokens, |p| {
            (p.min_tokens, p.stop_strings) = (min_tokens, vec![stop.into()])
        })
    };
    let stopped = Some(Finish::StopString(0));
    assert_eq!(after(2, "a", &[A; 5]), ("aa".into(), stopped, 3));
    assert_eq!(after(2, "XY", &[BX, YC, A]), ("bXYca".into(), None, 3));
    assert_eq!(after(2, "XY", &[A, BX, YC]), ("ab".into(), stopped, 3));
    // What can no longer become a stop is not held back.
    assert_eq!(after(2, "bX", &[BX]), ("bX".into(), None, 1));
}

#[test]
fn a_stop_string_may_name_a_hidden_token() {
    let with = |stop: &str, keep, tokens: &[i32]| {
        reply(tokens, |p| {
            (p.skip_special, p.ignore_eos) = (true, true);
            (p.stop_strings, p.keep_stop_text) = (vec![stop.into()], keep);
        })
    };
    let (tokens, stopped) = (&[A, BX, SPECIAL, YC, EOS], Some(Finish::StopString(0)));
    assert_eq!(with("<s>", false, tokens), ("abX".into(), stopped, 3));
    assert_eq!(with("<s>", true, tokens), ("abX".into(), stopped, 3));
    assert_eq!(with("X<s>Y", false, tokens), ("ab".into(), stopped, 4));
    assert_eq!(with("X<s>Y", true, tokens), ("abXY".into(), stopped, 4));
    assert_eq!(with("XY", false, tokens), ("ab".into(), stopped, 4));
    assert_eq!(with("</s>", false, tokens), ("abXYc".into(), stopped, 5));
    for part in ["s", "<s", "s>", ">Y", "X<"] {
        assert_eq!(with(part, false, tokens), ("abXYc".into(), None, 5));
    }
}

#[test]
fn a_hidden_stop_closes_an_open_character() {
    let tokens = [
        (&b"\xe2"[..], TokenKind::Text),
        (b"<s>", TokenKind::Special),
    ];
    let params = params(|p| (p.skip_special, p.stop_strings) = (true, vec!["<s>".into()]));
    let mut sampler = Sampler::new(&Vocab::new(tokens).unwrap(), params).unwrap();
    sampler.accept(0, None).unwrap();
    sampler.accept(1, None).unwrap();
    assert_eq!(sampler.text(), "\u{fffd}");
}

#[test]
fn an_ended_reply_takes_no_more_until_it_is_reset() {
    let mut sampler = sampler(|_| ());
    sampler.accept(EOS, None).unwrap();
    assert_fails(
        sampler.accept(A, None),
        ErrorKind::Finished,
        "the reply has ended (Eos)",
    );
    assert_fails(
        sampler.sample(&[0.0; 5], None, None),
        ErrorKind::Finished,
        "the reply has ended",
    );
    sampler.reset();
    sampler.accept(A, None).unwrap();
    assert_eq!((sampler.text(), sampler.tokens()), ("a", &[A][..]));
}

#[test]
fn each_output_kind_gives_its_own_text() {
    let texts = |kind| {
        let mut sampler = sampler(|p| (p.output_kind, p.stop_strings) = (kind, vec!["XY".into()]));
        [BX, A, BX, EOS].map(|token| {
            sampler.accept(token, None).unwrap();
            sampler.take_text().to_owned()
        })
    };
    assert_eq!(texts(OutputKind::Cumulative), ["b", "bXa", "bXab", "bXabX"]);
    assert_eq!(texts(OutputKind::Delta), ["b", "Xa", "b", "X"]);
    assert_eq!(texts(OutputKind::FinalOnly), ["", "", "", "bXabX"]);
}

#[test]
fn a_delta_waits_for_a_whole_character() {
    let vocab = text_vocab([[0xf0], [0x9f], [0x98], [0x8a]]);
    let params = params(|p| (p.output_kind, p.max_tokens) = (OutputKind::Delta, Some(6)));
    let mut sampler = Sampler::new(&vocab, params).unwrap();
    let deltas = [0, 1, 2, 3, 0, 1].map(|token| {
        sampler.accept(token, None).unwrap();
        sampler.take_text().to_owned()
    });
    assert_eq!(deltas, ["", "", "", "\u{1f60a}", "", "\u{fffd}"]);
}

/// By trying every start and end: the text, the stop's index, and the number of tokens.
fn first_stop(
    tokens: &[(String, bool)],
    stops: &[String],
    min_tokens: usize,
) -> Option<(String, usize, usize)> {
    // A hidden token is one unit, and so is each character of another.
    let mut units: Vec<(&str, bool)> = Vec::new();
    let spell = |units: &[(&str, bool)], with_hidden: bool| -> String {
        let shown = units.iter().filter(|unit| with_hidden || !unit.1);
        shown.map(|unit| unit.0).collect()
    };
    for (n_before, (text, is_hidden)) in tokens.iter().enumerate() {
        let size = if *is_hidden { text.len() } else { 1 };
        for at in (0..text.len()).step_by(size) {
            units.push((&text[at..at + size], *is_hidden));
            let ways = (0..units.len()).flat_map(|start| [(start, true), (start, false)]);
            let found = ways.filter_map(|(start, with_hidden)| {
                let spelled = spell(&units[start..], with_hidden);
                let index = stops.iter().position(|stop| *stop == spelled)?;
                (with_hidden || !is_hidden).then_some((spelled.len(), with_hidden, start, index))
            });
            if let Some((_, _, start, index)) = found.max().filter(|_| n_before >= min_tokens) {
                return Some((spell(&units[..start], false), index, n_before + 1));
            }
        }
    }
    None
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn hidden_tokens_and_min_tokens_stop_where_a_plain_search_does(
        tokens in prop::collection::vec(("[ab]{1,3}", any::<bool>()), 1..12),
        stops in prop::collection::vec("[ab]{2,7}", 1..5),
        min_tokens in 0..6usize,
    ) {
        let kind = |is_hidden| if is_hidden { TokenKind::Special } else { TokenKind::Text };
        let vocab = Vocab::new(tokens.iter().map(|token| (&token.0, kind(token.1)))).unwrap();
        let min_tokens = min_tokens.min(tokens.len());
        let params = params(|p| {
            (p.output_kind, p.max_tokens) = (OutputKind::Delta, Some(tokens.len()));
            (p.skip_special, p.min_tokens, p.stop_strings) = (true, min_tokens, stops.clone());
        });
        let (mut sampler, mut text) = (Sampler::new(&vocab, params).unwrap(), String::new());
        while sampler.finish().is_none() {
            sampler = sampler.clone();
            sampler.accept(sampler.output().len() as i32, None).unwrap();
            text += sampler.take_text();
        }
        let shown = tokens.iter().filter(|token| !token.1).map(|token| &token.0[..]);
        let expected = match first_stop(&tokens, &stops, min_tokens) {
            Some((text, index, len)) => (text, Finish::StopString(index), len),
            None => (shown.collect(), Finish::MaxTokens, tokens.len()),
        };
        prop_assert_eq!((text, sampler.finish().unwrap(), sampler.output().len()), expected);
    }

    #[test]
    fn deltas_add_up_to_the_text_before_the_first_stop(
        tokens in prop::collection::vec(
            prop::collection::vec(proptest::sample::select(&b"aab\xc3\xa9\xe2\x82\xff"[..]), 0..4),
            1..12,
        ),
        stops in prop::collection::vec("[abé\u{fffd}]{1,5}", 0..4),
    ) {
        let whole = String::from_utf8_lossy(&tokens.concat()).into_owned();
        let matches = stops.iter().filter_map(|stop| whole.find(stop).map(|at| (at + stop.len(), at)));
        let first = matches.min();
        let params = params(|p| {
            (p.output_kind, p.max_tokens) = (OutputKind::Delta, Some(tokens.len()));
            p.stop_strings.clone_from(&stops);
        });
        let (mut sampler, mut text) = (Sampler::new(&text_vocab(&tokens), params).unwrap(), String::new());
        while sampler.finish().is_none() {
            sampler.accept(sampler.output().len() as i32, None).unwrap();
            text += sampler.take_text();
        }
        prop_assert_eq!(&text, &whole[..first.map_or(whole.len(), |found| found.1)]);
        prop_assert_eq!(sampler.finish() == Some(Finish::MaxTokens), first.is_none());
    }
}

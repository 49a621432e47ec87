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

proptest! {
    #![proptest_config(seeded(2000))]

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

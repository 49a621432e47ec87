//! The four JSON shapes, read back by an independent parser.

use logitkit::{
    HostPosition, JsonParams, JsonShape, Logprobs, MEDIA_TOKEN, Query, Row, Scale, TokenKind, Vocab,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::buffer::{entry, recorded};
use crate::support::rows::MASKED;
use crate::support::sampling::text_vocab;
use crate::support::{R, assert_invalid, seeded};

const SHAPES: [JsonShape; 4] = [
    JsonShape::Chat,
    JsonShape::Completions,
    JsonShape::Llama,
    JsonShape::LlamaClassic,
];

fn parsed(buffer: &Logprobs, vocab: &Vocab, params: impl Into<JsonParams>) -> Value {
    serde_json::from_str(&buffer.to_json(.., Some(vocab), params).unwrap()).unwrap()
}

fn varied(shape: JsonShape, vary: impl FnOnce(&mut JsonParams)) -> JsonParams {
    let mut params = shape.into();
    vary(&mut params);
    params
}

/// Token 1 chosen at 0, after token 0 as the one alternative at -inf.
fn sample() -> (Logprobs, Vocab) {
    let mut buffer = Logprobs::new();
    buffer
        .append(&HostPosition::new(entry(1, 0.0), &[0], &[MASKED]))
        .unwrap();
    (buffer, text_vocab(["a", "é\n"]))
}

#[test]
fn each_shape_has_its_fields() {
    let (buffer, vocab) = sample();
    let list = json!([{
        "id": 1, "token": "é\n", "bytes": [195, 169, 10], "logprob": 0.0,
        "top_logprobs": [{"id": 0, "token": "a", "bytes": [97], "logprob": -9999.0}],
    }]);
    assert_eq!(parsed(&buffer, &vocab, JsonShape::Llama), list);
    assert_eq!(
        parsed(&buffer, &vocab, JsonShape::Chat),
        json!({"content": list, "refusal": null})
    );
    assert_eq!(
        parsed(&buffer, &vocab, JsonShape::Completions),
        json!({
            "tokens": ["é\n"], "token_logprobs": [0.0], "text_offset": [0],
            "top_logprobs": [{"a": -9999.0, "é\n": 0.0}],
        })
    );
    assert_eq!(
        parsed(&buffer, &vocab, JsonShape::LlamaClassic),
        json!([{"content": "é\n", "probs": [{"tok_str": "a", "prob": 0.0}]}])
    );
}

#[test]
fn shapes_can_be_combined() {
    let (buffer, vocab) = sample();
    let both = json!([{
        "id": 1, "token": "é\n", "bytes": [195, 169, 10], "prob": 1.0,
        "top_probs": [{"id": 0, "token": "a", "bytes": [97], "prob": 0.0}],
        "content": "é\n", "probs": [{"tok_str": "a", "prob": 0.0}],
    }]);
    let mut params = varied(JsonShape::Llama, |o| {
        (o.probs, o.with_classic) = (true, true)
    });
    assert_eq!(parsed(&buffer, &vocab, params), both);
    (params.shape, params.with_content) = (JsonShape::Completions, true);
    let completions = parsed(&buffer, &vocab, params);
    assert_eq!(
        (&completions["content"], &completions["token_logprobs"]),
        (&both, &json!([0.0]))
    );
}

#[test]
fn masked_alternatives_leave_one_entry() {
    let buffer = recorded(&[0.0, MASKED, MASKED], &[0], 3);
    let chat = parsed(&buffer, &text_vocab(["a", "b", "c"]), JsonShape::Chat);
    assert_eq!(
        chat["content"][0]["top_logprobs"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn no_alternatives_is_an_empty_list() {
    let (buffer, vocab) = (recorded(&R, &[0, 1], 0), text_vocab(["a", "b", "c", "d"]));
    let chat = parsed(&buffer, &vocab, JsonShape::Chat);
    assert_eq!(chat["content"][1]["top_logprobs"], json!([]));
    let completions = parsed(&buffer, &vocab, JsonShape::Completions);
    assert_eq!(
        completions["top_logprobs"][1],
        json!({"b": completions["token_logprobs"][1]})
    );
}

#[test]
fn parts_of_a_character_keep_their_own_bytes() {
    let vocab = text_vocab([[0xf0], [0x9f], [0x98], [0x8a]]);
    let buffer = recorded(&R, &[0, 1, 2, 3, 0], 0);
    let chat = parsed(&buffer, &vocab, JsonShape::Chat);
    let bytes = (0..4).map(|i| chat["content"][i]["bytes"][0].as_u64().unwrap() as u8);
    assert_eq!(String::from_utf8(bytes.collect()).unwrap(), "\u{1f60a}");
    assert_eq!(chat["content"][0]["token"], "\u{fffd}");
    let completions = parsed(&buffer, &vocab, JsonShape::Completions);
    assert_eq!(completions["tokens"][1], r"bytes:\x9f");
    assert_eq!(completions["text_offset"], json!([0, 0, 0, 0, 1]));
    assert_eq!(
        parsed(&buffer, &vocab, JsonShape::LlamaClassic)[0]["content"],
        r"byte: \xf0"
    );
}

#[test]
fn different_bytes_are_different_keys() {
    let vocab = text_vocab([&b"\xe2"[..], b"\xe3", br"bytes:\xe2", "\u{fffd}".as_bytes()]);
    let completions = parsed(&recorded(&R, &[0], 4), &vocab, JsonShape::Completions);
    let map = completions["top_logprobs"][0].as_object().unwrap();
    assert!(map.len() == 4 && map.contains_key(r"bytes:\xe2") && map.contains_key(r"bytes:\xe3"));
}

#[test]
fn equal_keys_keep_the_higher_value() {
    let mut buffer = Logprobs::new();
    let position = HostPosition::new(entry(3, -4.0), &[0, 1, 2], &[-2.0, -3.0, -1.0]);
    buffer.append(&position).unwrap();
    let text = buffer.to_json(
        ..,
        Some(&text_vocab(["a", "b", "a", "b"])),
        JsonShape::Completions,
    );
    assert!(
        text.unwrap()
            .contains(r#""top_logprobs":[{"a":-1.0,"b":-3.0}]"#)
    );
}

#[test]
fn an_echoed_prompt_starts_with_null() {
    let vocab = text_vocab(["ab", "é", "c", "d"]);
    let mut buffer = Logprobs::new();
    let (rows, query) = ([Row::from(&R); 3], Query::top(1));
    buffer
        .record_prompt(&&rows[..], &[0, 1, 2], &query, None)
        .unwrap();
    buffer.record(&rows[2], &[0], &query, None).unwrap();
    let completions = parsed(&buffer, &vocab, JsonShape::Completions);
    assert_eq!(completions["tokens"], json!(["ab", "é", "c", "ab"]));
    assert_eq!(completions["text_offset"], json!([0, 2, 3, 4]));
    assert!(completions["token_logprobs"][0].is_null() && completions["top_logprobs"][0].is_null());
    // Harnesses call a token greedy when these are equal.
    assert_eq!(
        completions["token_logprobs"][3],
        completions["top_logprobs"][3]["ab"]
    );
}

#[test]
fn only_the_chat_shape_omits_eos() {
    use TokenKind::*;
    let vocab = Vocab::new([("a", Text), ("<s>", Special), ("</s>", Eos), ("b", Text)]).unwrap();
    let mut buffer = recorded(&R, &[1, 0, 2], 4);
    let chat = parsed(&buffer, &vocab, JsonShape::Chat);
    assert_eq!(chat["content"].as_array().unwrap().len(), 2);
    assert_eq!(chat["content"][1]["top_logprobs"][2]["token"], "</s>");
    assert_eq!(
        parsed(&buffer, &vocab, JsonShape::Llama)[2]["token"],
        "</s>"
    );
    let kept = parsed(
        &buffer,
        &vocab,
        varied(JsonShape::Chat, |o| o.keep_eos = true),
    );
    assert_eq!(kept["content"][2]["token"], "</s>");

    buffer.append_empty(MEDIA_TOKEN, None).unwrap();
    let offsets = |skip_special| {
        let vary = |o: &mut JsonParams| (o.skip_special, o.text_offset) = (skip_special, 10);
        parsed(&buffer, &vocab, varied(JsonShape::Completions, vary))["text_offset"].clone()
    };
    assert_eq!(offsets(false), json!([10, 13, 14, 18]));
    assert_eq!(offsets(true), json!([10, 10, 11, 11]));
}

#[test]
fn offsets_follow_a_change_of_text() {
    let (short, long) = (text_vocab(["a"; 4]), text_vocab(["aaa", "aaaaa", "", ""]));
    let mut buffer = recorded(&R, &[0, 0, 0], 0);
    let offset = |buffer: &Logprobs, vocab, position| {
        let text = buffer
            .to_json(position..=position, Some(vocab), JsonShape::Completions)
            .unwrap();
        serde_json::from_str::<Value>(&text).unwrap()["text_offset"][0].clone()
    };
    assert_eq!(offset(&buffer, &short, 0), 0);
    assert_eq!(offset(&buffer, &long, 1), 3);
    buffer.truncate(1);
    buffer.extend(&recorded(&R, &[1, 1], 0), ..).unwrap();
    assert_eq!(offset(&buffer, &long, 2), 8);
    assert_eq!(offset(&buffer, &long, 1), 3);
}

#[test]
fn an_entrys_own_bytes_need_no_vocabulary() {
    let mut buffer = Logprobs::new();
    buffer.append_empty(7, Some(b"first")).unwrap();
    let mut position = HostPosition::new(entry(1, -1.0), &[2], &[-0.5]);
    position.chosen_bytes = Some(b"x");
    position.bytes = &[Some(b"y")];
    buffer.append(&position).unwrap();
    assert_eq!(
        buffer.to_json(.., None, JsonShape::Completions).unwrap(),
        r#"{"tokens":["first","x"],"token_logprobs":[null,-1.0],"top_logprobs":[null,{"y":-0.5,"x":-1.0}],"text_offset":[0,5]}"#
    );
}

#[test]
fn a_failure_names_its_cause_and_writes_nothing() {
    let (buffer, vocab) = (recorded(&R, &[0, 3], 1), text_vocab(["a", "b"]));
    let mut json = b"kept".to_vec();
    let mut write = |vocab, params| buffer.write_json(.., vocab, params, &mut json);
    for shape in SHAPES {
        assert_invalid(
            write(Some(&vocab), shape.into()),
            "position 1: token id 3 is outside [0, 2)",
        );
        assert_invalid(write(None, shape.into()), "there is no vocabulary");
    }
    assert_invalid(
        write(None, varied(JsonShape::Chat, |o| o.probs = true)),
        "probs does not apply",
    );
    assert_invalid(
        write(None, varied(JsonShape::Llama, |o| o.text_offset = 1)),
        "text_offset",
    );
    assert_eq!(json, b"kept");
    assert_invalid(
        buffer.to_json(1..5, None, JsonShape::Chat),
        "[1, 5) is not a range",
    );
    let logits = Logprobs::with_scale(Scale::Logit).unwrap();
    assert_invalid(
        logits.to_json(.., None, JsonShape::LlamaClassic),
        "a buffer of logits",
    );
}

#[test]
fn the_longest_short_token_and_number_fit() {
    let vocab = text_vocab(["é".repeat(7), "é".repeat(7) + "z", "\u{7f}".repeat(900)]);
    for value in [
        -1.175_494_2e-38,
        -1.234_568e12,
        -1.000_000_1e15,
        -1.000_000_1e-5,
        -11.512_93,
    ] {
        let mut buffer = Logprobs::new();
        buffer
            .append(&HostPosition::new(entry(0, value), &[0, 1, 2], &[value; 3]))
            .unwrap();
        let [chat, ..] = SHAPES.map(|shape| parsed(&buffer, &vocab, shape));
        for listed in chat["content"][0]["top_logprobs"].as_array().unwrap() {
            assert_eq!(listed["logprob"].as_f64().unwrap() as f32, value);
            assert_eq!(
                listed["bytes"],
                json!(listed["token"].as_str().unwrap().as_bytes())
            );
        }
    }
}

/// Bytes that are often parts of characters, or special to JSON.
fn any_token() -> impl Strategy<Value = Vec<u8>> {
    let telling =
        proptest::sample::select(&b"\"\\\n\0a\x7f\xc3\xa9\xe2\x82\xed\xa0\xf0\x9f\xf4\x90"[..]);
    prop::collection::vec(prop_oneof![3 => telling, 1 => any::<u8>()], 0..5)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_bytes_and_values_survive(tokens in prop::collection::vec(any_token(), 1..12), bits: u32) {
        let value = f32::from_bits(bits | 1 << 31).max(f32::MIN);
        let (vocab, mut buffer) = (text_vocab(&tokens), Logprobs::new());
        for id in 0..tokens.len() as i32 {
            buffer.append(&HostPosition::new(entry(id, value), &[0], &[value])).unwrap();
        }
        let [chat, completions, ..] = SHAPES.map(|shape| parsed(&buffer, &vocab, shape));
        let text = tokens.concat();
        let n_chars = |len: usize| String::from_utf8_lossy(&text[..len]).chars().count();
        let mut start = 0;
        for (i, bytes) in tokens.iter().enumerate() {
            let object = &chat["content"][i];
            prop_assert_eq!(&object["bytes"], &json!(bytes));
            prop_assert_eq!(&object["token"], &json!(String::from_utf8_lossy(bytes)));
            prop_assert_eq!(object["logprob"].as_f64().unwrap() as f32, value);
            if !bytes.is_empty() {
                prop_assert_eq!(&completions["text_offset"][i], n_chars(start + 1) - 1);
            }
            start += bytes.len();
        }
    }

    #[test]
    fn deltas_add_up_to_the_whole(
        tokens in prop::collection::vec(any_token(), 4),
        chosen in prop::collection::vec(0..4, 0..12),
        step in 1..4usize,
    ) {
        let (vocab, buffer) = (text_vocab(&tokens), recorded(&R, &chosen, 2));
        for (shape, array) in [
            (JsonShape::Chat, "/content"),
            (JsonShape::Completions, "/top_logprobs"),
            (JsonShape::Completions, "/text_offset"),
            (JsonShape::Llama, ""),
            (JsonShape::LlamaClassic, ""),
        ] {
            let items = |range| {
                let text = buffer.to_json(range, Some(&vocab), shape).unwrap();
                let value: Value = serde_json::from_str(&text).unwrap();
                value.pointer(array).unwrap().as_array().unwrap().clone()
            };
            let len = chosen.len();
            let deltas = (0..len).step_by(step).flat_map(|start| items(start..len.min(start + step)));
            prop_assert_eq!(deltas.collect::<Vec<_>>(), items(0..len));
        }
    }
}

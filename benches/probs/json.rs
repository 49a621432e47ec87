//! A reply of 100 tokens with 20 alternatives each, in every shape.

use std::ptr::{null, null_mut};

use logitkit::ffi::*;
use logitkit_benches::{Real, Session, check, defaults, peers::peer_json, time};
use serde_json::Value;

/// The same JSON, but for how each side spells a token that is not text, and rounds a number.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => a.iter().all(|(key, a)| {
            key.starts_with("bytes:")
                || b.get(key)
                    .is_some_and(|b| key == "text_offset" || is_same(a, b))
        }),
        (Value::Number(a), Value::Number(b)) => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-5
        }
        (Value::String(a), Value::String(b)) => a == b || b.contains('\u{fffd}'),
        _ => ours == theirs,
    }
}

pub fn compare(session: &mut Session, real: &Real, chosen: &[i32]) {
    let ids = 0..real.vocab.n_tokens() as i32;
    let tokens: Vec<lgk_bytes> = ids.map(|id| real.vocab.bytes(id).unwrap().into()).collect();
    let logits = real.rows.concat();
    let rows = lgk_rows {
        data: logits.as_ptr().cast(),
        n_rows: real.rows.len(),
        n_vocab: tokens.len(),
        ..defaults(lgk_rows_init)
    };
    let query = lgk_query {
        k: 20,
        ..defaults(lgk_query_init)
    };
    let (mut vocab, mut logprobs) = (null_mut(), null_mut());
    let mut arrays = defaults(lgk_logprobs_arrays_init);
    // SAFETY: every pointer is to a live value of the stated length.
    unsafe {
        check(lgk_vocab_new(
            tokens.as_ptr(),
            null(),
            tokens.len(),
            &mut vocab,
        ));
        check(lgk_logprobs_new(LGK_SCALE_LOGPROB, &mut logprobs));
        check(lgk_logprobs_record(
            logprobs,
            &rows,
            chosen.as_ptr(),
            &query,
            null(),
        ));
        check(lgk_logprobs_get_arrays(logprobs, &mut arrays));
    }
    let mut text = vec![0u8; 1 << 20];
    for (name, shape) in [
        ("json", LGK_SHAPE_CHAT),
        ("json_completions", LGK_SHAPE_COMPLETIONS),
        ("json_llama", LGK_SHAPE_LLAMA),
        ("json_llama_classic", LGK_SHAPE_LLAMA_CLASSIC),
    ] {
        let params = lgk_json_params {
            shape,
            ..defaults(lgk_json_params_init)
        };
        let ours = |text: &mut [u8]| {
            let (json, capacity, mut size) = (text.as_mut_ptr().cast(), text.len(), 0);
            // SAFETY: as above.
            check(unsafe {
                lgk_logprobs_write_json(
                    logprobs,
                    0,
                    usize::MAX,
                    vocab,
                    &params,
                    json,
                    capacity,
                    &mut size,
                )
            });
            size
        };
        // SAFETY: the arrays are live, and the peer's text is read before its next call.
        let theirs = || unsafe {
            let text = peer_json(&arrays, tokens.as_ptr(), shape);
            std::slice::from_raw_parts(text.data.cast::<u8>(), text.size)
        };
        let parse = |text: &[u8]| serde_json::from_slice(text).unwrap();
        let size = ours(&mut text);
        assert!(
            is_same(&parse(&text[..size]), &parse(theirs())),
            "{name} differs"
        );

        session.compare(name, || time(|| ours(&mut text)), || time(theirs));
    }
    // SAFETY: the handles are not used again.
    unsafe {
        lgk_logprobs_free(logprobs);
        lgk_vocab_free(vocab);
    }
}

//! Biases, bad words and masks.

use std::ffi::{c_char, c_void};

use logitkit::ffi::*;

use super::World;
use super::handles::Owned;
use crate::host::Host;

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    match host.below(5) {
        0 | 1 => bias(world, host),
        2 | 3 => bad_words(world, host),
        _ => mask(host),
    }
}

fn amounts(bias: *mut lgk_bias, ids: &[i32]) -> Vec<f32> {
    let amount_of = |&id: &i32| {
        let mut amount = f32::NAN;
        must!(lgk_bias_get_amount(bias, id, &mut amount));
        assert!(amount < f32::INFINITY);
        amount
    };
    ids.iter().map(amount_of).collect()
}

fn bias(world: &mut World, host: &mut Host) -> Option<()> {
    if world.biases.wants_more(host) {
        world
            .biases
            .add(Owned::new(|bias| call!(lgk_bias_new(host.spoil(bias)))));
    }
    let (n_vocab, bias) = (world.n_vocab(), world.biases.choose(host)?.0);
    let (id, ids) = (host.token(n_vocab), host.tokens(n_vocab, 300));
    let (before, handle) = (amounts(bias, &ids), host.spoil(bias));
    let status = match host.below(12) {
        0..3 => call!(lgk_bias_add(handle, id, host.float(-10.0, 10.0))),
        3 => call!(lgk_bias_prefer(handle, id)),
        4 => call!(lgk_bias_ban(handle, id)),
        5..8 => {
            let added = host.logits(ids.len());
            call!(lgk_bias_add_all(
                handle,
                host.array(&ids),
                host.array(&added),
                ids.len()
            ))
        }
        8 => call!(lgk_bias_reset(handle)),
        9 => {
            let copy = Owned::new(|copy| call!(lgk_bias_clone(handle, copy)))?;
            assert_eq!(amounts(copy.0, &ids), before);
            world.biases.add(Some(copy));
            LGK_OK
        }
        _ => {
            let len = host.capacity(n_vocab);
            let logits = host.logits(len);
            let row = host.in_out(&logits);
            let status = call!(lgk_bias_apply(handle, row.pointer, len));
            let is_sound = |(old, new): (&f32, f32)| !old.is_finite() || new < f32::INFINITY;
            assert!(logits.iter().zip(row.all()).all(is_sound));
            status
        }
    };
    assert!(status == LGK_OK || amounts(bias, &ids) == before);
    Some(())
}

/// It spells any text as the array at `user_data` says: the count to return, and then a token.
unsafe extern "C" fn tokenize(
    user_data: *mut c_void,
    text: *const c_char,
    size: usize,
    tokens: *mut i32,
    capacity: usize,
) -> i32 {
    // SAFETY: `bad_words` passes such an array, and the library the text and room for `capacity`
    // tokens.
    unsafe {
        assert!(str::from_utf8(std::slice::from_raw_parts(text.cast(), size)).is_ok());
        let [count, token] = *user_data.cast::<[i32; 2]>();
        (0..capacity.min(count.max(0) as usize)).for_each(|index| tokens.add(index).write(token));
        count
    }
}

fn banned(words: *mut lgk_bad_words, output: &[i32]) -> Vec<i32> {
    let (mut ids, mut count) = (vec![0; 4096], 0);
    must!(lgk_bad_words_get_banned(
        words,
        output.as_ptr(),
        output.len(),
        ids.as_mut_ptr(),
        ids.len(),
        &mut count
    ));
    ids.truncate(count);
    assert!(ids.windows(2).all(|pair| pair[0] < pair[1]));
    ids
}

fn bad_words(world: &mut World, host: &mut Host) -> Option<()> {
    if world.bad_words.wants_more(host) {
        world.bad_words.add(Owned::new(|words| {
            call!(lgk_bad_words_new(host.spoil(words)))
        }));
    }
    let (n_vocab, words) = (world.n_vocab(), world.bad_words.choose(host)?.0);
    let tokens = host.tokens(n_vocab, LGK_MAX_BAD_WORD_TOKENS + 9);
    let (given, len, output) = (
        host.array(&tokens),
        tokens.len(),
        &tokens[..tokens.len().saturating_sub(1)],
    );
    let (before, handle) = (banned(words, output), host.spoil(words));
    let status = match host.below(10) {
        0..4 => {
            let status = call!(lgk_bad_words_add_tokens(handle, given, len));
            assert!(status != LGK_OK || banned(words, output).contains(&tokens[len - 1]));
            status
        }
        4 | 5 => {
            let (text, spelling) = (host.text(), [host.size(3) as i32, host.token(n_vocab)]);
            let callback: lgk_tokenize_fn = if host.rarely() { None } else { Some(tokenize) };
            call!(lgk_bad_words_add_text(
                handle,
                host.array(&text).cast(),
                text.len(),
                callback,
                host.keep(&spelling).cast()
            ))
        }
        6 => call!(lgk_bad_words_reset(handle)),
        7 => {
            let copy = Owned::new(|copy| call!(lgk_bad_words_clone(handle, copy)))?;
            assert_eq!(banned(copy.0, output), before);
            world.bad_words.add(Some(copy));
            LGK_OK
        }
        8 => {
            let room = host.room(before.len());
            call!(lgk_bad_words_get_banned(
                handle,
                given,
                output.len(),
                room.pointer,
                room.len,
                host.out().pointer
            ))
        }
        _ => {
            let row = vec![0.0; host.capacity(n_vocab)];
            let row = host.in_out(&row);
            let status = call!(lgk_bad_words_apply(
                handle,
                given,
                output.len(),
                row.pointer,
                row.len
            ));
            let masked = row
                .all()
                .into_iter()
                .zip(0..)
                .filter(|&(logit, _)| logit < 0.0)
                .map(|(_, id)| id);
            assert!(masked.eq(before.iter().copied().filter(|_| status == LGK_OK)));
            status
        }
    };
    assert!(status == LGK_OK || banned(words, output) == before);
    Some(())
}

fn mask(host: &mut Host) -> Option<()> {
    let n_vocab = host.vocab_size();
    let (ids, mask, logits) = (
        host.tokens(n_vocab, 200),
        host.room(n_vocab.div_ceil(32)),
        host.logits(n_vocab),
    );
    let stated = if host.rarely() {
        host.size(n_vocab)
    } else {
        n_vocab
    };
    let status = call!(lgk_mask_from_ids(
        host.array(&ids),
        ids.len(),
        stated,
        mask.pointer,
        mask.len
    ));
    let row = host.in_out(&logits);
    (call!(lgk_mask_apply(mask.pointer, mask.len, row.pointer, n_vocab)) == LGK_OK
        && status == LGK_OK)
        .then_some(())?;
    for ((old, new), id) in logits.into_iter().zip(row.all()).zip(0..) {
        let expected = if ids.contains(&id) || !old.is_finite() {
            old
        } else {
            f32::NEG_INFINITY
        };
        // A signalling NaN may come back as a quiet one.
        assert!(new.to_bits() == expected.to_bits() || (new.is_nan() && old.is_nan()));
    }
    Some(())
}

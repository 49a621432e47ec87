//! The JSON writer on any buffer, against what the buffer says that it holds.

mod compare;
mod expected;

use std::ptr::{null, null_mut};

use logitkit::ffi::*;

use crate::abi::vocab::Vocab;
use crate::abi::{World, buffer};
use crate::allocator;
use crate::call::LGK_END;
use crate::host::Host;
use expected::Expected;

/// Checking JSON takes far longer than writing it, so an unbounded range would pass for a hang.
const BUDGET: usize = 1 << 15;

/// Every shape with every set of flags that it has.
fn variations() -> impl Iterator<Item = (lgk_json_shape, lgk_json_flags)> {
    let all = (0..4).flat_map(|shape| (0..32).map(move |flags| (shape, flags)));
    all.filter(|&(shape, flags)| flags & !flags_of(shape, flags) == 0)
}

fn flags_of(shape: lgk_json_shape, flags: lgk_json_flags) -> lgk_json_flags {
    let llama = LGK_JSON_PROBS | LGK_JSON_WITH_CLASSIC;
    let completions = LGK_JSON_WITH_CONTENT | LGK_JSON_SKIP_SPECIAL;
    match shape {
        LGK_SHAPE_CHAT => LGK_JSON_KEEP_EOS,
        LGK_SHAPE_COMPLETIONS if flags & LGK_JSON_WITH_CONTENT != 0 => completions | llama,
        LGK_SHAPE_COMPLETIONS => completions,
        LGK_SHAPE_LLAMA => llama,
        _ => 0,
    }
}

/// Builds the vocabularies and buffers that `input` stands for, and checks their JSON on the way.
pub fn run(input: &[u8]) {
    let (mut host, mut world) = (Host::new(input), World::default());
    while host.begin_action() {
        if world.vocabs.0.is_empty() || host.one_in(32) {
            world.vocabs.add(Vocab::new(&mut host));
        }
        buffer::act(&mut world, &mut host);
        if let Some(buffer) = world.buffers.choose(&mut host).filter(|_| host.one_in(2)) {
            let buffer = buffer.0;
            if host.one_in(16) {
                allocator::run_out_after(host.below(3));
            }
            write_any(&mut world, &mut host, buffer);
        }
    }
    if let Some(buffer) = world.buffers.0.last() {
        let expected = Expected::new(buffer.0, world.vocabs.0.last());
        let range = expected.within(BUDGET / 8, (0, LGK_END));
        for (shape, flags) in variations() {
            let params = lgk_json_params {
                shape,
                flags,
                ..readied!(lgk_json_params_init)
            };
            write(&mut host, &expected, params, range);
        }
    }
}

/// Writes consecutive ranges, as a stream does. Each has to be that part of the whole.
pub fn write_any(world: &mut World, host: &mut Host, buffer: *const lgk_logprobs) {
    let vocab = world.vocabs.choose(host).filter(|_| !host.one_in(8));
    let expected = Expected::new(buffer, vocab.as_deref());
    let (shape, flags) = (host.constant(4), host.constant(32));
    let params = lgk_json_params {
        shape,
        flags: if host.rarely() {
            flags
        } else {
            flags & flags_of(shape, flags)
        },
        text_offset: if shape == LGK_SHAPE_COMPLETIONS || host.rarely() {
            host.size(3)
        } else {
            0
        },
        ..readied!(lgk_json_params_init)
    };
    let len = expected.len();
    let (start, end) = host.range(len);
    write(host, &expected, params, (start, end));
    if end < len && host.one_in(2) {
        let middle = end + host.below(len - end + 1);
        write(host, &expected, params, (end, middle));
        write(host, &expected, params, (middle, LGK_END));
    }
}

fn write(host: &mut Host, expected: &Expected, params: lgk_json_params, range: (usize, usize)) {
    let (start, end) = expected.within(BUDGET, range);
    let (buffer, vocab) = (
        expected.buffer,
        expected.vocab.map_or(null(), |vocab| vocab.handle.0),
    );
    let wanted = expected.json(
        params,
        start..if end == LGK_END { expected.len() } else { end },
    );
    let mut size = 0;
    let status = call!(lgk_logprobs_write_json(
        buffer,
        start,
        end,
        vocab,
        &params,
        null_mut(),
        0,
        &mut size
    ));
    if status != LGK_BUFFER_TOO_SMALL {
        let is_excused =
            status == LGK_OUT_OF_MEMORY || (status == LGK_INVALID_ARGUMENT && wanted.is_none());
        return assert!(is_excused, "{status}: {}", crate::call::last_error());
    }
    let (json, written) = (host.room::<u8>(size), host.out());
    let params = host.versioned(params).pointer;
    match call!(lgk_logprobs_write_json(
        buffer,
        start,
        end,
        vocab,
        params,
        json.pointer.cast(),
        json.len,
        written.pointer
    )) {
        LGK_OK => {
            assert_eq!(written.get(), size);
            assert!(json.is_unwritten(size..json.len));
            let found = compare::parse(&json.first(size));
            wanted.inspect(|wanted| compare::check_same(&found, wanted, ""));
        }
        _ => assert!(json.is_unwritten(0..json.len)),
    }
}

// Handles that many threads use at once give what they give to one.
#include "together.hpp"

#include <optional>

namespace {

const std::vector<int32_t> prompt{0, 1, 2, 3, 4, 0, 1};
const lgk::Vocab vocab = new_vocab();
const lgk::Trie trie(vocab);

template <class T>
std::string bytes_of(const std::vector<T> &items) {
    return {reinterpret_cast<const char *>(items.data()), items.size() * sizeof(T)};
}

// Each of `n_threads` tasks is done alone, and then all of them by every thread at once.
void expect_same_as_alone(const std::function<std::string(size_t, bool is_alone)> &task) {
    std::vector<std::string> expected;
    for (size_t index = 0; index < n_threads; index++)
        expected.push_back(task(index, true));
    together(n_threads, [&](size_t thread) {
        for (size_t round = 0; round < n_rounds; round++) {
            const size_t index = (thread + round) % n_threads;
            REQUIRE(task(index, false) == expected[index]);
        }
    });
}

lgk_sampler_params settings(uint64_t seed) {
    lgk_sampler_params params = lgk::sampler_params({LGK_PRESET_BASIC});
    params.seed = seed;
    params.top_logprobs = 2;
    params.repetition_penalty = 1.05f;
    params.max_tokens = 16;
    return params;
}

// Runs a reply to its end, and gives its text and logprobs.
std::string finish(lgk::Sequence &sequence, lgk::CostCurve *curve) {
    while (sequence.finish() == LGK_FINISH_NONE) {
        const lgk_sampler_state state = sequence.state();
        const int32_t last = state.tokens[state.n_prompt + state.n_output - 1];
        std::vector<const float *> rows{&all_logits[last * n_vocab]};
        const std::vector<int32_t> draft = sequence.draft(8);
        for (const int32_t token : draft)
            rows.push_back(&all_logits[token * n_vocab]);
        sequence.step(draft, lgk::rows(rows.data(), n_vocab, rows.size()));
        if (curve)
            curve->report(rows.size(), std::chrono::milliseconds(50 + rows.size()));
    }
    return std::string(sequence.text()) +
           sequence.logprobs().json(vocab.get(), lgk::json_shape(LGK_SHAPE_LLAMA));
}

TEST_CASE("one pool") {
    constexpr size_t n_rows = 5;
    const lgk::Pool shared(3);
    expect_same_as_alone([&](size_t index, bool is_alone) {
        const lgk_pool *pool = is_alone ? nullptr : shared.get();
        const lgk_rows rows = rows_after(index, n_rows);
        std::vector<lgk::Sampler> samplers;
        std::vector<lgk_sampler *> handles;
        for (size_t row = 0; row < n_rows; row++)
            handles.push_back(samplers.emplace_back(vocab, settings(row)).get());
        std::vector<int32_t> tokens(n_rows);
        REQUIRE_OK(lgk_sampler_sample_batch(handles.data(), &rows, nullptr, 0, nullptr, pool,
                                            tokens.data(), nullptr));
        lgk::Logprobs logprobs;
        logprobs.record(rows, tokens, lgk::top(3), pool);
        std::vector<float> values(n_rows * n_vocab);
        lgk::softmax(rows, LGK_SCALE_PROBABILITY, values.data(), pool);
        return logprobs.json(vocab.get(), lgk::json_shape(LGK_SHAPE_CHAT)) + bytes_of(values) +
               bytes_of(sums_after(trie, index, n_rows, pool));
    });
}

TEST_CASE("const pointers") {
    lgk::Bias bias;
    lgk::BadWords words;
    bias.prefer(7);
    words.add_tokens({2, 3});
    lgk_sampler_params params = settings(1);
    params.bias = bias.get();
    params.bad_words = words.get();
    params.dry_multiplier = 0.5f;
    const lgk_draft_params draft = lgk::draft_params();
    lgk::Sampler sampler(vocab, params);
    lgk::Drafter drafter(lgk::draft_params(LGK_DRAFT_LOOKUP));
    lgk::Sequence sequence(vocab, lgk::sequence_params(&params, &draft, true));
    sampler.add_prompt(prompt);
    drafter.add_prompt(prompt);
    sequence.add_prompt(prompt);
    for (size_t token = 1; token < 11; token++)
        sequence.step({}, rows_after(token));

    expect_same_as_alone([&](size_t index, bool) {
        const lgk_rows row = rows_after(index);
        const std::string prefix = std::to_string(index);
        std::vector<lgk_token_logprob> kept;
        const std::vector<lgk_token_logprob> drawn{
            sampler.peek(row, trie.healing_mask(prefix), kept), sequence.peek(row),
            sampler.clone().peek(row), lgk::Sampler(vocab, params).peek(row)};
        std::vector<float> values(&all_logits[index * n_vocab], &all_logits[(index + 1) * n_vocab]);
        bias.apply(values.data(), n_vocab);
        words.apply({2}, values.data(), n_vocab);
        sampler.apply(values.data(), n_vocab);
        values.push_back(trie.next_bytes(row, prefix).end_of_token);
        values.push_back(trie.prefix_mass(row, prefix));
        values.push_back(sequence.logprobs().stats().sum);
        lgk::Sequence copy = sequence.clone();
        copy.reseed(1, index);
        return bytes_of(drawn) + bytes_of(kept) + bytes_of(values) +
               bytes_of(drafter.find({int32_t(index)})) + bytes_of(drafter.clone().draft()) +
               sequence.logprobs().json(vocab.get(), lgk::json_shape(LGK_SHAPE_COMPLETIONS),
                                        index) +
               finish(copy, nullptr);
    });
}

// The drafts depend on what the other threads have done, and the replies must not.
TEST_CASE("memory and costs") {
    lgk::DraftMemory memory(LGK_MIN_MEMORY_BYTES);
    lgk::CostCurve curve;
    lgk_draft_params draft = lgk::draft_params();
    draft.memory = memory.get();
    draft.cost_curve = curve.get();
    std::atomic<uint64_t> n_accepted{0};
    expect_same_as_alone([&](size_t index, bool is_alone) {
        const lgk_sampler_params params = settings(index);
        lgk::Sequence sequence(vocab,
                               lgk::sequence_params(&params, is_alone ? nullptr : &draft, true));
        sequence.add_prompt(prompt);
        if (index == 0) {
            memory.reset();
            curve.reset();
        }
        memory.add(prompt);
        REQUIRE(memory.stats().n_bytes <= LGK_MIN_MEMORY_BYTES);
        REQUIRE(curve.relative_cost(4) >= 1);
        const std::string reply = finish(sequence, &curve);
        n_accepted.fetch_add(sequence.draft_stats().n_accepted, std::memory_order_relaxed);
        return reply;
    });
    REQUIRE(n_accepted > 0);

    // No addition is lost, also once the oldest are being evicted.
    lgk::DraftMemory counted(LGK_MIN_MEMORY_BYTES);
    std::vector<int32_t> reply(399);
    std::generate(reply.begin(), reply.end(),
                  [random = std::minstd_rand()]() mutable { return random() % n_vocab; });
    together(n_threads, [&](size_t) {
        for (size_t round = 0; round < 20; round++)
            counted.add(reply);
    });
    const lgk_draft_memory_stats stats = counted.stats();
    REQUIRE(stats.n_evicted > 0);
    REQUIRE(stats.n_tokens + stats.n_evicted == 400 * 20 * n_threads);
}

// Each thread uses one handle and frees it, while others free what it was made from.
TEST_CASE("freed in any order") {
    const lgk_sampler_params params = settings(3);
    lgk::Sequence plain(vocab, lgk::sequence_params(&params, nullptr, true));
    plain.add_prompt(prompt);
    const std::string reply = finish(plain, nullptr);
    const std::vector<float> sums = sums_after(trie, 0);
    std::minstd_rand random;
    for (size_t round = 0; round < n_rounds; round++) {
        std::optional<lgk::Vocab> own_vocab = new_vocab();
        std::optional<lgk::DraftMemory> memory(LGK_MIN_MEMORY_BYTES);
        std::optional<lgk::CostCurve> curve(std::in_place);
        std::optional<lgk::Trie> own_trie(*own_vocab);
        std::optional<lgk::TrieQueue> queue(*own_trie);
        std::optional<lgk::TrieRequest> request =
            queue->submit(rows_after(0), LGK_TRIE_INPUT_LOGITS, LGK_TRIE_REDUCE_SUM);
        lgk_draft_params draft = lgk::draft_params();
        draft.memory = memory->get();
        draft.cost_curve = curve->get();
        std::optional<lgk::Sequence> sequence(std::in_place, *own_vocab,
                                              lgk::sequence_params(&params, &draft, true));
        sequence->add_prompt(prompt);
        std::vector<std::function<void()>> last_uses{[&] { own_vocab.reset(); },
                                                     [&] { memory.reset(); },
                                                     [&] { curve.reset(); },
                                                     [&] { queue.reset(); },
                                                     [&] {
                                                         REQUIRE(sums_after(*own_trie, 0) == sums);
                                                         own_trie.reset();
                                                     },
                                                     [&] {
                                                         REQUIRE(are_equal(request->wait(), sums));
                                                         request.reset();
                                                     },
                                                     [&] {
                                                         REQUIRE(finish(*sequence, nullptr) ==
                                                                 reply);
                                                         sequence.reset();
                                                     }};
        std::shuffle(last_uses.begin(), last_uses.end(), random);
        together(last_uses.size(), [&](size_t index) { last_uses[index](); });
    }
}

TEST_CASE("errors are each thread's own") {
    lgk_set_last_error("the main thread's");
    together(n_threads, [&](size_t thread) {
        REQUIRE(*lgk_last_error() == 0);
        const std::string id = std::to_string(1000 + thread);
        for (size_t round = 0; round < 20 * n_rounds; round++) {
            REQUIRE(lgk_vocab_get_token(vocab.get(), 1000 + thread, nullptr, nullptr) != LGK_OK);
            const char *message = lgk_last_error();
            std::this_thread::yield();
            REQUIRE(strstr(message, id.c_str()));
        }
    });
    REQUIRE(strcmp(lgk_last_error(), "the main thread's") == 0);
}

// The portable level differs from the others in the last bits.
TEST_CASE("levels change meanwhile") {
    const lgk_simd_level best = lgk_simd_get_level();
    const auto expected = lgk::top_logprobs(all_logits.data(), 10 * n_vocab, 5);
    std::atomic<size_t> n_working{n_threads - 1};
    together(n_threads, [&](size_t thread) {
        if (thread == 0) {
            for (size_t turn = 0; n_working.load(std::memory_order_relaxed) > 0; turn++)
                REQUIRE_OK(lgk_simd_set_level(turn % 2 ? best : LGK_SIMD_PORTABLE));
            return;
        }
        for (size_t round = 0; round < 5 * n_rounds; round++) {
            const auto top = lgk::top_logprobs(all_logits.data(), 10 * n_vocab, 5);
            for (size_t i = 0; i < 5; i++) {
                REQUIRE(top[i].id == expected[i].id);
                REQUIRE_NEAR(top[i].logprob, expected[i].logprob);
            }
        }
        n_working.fetch_sub(1, std::memory_order_relaxed);
    });
    REQUIRE_OK(lgk_simd_set_level(best));
}

} // namespace

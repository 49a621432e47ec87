// The C++ classes for drafting and sequences.
#include "outcome.hpp"

namespace {

using Tokens = std::vector<int32_t>;

TEST_CASE("drafters") {
    lgk::Drafter drafter(lgk::draft_params(LGK_DRAFT_LOOKUP));
    drafter.reserve(20);
    drafter.add_prompt({1, 2, 3, 4, 2, 3});
    REQUIRE(drafter.draft() == Tokens({4, 2, 3}));
    REQUIRE(drafter.match().length == 2);
    REQUIRE(drafter.find({2, 3}) == std::vector<size_t>({4, 1}));

    lgk::Drafter copy = drafter.clone();
    copy.remove(0, 3);
    copy.add_reference({3, 7, 8});
    lgk::Drafts drafts;
    drafts.compute({drafter.get(), copy.get(), lgk::Drafter().get()}, {2, 5, 5});
    REQUIRE(drafts.size() == 3);
    REQUIRE(drafts[0].size() == 2);
    REQUIRE(drafts[1][1] == 8);
    REQUIRE(drafts[2].empty());
    drafter.set_draft({4});
    REQUIRE(drafter.accept({4, 2}) == 1);
    REQUIRE(drafter.stats().n_drafted == 1);
    REQUIRE_ERROR(drafter.rewind(9), LGK_INVALID_ARGUMENT, "there are 8 tokens");

    lgk::DraftMemory memory(LGK_MIN_MEMORY_BYTES);
    memory.add({1, 2, 3});
    REQUIRE(memory.stats().n_tokens == 4);
    const lgk::Vocab vocab({"a", "b", "c", "d"}), other({"a", "b", "c", "e"});
    const auto saved = std::make_shared<std::string>(memory.save(vocab));
    REQUIRE_ERROR(lgk::DraftMemory(*saved, saved, other, LGK_MIN_MEMORY_BYTES),
                  LGK_INVALID_ARGUMENT, "another vocabulary");
    REQUIRE(saved.use_count() == 1);
    memory =
        lgk::DraftMemory(*saved, saved, vocab, LGK_MIN_MEMORY_BYTES).fork(LGK_MIN_MEMORY_BYTES);
    REQUIRE(memory.stats().n_saved_tokens == 3);
    REQUIRE(saved.use_count() == 2);
    memory = lgk::DraftMemory(LGK_MIN_MEMORY_BYTES);
    REQUIRE(saved.use_count() == 1);
    lgk::CostCurve curve;
    curve.report(1, std::chrono::milliseconds(8));
    curve.report(2, std::chrono::milliseconds(20));
    REQUIRE_NEAR(curve.relative_cost(2), 2.5);
}

TEST_CASE("sequences") {
    const lgk::Vocab vocab({"a", "b", "c", "d"});
    const float logits[] = {2, 1, 0, -1, 2, 1, 0, -1};
    lgk_sampler_params sampler = lgk::sampler_params();
    sampler.temperature = 0;
    sampler.max_tokens = 4;
    const lgk_draft_params draft = lgk::draft_params(LGK_DRAFT_LOOKUP);
    lgk::Sequence sequence(vocab, lgk::sequence_params(&sampler, &draft, true));
    sequence.add_prompt({0, 0});
    sequence.record_prompt(lgk::rows(logits, 4, 2));

    const uint32_t only_b = 2;
    const lgk_step step =
        sequence.step(sequence.draft(), lgk::rows(logits, 4, 2), {nullptr, &only_b}, 1);
    REQUIRE(lgk::view(step.text) == "ab");
    REQUIRE(step.n_accepted == 1);
    REQUIRE_ERROR(sequence.step({}, lgk::rows(logits, 4), {nullptr, nullptr}), LGK_INVALID_ARGUMENT,
                  "masks has 2 items");
    sequence.commit(sequence.peek(lgk::rows(logits, 4)).id, lgk::rows(logits, 4));
    REQUIRE(sequence.commit(3).finish == LGK_FINISH_MAX_TOKENS);
    REQUIRE(sequence.text() == "abad");

    lgk::Logprobs kept;
    kept.extend(sequence.logprobs(), 2);
    const auto shape = lgk::json_shape(LGK_SHAPE_CHAT);
    REQUIRE(kept.size() == 4);
    REQUIRE(kept.json(vocab.get(), shape) == sequence.logprobs().json(vocab.get(), shape, 2));
    sequence.rewind(3);
    REQUIRE(sequence.clone().text() == "a");
    REQUIRE(sequence.finish() == LGK_FINISH_NONE);
}

// It allows one token, and throws on a push of `poison`.
struct Only {
    int32_t token, poison = -1;
    std::shared_ptr<int> owners = std::make_shared<int>();

    void allow(lgk::Span<int32_t> ids, uint8_t *allowed) {
        std::transform(ids.begin(), ids.end(), allowed, [&](int32_t id) { return id == token; });
    }
    void push(int32_t pushed) {
        if (pushed == poison)
            throw std::runtime_error("poisoned");
    }
    void truncate(size_t) {}
    Only clone() const { return *this; }
};

TEST_CASE("constraints, biases and sampled drafts") {
    const lgk::Vocab vocab({"a", "b", "c", "d"});
    const float logits[] = {2, 1, 0, -1, 2, 1, 0, -1};
    lgk::Sequence sequence(vocab, lgk::sequence_params(nullptr, nullptr, false));
    const Only rule{2, 3};
    sequence.set_constraint(lgk::Constraint::of(rule));
    REQUIRE(sequence.clone().step({}, lgk::rows(logits, 4)).last_token == 2);
    REQUIRE(lgk::view(sequence.commit(3).error_message).find("poisoned") != std::string::npos);
    REQUIRE_ERROR(sequence.set_constraint(lgk::Constraint::of(rule)), LGK_INVALID_ARGUMENT,
                  "begun");
    REQUIRE(rule.owners.use_count() == 2);
    sequence.reset();
    sequence.set_constraint({});
    REQUIRE(rule.owners.use_count() == 1);

    sequence.set_bias(lgk::Bias().ban(0).ban(2));
    std::vector<lgk_token_logprob> kept;
    const int32_t drawn = sequence.peek(lgk::rows(logits, 4), {}, kept).id;
    REQUIRE(kept.size() == 2);
    REQUIRE(sequence.step_sampled({drawn}, {kept}, lgk::rows(logits, 4, 2)).n_accepted == 1);
    REQUIRE_ERROR(sequence.step_sampled({drawn}, {}, lgk::rows(logits, 4, 2)), LGK_INVALID_ARGUMENT,
                  "drawn_from has 0 items");
    REQUIRE(!sequence.end_reasoning());
}

} // namespace

// logitkit.hpp, without a model.
#include "expect.hpp"

namespace {

const float R[] = {2, 1, 0, -1};

void scores() {
    EXPECT(lgk::top_logprobs(R, 4, 100).size() == 4);
    EXPECT_THROWS(lgk::top_logprobs(nullptr, 4, 1), LGK_INVALID_ARGUMENT, "logits is NULL");

    const float bad[] = {0, 0, NAN, 0};
    const float *pointers[] = {R, bad};
    const int32_t ids[] = {2};
    lgk_query query = lgk::top(2, LGK_SCALE_LOGIT);
    query.ids = ids;
    query.n_ids = 1;
    const lgk::Pool pool(2);
    lgk::Scores scores(true);
    EXPECT_THROWS(scores.compute(lgk::rows(pointers, 4, 2), {0, 1}, query, pool.get()),
                  LGK_INVALID_LOGITS, "row 1");
    EXPECT(scores.status(0) == LGK_OK && scores.status(1) == LGK_INVALID_LOGITS);
    EXPECT(scores.top(0)[1].logprob == 1 && scores.top(1).empty() && scores.chosen(0).rank == 1);
    EXPECT(scores.id_logprobs(0)[0] == 0 && scores.id_logprobs(1).empty());
    EXPECT_NEAR(scores.entropy(0), 0.9475);
    EXPECT_THROWS(scores.compute(lgk::rows(R, 4), {0, 1}, query), LGK_INVALID_ARGUMENT,
                  "chosen has 2 items, not 1");
    EXPECT_THROWS(scores.compute(lgk::rows(R, SIZE_MAX), {}, lgk::top(SIZE_MAX)),
                  LGK_INVALID_ARGUMENT, "the limit");

    float padded[] = {1, 1, 9, 0, 0, 9};
    lgk::softmax(lgk::rows(padded, 2, 2, 12), LGK_SCALE_PROBABILITY, padded);
    EXPECT(padded[0] == 0.5f && padded[2] == 9 && padded[4] == 0.5f);
}

void buffers() {
    const std::vector<std::string> tokens = {"a", std::string(5000, 'b'), "c", "d"};
    const lgk::Vocab vocab(tokens);
    EXPECT(vocab.size() == 4 && vocab.bytes(2) == "c" && vocab.kind(2) == LGK_TOKEN_TEXT);

    lgk::Logprobs prompt = lgk::Logprobs::for_prompt(2);
    prompt.record_prompt(lgk::rows(R, 4), {2, 1}, lgk::top(1));
    lgk::Logprobs all = prompt.clone();
    prompt.reset();
    all.record(lgk::rows(R, 4), {3}, lgk::top(0));
    const lgk_bytes own{"own", 3};
    all.append_empty(0, &own);
    all.extend(all.slice(2, 3));
    EXPECT(prompt.size() == 0 && all.size() == 5 && all.at(-1).token == 3);
    EXPECT(all.bytes(3) == "own" && !all.bytes(2) && all.stats().n_scored == 3);

    // The long token outgrows the first guess at the size.
    const lgk_json_options classic = lgk::json_shape(LGK_SHAPE_LLAMA_CLASSIC);
    EXPECT(all.json(vocab.get(), classic).find(tokens[1]) != std::string::npos);
    EXPECT(all.json(vocab.get(), classic, 4) == R"([{"content":"d","probs":[]}])");
    EXPECT_THROWS(all.json(vocab.get(), classic, 9, 2), LGK_INVALID_ARGUMENT, "not a range");

    lgk::Logprobs moved = std::move(all);
    moved.truncate(1);
    EXPECT(moved.size() == 1);
    EXPECT_THROWS(all.reset(), LGK_INVALID_ARGUMENT, "logprobs is NULL");
}

} // namespace

int main() {
    scores();
    buffers();
}

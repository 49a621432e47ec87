// Runs the examples' loop on a tiny model without drafts and with them, twice each, and prints the
// replies as JSON. The second of each has a banned phrase, which goes back further than a draft.
#include "support/generate.hpp"

#include <iostream>

int main(int, char **argv) {
    Model model(argv[1], true);
    const lgk::Vocab vocab = lgk::vocab_from(model.vocab());
    const std::vector<llama_token> prompt{4, 5, 6, 4, 4, 5, 6, 5, 4};
    const std::vector<lgk_bytes> banned = lgk::views_of({"baab"});
    lgk::Bias bias;
    for (llama_token token = 0; token < static_cast<llama_token>(vocab.size()); token++) {
        if (token < 4 || token > 6)
            bias.ban(token);
    }
    prefill(model, prompt);
    for (const lgk_draft_strategy strategy : {LGK_DRAFT_OFF, LGK_DRAFT_LOOKUP}) {
        for (const size_t n_banned : {0, 1}) {
            lgk_sampler_params sampler = lgk::sampler_params();
            sampler.seed = 1, sampler.temperature = 5, sampler.max_tokens = 80;
            sampler.bias = bias.get();
            lgk_draft_params draft = lgk::draft_params(strategy);
            if (strategy != LGK_DRAFT_OFF)
                draft.max_draft = 20;
            lgk_sequence_params params = lgk::sequence_params(&sampler, &draft, true);
            params.banned_phrases = banned.data(), params.n_banned_phrases = n_banned;
            lgk::Sequence sequence(vocab, params);
            lgk::CostCurve unused;
            generate(model, prompt, sequence, unused, [](const lgk_step &) {});

            const lgk_draft_stats stats = sequence.draft_stats();
            std::cout << R"({"timings": {"draft_n": )" << stats.n_drafted
                      << R"(, "draft_n_accepted": )" << stats.n_accepted << R"(}, "entries": [)";
            for (size_t i = 0; i < sequence.logprobs().size(); i++) {
                const lgk_position position = sequence.logprobs().at(i);
                std::cout << (i ? ", " : "") << R"({"id": )" << position.token << R"(, "logprob": )"
                          << position.logprobs[position.chosen_index] << "}";
            }
            std::cout << "]}\n";
        }
    }
}

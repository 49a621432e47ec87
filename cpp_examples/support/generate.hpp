// The whole loop of a host that drafts, for one sequence.
#pragma once

#include "model.hpp"

#include <logitkit_llama.hpp>

#include <chrono>

using Seconds = std::chrono::duration<double>;

struct Timing {
    size_t n_tokens = 0;
    Seconds total{};
    // The part of it that was not the model's.
    Seconds in_logitkit{};

    double tokens_per_second() const { return n_tokens / total.count(); }
    void operator+=(const Timing &other) {
        n_tokens += other.n_tokens;
        total += other.total;
        in_logitkit += other.in_logitkit;
    }
};

// Leaves the model with all of a prompt but its last token, which the first step decodes.
inline void prefill(Model &model, const std::vector<llama_token> &prompt) {
    if (prompt.empty())
        throw std::runtime_error("the prompt is empty");
    model.clear();
    if (prompt.size() > 1)
        model.decode({prompt.begin(), prompt.end() - 1});
}

// Leaves the model with a sequence's first `n_tokens`, after a step with `n_drafted` in its draft.
inline void go_back(Model &model, const lgk::Sequence &sequence, size_t n_tokens,
                    size_t n_drafted) {
    const llama_token *tokens = sequence.state().tokens;
    if (!lgk::go_back(model.context(), 0, n_tokens, n_drafted))
        model.decode({tokens, tokens + n_tokens});
}

// Decodes the sequence's last token and a draft, and keeps what the model agrees with.
inline lgk_step take_step(Model &model, lgk::Sequence &sequence, llama_token last,
                          const std::vector<llama_token> &draft, Seconds &in_model) {
    std::vector<llama_token> batch{last};
    batch.insert(batch.end(), draft.begin(), draft.end());
    const auto start = std::chrono::steady_clock::now();
    model.decode(batch, batch.size());
    in_model = std::chrono::steady_clock::now() - start;

    const lgk_step step = lgk::step(sequence, draft, model.context(), 0);
    if (step.finish == LGK_FINISH_ERROR)
        throw std::runtime_error(std::string(lgk::view(step.error_message)));
    go_back(model, sequence, step.n_context - 1, draft.size());
    return step;
}

// Writes a reply to a prefilled prompt, and leaves it prefilled. `on_step` sees each lgk_step.
template <class OnStep>
Timing generate(Model &model, const std::vector<llama_token> &prompt, lgk::Sequence &sequence,
                lgk::CostCurve &curve, OnStep on_step) {
    const size_t max_draft = lgk::max_draft(model.context());
    if (max_draft == 0)
        std::fputs("this model's state cannot be rolled back, so drafting is off\n", stderr);
    Timing timing;
    sequence.add_prompt(prompt);
    llama_token last = prompt.back();
    while (sequence.finish() == LGK_FINISH_NONE) {
        const auto start = std::chrono::steady_clock::now();
        const std::vector<llama_token> draft = sequence.draft(max_draft);
        Seconds in_model;
        const lgk_step step = take_step(model, sequence, last, draft, in_model);
        last = step.last_token;

        const Seconds time = std::chrono::steady_clock::now() - start;
        curve.report(draft.size() + 1, time);
        timing += {step.n_tokens, time, time - in_model};
        on_step(step);
    }
    go_back(model, sequence, prompt.size() - 1, 0);
    return timing;
}

// The calls that llama.cpp's server makes to `common`, in its order, for several slots at a time.
#pragma once

#include "support/model.hpp"

#include <common.h>
#include <sampling.h>

#include <cmath>

std::vector<llama_token_data> get_token_probabilities(llama_context *ctx, int idx, size_t n_top);

struct Request {
    llama_tokens prompt;
    common_params_sampling settings;
    size_t n_predict = 16;
};

struct Reply {
    llama_tokens tokens;
    // For each token that was sampled without a draft.
    std::vector<double> sampling_seconds, probability_seconds;
    // With `n_probs`, those tokens' own probabilities.
    std::vector<float> probabilities;
    size_t n_drafted = 0, n_accepted = 0;
};

// A sampler that has been told the prompt.
common_sampler_ptr start_sampler(const Model &model, Request request);

common_grammar grammar_of_schema(const std::string &schema);

class Slots {
public:
    // The model needs a sequence for each slot.
    explicit Slots(Model &model, common_speculative_type drafter = COMMON_SPECULATIVE_TYPE_NONE,
                   size_t n_slots = 1);
    ~Slots();

    // Serves a request in each of the first slots.
    std::vector<Reply> serve(const std::vector<Request> &requests);

    // As for a recurrent model: after a rejection the sampler is restored, and verifies again.
    bool restores_checkpoints = false;
    // Is shown the first slot's reply after each step that had no draft in it.
    std::function<void(const Reply &)> after_plain_step;
    // The last requests' time, after their prompts.
    double seconds = 0;

private:
    Model &model_;
    struct common_speculative *speculative_ = nullptr;
};

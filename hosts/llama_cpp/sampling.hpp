// Follows llama.cpp's common/sampling.cpp, whose own functions have the prefix host_.
#pragma once

#include "../shared/memory.hpp"
#include "../shared/probabilities.hpp"
#include "../shared/sampling.hpp"

#include "llama-cpp.h"

#include <logitkit/llama_vocab.hpp>

#include <cstring>
#include <optional>
#include <utility>

namespace lgk_host {
namespace {

bool runs(common_sampler_type type, const common_params_sampling &params) {
    return params.mirostat == 0 && std::count(params.samplers.begin(), params.samplers.end(), type);
}

bool has_penalties(const common_params_sampling &params) {
    return params.penalty_last_n > 0 &&
           (params.penalty_repeat != 1 || params.penalty_freq != 0 ||
            params.penalty_present != 0) &&
           runs(COMMON_SAMPLER_TYPE_PENALTIES, params);
}

bool has_dry(const common_params_sampling &params) {
    return params.dry_multiplier != 0 && params.dry_base >= 1 && params.dry_penalty_last_n > 0 &&
           runs(COMMON_SAMPLER_TYPE_DRY, params);
}

Stage stage_of(common_sampler_type type, const common_params_sampling &params) {
    switch (type) {
    case COMMON_SAMPLER_TYPE_PENALTIES:
        return has_penalties(params) ? Stage::Edit : Stage::Off;
    case COMMON_SAMPLER_TYPE_DRY:
        return has_dry(params) ? Stage::Edit : Stage::Off;
    case COMMON_SAMPLER_TYPE_TOP_K:
        return Stage::TopK;
    case COMMON_SAMPLER_TYPE_TOP_P:
        return Stage::TopP;
    case COMMON_SAMPLER_TYPE_MIN_P:
        return Stage::MinP;
    case COMMON_SAMPLER_TYPE_TOP_N_SIGMA:
        return Stage::SigmaMask;
    case COMMON_SAMPLER_TYPE_TYPICAL_P:
        return Stage::Typical;
    case COMMON_SAMPLER_TYPE_TEMPERATURE:
        return Stage::Temperature;
    case COMMON_SAMPLER_TYPE_XTC:
        return Stage::Xtc;
    default:
        return Stage::Other;
    }
}

class LlamaCall final : public Call {
public:
    LlamaCall(common_sampler *sampler, llama_context *context, int index)
        : sampler_(*sampler), params_(sampler->params), context_(context), index_(index) {}

    // A stage is a link of the host's chain. A bias may come before them, and a draw comes last.
    const char *describe(Chain &chain) override {
        if (llama_get_sampled_token_ith(context_, index_) != LLAMA_TOKEN_NULL ||
            llama_get_sampled_logits_ith(context_, index_))
            return "backend sampling";
        if (params_.mirostat != 0)
            return "Mirostat";
        chain.read(params_);
        chain.typical_p = params_.typ_p;
        bool is_adaptive = false;
        for (const common_sampler_type type : params_.samplers) {
            if (type == COMMON_SAMPLER_TYPE_ADAPTIVE_P)
                is_adaptive = params_.adaptive_target >= 0;
            else
                chain.stages.push_back(stage_of(type, params_));
        }
        vocab_ = llama_model_get_vocab(llama_get_model(context_));
        suppressed_ = llama_vocab_get_suppress_tokens(vocab_, &n_suppressed_);
        first_link_ = !params_.logit_bias.empty() || n_suppressed_ > 0;
        n_links_ = llama_sampler_chain_n(sampler_.chain);
        if (static_cast<size_t>(n_links_) != first_link_ + chain.stages.size() + 1)
            return "a chain that the program has changed";
        if (is_adaptive)
            chain.stages.push_back(Stage::Other);
        return nullptr;
    }

    Row row(std::vector<float> &scratch) override {
        const Row row{llama_get_logits_ith(context_, index_),
                      static_cast<size_t>(llama_vocab_n_tokens(vocab_))};
        if (!row.logits)
            throw std::runtime_error("a row without logits");
        if (common_reasoning_budget_get_state(sampler_.rbudget) != REASONING_BUDGET_FORCING ||
            params_.reasoning_budget_forced.empty())
            return row;
        return forced_row(row, params_.reasoning_budget_forced, scratch,
                          [&](auto *tokens) { llama_sampler_apply(sampler_.rbudget, tokens); });
    }

    void edit(size_t n_stages, Edits &edits) override {
        for (const llama_logit_bias &bias : params_.logit_bias)
            edits.add_bias(bias.token, bias.bias);
        for (int32_t i = 0; i < n_suppressed_; i++)
            edits.add_bias(suppressed_[i], -INFINITY);
        const auto &history = sampler_.prev;
        const size_t n_penalised = has_penalties(params_) ? params_.penalty_last_n : 0;
        for (size_t age = 0; age < std::min(n_penalised, history.size()); age++)
            edits.add(history.rat(age));
        if (has_dry(params_))
            edits.add_repeats(history, params_.dry_penalty_last_n, params_.dry_allowed_length);
        if (edits.tokens.empty())
            return;
        llama_token_data_array array = array_of(edits.tokens);
        size_t stage = 0;
        for (const common_sampler_type type : params_.samplers) {
            if (type == COMMON_SAMPLER_TYPE_ADAPTIVE_P || stage++ >= n_stages)
                continue;
            if (stage_of(type, params_) == Stage::Edit)
                llama_sampler_apply(link(first_link_ + stage - 1), &array);
        }
    }

    void mask_by_grammar(Candidates &tokens) override {
        llama_token_data_array array = array_of(tokens);
        llama_sampler_apply(sampler_.grmr, &array);
    }

    uint32_t random() override { return static_cast<uint32_t>(sampler_.rng()); }

    Candidates &candidates() override { return sampler_.cur; }

    llama_token finish(size_t first_stage, bool) override {
        llama_token_data_array &array = sampler_.cur_p = array_of(sampler_.cur, true);
        for (size_t i = first_link_ + first_stage; i < static_cast<size_t>(n_links_); i++)
            llama_sampler_apply(link(i), &array);
        return array.data[array.selected].id;
    }

    void show(size_t selected) override {
        sampler_.cur_p = array_of(sampler_.cur, true);
        sampler_.cur_p.selected = static_cast<int64_t>(selected);
    }

    llama_token sample_alone(bool grammar_first) override {
        timer_.reset();
        return host_common_sampler_sample(&sampler_, context_, index_, grammar_first);
    }

    Candidates list_alone(const Plan &plan, bool under_grammar) override {
        // A chain frees its links, so this one gives back those that it borrows.
        struct Borrowed {
            common_sampler &sampler;
            llama_sampler *chain = sampler.chain, *grammar = sampler.grmr;
            ~Borrowed() {
                while (llama_sampler_chain_n(sampler.chain) > 1)
                    llama_sampler_chain_remove(sampler.chain, 0);
                llama_sampler_free(std::exchange(sampler.chain, chain));
                sampler.grmr = grammar;
            }
        };
        const llama_sampler_ptr tossed(
            llama_sampler_init_xtc(plan.xtc_fires, params_.xtc_threshold, params_.min_keep, 0));
        llama_sampler *start = llama_sampler_chain_init(llama_sampler_chain_default_params());
        for (size_t i = 0; i < first_link_ + plan.last; i++) {
            const bool is_xtc = std::strcmp(llama_sampler_name(link(i)), "xtc") == 0;
            llama_sampler_chain_add(start, is_xtc ? tossed.get() : link(i));
        }
        llama_sampler_chain_add(start, llama_sampler_init_dist(0));
        const Borrowed borrowed{sampler_};
        sampler_.chain = start;
        if (!under_grammar)
            sampler_.grmr = nullptr;
        host_common_sampler_sample(&sampler_, context_, index_, under_grammar);
        return {sampler_.cur_p.data, sampler_.cur_p.data + sampler_.cur_p.size};
    }

    // Counts the call in the sampling time that the host prints.
    void start_timer() { timer_.emplace(sampler_.t_total_us, params_.no_perf); }

private:
    llama_sampler *link(size_t i) const {
        return llama_sampler_chain_get(sampler_.chain, static_cast<int32_t>(i));
    }

    common_sampler &sampler_;
    const common_params_sampling &params_;
    llama_context *context_;
    int index_, n_links_ = 0;
    size_t first_link_ = 0;
    const llama_vocab *vocab_ = nullptr;
    const llama_token *suppressed_ = nullptr;
    int32_t n_suppressed_ = 0;
    std::optional<common_time_meas> timer_;
};

} // namespace
} // namespace lgk_host

common_sampler *common_sampler_init(const llama_model *model, common_params_sampling &params) {
    // The drafters are not shown the model. A host makes its first samplers as it loads one.
    lgk_host::note_vocab([vocab = llama_model_get_vocab(model)] {
        return lgk::detail::vocab_of(vocab, llama_vocab_n_tokens(vocab), llama_vocab_is_eog,
                                     llama_vocab_get_attr);
    });
    common_sampler_ptr sampler(host_common_sampler_init(model, params));
    // The links keep their histories to themselves, so the sampler's has to reach as far back.
    const size_t n_needed = std::max(lgk_host::has_penalties(params) ? params.penalty_last_n : 0,
                                     lgk_host::has_dry(params) ? params.dry_penalty_last_n : 0);
    if (lgk_host::mode() != lgk_host::Mode::Off && sampler && n_needed > sampler->prev.capacity)
        sampler->prev = ring_buffer<llama_token>(n_needed);
    return sampler.release();
}

void common_sampler_free(common_sampler *sampler) {
    lgk_host::forget(sampler);
    host_common_sampler_free(sampler);
}

llama_token common_sampler_sample(common_sampler *sampler, llama_context *context, int index,
                                  bool grammar_first) {
    using namespace lgk_host;
    if (mode() == Mode::Off)
        return host_common_sampler_sample(sampler, context, index, grammar_first);
    llama_synchronize(context);
    LlamaCall call(sampler, context, index);
    call.start_timer();
    const Grammar grammar = grammar_first ? Grammar::First : Grammar::ChecksDraw;
    const llama_token token =
        sample(sampler, call, grammar_should_apply(sampler) ? grammar : Grammar::None);
    last_draw() = {context, index, token};
    return token;
}

llama_token_data_array *common_sampler_get_candidates(common_sampler *sampler, bool do_sort) {
    lgk_host::LlamaCall call(sampler, nullptr, 0);
    lgk_host::complete_candidates(sampler, call);
    return host_common_sampler_get_candidates(sampler, do_sort);
}

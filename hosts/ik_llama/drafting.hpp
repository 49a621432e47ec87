// Comes before ik_llama.cpp's common/speculative.cpp, and takes the place of its ngram-simple.
#pragma once

#include "../shared/drafting.hpp"
#include "server.hpp"

#include "speculative.h"

#include <logitkit/llama_vocab.hpp>

#include <algorithm>

namespace lgk_host {

// The host makes one for each slot.
template <class NgramSimple>
class Drafting : public NgramSimple {
public:
    template <class... Settings>
    explicit Drafting(const llama_context *context, const Settings &...settings)
        : NgramSimple(settings...) {
        note_vocab([model = llama_get_model(context)] {
            return lgk::detail::vocab_of(model, llama_n_vocab(model), llama_token_is_eog,
                                         llama_token_get_attr);
        });
        drafters_.emplace();
    }

    void begin(const llama_tokens &prompt) override {
        NgramSimple::begin(prompt);
        drafters_->begin(0);
    }

    void draft(const common_params_speculative &params, const llama_tokens &context,
               llama_token last, llama_tokens &result) override {
        if (mode() == Mode::Off)
            return NgramSimple::draft(params, context, last, result);
        const int most = std::min<int>({params.n_max, this->config.size_mgram, room_for_draft});
        drafters_->draft({{0, context, last, params.n_min, most, result}});
    }

private:
    std::optional<Drafters> drafters_;
};

} // namespace lgk_host

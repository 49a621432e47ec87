// The sampler.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_SAMPLER_HPP
#define LOGITKIT_SAMPLER_HPP

#include "vocab.hpp"

namespace lgk {

namespace detail {

template <class Peek, class Handle>
lgk_token_logprob peek_with(Peek peek, const Handle *handle, const lgk_rows &row,
                            Span<uint32_t> mask, std::vector<lgk_token_logprob> &kept) {
    lgk_token_logprob drawn;
    const size_t guess = std::max<size_t>(2 * kept.size(), 1024);
    fill(kept, guess, [&](lgk_token_logprob *tokens, size_t capacity, size_t *n_kept) {
        return peek(handle, &row, mask.or_null(), mask.size(), &drawn, tokens, capacity, n_kept);
    });
    return drawn;
}

} // namespace detail

// The default settings, and then each preset's.
inline lgk_sampler_params sampler_params(Span<lgk_preset> presets = {}) {
    lgk_sampler_params params = defaults(lgk_sampler_params_init);
    for (const lgk_preset preset : presets)
        check(lgk_sampler_params_use_preset(&params, preset));
    return params;
}

// An empty `mask` allows every token.
class Sampler : public detail::Handle<lgk_sampler, lgk_sampler_free> {
public:
    Sampler(const Vocab &vocab, const lgk_sampler_params &params) {
        create(lgk_sampler_new, vocab.get(), &params);
    }

    Sampler clone() const {
        Sampler copy;
        copy.create(lgk_sampler_clone, get());
        return copy;
    }

    void reset() { check(lgk_sampler_reset(get())); }
    void reseed(uint64_t seed, uint32_t choice_index = 0) {
        check(lgk_sampler_reseed(get(), seed, choice_index));
    }
    void reserve(size_t n_tokens, size_t n_bytes) {
        check(lgk_sampler_reserve(get(), n_tokens, n_bytes));
    }

    void add_prompt(Span<int32_t> tokens) {
        check(lgk_sampler_add_prompt(get(), tokens.data(), tokens.size()));
    }

    int32_t sample(const lgk_rows &row, lgk_logprobs *logprobs = nullptr,
                   Span<uint32_t> mask = {}) {
        int32_t token;
        check(lgk_sampler_sample(get(), &row, mask.or_null(), mask.size(), logprobs, &token));
        return token;
    }

    lgk_token_logprob peek(const lgk_rows &row, Span<uint32_t> mask = {}) const {
        lgk_token_logprob drawn;
        check(lgk_sampler_peek(get(), &row, mask.or_null(), mask.size(), &drawn, nullptr, 0,
                               nullptr));
        return drawn;
    }

    // Also gives every token that it was drawn from, in no order.
    lgk_token_logprob peek(const lgk_rows &row, Span<uint32_t> mask,
                           std::vector<lgk_token_logprob> &kept) const {
        return detail::peek_with(lgk_sampler_peek, get(), row, mask, kept);
    }

    void apply(float *logits, size_t n_vocab, Span<uint32_t> mask = {}) const {
        check(lgk_sampler_apply(get(), mask.or_null(), mask.size(), logits, n_vocab));
    }

    void accept(int32_t token) { check(lgk_sampler_accept(get(), token, nullptr)); }
    void accept(const lgk_token_logprob &peeked) {
        check(lgk_sampler_accept(get(), peeked.id, &peeked.logprob));
    }

    // It stays until the sampler is next changed.
    std::string_view take_text() {
        lgk_bytes text;
        check(lgk_sampler_take_text(get(), &text));
        return {text.data, text.size};
    }

    lgk_sampler_state state() const {
        lgk_sampler_state state = defaults(lgk_sampler_state_init);
        check(lgk_sampler_get_state(get(), &state));
        return state;
    }

    lgk_finish finish() const { return state().finish; }

private:
    Sampler() = default;
};

} // namespace lgk

#endif

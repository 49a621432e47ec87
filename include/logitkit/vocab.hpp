// A model's tokens.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_VOCAB_HPP
#define LOGITKIT_VOCAB_HPP

#include "core.hpp"

namespace lgk {

class Vocab : public detail::Handle<lgk_vocab, lgk_vocab_free> {
public:
    // `kinds` is empty if all tokens are text.
    explicit Vocab(Span<std::string> tokens, Span<lgk_token_kind> kinds = {}) {
        if (!kinds.empty())
            detail::check_length("kinds", kinds.size(), tokens.size());
        create(lgk_vocab_new, detail::views_of(tokens).data(),
               kinds.empty() ? nullptr : kinds.data(), tokens.size());
    }

    size_t size() const { return lgk_vocab_n_tokens(get()); }

    std::string_view bytes(int32_t id) const {
        lgk_bytes bytes;
        check(lgk_vocab_get_token(get(), id, &bytes, nullptr));
        return {bytes.data, bytes.size};
    }

    lgk_token_kind kind(int32_t id) const {
        lgk_token_kind kind;
        check(lgk_vocab_get_token(get(), id, nullptr, &kind));
        return kind;
    }
};

} // namespace lgk

#endif

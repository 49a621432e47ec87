// Biases, bad words and masks.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_EDITS_HPP
#define LOGITKIT_EDITS_HPP

#include "core.hpp"

#include <exception>

namespace lgk {

class Bias : public detail::Handle<lgk_bias, lgk_bias_free> {
public:
    Bias() { create(lgk_bias_new); }

    Bias clone() const {
        Bias copy;
        copy.create(lgk_bias_clone, get());
        return copy;
    }

    Bias &add(int32_t id, float amount) { return checked(lgk_bias_add(get(), id, amount)); }
    Bias &prefer(int32_t id) { return checked(lgk_bias_prefer(get(), id)); }
    Bias &ban(int32_t id) { return checked(lgk_bias_ban(get(), id)); }
    Bias &reset() { return checked(lgk_bias_reset(get())); }

    // From any map or list of (id, amount) pairs.
    template <class Map>
    Bias &add_all(const Map &map) {
        std::vector<int32_t> ids;
        std::vector<float> amounts;
        for (const auto &[id, amount] : map) {
            ids.push_back(id);
            amounts.push_back(amount);
        }
        return checked(lgk_bias_add_all(get(), ids.data(), amounts.data(), ids.size()));
    }

    float at(int32_t id) const {
        float amount;
        check(lgk_bias_get_amount(get(), id, &amount));
        return amount;
    }

    void apply(float *logits, size_t n_vocab) const {
        check(lgk_bias_apply(get(), logits, n_vocab));
    }

private:
    Bias &checked(lgk_status status) {
        check(status);
        return *this;
    }
};

class BadWords : public detail::Handle<lgk_bad_words, lgk_bad_words_free> {
public:
    BadWords() { create(lgk_bad_words_new); }

    BadWords clone() const {
        BadWords copy;
        copy.create(lgk_bad_words_clone, get());
        return copy;
    }

    void add_tokens(Span<int32_t> tokens) {
        check(lgk_bad_words_add_tokens(get(), tokens.data(), tokens.size()));
    }

    // `tokenize` takes a std::string_view and returns a vector of ids. It may throw.
    template <class Tokenize>
    void add_text(std::string_view text, Tokenize tokenize) {
        struct Call {
            Tokenize &tokenize;
            std::exception_ptr thrown;
        } call{tokenize, nullptr};
        const auto callback = [](void *user_data, const char *word, size_t size, int32_t *tokens,
                                 size_t capacity) -> int32_t {
            Call &pending = *static_cast<Call *>(user_data);
            try {
                const auto ids = pending.tokenize(std::string_view(word, size));
                std::copy_n(ids.begin(), std::min(ids.size(), capacity), tokens);
                return static_cast<int32_t>(std::min(ids.size(), capacity + 1));
            } catch (...) {
                pending.thrown = std::current_exception();
                return -1;
            }
        };
        const lgk_status status =
            lgk_bad_words_add_text(get(), text.data(), text.size(), callback, &call);
        if (call.thrown)
            std::rethrow_exception(call.thrown);
        check(status);
    }

    void reset() { check(lgk_bad_words_reset(get())); }

    std::vector<int32_t> banned_after(Span<int32_t> output) const {
        std::vector<int32_t> banned;
        detail::fill(banned, 16, [&](int32_t *ids, size_t capacity, size_t *n_ids) {
            return lgk_bad_words_get_banned(get(), output.data(), output.size(), ids, capacity,
                                            n_ids);
        });
        return banned;
    }

    void apply(Span<int32_t> output, float *logits, size_t n_vocab) const {
        check(lgk_bad_words_apply(get(), output.data(), output.size(), logits, n_vocab));
    }
};

inline std::vector<uint32_t> mask_from_ids(Span<int32_t> ids, size_t n_vocab) {
    std::vector<uint32_t> mask((std::min(n_vocab, size_t{LGK_MAX_VOCAB}) + 31) / 32);
    check(lgk_mask_from_ids(ids.data(), ids.size(), n_vocab, mask.data(), mask.size()));
    return mask;
}

inline void apply_mask(Span<uint32_t> mask, float *logits, size_t n_vocab) {
    check(lgk_mask_apply(mask.data(), mask.size(), logits, n_vocab));
}

} // namespace lgk

#endif

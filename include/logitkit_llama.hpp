// logitkit with llama.cpp. Header-only: it is compiled against the host's own llama.h.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef LOGITKIT_LLAMA_HPP
#define LOGITKIT_LLAMA_HPP

#include "logitkit.hpp"
#include "logitkit/llama_chain.hpp"
#include "logitkit/llama_grammar.hpp"
#include "logitkit/llama_rollback.hpp"
#include "logitkit/llama_vocab.hpp"

#ifdef LOGITKIT_GGML
#include "logitkit/llama_backend.hpp"
#endif

#include <llama.h>

namespace lgk {

// The row of a batch's token, in place. -1 is the last. It stays until the next llama_decode.
inline lgk_rows rows(llama_context *context, int32_t index) {
    const llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    return rows(llama_get_logits_ith(context, index), llama_vocab_n_tokens(vocab));
}

inline Vocab vocab_from(const llama_vocab *vocab) {
    return detail::vocab_of(vocab, llama_vocab_n_tokens(vocab), llama_vocab_is_eog,
                            llama_vocab_get_attr);
}

namespace detail {

// The first overload drops out where llama.h is too old to declare the function.
template <class LlamaVocab>
auto suppressed_tokens(const LlamaVocab *vocab, int32_t *count)
    -> decltype(llama_vocab_get_suppress_tokens(vocab, count)) {
    return llama_vocab_get_suppress_tokens(vocab, count);
}
inline const llama_token *suppressed_tokens(const void *, int32_t *) {
    return nullptr;
}

} // namespace detail

// The tokens that the model's file says are never to be drawn. Ban them in the bias.
inline std::vector<llama_token> suppressed_tokens(const llama_vocab *vocab) {
    int32_t count = 0;
    const llama_token *tokens = detail::suppressed_tokens(vocab, &count);
    return {tokens, tokens + count};
}

// llama.cpp has a 32-bit seed, and its own value for a random one.
inline uint64_t seed_from(uint32_t llama_seed) {
    return llama_seed == LLAMA_DEFAULT_SEED ? LGK_RANDOM_SEED : llama_seed;
}

// The tokenizer that BadWords::add_text takes.
inline auto tokenizer_from(const llama_vocab *vocab) {
    const auto tokenize = [vocab](const std::string &text) {
        const auto tokenize_into = [&](llama_token *tokens, size_t capacity) {
            return llama_tokenize(vocab, text.data(), static_cast<int32_t>(text.size()), tokens,
                                  static_cast<int32_t>(capacity), false, false);
        };
        std::vector<llama_token> tokens(text.size() + 1);
        const int32_t count = tokenize_into(tokens.data(), tokens.size());
        tokens.resize(count < 0 ? -count : count);
        if (count < 0)
            tokenize_into(tokens.data(), tokens.size());
        return tokens;
    };
    // SentencePiece puts a space before the start of a text, so the word follows a line break.
    const std::string lead = llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_SPM ? "\n" : "";
    return [tokenize, lead](std::string_view word) {
        const std::vector<llama_token> skipped = tokenize(lead),
                                       tokens = tokenize(lead + std::string(word));
        const auto start =
            std::mismatch(tokens.begin(), tokens.end(), skipped.begin(), skipped.end()).first;
        return std::vector<llama_token>(start, tokens.end());
    };
}

// The fast route, in place of llama_sampler_sample: it builds no candidate array.
inline llama_token sample(Sampler &sampler, llama_context *context, int32_t index,
                          lgk_logprobs *logprobs = nullptr, Span<uint32_t> mask = {}) {
    return sampler.sample(rows(context, index), logprobs, mask);
}

// Verifies a draft that was decoded after the sequence's last token, which is the batch's token
// `index`. Each of them needs its logits. Then `go_back` to `n_context - 1` tokens, and decode
// `last_token` next.
inline lgk_step step(Sequence &sequence, Span<llama_token> draft, llama_context *context,
                     int32_t index, Span<const uint32_t *> masks = {}, size_t n_mask_words = 0) {
    if (index < 0 && static_cast<size_t>(-static_cast<int64_t>(index)) <= draft.size())
        throw Error(LGK_INVALID_ARGUMENT, "the draft's rows would pass the batch's end");
    const float *pointers[LGK_MAX_DRAFT + 1];
    const size_t n_rows = std::min(draft.size(), size_t{LGK_MAX_DRAFT}) + 1;
    for (size_t i = 0; i < n_rows; i++)
        pointers[i] = llama_get_logits_ith(context, index + static_cast<int32_t>(i));
    const llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    return sequence.step(draft, rows(pointers, llama_vocab_n_tokens(vocab), n_rows), masks,
                         n_mask_words);
}

} // namespace lgk

#endif

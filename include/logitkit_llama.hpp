// logitkit with llama.cpp. Header-only: it is compiled against the host's own llama.h.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef LOGITKIT_LLAMA_HPP
#define LOGITKIT_LLAMA_HPP

#include "logitkit.hpp"

#include <llama.h>

namespace lgk {

static_assert(sizeof(llama_token_data) == 12 && offsetof(llama_token_data, logit) == 4,
              "llama_token_data no longer matches LGK_DTYPE_CANDIDATES");

inline lgk_rows rows(const llama_token_data_array &candidates) {
    return rows_of(LGK_DTYPE_CANDIDATES, candidates.data, candidates.size);
}

// The row of a batch's token, in place. -1 is the last. It stays until the next llama_decode.
inline lgk_rows rows(llama_context *context, int32_t index) {
    const llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    return rows(llama_get_logits_ith(context, index), llama_vocab_n_tokens(vocab));
}

inline Vocab vocab_from(const llama_vocab *vocab) {
    std::vector<std::string> tokens(llama_vocab_n_tokens(vocab));
    std::vector<lgk_token_kind> kinds(tokens.size(), LGK_TOKEN_TEXT);
    for (llama_token id = 0; id < static_cast<llama_token>(tokens.size()); id++) {
        std::string &bytes = tokens[id];
        bytes.resize(-llama_token_to_piece(vocab, id, nullptr, 0, 0, true));
        llama_token_to_piece(vocab, id, bytes.data(), static_cast<int32_t>(bytes.size()), 0, true);
        // These are the tokens that llama.cpp itself leaves out of plain text.
        const int hidden = LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN;
        if (llama_vocab_is_eog(vocab, id))
            kinds[id] = LGK_TOKEN_EOS;
        else if (llama_vocab_get_attr(vocab, id) & hidden)
            kinds[id] = LGK_TOKEN_SPECIAL;
    }
    return Vocab(tokens, kinds);
}

} // namespace lgk

#endif

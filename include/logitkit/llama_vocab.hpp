// The one way from a model's tokens to a vocabulary, which a saved draft memory is tied to.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit_llama.hpp, not this part of it.
#ifndef LOGITKIT_LLAMA_VOCAB_HPP
#define LOGITKIT_LLAMA_VOCAB_HPP

#include "vocab.hpp"

#include <llama.h>

namespace lgk::detail {

// llama.cpp's functions take a llama_vocab. ik_llama.cpp's take a model, and have other names.
template <class Owner>
Vocab vocab_of(const Owner *owner, llama_token n_tokens, bool (*is_eog)(const Owner *, llama_token),
               llama_token_attr (*attributes)(const Owner *, llama_token)) {
    std::vector<std::string> tokens(n_tokens);
    std::vector<lgk_token_kind> kinds(n_tokens, LGK_TOKEN_TEXT);
    for (llama_token id = 0; id < n_tokens; id++) {
        std::string &bytes = tokens[id];
        bytes.resize(-llama_token_to_piece(owner, id, nullptr, 0, 0, true));
        llama_token_to_piece(owner, id, bytes.data(), static_cast<int32_t>(bytes.size()), 0, true);
        // These are the tokens that llama.cpp itself leaves out of plain text.
        const int hidden = LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN;
        if (is_eog(owner, id))
            kinds[id] = LGK_TOKEN_EOS;
        else if (attributes(owner, id) & hidden)
            kinds[id] = LGK_TOKEN_SPECIAL;
    }
    return Vocab(tokens, kinds);
}

} // namespace lgk::detail

#endif

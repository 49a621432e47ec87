// What parsing needs of a model. The server's is llama.cpp's; a test or a fuzzer brings its own.
#pragma once

#include "special_tokens.hpp"

#include <logitkit.hpp>

using Tokens = std::vector<int32_t>;

// Any number of threads may use it. It is given only valid UTF-8.
class Tokenizer {
public:
    virtual ~Tokenizer() = default;

    virtual const lgk::Vocab &vocab() const = 0;
    // The control tokens and the user-defined ones.
    virtual const SpecialTokens &special_tokens() const = 0;
    // The tokens that the model must never write.
    virtual Tokens suppressed() const = 0;
    virtual Tokens encode(const std::string &text, bool add_special, bool parse_special) const = 0;
    // As in the middle of a text: with neither BOS nor a space before it.
    virtual Tokens encode_word(std::string_view word) const = 0;

    // The tokens' bytes, which need not be UTF-8.
    std::string spell(const Tokens &tokens, bool skip_special = false) const {
        std::string bytes;
        for (const int32_t token : tokens) {
            if (!skip_special || vocab().kind(token) == LGK_TOKEN_TEXT)
                bytes += vocab().bytes(token);
        }
        return bytes;
    }
};

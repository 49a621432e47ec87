// A tokenizer of a few awkward tokens, which also checks what it is given.
#pragma once

#include "../request/json.hpp"
#include "../request/limits.hpp"
#include "../request/tokenizer.hpp"
#include "require.hpp"

class FakeTokenizer : public Tokenizer {
public:
    explicit FakeTokenizer(bool has_template) : has_template_(has_template) {}

    // How many texts it has been given.
    mutable size_t n_texts = 0;

    const lgk::Vocab &vocab() const override { return vocab_; }
    const std::vector<std::string> &special_texts() const override { return special_texts_; }
    Tokens suppressed() const override { return {}; }

    Tokens encode(const std::string &text, bool add_special, bool parse_special) const override {
        require(++n_texts <= limits::texts, "too many texts were tokenized");
        require(text.size() <= limits::text_bytes, "too long a text was tokenized");
        require(valid_utf8(text) == text, "what is not UTF-8 was tokenized", text);
        Tokens tokens(add_special, bos);
        for (std::string_view rest = text; !rest.empty();)
            take_token(rest, parse_special, tokens);
        require(static_cast<size_t>(std::count(tokens.begin(), tokens.end(), eos)) <=
                    limits::special_tokens,
                "too many special tokens were tokenized");
        return tokens;
    }

    Tokens encode_word(std::string_view word) const override {
        return encode(std::string(word), false, false);
    }

    std::optional<std::string> format_chat(const std::vector<Message> &messages,
                                           bool start_reply) const override {
        require(!messages.empty() && messages.size() <= limits::messages,
                "a wrong number of messages was formatted");
        std::string text;
        for (const Message &message : messages)
            text += message.role.front() + message.content + spellings_[eos];
        require(text.find('\0') == text.npos, "a NUL reached the chat template");
        return has_template_ ? std::optional(text + (start_reply ? "a" : "")) : std::nullopt;
    }

private:
    static constexpr int32_t bos = 0, eos = 1, unknown = 2;

    // As real tokenizers do, it drops one character, and throws on another.
    void take_token(std::string_view &rest, bool parse_special, Tokens &tokens) const {
        if (rest.front() == '~')
            throw std::out_of_range("no token");
        if (rest.front() == '\t')
            return rest.remove_prefix(1);
        for (size_t id = parse_special ? 0 : unknown; id < spellings_.size(); id++) {
            const std::string &spelling = spellings_[id];
            if (!spelling.empty() && spelling[0] == rest[0] &&
                rest.substr(0, spelling.size()) == spelling) {
                tokens.push_back(id);
                return rest.remove_prefix(spelling.size());
            }
        }
        tokens.push_back(unknown);
        rest.remove_prefix(1);
    }

    const bool has_template_;
    const std::vector<std::string> spellings_{
        "<s>", "^",  "?",  "",   std::string(500, 'b'), "ab",   " a",   "a",    "b",
        " ",   "\n", "\"", "\\", std::string(1, '\0'),  "\xC3", "\xA9", "\xF0", "\xFF"};
    const std::vector<std::string> special_texts_{spellings_[bos], spellings_[eos]};
    const lgk::Vocab vocab_ = [&] {
        std::vector<lgk_token_kind> kinds(spellings_.size(), LGK_TOKEN_TEXT);
        kinds[bos] = LGK_TOKEN_SPECIAL;
        kinds[eos] = LGK_TOKEN_EOS;
        return lgk::Vocab(spellings_, kinds);
    }();
};

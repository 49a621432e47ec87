// The weights, the vocabulary and the chat template: all that never changes once it is loaded.
#pragma once

#include "flags.hpp"
#include "request/tokenizer.hpp"

#include <llama-cpp.h>

class Model : public Tokenizer {
public:
    explicit Model(const Flags &flags);

    llama_model *get() const { return model_.get(); }
    const llama_vocab *llama_tokens() const { return llama_model_get_vocab(get()); }
    const std::string &chat_template() const { return chat_template_; }

    const lgk::Vocab &vocab() const override { return vocab_; }
    const std::vector<std::string> &special_texts() const override { return special_texts_; }
    Tokens suppressed() const override;
    Tokens encode(const std::string &text, bool add_special, bool parse_special) const override;
    Tokens encode_word(std::string_view word) const override;
    std::optional<std::string> format_chat(const std::vector<Message> &messages,
                                           bool start_reply) const override;

private:
    llama_model_ptr model_;
    lgk::Vocab vocab_;
    std::vector<std::string> special_texts_;
    std::string chat_template_;
};

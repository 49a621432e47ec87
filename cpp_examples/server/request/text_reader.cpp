#include "text_reader.hpp"

#include "limits.hpp"
#include "unsupported.hpp"

namespace {

bool has_too_many_special(const lgk::Vocab &vocab, std::string_view text) {
    if (text.size() <= limits::special_tokens)
        return false;
    size_t count = 0;
    for (size_t id = 0; id < vocab.size() && count <= limits::special_tokens; id++) {
        const std::string_view name = vocab.bytes(id);
        if (vocab.kind(id) == LGK_TOKEN_TEXT || name.empty())
            continue;
        for (size_t at = 0; (at = text.find(name, at)) != text.npos; at += name.size())
            count++;
    }
    return count > limits::special_tokens;
}

} // namespace

template <class Encode>
Tokens TextReader::guarded(const Field &field, std::string_view text, Encode encode) {
    if (text.size() > limits::text_bytes)
        field.fail("has " + std::to_string(text.size()) + " bytes of text; the limit is " +
                   std::to_string(limits::text_bytes));
    if (has_too_many_special(vocab(), text))
        field.fail("has more than " + std::to_string(limits::special_tokens) + " special tokens");
    if (++n_texts_ > limits::texts)
        field.fail("is past the limit of " + std::to_string(limits::texts) + " texts in a request");
    try {
        return encode();
    } catch (const std::logic_error &) {
        // Some of llama.cpp's tokenizers throw on a character that they have no token for.
        field.fail("has text that the model's tokenizer cannot encode");
    }
}

int32_t TextReader::id(const Field &field) const {
    return field.integer(0, vocab().size() - 1);
}

Tokens TextReader::ids(const Field &field, size_t max_count) const {
    Tokens tokens;
    for (const Field &item : field.items(max_count))
        tokens.push_back(id(item));
    return tokens;
}

Tokens TextReader::word(const Field &field, std::string_view text) {
    return guarded(field, text, [&] { return tokenizer_.encode_word(text); });
}

Prompt TextReader::prompt(const Field &field, bool add_special, bool parse_special) {
    Prompt prompt;
    for (const Field &part : field.is_list() ? field.items() : std::vector{field}) {
        if (field.is_list() && !part.is_text()) {
            prompt.tokens.push_back(id(part));
            prompt.text += vocab().bytes(prompt.tokens.back());
            continue;
        }
        const Tokens tokens = guarded(part, part.text(), [&] {
            return tokenizer_.encode(part.text(), add_special && prompt.tokens.empty(),
                                     parse_special);
        });
        prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
        prompt.text += part.text();
    }
    prompt.text = valid_utf8(prompt.text);
    return prompt;
}

Prompt TextReader::chat(const Field &body) {
    const Field field = body["messages"];
    std::vector<Message> messages;
    for (const Field &item : field.items(limits::messages)) {
        refuse_unsupported_in_message(item);
        const std::string &role = item["role"].text();
        if (role != "system" && role != "developer" && role != "user" && role != "assistant")
            item["role"].fail("must be system, developer, user or assistant");
        messages.push_back({role == "developer" ? "system" : role, content(item["content"])});
        if (messages.back().content.find('\0') != std::string::npos)
            item["content"].fail("has U+0000, at which the chat template would cut it off");
    }
    if (messages.empty())
        field.fail("must have at least one message");
    const auto text = tokenizer_.format_chat(messages, body["add_generation_prompt"].boolean(true));
    if (!text)
        field.fail("cannot be used: llama.cpp does not know this model's chat template. Start the "
                   "server with --chat-template");
    const bool add_special = body.either({"add_special", "add_special_tokens"}).boolean(true);
    return {guarded(field, *text, [&] { return tokenizer_.encode(*text, add_special, true); }),
            *text};
}

std::string TextReader::content(const Field &field) {
    if (!field.is_list())
        return field.text();
    std::string text;
    for (const Field &part : field.items()) {
        if (part["type"].text() != "text")
            part["type"].fail("must be text; this server takes no other kind");
        text += (text.empty() ? "" : "\n") + part["text"].text();
    }
    return text;
}

#include "text_reader.hpp"

#include "limits.hpp"
#include "unsupported.hpp"

namespace {

bool has_too_many_special(const Tokenizer &tokenizer, std::string_view text) {
    if (text.size() <= limits::special_tokens)
        return false;
    std::string rest(text);
    size_t count = 0;
    for (const std::string &special : tokenizer.special_texts()) {
        for (size_t at = 0; (at = rest.find(special, at)) != rest.npos; at += special.size()) {
            if (++count > limits::special_tokens)
                return true;
            // No UTF-8 has this byte, so a shorter token is not found inside this one.
            rest.replace(at, special.size(), special.size(), '\xFF');
        }
    }
    return false;
}

} // namespace

template <class Encode>
Tokens TextReader::guarded(const Field &field, std::string_view text, Encode encode) {
    if (text.size() > limits::text_bytes)
        field.fail("has " + std::to_string(text.size()) + " bytes of text; the limit is " +
                   std::to_string(limits::text_bytes));
    if (has_too_many_special(tokenizer_, text))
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

std::string_view TextReader::spelling(const Field &field, int32_t id) {
    const std::string_view bytes = vocab().bytes(id);
    if ((n_spelled_ += bytes.size()) > limits::spelled_bytes)
        field.fail("is past the limit of " + std::to_string(limits::spelled_bytes) +
                   " bytes that a request's ids may spell");
    return bytes;
}

Tokens TextReader::word(const Field &field, std::string_view text) {
    return guarded(field, text, [&] { return tokenizer_.encode_word(text); });
}

Prompt TextReader::prompt(const Field &field, bool add_special, bool parse_special) {
    Prompt prompt;
    const auto add_text = [&](const Field &part) {
        const Tokens tokens = guarded(part, part.text(), [&] {
            return tokenizer_.encode(part.text(), add_special && prompt.tokens.empty(),
                                     parse_special);
        });
        prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
        prompt.text += part.text();
    };
    if (!field.is_list()) {
        add_text(field);
        return prompt;
    }
    for (const Field &part : field.items()) {
        if (part.is_text()) {
            add_text(part);
        } else {
            prompt.tokens.push_back(id(part));
            prompt.text += spelling(field, prompt.tokens.back());
        }
    }
    prompt.text = valid_utf8(prompt.text);
    return prompt;
}

Prompt TextReader::chat(const Field &body) {
    // A template's own special tokens have to be parsed.
    refuse_here(body["parse_special"], "true");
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

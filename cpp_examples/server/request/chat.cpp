#include "chat.hpp"

#include "limits.hpp"
#include "placeholders.hpp"
#include "unsupported.hpp"

#include <set>

namespace {

bool is_empty(const Message &message) {
    const auto has_text = [](const std::string &part) { return !part.empty(); };
    return message.text.empty() && message.reasoning.empty() &&
           std::none_of(message.parts.begin(), message.parts.end(), has_text);
}

// Every string of the client's reaches the template through `text`.
class ChatReader {
public:
    ChatReader(const ChatTemplate &chat_template, Hide what)
        : template_(chat_template), what_(what) {}

    std::string render(const Field &body) {
        const Field messages = body["messages"];
        Chat chat;
        const size_t limit =
            template_.is_quadratic ? limits::messages_if_quadratic : limits::messages;
        for (const Field &item : messages.items(limit))
            chat.messages.push_back(message(item));
        if (chat.messages.empty())
            messages.fail("must have at least one message");
        if (n_bytes_ > limits::text_bytes)
            messages.fail("has " + std::to_string(n_bytes_) + " bytes of text; the limit is " +
                          std::to_string(limits::text_bytes));
        if (n_parts_ > limits::messages)
            messages.fail("has more than " + std::to_string(limits::messages) + " parts");
        if (n_tags_ > limits::tags)
            messages.fail("has more than " + std::to_string(limits::tags) +
                          " of the template's tags");
        chat.next = next(body, chat.messages.back());
        // `common` would drop an empty message together with the start of its turn.
        if (chat.continues() && is_empty(chat.messages.back()) && chat.messages.size() > 1) {
            chat.messages.pop_back();
            chat.next = Chat::Next::turn;
        }
        read_variables(body, chat);
        try {
            return template_.render(chat);
        } catch (const std::bad_alloc &) {
            throw;
        } catch (const std::exception &error) {
            // The template's source comes first, and its complaint last.
            const std::string all = restore(error.what());
            messages.fail("is refused by the chat template: " +
                          valid_utf8(all.substr(all.rfind('\n') + 1, 300)));
        }
    }

    // Whether any string had what could be the start of a control token.
    bool has_fragments() const { return has_fragments_; }

private:
    std::string text(std::string_view given) {
        n_bytes_ += given.size();
        n_tags_ += template_.tags.find_all(given).size();
        for (const char byte : given)
            has_fragments_ |= template_.controls.n_starting_with(byte) > 0;
        return hide_controls(given, template_.controls, what_);
    }

    std::string optional_text(const Field &field) { return field ? text(field.text()) : ""; }

    Message message(const Field &item) {
        refuse_unsupported_in_message(item);
        Message message;
        message.role = lower_case(item["role"].text());
        static const std::set<std::string> roles{"system", "developer", "user", "assistant"};
        if (!roles.count(message.role))
            item["role"].fail("must be system, developer, user or assistant");
        message.name = optional_text(item["name"]);
        message.reasoning = optional_text(item.either({"reasoning_content", "reasoning"}));
        const Field content = item["content"];
        if (content.is_list()) {
            for (const std::string &part : content_parts(content))
                message.parts.push_back(text(part));
            n_parts_ += message.parts.size();
        } else if (content || message.role != "assistant") {
            message.text = text(content.text());
        }
        return message;
    }

    static Chat::Next next(const Field &body, const Message &last) {
        const Field field = body["continue_final_message"], turn = body["add_generation_prompt"];
        const bool is_reply = last.role == "assistant", adds_turn = turn.boolean(true);
        if (field ? field.equals("false") : !is_reply)
            return adds_turn ? Chat::Next::turn : Chat::Next::nothing;
        if (!is_reply)
            field.fail("needs the last message to be the assistant's");
        if (field && turn && adds_turn)
            field.fail("and add_generation_prompt cannot both be set");
        if (field.equals(R"("content")"))
            return Chat::Next::content;
        if (field.equals(R"("reasoning_content")"))
            return Chat::Next::reasoning;
        if (field && !field.is_boolean())
            field.fail("must be true, false, content or reasoning_content");
        const bool is_reasoning =
            !last.reasoning.empty() && last.text.empty() && last.parts.empty();
        return is_reasoning ? Chat::Next::reasoning : Chat::Next::content;
    }

    std::string variable(const Field &field) {
        if (field.is_text())
            return Json(text(field.text(limits::variable_bytes))).text();
        if (!field.is_boolean() && !field.is_number())
            field.fail("must be a string, a number, true or false", "unsupported_parameter");
        return field.written().text();
    }

    void read_variables(const Field &body, Chat &chat) {
        static const std::set<std::string> own{"messages", "tools", "add_generation_prompt",
                                               "bos_token", "eos_token"};
        const auto given = body["chat_template_kwargs"].members(limits::variables);
        for (const auto &[name, field] : given) {
            if (own.count(name))
                field.fail("is the server's to set");
            if (name == "enable_thinking")
                field.boolean(true);
            if (field)
                chat.variables[name] = variable(field);
        }
        const Field effort = body["reasoning_effort"];
        if (effort.equals(R"("none")"))
            chat.variables["enable_thinking"] = "false";
        else if (effort && !effort.text().empty() && template_.has_reasoning_effort)
            chat.variables["reasoning_effort"] = variable(effort);
        else if (effort && !effort.text().empty())
            effort.fail("is not supported by this model's template", "unsupported_parameter");
        if (template_.has_reasoning)
            refuse_here(body["include_reasoning"], "true");
    }

    const ChatTemplate &template_;
    const Hide what_;
    size_t n_bytes_ = 0, n_parts_ = 0, n_tags_ = 0;
    bool has_fragments_ = false;
};

// A template may join strings, or cut something out of one, and so make a spelling of fragments.
// Hiding those always would also hide `</think>` and the like from templates that look for it.
std::string render_safely(const Field &body, const ChatTemplate &chat_template) {
    ChatReader reader(chat_template, Hide::spellings);
    std::string usual = reader.render(body);
    if (!reader.has_fragments())
        return usual;
    std::string strict = ChatReader(chat_template, Hide::fragments).render(body);
    const SpecialTokens &controls = chat_template.controls;
    return controls.find_all(usual) == controls.find_all(strict) ? usual : strict;
}

} // namespace

Prompt read_chat(const Field &body, const ChatTemplate &chat_template, TextReader &reader) {
    // A template's own special tokens have to be parsed.
    refuse_here(body["parse_special"], "true");
    const bool add_special = body.either({"add_special", "add_special_tokens"}).boolean(true);
    const std::string rendered = render_safely(body, chat_template);

    std::string_view text = rendered;
    const auto &bos = chat_template.bos, &eos = chat_template.eos;
    const bool has_bos = bos && text.substr(0, bos->text.size()) == bos->text;
    text.remove_prefix(has_bos ? bos->text.size() : 0);
    const bool has_eos = eos && text.size() >= eos->text.size() &&
                         text.substr(text.size() - eos->text.size()) == eos->text;
    text.remove_suffix(has_eos ? eos->text.size() : 0);

    Prompt prompt{{}, restore(text)};
    prompt.tokens = reader.guarded(body["messages"], prompt.text, [&](const Tokenizer &tokenizer) {
        // A clean chat takes llama-server's own route.
        return prompt.text == text ? tokenizer.encode(prompt.text, false, true)
                                   : encode_restored(text, chat_template.controls, tokenizer);
    });
    if (has_bos || (bos && add_special))
        prompt.tokens.insert(prompt.tokens.begin(), bos->id);
    if (has_eos || (eos && add_special))
        prompt.tokens.push_back(eos->id);
    return prompt;
}

std::vector<std::string> content_parts(const Field &field) {
    if (!field.is_list())
        return {field.text()};
    std::vector<std::string> parts;
    for (const Field &part : field.items(limits::messages)) {
        static const std::set<std::string> kinds{"text", "input_text", "output_text"};
        if (!part.is_text() && !kinds.count(part["type"].text()))
            part["type"].fail("must be text; this server takes no other kind");
        parts.push_back(part.is_text() ? part.text() : part["text"].text());
    }
    return parts;
}

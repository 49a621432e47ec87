// What parsing needs of a chat template. The server's is llama.cpp's; the fuzzer brings its own.
#pragma once

#include "special_tokens.hpp"

#include <map>
#include <optional>

struct Message {
    std::string role, name, reasoning;
    // The content is one or the other, since some templates tell them apart.
    std::string text;
    std::vector<std::string> parts;
};

struct Chat {
    // What the model is to write next: nothing in particular, a turn of its own, or the rest of
    // the last message's content or reasoning.
    enum class Next { nothing, turn, content, reasoning };

    std::vector<Message> messages;
    Next next = Next::turn;
    // More variables for the template, as JSON.
    std::map<std::string, std::string> variables;

    bool continues() const { return next == Next::content || next == Next::reasoning; }
};

// Any number of threads may use it.
class ChatTemplate {
public:
    virtual ~ChatTemplate() = default;

    // Throws a std::exception if the template refuses the chat.
    virtual std::string render(const Chat &chat) const = 0;

    // Its Jinja, or the name of a built-in one.
    std::string source;
    // The tokens that the template alone may write.
    SpecialTokens controls;
    // The user-defined tokens that it names, and may cut a message at.
    SpecialTokens tags;
    // What the tokenizer puts around a text. A template may have written them already.
    std::optional<SpecialToken> bos, eos;
    // Text that ends a turn, where no token does.
    std::vector<std::string> stops;
    // Whether its time grows with the square of the number of messages.
    bool is_quadratic = false;
    bool has_reasoning = false, has_reasoning_effort = false;
};

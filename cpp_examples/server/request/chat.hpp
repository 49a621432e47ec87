// From a body's `messages` to a prompt in which only the template has written control tokens.
#pragma once

#include "chat_template.hpp"
#include "text_reader.hpp"

Prompt read_chat(const Field &body, const ChatTemplate &chat_template, TextReader &reader);

// The texts of a `content`: one string, or OpenAI's list of parts.
std::vector<std::string> content_parts(const Field &field);

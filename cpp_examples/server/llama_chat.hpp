// A model's chat template, run by llama.cpp's `common` library as llama-server runs it.
#pragma once

#include "request/chat_template.hpp"

#include <memory>

struct llama_model;

// `choice` is the name of a built-in template, or Jinja, or empty for the model's own.
std::unique_ptr<ChatTemplate> load_chat_template(const llama_model *model,
                                                 const std::string &choice);

// With an attribute among `attributes`.
std::vector<SpecialToken> special_tokens_of(const llama_model *model, int attributes);

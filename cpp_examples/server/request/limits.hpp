// What one request may ask for. docs/server.md states each of these.
#pragma once

#include <cstddef>

namespace limits {

constexpr size_t header_bytes = 32 << 10;
constexpr size_t body_bytes = 4 << 20;
// Larger bodies are parsed one at a time.
constexpr size_t parallel_body_bytes = 256 << 10;
constexpr size_t json_depth = 32;
constexpr size_t json_values = 1 << 20;
constexpr size_t text_bytes = 1 << 20;
// Each call of a tokenizer has a cost of its own, however short the text.
constexpr size_t texts = 4096;
// llama.cpp's time to tokenize grows with the square of the special tokens in a text.
constexpr size_t special_tokens = 1 << 15;
// An id of two bytes may spell a hundred.
constexpr size_t spelled_bytes = 8 << 20;
constexpr size_t messages = 4096;
constexpr size_t n = 128;
// Prompts times `n`.
constexpr size_t choices = 1024;
// A choice may repeat its prompt and the stop strings. This is for all choices together.
constexpr size_t repeated_bytes = 32 << 20;
constexpr size_t alternatives = 1000;
// Choices times positions times alternatives: it bounds the reply's size.
constexpr size_t logprob_entries = 1 << 23;

} // namespace limits

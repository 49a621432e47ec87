// A template gives one flat string. So that its control tokens can still be told from the same
// spellings in a client's strings, those go through it with a placeholder for their first
// character.
#pragma once

#include "tokenizer.hpp"

// What gets a placeholder: the start of a control token's whole spelling, or of any part of one.
enum class Hide { spellings, fragments };

std::string hide_controls(std::string_view text, const SpecialTokens &controls, Hide what);
std::string restore(std::string_view text);

// The spellings that are still in `text` become control tokens, and all else stays text.
Tokens encode_restored(std::string_view text, const SpecialTokens &controls,
                       const Tokenizer &tokenizer);

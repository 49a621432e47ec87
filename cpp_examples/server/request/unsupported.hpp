// Options of OpenAI, vLLM and llama-server that this server lacks. To ignore one would give a
// reply that looks right, so each is refused unless its value asks for nothing.
#pragma once

#include "json.hpp"

void refuse_unsupported(const Field &body);
void refuse_unsupported_in_message(const Field &message);
// For an option that only other routes have.
void refuse_here(const Field &field, const char *harmless = "false");

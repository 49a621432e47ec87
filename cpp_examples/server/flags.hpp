// The command line.
#pragma once

#include <llama.h>
#include <logitkit.h>

#include <optional>
#include <string>
#include <vector>

// Whom every request is from, under --single-user.
constexpr const char *the_single_user = "the user";

struct Flags {
    std::string model, alias, chat_template;
    std::string host = "127.0.0.1";
    // The last two are in lower case.
    std::vector<std::string> api_keys, allow_origins, allow_hosts;
    bool single_user = false;
    int port = 8080;
    int parallel = 4, max_queue = 64;
    // For each slot. 0 is the model's own.
    std::optional<int> context_size;
    int threads = 0;
    int gpu_layers = -1;
    // Whether rows are reduced where they lie. By default, if that is faster.
    std::optional<bool> summaries;
    lgk_draft_strategy draft = LGK_DRAFT_ADAPTIVE;
    // Files, or empty.
    std::string draft_memory, save_draft_memory;
    // The longest draft of a model with a recurrent state.
    int max_rollback = 7;
    std::optional<ggml_type> cache_type_k, cache_type_v;
    llama_flash_attn_type flash_attention = LLAMA_FLASH_ATTN_TYPE_AUTO;
};

// A host's name or address alone.
std::string without_port(const std::string &host);

// Exits once it has printed the help, or with 2 once it has explained a mistake.
Flags parse_flags(int argc, char **argv);

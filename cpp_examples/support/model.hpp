// A llama.cpp model with one sequence: the plumbing that every example needs.
#pragma once

#include <llama-cpp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

class Model {
public:
    static constexpr size_t context_size = 2048;

    using Adjust = std::function<void(llama_model_params &, llama_context_params &)>;

    // With `exact` and F32 weights, logits hardly depend on how tokens are batched.
    explicit Model(const std::string &path, bool exact = false, const Adjust &adjust = {}) {
        llama_log_set(
            [](ggml_log_level level, const char *text, void *) {
                if (level == GGML_LOG_LEVEL_ERROR)
                    std::fputs(text, stderr);
            },
            nullptr);
        llama_backend_init();
        llama_model_params weights = llama_model_default_params();
        llama_context_params params = llama_context_default_params();
        params.n_ctx = params.n_batch = context_size;
        // A hybrid model's longest draft.
        params.n_rs_seq = 7;
        const char *asked = std::getenv("LOGITKIT_THREADS");
        params.n_threads = params.n_threads_batch =
            asked ? std::clamp(std::atoi(asked), 1, 512)
                  : std::clamp<int>(std::thread::hardware_concurrency(), 1, 8);
        if (exact) {
            params.type_k = params.type_v = GGML_TYPE_F32;
            params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
        }
        if (adjust)
            adjust(weights, params);
        model_.reset(llama_model_load_from_file(path.c_str(), weights));
        if (!model_)
            throw std::runtime_error("cannot load the model " + path);
        context_.reset(llama_init_from_model(model_.get(), params));
        if (!context_)
            throw std::runtime_error("cannot create a context for " + path);
    }

    llama_context *context() const { return context_.get(); }
    const llama_vocab *vocab() const { return llama_model_get_vocab(model_.get()); }
    size_t n_vocab() const { return llama_vocab_n_tokens(vocab()); }

    std::vector<llama_token> tokenize(const std::string &text) const {
        const auto tokenize_into = [&](llama_token *tokens, int32_t capacity) {
            return llama_tokenize(vocab(), text.data(), text.size(), tokens, capacity, true, true);
        };
        std::vector<llama_token> tokens(-tokenize_into(nullptr, 0));
        tokenize_into(tokens.data(), tokens.size());
        return tokens;
    }

    // One user turn in the model's chat template, or the bare text if it has none.
    std::vector<llama_token> chat_prompt(const std::string &user_text) const {
        const char *chat_template = llama_model_chat_template(model_.get(), nullptr);
        const llama_chat_message message{"user", user_text.c_str()};
        const auto apply_into = [&](char *text, int32_t capacity) {
            return llama_chat_apply_template(chat_template, &message, 1, true, text, capacity);
        };
        const int32_t length = chat_template ? apply_into(nullptr, 0) : -1;
        if (length < 0)
            return tokenize(user_text);
        std::string text(length + 1, '\0');
        apply_into(text.data(), text.size());
        text.resize(length);
        return tokenize(text);
    }

    // Appends tokens to the sequence, with logits for the last `n_rows` until the next call. It
    // returns the very last.
    const float *decode(std::vector<llama_token> tokens, size_t n_rows = 1) {
        const size_t n_held = llama_memory_seq_pos_max(memory(), 0) + 1 + tokens.size();
        if (n_held > context_size)
            throw std::runtime_error(std::to_string(n_held) + " tokens exceed the context of " +
                                     std::to_string(context_size));
        std::vector<int8_t> has_logits(tokens.size());
        std::fill_n(has_logits.rbegin(), std::min(n_rows, tokens.size()), 1);
        llama_batch batch = llama_batch_get_one(tokens.data(), tokens.size());
        batch.logits = has_logits.data();
        if (llama_decode(context(), batch) != 0)
            throw std::runtime_error("llama_decode failed");
        return llama_get_logits_ith(context(), -1);
    }

    // Forgets all but the first `n_tokens`. A model with a recurrent state needs lgk::go_back.
    void keep(size_t n_tokens) {
        if (!llama_memory_seq_rm(memory(), 0, n_tokens, -1))
            throw std::runtime_error("this model's KV cache cannot be rolled back");
    }

    void clear() { llama_memory_clear(memory(), true); }

private:
    llama_memory_t memory() const { return llama_get_memory(context()); }

    llama_model_ptr model_;
    llama_context_ptr context_;
};

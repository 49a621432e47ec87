// llama.cpp's context: one batch for all slots, its rows of logits, and each slot's KV cache. It is
// the only place that decodes or touches logits.
#pragma once

#include "model.hpp"

#include <logitkit_llama.hpp>

#include <deque>

class Decoder {
public:
    // What a slot held, in the host's memory.
    struct State {
        Tokens tokens;
        std::vector<uint8_t> bytes;
    };

    Decoder(const Model &model, const Flags &flags);

    size_t n_slots() const { return cached_.size(); }
    size_t context_size() const { return context_size_; }
    // The longest that can be taken back, which may be 0.
    size_t max_draft() const { return lgk::max_draft(context_.get()); }
    // If so, a batch with a draft must give each of its slots equally many tokens.
    bool has_recurrent_state() const { return lgk::has_recurrent_state(model_.get()); }
    // The others can go back only as far as the last draft reaches.
    bool keeps_every_token() const { return !has_recurrent_state() && window() == 0; }

    // How many more tokens the batch takes.
    size_t room() const { return capacity_ - tokens_.size(); }
    size_t size() const { return tokens_.size(); }
    // The most rows that a slot may have in one batch.
    size_t max_rows() const { return max_rows_; }
    // Adds a sequence's last token and its draft to a slot, each with a row.
    void add_draft(size_t slot, const lgk::Sequence &sequence, int32_t last,
                   lgk::Span<int32_t> draft);
    // Adds a prompt's next `n_tokens` to a slot. The last `n_rows` of them get rows.
    void add_prompt(size_t slot, const lgk::Sequence &sequence, lgk::Span<int32_t> prompt,
                    size_t n_tokens, size_t n_rows);
    // Decodes the batch, and starts the next one.
    void decode();
    // A slot's rows, whole or as summaries. They stay until the next call of this or of `decode`.
    lgk_rows rows(size_t slot);
    // Whether it reads summaries or rows, and why.
    const std::string &logits_choice() const { return logits_choice_; }
    // Says how much of the logits has crossed from their device, if they are reduced there.
    void log_traffic();

    // The tokens that a slot holds, with those in the batch.
    const Tokens &cached(size_t slot) const { return cached_[slot]; }
    // How many of `wanted` a slot or a state that holds `held` could be cut back to.
    size_t reusable(const Tokens &held, lgk::Span<int32_t> wanted) const;
    State save(size_t slot) const;
    // For these two, `slot` must be empty. This one needs `keeps_every_token`, and copies nothing.
    void share(size_t slot, size_t source, size_t n_tokens);
    void restore(size_t slot, const State &state);
    void keep(size_t slot, size_t n_tokens);
    // After a step with `n_drafted` in its draft. If the cache cannot go back so far, it is
    // emptied.
    void go_back(size_t slot, size_t n_tokens, size_t n_drafted);
    // Empties the batch and every slot.
    void reset();

private:
    void add(size_t slot, lgk::Span<int32_t> tokens, size_t n_rows);
    void clear_batch();
    size_t window() const { return llama_model_n_swa(model_.get()); }
    llama_memory_t memory() const { return llama_get_memory(context_.get()); }

    const Model &model_;
    // With summaries, each slot has a sampler. The context uses them until it is freed.
    std::optional<lgk::BatchReducer> reducer_;
    std::deque<lgk::BackendSampler> samplers_;
    std::string logits_choice_;
    llama_context_ptr context_;
    size_t context_size_, capacity_, max_rows_ = SIZE_MAX;
    std::vector<Tokens> cached_;

    Tokens tokens_;
    std::vector<llama_pos> positions_;
    std::vector<llama_seq_id> slots_;
    std::vector<int8_t> has_row_;
    // For each slot, where its rows start in the batch, and their number.
    std::vector<std::pair<size_t, size_t>> spans_;
    std::vector<const float *> rows_;
};

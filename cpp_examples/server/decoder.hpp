// llama.cpp's context: one batch for all slots, its rows of logits, and each slot's KV cache. It is
// the only place that decodes or touches logits.
#pragma once

#include "model.hpp"

#include <logitkit_llama.hpp>

#include <deque>

class Decoder {
public:
    Decoder(const Model &model, const Flags &flags);

    size_t n_slots() const { return cached_.size(); }
    size_t context_size() const { return context_size_; }
    // Recurrent models cannot forget their last tokens, so a rejected draft would stay in them.
    bool can_roll_back() const { return can_roll_back_; }

    // How many more tokens the batch takes.
    size_t room() const { return capacity_ - tokens_.size(); }
    size_t size() const { return tokens_.size(); }
    // The most rows that a slot may have in one batch.
    size_t max_rows() const { return max_rows_; }
    // Adds a sequence's last token and its draft to a slot, each with a row.
    void add_draft(size_t slot, const lgk::Sequence &sequence, int32_t last,
                   lgk::Span<int32_t> draft);
    // Adds a prompt's next `n_tokens` to a slot. The last `n_rows` of them get rows.
    void add_prompt(size_t slot, const lgk::Sequence &sequence, const Tokens &prompt,
                    size_t n_tokens, size_t n_rows);
    // Decodes the batch, and starts the next one.
    void decode();
    // A slot's rows, whole or as summaries. They stay until the next call of this or of `decode`.
    lgk_rows rows(size_t slot);
    // Says how much of the logits has crossed from their device, if they are reduced there.
    void log_traffic();

    // The tokens that a slot holds, with those in the batch.
    const Tokens &cached(size_t slot) const { return cached_[slot]; }
    // How many of a prompt's tokens a slot could supply. The last is always left, for its row.
    size_t reusable(size_t slot, const Tokens &prompt) const;
    // Makes `slot` hold just the first `n_tokens` of `source`, which may be the same slot.
    void reuse(size_t slot, size_t source, size_t n_tokens);
    void keep(size_t slot, size_t n_tokens);
    // Empties the batch and every slot.
    void reset();

private:
    void add(size_t slot, lgk::Span<int32_t> tokens, size_t n_rows);
    void clear_batch();
    llama_memory_t memory() const { return llama_get_memory(context_.get()); }

    const Model &model_;
    // One for each slot, or none. The context uses them until it is freed.
    std::deque<lgk::BackendSampler> reducers_;
    llama_context_ptr context_;
    size_t context_size_, capacity_, max_rows_ = SIZE_MAX;
    bool can_roll_back_;
    std::vector<Tokens> cached_;

    Tokens tokens_;
    std::vector<llama_pos> positions_;
    std::vector<llama_seq_id> slots_;
    std::vector<int8_t> has_row_;
    // For each slot, where its rows start in the batch, and their number.
    std::vector<std::pair<size_t, size_t>> spans_;
    std::vector<const float *> rows_;
};

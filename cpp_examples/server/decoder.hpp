// llama.cpp's context: one batch for all slots, its rows of logits, and each slot's KV cache. It is
// the only place that decodes or touches logits.
#pragma once

#include "model.hpp"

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
    // Adds tokens to a slot. The last `n_rows` get logits; returns the index of the first of those.
    size_t add(size_t slot, lgk::Span<int32_t> tokens, size_t n_rows);
    // Decodes the batch, and starts the next one.
    void decode();
    // They stay until the next call of this or of `decode`.
    lgk_rows rows(size_t first, size_t n_rows);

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
    void clear_batch();
    llama_memory_t memory() const { return llama_get_memory(context_.get()); }

    const Model &model_;
    llama_context_ptr context_;
    size_t context_size_, capacity_;
    bool can_roll_back_;
    std::vector<Tokens> cached_;

    Tokens tokens_;
    std::vector<llama_pos> positions_;
    std::vector<llama_seq_id> slots_;
    std::vector<int8_t> has_row_;
    std::vector<const float *> rows_;
};

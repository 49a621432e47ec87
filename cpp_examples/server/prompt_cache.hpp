// Hands out slots, each with as much of its prompt as the request's scope has decoded before.
//
// A slot keeps its tokens when its choice ends. But all slots share one pool of cells, and
// llama.cpp's rounding depends on which cells a reply gets and how far the used ones reach. So
// before an idle server takes a request, it moves what is left in the pool to the host's memory.
#pragma once

#include "decoder.hpp"
#include "request/scopes.hpp"

class PromptCache {
public:
    explicit PromptCache(Decoder &decoder) : decoder_(decoder), slots_(decoder.n_slots()) {}

    // For these two, a slot must be free. A prompt's last token is always left out, for its row.
    size_t acquire(const std::shared_ptr<Scope> &scope, const Tokens &prompt, bool is_new_request);
    size_t acquire(const std::shared_ptr<Scope> &scope, const Decoder::State &state);
    void release(size_t slot, bool keeps_tokens);

    // Copies what a slot holds now to the host's memory.
    void save(size_t slot);
    // Drops what belongs to scopes that have gone.
    void forget_expired();

private:
    struct Slot {
        std::weak_ptr<Scope> scope;
        bool is_busy = false;
        size_t last_start = 0;
    };
    struct Saved {
        std::weak_ptr<Scope> scope;
        Decoder::State state;
    };
    // Where the start of a prompt can come from: a saved state, or else a slot.
    struct Source {
        size_t n_tokens = 0, slot = 0;
        const Saved *saved = nullptr;
        bool stays_in_slot = false;
    };

    Source find(const std::shared_ptr<Scope> &scope, const Tokens &prompt) const;
    void empty_the_pool();
    size_t free_slot() const;
    void hand_over(size_t slot, const std::shared_ptr<Scope> &scope);
    size_t occupy(size_t slot);

    Decoder &decoder_;
    std::vector<Slot> slots_;
    // The newest is first.
    std::list<Saved> saved_;
    size_t n_starts_ = 0;
    // Whether two slots have had cells at once since the pool was emptied.
    bool is_mixed_ = false;
};

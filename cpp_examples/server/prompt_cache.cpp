#include "prompt_cache.hpp"

namespace {

// Copying a token's cells costs far less than decoding it, but a state is copied whole.
constexpr size_t copies_per_decode = 16;
// A recurrent state is as large for one token as for many, so this bounds their number.
constexpr size_t states_per_slot = 8;

} // namespace

size_t PromptCache::acquire(const std::shared_ptr<Scope> &scope, const Tokens &prompt,
                            bool is_new_request) {
    Source source = find(scope, prompt);
    const bool is_idle =
        std::none_of(slots_.begin(), slots_.end(), [](const Slot &slot) { return slot.is_busy; });
    // A lone conversation lies in the pool just as it would after the move.
    if (is_new_request && is_idle && (is_mixed_ || !source.stays_in_slot)) {
        empty_the_pool();
        source = find(scope, prompt);
    }
    const size_t slot = source.stays_in_slot ? source.slot : free_slot();
    const bool is_in_a_slot = source.n_tokens > 0 && !source.saved;
    if (!is_in_a_slot || slot != source.slot)
        hand_over(slot, scope);
    if (source.saved)
        decoder_.restore(slot, source.saved->state);
    else if (is_in_a_slot && slot != source.slot)
        decoder_.share(slot, source.slot, source.n_tokens);
    decoder_.keep(slot, source.n_tokens);
    return occupy(slot);
}

size_t PromptCache::acquire(const std::shared_ptr<Scope> &scope, const Decoder::State &state) {
    const size_t slot = free_slot();
    hand_over(slot, scope);
    decoder_.restore(slot, state);
    return occupy(slot);
}

void PromptCache::release(size_t slot, bool keeps_tokens) {
    slots_[slot].is_busy = false;
    if (!keeps_tokens)
        decoder_.keep(slot, 0);
}

void PromptCache::save(size_t slot) {
    const std::shared_ptr<Scope> scope = slots_[slot].scope.lock();
    const Tokens &tokens = decoder_.cached(slot);
    if (!scope || tokens.empty())
        return;
    saved_.remove_if([&](const Saved &old) {
        const Tokens &held = old.state.tokens;
        return old.scope.lock() == scope && decoder_.reusable(tokens, held) == held.size();
    });
    // All scopes together get as much room here as the pool has.
    const size_t context = decoder_.context_size();
    const auto cost = [&](size_t n) { return std::max(n * states_per_slot, context); };
    size_t room = cost(context * slots_.size()) - cost(tokens.size());
    auto end = saved_.begin();
    for (; end != saved_.end() && cost(end->state.tokens.size()) <= room; ++end)
        room -= cost(end->state.tokens.size());
    saved_.erase(end, saved_.end());
    saved_.push_front({scope, decoder_.save(slot)});
}

void PromptCache::forget_expired() {
    saved_.remove_if([](const Saved &saved) { return saved.scope.expired(); });
    for (size_t slot = 0; slot < slots_.size(); slot++) {
        if (slots_[slot].scope.expired())
            decoder_.keep(slot, 0);
    }
}

PromptCache::Source PromptCache::find(const std::shared_ptr<Scope> &scope,
                                      const Tokens &prompt) const {
    const lgk::Span<int32_t> start(prompt.data(), std::max<size_t>(prompt.size(), 1) - 1);
    Source best;
    for (size_t slot = 0; slot < slots_.size(); slot++) {
        if (slots_[slot].scope.lock() != scope)
            continue;
        const Tokens &held = decoder_.cached(slot);
        const size_t n_tokens = decoder_.reusable(held, start);
        // A slot is not cut back if that would cost it most of what it holds.
        const bool stays = !slots_[slot].is_busy && 2 * n_tokens > held.size();
        if ((stays || decoder_.keeps_every_token()) &&
            std::pair(n_tokens, stays) > std::pair(best.n_tokens, best.stays_in_slot))
            best = {n_tokens, slot, nullptr, stays};
    }
    for (const Saved &saved : saved_) {
        if (saved.scope.lock() != scope)
            continue;
        const size_t n_tokens = decoder_.reusable(saved.state.tokens, start);
        if (n_tokens > best.n_tokens && n_tokens * copies_per_decode >= saved.state.tokens.size())
            best = {n_tokens, 0, &saved};
    }
    return best;
}

void PromptCache::empty_the_pool() {
    for (size_t slot = 0; slot < slots_.size(); slot++) {
        save(slot);
        decoder_.keep(slot, 0);
    }
    is_mixed_ = false;
}

// An empty one, or else the one that has been unused for longest.
size_t PromptCache::free_slot() const {
    const auto cost = [&](size_t slot) {
        const bool is_empty = decoder_.cached(slot).empty();
        return std::pair(slots_[slot].is_busy, is_empty ? 0 : slots_[slot].last_start);
    };
    size_t best = 0;
    for (size_t slot = 1; slot < slots_.size(); slot++)
        best = cost(slot) < cost(best) ? slot : best;
    return best;
}

void PromptCache::hand_over(size_t slot, const std::shared_ptr<Scope> &scope) {
    decoder_.keep(slot, 0);
    slots_[slot].scope = scope;
}

size_t PromptCache::occupy(size_t slot) {
    for (size_t other = 0; other < slots_.size(); other++)
        is_mixed_ |= other != slot && (slots_[other].is_busy || !decoder_.cached(other).empty());
    slots_[slot].is_busy = true;
    slots_[slot].last_start = ++n_starts_;
    return slot;
}

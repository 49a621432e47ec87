// Drafting: the shared memory, the cost curve, and the drafter alone.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_DRAFT_HPP
#define LOGITKIT_DRAFT_HPP

#include "core.hpp"
#include "vocab.hpp"

#include <chrono>

namespace lgk {

// A strategy with its usual settings.
inline lgk_draft_params draft_params(lgk_draft_strategy strategy = LGK_DRAFT_ADAPTIVE) {
    lgk_draft_params params = defaults(lgk_draft_params_init);
    check(lgk_draft_params_use_preset(&params, strategy));
    return params;
}

class DraftMemory : public detail::Handle<lgk_draft_memory, lgk_draft_memory_free> {
public:
    explicit DraftMemory(size_t max_bytes) { create(lgk_draft_memory_new, max_bytes); }

    // On top of saved bytes. `owner` keeps them in place, and is held as long as they are used.
    DraftMemory(std::string_view saved, std::shared_ptr<const void> owner, const Vocab &vocab,
                size_t max_bytes) {
        using Owner = std::shared_ptr<const void>;
        auto held = std::make_unique<Owner>(std::move(owner));
        const auto release = +[](void *held) { delete static_cast<Owner *>(held); };
        create(lgk_draft_memory_open, saved.data(), saved.size(), release, held.get(), vocab.get(),
               max_bytes);
        static_cast<void>(held.release());
    }

    // On the same saved bytes, with nothing that this one has had or learned since.
    DraftMemory fork(size_t max_bytes) const { return DraftMemory(get(), max_bytes); }

    std::string save(const Vocab &vocab, size_t max_bytes = 0) const {
        const auto keep = [](void *saved, const void *bytes, size_t n_bytes) -> lgk_status {
            try {
                static_cast<std::string *>(saved)->assign(static_cast<const char *>(bytes),
                                                          n_bytes);
                return LGK_OK;
            } catch (const std::exception &) {
                lgk_set_last_error("out of memory");
                return LGK_OUT_OF_MEMORY;
            }
        };
        std::string saved;
        check(lgk_draft_memory_save(get(), vocab.get(), max_bytes, keep, &saved));
        return saved;
    }

    void add(Span<int32_t> tokens) {
        check(lgk_draft_memory_add(get(), tokens.data(), tokens.size()));
    }
    void reset() { check(lgk_draft_memory_reset(get())); }
    lgk_draft_memory_stats stats() const {
        return detail::filled(lgk_draft_memory_stats_init, lgk_draft_memory_get_stats, get());
    }

private:
    DraftMemory(const lgk_draft_memory *from, size_t max_bytes) {
        create(lgk_draft_memory_fork, from, max_bytes);
    }
};

class CostCurve : public detail::Handle<lgk_cost_curve, lgk_cost_curve_free> {
public:
    CostCurve() { create(lgk_cost_curve_new); }

    void report(size_t n_rows, std::chrono::duration<double> time) {
        check(lgk_cost_curve_report(get(), n_rows, time.count()));
    }
    void reset() { check(lgk_cost_curve_reset(get())); }
    double relative_cost(size_t n_rows) const {
        double cost;
        check(lgk_cost_curve_get_cost(get(), n_rows, &cost));
        return cost;
    }
};

namespace detail {

template <class Owner, class Draft>
std::vector<int32_t> draft_with(Draft draft, Owner *owner, size_t max_length) {
    int32_t tokens[LGK_MAX_DRAFT];
    size_t n_tokens = 0;
    check(draft(owner, tokens, std::min(max_length, size_t{LGK_MAX_DRAFT}), &n_tokens));
    return {tokens, tokens + n_tokens};
}

} // namespace detail

class Drafter : public detail::Handle<lgk_drafter, lgk_drafter_free> {
public:
    explicit Drafter(const lgk_draft_params &params = draft_params()) {
        create(lgk_drafter_new, &params);
    }

    Drafter clone() const {
        Drafter copy(Unset{});
        copy.create(lgk_drafter_clone, get());
        return copy;
    }

    void reset() { check(lgk_drafter_reset(get())); }
    void reserve(size_t n_tokens) { check(lgk_drafter_reserve(get(), n_tokens)); }

    void add_prompt(Span<int32_t> tokens) {
        check(lgk_drafter_add_prompt(get(), tokens.data(), tokens.size()));
    }
    void add_reference(Span<int32_t> tokens) {
        check(lgk_drafter_add_reference(get(), tokens.data(), tokens.size()));
    }

    std::vector<int32_t> draft(size_t max_length = LGK_MAX_DRAFT) {
        return detail::draft_with(lgk_drafter_draft, get(), max_length);
    }
    void set_draft(Span<int32_t> tokens) {
        check(lgk_drafter_set_draft(get(), tokens.data(), tokens.size()));
    }

    // Returns how many of the tokens were the draft's.
    size_t accept(Span<int32_t> tokens) {
        size_t n_accepted = 0;
        check(lgk_drafter_accept(get(), tokens.data(), tokens.size(), &n_accepted));
        return n_accepted;
    }

    void rewind(size_t n_tokens) { check(lgk_drafter_rewind(get(), n_tokens)); }
    void remove(size_t start, size_t end) { check(lgk_drafter_remove(get(), start, end)); }
    void share() { check(lgk_drafter_share(get())); }

    // Where the latest occurrences start, the latest first.
    std::vector<size_t> find(Span<int32_t> ngram, size_t max_count = SIZE_MAX) const {
        std::vector<size_t> positions(std::min(max_count, stats().n_context));
        size_t count = 0;
        check(lgk_drafter_find(get(), ngram.data(), ngram.size(), positions.data(),
                               positions.size(), &count));
        positions.resize(count);
        return positions;
    }

    lgk_draft_match match() const {
        return detail::filled(lgk_draft_match_init, lgk_drafter_get_match, get());
    }
    lgk_draft_stats stats() const {
        return detail::filled(lgk_draft_stats_init, lgk_drafter_get_stats, get());
    }

private:
    struct Unset {};
    explicit Drafter(Unset) {}
};

// The drafts for one decode batch. Reuse it: once grown, it allocates nothing.
class Drafts {
public:
    // `max_lengths` has a limit for each. A handle that fails throws once the others are done.
    void compute(Span<lgk_sequence *> sequences, Span<size_t> max_lengths, size_t n_other_rows = 0,
                 const lgk_pool *pool = nullptr) {
        run(lgk_sequence_draft_batch, sequences, max_lengths, n_other_rows, pool);
    }
    void compute(Span<lgk_drafter *> drafters, Span<size_t> max_lengths, size_t n_other_rows = 0,
                 const lgk_pool *pool = nullptr) {
        run(lgk_drafter_draft_batch, drafters, max_lengths, n_other_rows, pool);
    }

    size_t size() const { return lengths_.size(); }
    Span<int32_t> operator[](size_t index) const {
        const size_t length = lengths_.at(index);
        return {tokens_.data() + index * capacity_, length};
    }

private:
    template <class Draft, class Owner>
    void run(Draft draft, Span<Owner *> owners, Span<size_t> max_lengths, size_t n_other_rows,
             const lgk_pool *pool) {
        detail::check_length("max_lengths", max_lengths.size(), owners.size());
        capacity_ = 0;
        for (const size_t length : max_lengths)
            capacity_ = std::max(capacity_, std::min(length, size_t{LGK_MAX_DRAFT}));
        lengths_.assign(owners.size(), 0);
        tokens_.resize(owners.size() * capacity_);
        check(draft(owners.data(), owners.size(), max_lengths.data(), n_other_rows, pool,
                    tokens_.data(), capacity_, lengths_.data(), nullptr));
    }

    std::vector<int32_t> tokens_;
    std::vector<size_t> lengths_;
    size_t capacity_ = 0;
};

} // namespace lgk

#endif

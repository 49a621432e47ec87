// A reply's logprobs, and their JSON.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_LOGPROBS_HPP
#define LOGITKIT_LOGPROBS_HPP

#include "core.hpp"

#include <optional>

namespace lgk {

inline lgk_json_params json_shape(lgk_json_shape shape, lgk_json_flags flags = 0) {
    lgk_json_params params = defaults(lgk_json_params_init);
    params.shape = shape;
    params.flags = flags;
    return params;
}

namespace detail {

// The calls that only read a buffer.
template <class Self>
class LogprobsReader {
public:
    size_t size() const { return lgk_logprobs_n_positions(handle()); }

    // A negative index counts from the end.
    lgk_position at(ptrdiff_t index) const {
        lgk_position position = defaults(lgk_position_init);
        check(lgk_logprobs_get_position(handle(), index, &position));
        return position;
    }

    // The bytes that were appended with an entry, by default the chosen token's.
    std::optional<std::string_view> bytes(ptrdiff_t index, ptrdiff_t entry = -1) const {
        lgk_bytes bytes;
        check(lgk_logprobs_get_bytes(handle(), index, entry, &bytes));
        if (!bytes.data)
            return std::nullopt;
        return std::string_view(bytes.data, bytes.size);
    }

    lgk_logprobs_arrays arrays() const {
        lgk_logprobs_arrays arrays = defaults(lgk_logprobs_arrays_init);
        check(lgk_logprobs_get_arrays(handle(), &arrays));
        return arrays;
    }

    lgk_logprobs_stats stats() const {
        lgk_logprobs_stats stats = defaults(lgk_logprobs_stats_init);
        check(lgk_logprobs_get_stats(handle(), &stats));
        return stats;
    }

    std::string json(const lgk_vocab *vocab, const lgk_json_params &params, size_t start = 0,
                     size_t end = LGK_END) const {
        const lgk_logprobs_arrays all = arrays();
        const auto offset = [&](size_t index) {
            return all.offsets[std::min(index, all.n_positions)];
        };
        // Most entries take less than this, so that one call is usually enough.
        constexpr size_t bytes_per_entry = 128;
        const size_t guess = bytes_per_entry * (2 + offset(std::max(start, end)) - offset(start));
        std::string text;
        detail::fill(text, guess, [&](char *json, size_t capacity, size_t *size) {
            return lgk_logprobs_write_json(handle(), start, end, vocab, &params, json, capacity,
                                           size);
        });
        return text;
    }

private:
    const lgk_logprobs *handle() const { return static_cast<const Self *>(this)->get(); }
};

} // namespace detail

// A buffer that something else owns, such as a sequence's.
class LogprobsView : public detail::LogprobsReader<LogprobsView> {
public:
    explicit LogprobsView(const lgk_logprobs *logprobs) : logprobs_(logprobs) {}
    const lgk_logprobs *get() const { return logprobs_; }

private:
    const lgk_logprobs *logprobs_;
};

class Logprobs : public detail::Handle<lgk_logprobs, lgk_logprobs_free>,
                 public detail::LogprobsReader<Logprobs> {
public:
    explicit Logprobs(lgk_scale scale = LGK_SCALE_LOGPROB) { create(lgk_logprobs_new, scale); }

    static Logprobs for_prompt(int32_t first_token, lgk_scale scale = LGK_SCALE_LOGPROB) {
        Logprobs prompt(Unset{});
        prompt.create(lgk_logprobs_new_prompt, scale, first_token);
        return prompt;
    }

    Logprobs clone() const { return slice(0); }

    Logprobs slice(size_t start, size_t end = LGK_END) const {
        Logprobs slice(Unset{});
        slice.create(lgk_logprobs_slice, get(), start, end);
        return slice;
    }

    operator LogprobsView() const { return LogprobsView(get()); }

    void record(const lgk_rows &rows, Span<int32_t> chosen, const lgk_query &query,
                const lgk_pool *pool = nullptr) {
        detail::check_length("chosen", chosen.size(), rows.n_rows);
        check(lgk_logprobs_record(get(), &rows, chosen.data(), &query, pool));
    }

    void record_prompt(const lgk_rows &rows, Span<int32_t> prompt, const lgk_query &query,
                       const lgk_pool *pool = nullptr) {
        check(lgk_logprobs_record_prompt(get(), &rows, prompt.data(), prompt.size(), &query, pool));
    }

    void append(const lgk_host_position &position) { check(lgk_logprobs_append(get(), &position)); }

    void append_empty(int32_t token, const lgk_bytes *bytes = nullptr) {
        check(lgk_logprobs_append_empty(get(), token, bytes));
    }

    void extend(LogprobsView other, size_t start = 0, size_t end = LGK_END) {
        check(lgk_logprobs_extend(get(), other.get(), start, end));
    }

    void reserve(size_t n_positions, size_t n_entries) {
        check(lgk_logprobs_reserve(get(), n_positions, n_entries));
    }

    void truncate(size_t n_positions) { check(lgk_logprobs_truncate(get(), n_positions)); }
    void reset() { check(lgk_logprobs_reset(get())); }

private:
    struct Unset {};
    explicit Logprobs(Unset) {}
};

} // namespace lgk

#endif

// logitkit for C++17: owning handles, and exceptions in place of statuses.
// SPDX-License-Identifier: MIT OR Apache-2.0. logitkit.h documents each call and thread rule.
#ifndef LOGITKIT_HPP
#define LOGITKIT_HPP

#include "logitkit.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lgk {

class Error : public std::runtime_error {
public:
    Error(lgk_status status, const char *message) : std::runtime_error(message), status_(status) {}
    lgk_status status() const { return status_; }

private:
    lgk_status status_;
};

inline void check(lgk_status status) {
    if (status != LGK_OK)
        throw Error(status, lgk_last_error());
}

// A struct with its defaults: `auto query = lgk::defaults(lgk_query_init);`
template <class T>
T defaults(lgk_status (*init)(T *, size_t)) {
    T value;
    check(init(&value, sizeof value));
    return value;
}

// Borrows a vector, a braced list, or a pointer and a length, as an argument.
template <class T>
class Span {
public:
    Span() = default;
    Span(const T *data, size_t size) : data_(data), size_(size) {}
    Span(const std::vector<T> &items) : Span(items.data(), items.size()) {}
    Span(std::initializer_list<T> items) : Span(items.begin(), items.size()) {}

    const T *data() const { return data_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    const T *begin() const { return data_; }
    const T *end() const { return data_ + size_; }
    const T &operator[](size_t index) const { return data_[index]; }

private:
    const T *data_ = nullptr;
    size_t size_ = 0;
};

namespace detail {

template <class T, void (*Free)(T *)>
class Handle {
public:
    // For the C calls. It is null once the handle has been moved from.
    T *get() { return handle_.get(); }
    const T *get() const { return handle_.get(); }

protected:
    // Calls a constructor whose last argument receives the handle.
    template <class Create, class... Args>
    void create(Create create, Args... args) {
        T *created = nullptr;
        check(create(args..., &created));
        handle_.reset(created);
    }

private:
    struct Deleter {
        void operator()(T *handle) const { Free(handle); }
    };
    std::unique_ptr<T, Deleter> handle_;
};

// The C calls take one length for arrays that go together.
inline void check_length(const char *name, size_t length, size_t expected) {
    if (length == expected)
        return;
    const std::string message = std::string(name) + " has " + std::to_string(length) +
                                " items, not " + std::to_string(expected);
    throw Error(LGK_INVALID_ARGUMENT, message.c_str());
}

// Makes a call that says what size it needs: with room for `guess` items, and again if too few.
template <class Items, class Write>
void fill(Items &items, size_t guess, Write write) {
    size_t size = guess;
    lgk_status status;
    do {
        items.resize(size);
        status = write(items.data(), items.size(), &size);
    } while (status == LGK_BUFFER_TOO_SMALL);
    items.resize(status == LGK_OK ? size : 0);
    check(status);
}

template <class Strings>
std::vector<lgk_bytes> views_of(const Strings &strings) {
    std::vector<lgk_bytes> views;
    views.reserve(strings.size());
    for (const auto &text : strings)
        views.push_back({text.data(), text.size()});
    return views;
}

} // namespace detail

// Rows that are evenly spaced, by default without padding.
inline lgk_rows rows_of(lgk_dtype dtype, const void *data, size_t n_vocab, size_t n_rows = 1,
                        size_t stride_bytes = 0) {
    lgk_rows rows = defaults(lgk_rows_init);
    rows.data = data;
    rows.dtype = dtype;
    rows.n_vocab = n_vocab;
    rows.n_rows = n_rows;
    rows.stride_bytes = stride_bytes;
    return rows;
}

inline lgk_rows rows(const float *logits, size_t n_vocab, size_t n_rows = 1,
                     size_t stride_bytes = 0) {
    return rows_of(LGK_DTYPE_F32, logits, n_vocab, n_rows, stride_bytes);
}

// Rows that are anywhere. The array of pointers is borrowed too.
inline lgk_rows rows(const float *const *pointers, size_t n_vocab, size_t n_rows) {
    lgk_rows scattered = rows_of(LGK_DTYPE_F32, nullptr, n_vocab, n_rows);
    scattered.pointers = reinterpret_cast<const void *const *>(pointers);
    return scattered;
}

inline lgk_query top(size_t k, lgk_scale scale = LGK_SCALE_LOGPROB) {
    lgk_query query = defaults(lgk_query_init);
    query.k = k;
    query.scale = scale;
    return query;
}

inline lgk_json_options json_shape(lgk_json_shape shape, lgk_json_flags flags = 0) {
    lgk_json_options options = defaults(lgk_json_options_init);
    options.shape = shape;
    options.flags = flags;
    return options;
}

class Pool : public detail::Handle<lgk_pool, lgk_pool_free> {
public:
    explicit Pool(size_t n_threads) { create(lgk_pool_new, n_threads); }
};

inline std::vector<lgk_token_logprob> top_logprobs(const float *logits, size_t n_vocab, size_t k) {
    std::vector<lgk_token_logprob> top(std::min({k, n_vocab, size_t{LGK_MAX_VOCAB}}));
    size_t n_top = 0;
    check(lgk_top_logprobs(logits, n_vocab, k, top.data(), &n_top));
    top.resize(n_top);
    return top;
}

// The answers of lgk_rows_score. Reuse it: once grown, it allocates nothing.
class Scores {
public:
    explicit Scores(bool with_entropy = false) : with_entropy_(with_entropy) {}

    // `chosen` is empty, or has a token for each row. A bad row throws once the others are done.
    void compute(const lgk_rows &rows, Span<int32_t> chosen, const lgk_query &query,
                 const lgk_pool *pool = nullptr) {
        if (!chosen.empty())
            detail::check_length("chosen", chosen.size(), rows.n_rows);
        // Sizes past the limits are left for the library to refuse.
        const bool fits = rows.n_rows <= LGK_MAX_ROWS && rows.n_vocab <= LGK_MAX_VOCAB &&
                          query.n_ids <= LGK_MAX_VOCAB;
        const size_t n_rows = fits ? rows.n_rows : 0;
        top_capacity_ = std::min(query.k, rows.n_vocab);
        n_ids_ = query.n_ids;
        statuses_.assign(n_rows, LGK_INVALID_ARGUMENT);
        n_top_.assign(n_rows, 0);

        lgk_scores scores = defaults(lgk_scores_init);
        scores.top = resized(top_, n_rows * top_capacity_);
        scores.top_capacity = top_capacity_;
        scores.n_top = n_top_.data();
        scores.chosen = resized(chosen_, chosen.size());
        scores.id_logprobs = resized(id_logprobs_, n_rows * n_ids_);
        scores.entropy = resized(entropy_, with_entropy_ ? n_rows : 0);
        scores.statuses = statuses_.data();
        check(
            lgk_rows_score(&rows, chosen.empty() ? nullptr : chosen.data(), &query, pool, &scores));
    }

    lgk_status status(size_t row) const { return statuses_.at(row); }
    const lgk_entry &chosen(size_t row) const { return chosen_.at(row); }
    float entropy(size_t row) const { return entropy_.at(row); }

    Span<lgk_token_logprob> top(size_t row) const {
        const size_t n_top = n_top_.at(row);
        return {top_.data() + row * top_capacity_, n_top};
    }

    Span<float> id_logprobs(size_t row) const {
        const size_t n_ids = status(row) == LGK_OK ? n_ids_ : 0;
        return {id_logprobs_.data() + row * n_ids_, n_ids};
    }

private:
    template <class T>
    static T *resized(std::vector<T> &items, size_t size) {
        items.resize(size);
        return size ? items.data() : nullptr;
    }

    bool with_entropy_;
    size_t top_capacity_ = 0, n_ids_ = 0;
    std::vector<lgk_token_logprob> top_;
    std::vector<size_t> n_top_;
    std::vector<lgk_entry> chosen_;
    std::vector<float> id_logprobs_, entropy_;
    std::vector<lgk_status> statuses_;
};

// `values` has room for n_rows * n_vocab floats. It may be the rows themselves.
inline void softmax(const lgk_rows &rows, lgk_scale scale, float *values,
                    const lgk_pool *pool = nullptr) {
    const bool in_place = rows.data == values && rows.stride_bytes != 0;
    const size_t row_capacity = in_place ? rows.stride_bytes / sizeof(float) : rows.n_vocab;
    check(lgk_rows_softmax(&rows, scale, pool, values, row_capacity, nullptr));
}

// Views of strings that outlive them, or of literals: for `stop_strings` and `dry_breakers`.
inline std::vector<lgk_bytes> views_of(const std::vector<std::string> &strings) {
    return detail::views_of(strings);
}
inline std::vector<lgk_bytes> views_of(std::initializer_list<std::string_view> strings) {
    return detail::views_of(strings);
}
void views_of(std::vector<std::string> &&temporary) = delete;

class Vocab : public detail::Handle<lgk_vocab, lgk_vocab_free> {
public:
    // `kinds` is empty if all tokens are text.
    explicit Vocab(Span<std::string> tokens, Span<lgk_token_kind> kinds = {}) {
        if (!kinds.empty())
            detail::check_length("kinds", kinds.size(), tokens.size());
        create(lgk_vocab_new, detail::views_of(tokens).data(),
               kinds.empty() ? nullptr : kinds.data(), tokens.size());
    }

    size_t size() const { return lgk_vocab_size(get()); }

    std::string_view bytes(int32_t id) const {
        lgk_bytes bytes;
        check(lgk_vocab_get(get(), id, &bytes, nullptr));
        return {bytes.data, bytes.size};
    }

    lgk_token_kind kind(int32_t id) const {
        lgk_token_kind kind;
        check(lgk_vocab_get(get(), id, nullptr, &kind));
        return kind;
    }
};

class Logprobs : public detail::Handle<lgk_logprobs, lgk_logprobs_free> {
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

    void record(const lgk_rows &rows, Span<int32_t> chosen, const lgk_query &query,
                const lgk_pool *pool = nullptr) {
        detail::check_length("chosen", chosen.size(), rows.n_rows);
        check(lgk_logprobs_record(get(), &rows, chosen.data(), &query, pool));
    }

    void record_prompt(const lgk_rows &rows, Span<int32_t> prompt, const lgk_query &query,
                       const lgk_pool *pool = nullptr) {
        check(lgk_logprobs_record_prompt(get(), &rows, prompt.data(), prompt.size(), &query, pool));
    }

    void append(const lgk_new_position &position) { check(lgk_logprobs_append(get(), &position)); }

    void append_empty(int32_t token, const lgk_bytes *bytes = nullptr) {
        check(lgk_logprobs_append_empty(get(), token, bytes));
    }

    void extend(const Logprobs &other, size_t start = 0, size_t end = LGK_END) {
        check(lgk_logprobs_extend(get(), other.get(), start, end));
    }

    void reserve(size_t n_positions, size_t n_entries) {
        check(lgk_logprobs_reserve(get(), n_positions, n_entries));
    }

    void truncate(size_t n_positions) { check(lgk_logprobs_truncate(get(), n_positions)); }
    void reset() { check(lgk_logprobs_reset(get())); }
    size_t size() const { return lgk_logprobs_size(get()); }

    // A negative index counts from the end.
    lgk_position at(ptrdiff_t index) const {
        lgk_position position = defaults(lgk_position_init);
        check(lgk_logprobs_get(get(), index, &position));
        return position;
    }

    // The bytes that were appended with an entry, by default the chosen token's.
    std::optional<std::string_view> bytes(ptrdiff_t index, ptrdiff_t entry = -1) const {
        lgk_bytes bytes;
        check(lgk_logprobs_get_bytes(get(), index, entry, &bytes));
        if (!bytes.data)
            return std::nullopt;
        return std::string_view(bytes.data, bytes.size);
    }

    lgk_logprobs_arrays arrays() const {
        lgk_logprobs_arrays arrays = defaults(lgk_logprobs_arrays_init);
        check(lgk_logprobs_get_arrays(get(), &arrays));
        return arrays;
    }

    lgk_logprobs_stats stats() const {
        lgk_logprobs_stats stats = defaults(lgk_logprobs_stats_init);
        check(lgk_logprobs_get_stats(get(), &stats));
        return stats;
    }

    std::string json(const lgk_vocab *vocab, const lgk_json_options &options, size_t start = 0,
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
            return lgk_logprobs_write_json(get(), start, end, vocab, &options, json, capacity,
                                           size);
        });
        return text;
    }

private:
    struct Unset {};
    explicit Logprobs(Unset) {}
};

class Bias : public detail::Handle<lgk_bias, lgk_bias_free> {
public:
    Bias() { create(lgk_bias_new); }

    Bias clone() const {
        Bias copy;
        copy.create(lgk_bias_clone, get());
        return copy;
    }

    Bias &add(int32_t id, float amount) { return checked(lgk_bias_add(get(), id, amount)); }
    Bias &prefer(int32_t id) { return checked(lgk_bias_prefer(get(), id)); }
    Bias &ban(int32_t id) { return checked(lgk_bias_ban(get(), id)); }
    Bias &reset() { return checked(lgk_bias_reset(get())); }

    // From any map or list of (id, amount) pairs.
    template <class Map>
    Bias &add_all(const Map &map) {
        std::vector<int32_t> ids;
        std::vector<float> amounts;
        for (const auto &[id, amount] : map) {
            ids.push_back(id);
            amounts.push_back(amount);
        }
        return checked(lgk_bias_add_all(get(), ids.data(), amounts.data(), ids.size()));
    }

    float at(int32_t id) const {
        float amount;
        check(lgk_bias_get(get(), id, &amount));
        return amount;
    }

    void apply(float *logits, size_t n_vocab) const {
        check(lgk_bias_apply(get(), logits, n_vocab));
    }

private:
    Bias &checked(lgk_status status) {
        check(status);
        return *this;
    }
};

class BadWords : public detail::Handle<lgk_bad_words, lgk_bad_words_free> {
public:
    BadWords() { create(lgk_bad_words_new); }

    BadWords clone() const {
        BadWords copy;
        copy.create(lgk_bad_words_clone, get());
        return copy;
    }

    void add_tokens(Span<int32_t> tokens) {
        check(lgk_bad_words_add_tokens(get(), tokens.data(), tokens.size()));
    }

    // `tokenize` takes a std::string_view and returns a vector of ids. It may throw.
    template <class Tokenize>
    void add_text(std::string_view text, Tokenize tokenize) {
        struct Call {
            Tokenize &tokenize;
            std::exception_ptr thrown;
        } call{tokenize, nullptr};
        const auto callback = [](void *user_data, const char *word, size_t size, int32_t *tokens,
                                 size_t capacity) -> int32_t {
            Call &pending = *static_cast<Call *>(user_data);
            try {
                const auto ids = pending.tokenize(std::string_view(word, size));
                std::copy_n(ids.begin(), std::min(ids.size(), capacity), tokens);
                return static_cast<int32_t>(std::min(ids.size(), capacity + 1));
            } catch (...) {
                pending.thrown = std::current_exception();
                return -1;
            }
        };
        const lgk_status status =
            lgk_bad_words_add_text(get(), text.data(), text.size(), callback, &call);
        if (call.thrown)
            std::rethrow_exception(call.thrown);
        check(status);
    }

    void reset() { check(lgk_bad_words_reset(get())); }

    std::vector<int32_t> banned_after(Span<int32_t> output) const {
        std::vector<int32_t> banned;
        detail::fill(banned, 16, [&](int32_t *ids, size_t capacity, size_t *n_ids) {
            return lgk_bad_words_banned_after(get(), output.data(), output.size(), ids, capacity,
                                              n_ids);
        });
        return banned;
    }

    void apply(Span<int32_t> output, float *logits, size_t n_vocab) const {
        check(lgk_bad_words_apply(get(), output.data(), output.size(), logits, n_vocab));
    }
};

inline std::vector<uint32_t> mask_from_ids(Span<int32_t> ids, size_t n_vocab) {
    std::vector<uint32_t> mask((std::min(n_vocab, size_t{LGK_MAX_VOCAB}) + 31) / 32);
    check(lgk_mask_from_ids(ids.data(), ids.size(), n_vocab, mask.data(), mask.size()));
    return mask;
}

inline void apply_mask(Span<uint32_t> mask, float *logits, size_t n_vocab) {
    check(lgk_mask_apply(mask.data(), mask.size(), logits, n_vocab));
}

// The default settings, and then each preset's.
inline lgk_sampler_params sampler_params(Span<lgk_preset> presets = {}) {
    lgk_sampler_params params = defaults(lgk_sampler_params_init);
    for (const lgk_preset preset : presets)
        check(lgk_sampler_params_use_preset(&params, preset));
    return params;
}

// An empty `mask` allows every token.
class Sampler : public detail::Handle<lgk_sampler, lgk_sampler_free> {
public:
    Sampler(const Vocab &vocab, const lgk_sampler_params &params) {
        create(lgk_sampler_new, vocab.get(), &params);
    }

    Sampler clone() const {
        Sampler copy;
        copy.create(lgk_sampler_clone, get());
        return copy;
    }

    void reset() { check(lgk_sampler_reset(get())); }
    void reseed(uint64_t seed, uint32_t choice_index = 0) {
        check(lgk_sampler_reseed(get(), seed, choice_index));
    }
    void reserve(size_t n_tokens, size_t n_bytes) {
        check(lgk_sampler_reserve(get(), n_tokens, n_bytes));
    }

    void add_prompt(Span<int32_t> tokens) {
        check(lgk_sampler_add_prompt(get(), tokens.data(), tokens.size()));
    }

    int32_t sample(const lgk_rows &row, lgk_logprobs *logprobs = nullptr,
                   Span<uint32_t> mask = {}) {
        int32_t token;
        check(lgk_sampler_sample(get(), &row, words(mask), mask.size(), logprobs, &token));
        return token;
    }

    lgk_token_logprob peek(const lgk_rows &row, Span<uint32_t> mask = {}) const {
        lgk_token_logprob drawn;
        check(lgk_sampler_peek(get(), &row, words(mask), mask.size(), &drawn, nullptr, 0, nullptr));
        return drawn;
    }

    // Also gives every token that it was drawn from, in no order.
    lgk_token_logprob peek(const lgk_rows &row, Span<uint32_t> mask,
                           std::vector<lgk_token_logprob> &kept) const {
        lgk_token_logprob drawn;
        const size_t guess = std::max<size_t>(2 * kept.size(), 1024);
        detail::fill(kept, guess, [&](lgk_token_logprob *tokens, size_t capacity, size_t *n_kept) {
            return lgk_sampler_peek(get(), &row, words(mask), mask.size(), &drawn, tokens, capacity,
                                    n_kept);
        });
        return drawn;
    }

    void apply(float *logits, size_t n_vocab, Span<uint32_t> mask = {}) const {
        check(lgk_sampler_apply(get(), words(mask), mask.size(), logits, n_vocab));
    }

    void accept(int32_t token) { check(lgk_sampler_accept(get(), token, nullptr)); }
    void accept(const lgk_token_logprob &peeked) {
        check(lgk_sampler_accept(get(), peeked.id, &peeked.logprob));
    }

    // It stays until the sampler is next changed.
    std::string_view take_text() {
        lgk_bytes text;
        check(lgk_sampler_take_text(get(), &text));
        return {text.data, text.size};
    }

    lgk_sampler_state state() const {
        lgk_sampler_state state = defaults(lgk_sampler_state_init);
        check(lgk_sampler_get_state(get(), &state));
        return state;
    }

    lgk_finish finish() const { return state().finish; }

private:
    Sampler() = default;
    static const uint32_t *words(Span<uint32_t> mask) {
        return mask.empty() ? nullptr : mask.data();
    }
};

} // namespace lgk

#endif

// Rows of logits, and their probabilities.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_PROBS_HPP
#define LOGITKIT_PROBS_HPP

#include "core.hpp"

namespace lgk {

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

// Some consecutive rows of a batch.
inline lgk_rows slice(lgk_rows rows, size_t first_row, size_t n_rows) {
    if (first_row > rows.n_rows || n_rows > rows.n_rows - first_row)
        throw Error(LGK_INVALID_ARGUMENT, "the slice passes the last row");
    if (rows.pointers) {
        rows.pointers += first_row;
    } else if (first_row > 0) {
        const size_t row_bytes = rows.dtype == LGK_DTYPE_SUMMARY
                                     ? static_cast<const lgk_summary *>(rows.data)->struct_size
                                 : rows.dtype == LGK_DTYPE_CANDIDATES ? 12 * rows.n_vocab
                                 : rows.dtype == LGK_DTYPE_F32        ? 4 * rows.n_vocab
                                                                      : 2 * rows.n_vocab;
        const size_t stride = rows.stride_bytes ? rows.stride_bytes : row_bytes;
        rows.data = static_cast<const char *>(rows.data) + first_row * stride;
    }
    rows.n_rows = n_rows;
    return rows;
}

inline lgk_query top(size_t k, lgk_scale scale = LGK_SCALE_LOGPROB) {
    lgk_query query = defaults(lgk_query_init);
    query.k = k;
    query.scale = scale;
    return query;
}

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

} // namespace lgk

#endif

// logitkit_ggml.h for C++17.
// SPDX-License-Identifier: MIT OR Apache-2.0. That header documents each call and thread rule.
#ifndef LOGITKIT_GGML_HPP
#define LOGITKIT_GGML_HPP

#include "logitkit.hpp"
#include "logitkit_ggml.h"

namespace lgk {

// A tensor's rows: in place in host memory, and otherwise copied to `room`.
inline lgk_rows rows(const ggml_tensor *tensor, size_t first_row, size_t n_rows,
                     std::vector<float> &room) {
    lgk_rows read = defaults(lgk_rows_init);
    detail::fill(room, room.size(), [&](float *floats, size_t capacity, size_t *n_needed) {
        return lgk_ggml_tensor_read(tensor, first_row, n_rows, floats, capacity, n_needed, &read);
    });
    return read;
}

// An amount of -INFINITY bans. An empty `mask` allows every token.
inline void patch(ggml_tensor *tensor, size_t row, Span<int32_t> ids, Span<float> amounts,
                  Span<uint32_t> mask = {}) {
    detail::check_length("amounts", amounts.size(), ids.size());
    check(lgk_ggml_tensor_patch(tensor, row, ids.data(), amounts.data(), ids.size(), mask.or_null(),
                                mask.size()));
}

inline lgk_ggml_reduction_params reduction_params(size_t n_vocab, size_t max_rows) {
    lgk_ggml_reduction_params params = defaults(lgk_ggml_reduction_params_init);
    params.n_vocab = n_vocab;
    params.max_rows = max_rows;
    return params;
}

namespace detail {

// Only some backends have threads.
inline void set_threads(ggml_backend_t backend, int n_threads) {
    ggml_backend_reg_t kind = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    if (void *set = ggml_backend_reg_get_proc_address(kind, "ggml_backend_set_n_threads"))
        reinterpret_cast<ggml_backend_set_n_threads_t>(set)(backend, n_threads);
}

// What a row's summary is to hold.
struct Needs {
    std::vector<int32_t> ids;
    float temperature = 1;

    void find(const Sequence &sequence, size_t n_ahead, int32_t next, size_t max_ids) {
        const size_t first = next >= 0;
        size_t n_ids = 0;
        ids.assign(max_ids, next);
        check(lgk_sequence_get_needs(sequence.get(), n_ahead, ids.data() + first, max_ids - first,
                                     &n_ids, &temperature));
        ids.resize(first + n_ids);
    }
};

} // namespace detail

class Reduction : public detail::Handle<lgk_ggml_reduction, lgk_ggml_reduction_free> {
public:
    Reduction(ggml_backend_buffer_type_t buffer_type, const lgk_ggml_reduction_params &params)
        : max_ids_(params.n_ids) {
        create(lgk_ggml_reduction_new, buffer_type, &params);
    }

    // These two return the tensor for ggml_build_forward_expand.
    ggml_tensor *keep(ggml_context *context, ggml_tensor *logits, ggml_tensor *places) const {
        ggml_tensor *done = nullptr;
        check(lgk_ggml_reduction_keep(get(), context, logits, places, &done));
        return done;
    }

    ggml_tensor *build(ggml_context *context, ggml_tensor *logits, size_t first_row = 0) const {
        ggml_tensor *done = nullptr;
        check(lgk_ggml_reduction_build(get(), context, logits, first_row, &done));
        return done;
    }

    void request(size_t row, Span<int32_t> ids, float temperature = 1) {
        check(lgk_ggml_reduction_request(get(), row, ids.data(), ids.size(), temperature));
    }

    // What a sequence needs of the row `n_ahead` after its next. `next` is the token that follows
    // that row in the draft or the prompt, or -1.
    void request(size_t row, const Sequence &sequence, size_t n_ahead, int32_t next = -1) {
        needs_.find(sequence, n_ahead, next, max_ids_);
        request(row, needs_.ids, needs_.temperature);
    }

    void run(ggml_backend_t backend, size_t n_rows) {
        check(lgk_ggml_reduction_run(get(), backend, n_rows));
    }

    void upload(size_t first_row, size_t n_rows) {
        check(lgk_ggml_reduction_upload(get(), first_row, n_rows));
    }

    lgk_rows read(size_t n_rows) {
        lgk_rows summaries = defaults(lgk_rows_init);
        check(lgk_ggml_reduction_read(get(), n_rows, &summaries));
        return summaries;
    }

    lgk_ggml_reduction_stats stats() const {
        return detail::filled(lgk_ggml_reduction_stats_init, lgk_ggml_reduction_get_stats, get());
    }

private:
    size_t max_ids_;
    detail::Needs needs_;
};

class DeviceTrie : public detail::Handle<lgk_ggml_trie, lgk_ggml_trie_free> {
public:
    DeviceTrie(const Trie &trie, ggml_backend_t backend) {
        create(lgk_ggml_trie_new, trie.get(), backend);
    }

    ggml_tensor *build(ggml_context *context, ggml_tensor *weights) const {
        ggml_tensor *masses = nullptr;
        check(lgk_ggml_trie_build(get(), context, weights, &masses));
        return masses;
    }

    // The settings of a queue that sums on this device.
    lgk_trie_queue_params queue_params() {
        lgk_trie_queue_params params = defaults(lgk_trie_queue_params_init);
        params.backend = LGK_TRIE_BACKEND_CUSTOM;
        params.reduce = lgk_ggml_trie_reduce;
        params.user_data = get();
        return params;
    }
};

} // namespace lgk

#include "logitkit/ggml_timing.hpp"

#endif

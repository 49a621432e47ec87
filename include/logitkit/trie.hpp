// The token trie, and its queue.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit.hpp, not this part of it.
#ifndef LOGITKIT_TRIE_HPP
#define LOGITKIT_TRIE_HPP

#include "vocab.hpp"

#include <chrono>
#include <optional>

namespace lgk {

// A CSR matrix of ones, with a row for each token and a column for each node.
struct Reachability {
    std::vector<uint32_t> row_starts, columns;
};

// Rows hold logits, unless `input` is LGK_TRIE_INPUT_WEIGHTS.
class Trie : public detail::Handle<lgk_trie, lgk_trie_free> {
public:
    explicit Trie(const Vocab &vocab) { create(lgk_trie_new, vocab.get(), nullptr); }

    // Places the token `old_eos` under the bytes `new_eos`.
    Trie(const Vocab &vocab, const std::string &old_eos, const std::string &new_eos) {
        lgk_trie_params params = defaults(lgk_trie_params_init);
        params.old_eos = {old_eos.data(), old_eos.size()};
        params.new_eos = {new_eos.data(), new_eos.size()};
        create(lgk_trie_new, vocab.get(), &params);
    }

    size_t n_tokens() const { return lgk_trie_n_tokens(get()); }
    size_t n_nodes() const { return lgk_trie_n_nodes(get()); }

    lgk_trie_node root() const { return find({}).value(); }

    std::optional<lgk_trie_node> find(std::string_view prefix) const {
        lgk_trie_node node;
        check(lgk_trie_find(get(), prefix.data(), prefix.size(), &node));
        return if_any(node);
    }

    lgk_trie_node leaf(int32_t token) const {
        lgk_trie_node node;
        check(lgk_trie_get_leaf(get(), token, &node));
        return node;
    }

    std::optional<lgk_trie_node> child(lgk_trie_node parent, uint8_t byte) const {
        lgk_trie_node node;
        check(lgk_trie_get_child(get(), parent, byte, &node));
        return if_any(node);
    }

    std::vector<lgk_trie_node> children(lgk_trie_node node) const {
        std::vector<lgk_trie_node> nodes(info(node).n_children);
        size_t n_children;
        check(lgk_trie_get_children(get(), node, nodes.data(), nodes.size(), &n_children));
        return nodes;
    }

    lgk_trie_node_info info(lgk_trie_node node) const {
        lgk_trie_node_info info = defaults(lgk_trie_node_info_init);
        check(lgk_trie_get_node(get(), node, &info));
        return info;
    }

    std::string_view prefix(lgk_trie_node node) const {
        const lgk_bytes bytes = info(node).prefix;
        return {bytes.data, bytes.size};
    }

    // Gives n_nodes() values for each row. Reuse `values`: once grown, it allocates nothing. A bad
    // row throws once the others are done.
    void reduce(const lgk_rows &rows, lgk_trie_input input, lgk_trie_reduction reduction,
                std::vector<float> &values, const lgk_pool *pool = nullptr) const {
        // A size past the limit is left for the library to refuse.
        values.resize(rows.n_rows <= LGK_MAX_ROWS ? rows.n_rows * n_nodes() : 0);
        check(lgk_trie_reduce(get(), &rows, input, reduction, pool, values.data(), n_nodes(),
                              nullptr));
    }

    double prefix_mass(const lgk_rows &row, std::string_view prefix,
                       lgk_trie_input input = LGK_TRIE_INPUT_LOGITS) const {
        double mass;
        check(lgk_trie_prefix_mass(get(), &row, input, prefix.data(), prefix.size(), &mass));
        return mass;
    }

    // Throws LGK_NO_MASS if no token with any probability starts with the prefix.
    lgk_next_bytes next_bytes(const lgk_rows &row, std::string_view prefix,
                              lgk_trie_input input = LGK_TRIE_INPUT_LOGITS) const {
        lgk_next_bytes next = defaults(lgk_next_bytes_init);
        check(lgk_trie_next_bytes(get(), &row, input, prefix.data(), prefix.size(), &next));
        return next;
    }

    // For Sampler::sample, which throws LGK_ALL_MASKED if no token fits.
    std::vector<uint32_t> healing_mask(std::string_view prefix,
                                       lgk_healing healing = LGK_HEALING_CONSISTENT) const {
        std::vector<uint32_t> mask((n_tokens() + 31) / 32);
        check(lgk_trie_healing_mask(get(), prefix.data(), prefix.size(), healing, mask.data(),
                                    mask.size(), nullptr));
        return mask;
    }

    Reachability reachability() const {
        Reachability matrix{std::vector<uint32_t>(n_tokens() + 1), {}};
        detail::fill(matrix.columns, 0, [&](uint32_t *columns, size_t capacity, size_t *n_ones) {
            return lgk_trie_write_reachability(get(), matrix.row_starts.data(),
                                               matrix.row_starts.size(), columns, capacity, n_ones);
        });
        return matrix;
    }

    std::string dot(const lgk_trie_dot_params &params = defaults(lgk_trie_dot_params_init)) const {
        std::string text;
        detail::fill(text, 1 << 16, [&](char *data, size_t capacity, size_t *size) {
            return lgk_trie_write_dot(get(), &params, data, capacity, size);
        });
        return text;
    }

private:
    static std::optional<lgk_trie_node> if_any(lgk_trie_node node) {
        return node == LGK_TRIE_NO_NODE ? std::nullopt : std::optional(node);
    }
};

class TrieRequest : public detail::Handle<lgk_trie_request, lgk_trie_request_free> {
public:
    // Whether the answer has come, after waiting up to `timeout` for it.
    bool poll(std::chrono::microseconds timeout = {}) {
        uint32_t is_done;
        const auto timeout_us = static_cast<uint64_t>(std::max(timeout, timeout.zero()).count());
        check(lgk_trie_request_poll(get(), timeout_us, &is_done));
        return is_done != 0;
    }

    // The values stay as long as the request, so it cannot be a temporary.
    Span<float> wait() & {
        const float *values;
        size_t n_values;
        check(lgk_trie_request_wait(get(), &values, &n_values));
        return {values, n_values};
    }

private:
    friend class TrieQueue;
    TrieRequest() = default;
};

// Its destructor waits until every request has its answer.
class TrieQueue : public detail::Handle<lgk_trie_queue, lgk_trie_queue_free> {
public:
    explicit TrieQueue(const Trie &trie,
                       const lgk_trie_queue_params &params = defaults(lgk_trie_queue_params_init)) {
        create(lgk_trie_queue_new, trie.get(), &params);
    }

    TrieRequest submit(const lgk_rows &row, lgk_trie_input input, lgk_trie_reduction reduction) {
        TrieRequest request;
        request.create(lgk_trie_queue_submit, get(), &row, input, reduction);
        return request;
    }

    // Calls `callback(lgk_status, Span<float>)` on the worker. It must not throw.
    template <class Callback>
    void submit(const lgk_rows &row, lgk_trie_input input, lgk_trie_reduction reduction,
                Callback callback) {
        const auto call = [](void *data, lgk_status status, const float *values,
                             size_t n_values) noexcept {
            const std::unique_ptr<Callback> owned(static_cast<Callback *>(data));
            (*owned)(status, Span<float>(values, n_values));
        };
        auto owned = std::make_unique<Callback>(std::move(callback));
        check(lgk_trie_queue_submit_callback(get(), &row, input, reduction, call, owned.get()));
        static_cast<void>(owned.release());
    }

    void shutdown() { check(lgk_trie_queue_shutdown(get())); }

    lgk_trie_queue_stats stats() const {
        lgk_trie_queue_stats stats = defaults(lgk_trie_queue_stats_init);
        check(lgk_trie_queue_get_stats(get(), &stats));
        return stats;
    }
};

} // namespace lgk

#endif

// A llama.cpp backend sampler that leaves the logits on their device.
// SPDX-License-Identifier: MIT OR Apache-2.0. Define LOGITKIT_GGML and include logitkit_llama.hpp.
#ifndef LOGITKIT_LLAMA_BACKEND_HPP
#define LOGITKIT_LLAMA_BACKEND_HPP

#include "llama_batch.hpp"

#include <type_traits>
#include <utility>

namespace lgk {

namespace detail {

// Older versions of llama.cpp allow a backend sampler one row of a sequence in each batch.
template <class Interface, class = void>
constexpr bool has_several_rows = false;
template <class Interface>
constexpr bool has_several_rows<Interface, std::void_t<decltype(Interface::backend_reset)>> = true;

} // namespace detail

// One for each sequence id. It has to outlive the context.
//
//     config = sampler.config(seq_id);    // into llama_context_params.samplers
//     sampler.prepare(sequence, draft);   // before each llama_decode with rows of this sequence
//     sequence.step(draft, sampler.rows(context));
class BackendSampler {
public:
    explicit BackendSampler(BatchReducer &reducer) : reducer_(reducer), chain_(new_chain()) {}
    // For a lone sequence, with a reducer of its own. `max_rows` is then the context's
    // `n_outputs_max_per_seq`, whatever `params` says.
    explicit BackendSampler(const lgk_ggml_reduction_params &params)
        : own_(std::in_place, params), reducer_(*own_), chain_(new_chain()) {}
    BackendSampler(const BackendSampler &) = delete;
    BackendSampler &operator=(const BackendSampler &) = delete;
    ~BackendSampler() { llama_sampler_free(chain_); }

    // Lets each sequence have this many rows in a batch, where llama.cpp can. Returns the number
    // allowed.
    template <class ContextParams>
    static size_t allow_rows([[maybe_unused]] ContextParams &params,
                             [[maybe_unused]] size_t n_rows) {
        if constexpr (detail::has_several_rows<Dependent<llama_sampler_i, ContextParams>>)
            return params.n_outputs_max_per_seq = static_cast<uint32_t>(n_rows);
        return 1;
    }

    llama_sampler_seq_config config(llama_seq_id seq_id) { return {seq_id, chain_}; }

    // These need the context to have been made, and throw if the device lacks an operation.
    size_t max_rows() { return reducer_.reduction(), max_rows_; }
    bool is_on_host() { return reducer_.is_on_host(); }
    lgk_ggml_reduction_stats stats() { return reducer_.stats(); }

    // The next batch has rows for the sequence's last token and for each of the draft's.
    void prepare(const Sequence &sequence, Span<llama_token> draft) {
        prepare_rows(sequence, draft, draft.size() + 1, 1);
    }

    // The next batch has `n_rows` of the prompt's rows, and `next` has the tokens that follow them.
    void prepare_prompt(const Sequence &sequence, Span<llama_token> next, size_t n_rows) {
        prepare_rows(sequence, next, n_rows, 0);
    }

    // After llama_decode: the rows that were prepared, until the next batch. The first call reduces
    // those of every sampler of the reducer.
    lgk_rows rows(llama_context *context) {
        reducer_.reduction();
        if (n_run_ != needs_.size() || (n_run_ > 0 && batch_ != reducer_.n_batches_))
            throw Error(LGK_INVALID_ARGUMENT, "the batch did not have the rows that were prepared");
        if (n_run_ > 0 && !first_)
            throw Error(LGK_INVALID_ARGUMENT,
                        "the batch had more rows than the reducer's max_rows");
        if (n_run_ == 0)
            return rows_of(LGK_DTYPE_SUMMARY, nullptr, reducer_.params_.n_vocab, 0);
        return slice(reducer_.summaries(context), *first_, n_run_);
    }

private:
    template <class T, class Other>
    using Dependent = std::conditional_t<std::is_void_v<Other>, void, T>;

    static BackendSampler &of(const llama_sampler *self) {
        return *static_cast<BackendSampler *>(self->ctx);
    }

    template <class Interface>
    static Interface functions() {
        Interface members{};
        members.name = [](const llama_sampler *) { return "logitkit-backend"; };
        // Tokens are drawn by the sequence, and never by this chain.
        members.apply = [](llama_sampler *, llama_token_data_array *) {};
        members.backend_init = [](llama_sampler *self, ggml_backend_buffer_type_t type,
                                  auto... max_rows) { return of(self).init(type, max_rows...); };
        members.backend_apply = [](llama_sampler *self, ggml_context *context, ggml_cgraph *graph,
                                   llama_sampler_data *data) {
            of(self).reducer_.attempt([&] { of(self).build(context, graph, *data); });
        };
        members.backend_set_input = [](llama_sampler *self) { of(self).set_places(); };
        if constexpr (detail::has_several_rows<Interface>)
            members.backend_reset = [](llama_sampler *self) { of(self).reducer_.start_graph(); };
        return members;
    }

    llama_sampler *new_chain() {
        static llama_sampler_i table = functions<llama_sampler_i>();
        llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
        llama_sampler_chain_add(chain, llama_sampler_init(&table, this));
        return chain;
    }

    bool init(ggml_backend_buffer_type_t type, size_t max_rows = 1) {
        if (own_ && !own_->reduction_)
            own_->params_.max_rows = max_rows;
        max_rows_ = std::min(max_rows, reducer_.params_.max_rows);
        return reducer_.attempt([&] { reducer_.init(type); });
    }

    // llama.cpp calls this for each of the sequence's rows, which is a view of all the graph's.
    void build(ggml_context *context, ggml_cgraph *graph, llama_sampler_data &data) {
        ggml_tensor *row = std::exchange(data.logits, nullptr), *all = row->view_src;
        if (!all || (!detail::has_several_rows<llama_sampler_i> && graph_ == reducer_.n_graphs_))
            reducer_.start_graph();
        if (graph_ != reducer_.n_graphs_)
            rows_in_graph_.clear();
        graph_ = reducer_.n_graphs_;
        // It also counts a sampler's nodes, on a made-up row that may be too short.
        const size_t index = all ? row->view_offs / all->nb[1] : 0;
        if (!all)
            all = ggml_new_tensor_1d(context, GGML_TYPE_F32, reducer_.params_.n_vocab);
        ggml_tensor *kept = reducer_.keep(context, all);
        rows_in_graph_.push_back(index);
        // A sequence without rows is shown the first, and what it returns does not run. Each tensor
        // that is returned costs a copy to the host, so the other rows return none.
        if (index == 0)
            data.logits = kept;
        else
            ggml_build_forward_expand(graph, kept);
    }

    // Runs before each part of a batch that has rows of the sequence.
    void set_places() {
        if (!reducer_.logits_ || graph_ != reducer_.n_graphs_)
            return;
        if (n_run_ == 0 && !needs_.empty()) {
            first_.reset();
            reducer_.attempt([&] { first_ = reducer_.reserve(needs_); });
            batch_ = reducer_.n_batches_;
        }
        for (const size_t index : rows_in_graph_) {
            const bool has_place = first_ && n_run_ < needs_.size();
            reducer_.places_[index] = has_place ? *first_ + n_run_ : reducer_.spare();
            n_run_++;
        }
        reducer_.set_places();
    }

    void prepare_rows(const Sequence &sequence, Span<llama_token> next, size_t n_rows,
                      size_t n_ahead_each) {
        if (n_rows > max_rows())
            throw Error(LGK_INVALID_ARGUMENT, "there are more rows than max_rows");
        needs_.resize(n_rows);
        for (size_t i = 0; i < n_rows; i++) {
            const llama_token token = i < next.size() ? next[i] : -1;
            if (token >= 0 && static_cast<size_t>(token) >= reducer_.params_.n_vocab)
                throw Error(LGK_INVALID_ARGUMENT, "a token id is not below n_vocab");
            needs_[i].find(sequence, i * n_ahead_each, token, reducer_.params_.n_ids);
        }
        n_run_ = 0;
        reducer_.is_prepared_ = true;
    }

    std::optional<BatchReducer> own_;
    BatchReducer &reducer_;
    llama_sampler *chain_;
    size_t max_rows_ = 0;

    uint64_t graph_ = 0;
    std::vector<size_t> rows_in_graph_;

    // For each row that was prepared.
    std::vector<detail::Needs> needs_;
    // In which of the reducer's batches they have a place, and where.
    uint64_t batch_ = 0;
    std::optional<size_t> first_;
    size_t n_run_ = 0;
};

} // namespace lgk

#endif

// A llama.cpp backend sampler that leaves the logits on their device.
// SPDX-License-Identifier: MIT OR Apache-2.0. Define LOGITKIT_GGML and include logitkit_llama.hpp.
#ifndef LOGITKIT_LLAMA_BACKEND_HPP
#define LOGITKIT_LLAMA_BACKEND_HPP

#include "../logitkit_ggml.hpp"

#include <llama.h>

#include <optional>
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
    // `max_rows` is the context's `n_outputs_max_per_seq`, whatever `params` says.
    explicit BackendSampler(const lgk_ggml_reduction_params &params)
        : params_(params), chain_(llama_sampler_chain_init(llama_sampler_chain_default_params())) {
        static llama_sampler_i table = functions<llama_sampler_i>();
        llama_sampler_chain_add(chain_, llama_sampler_init(&table, this));
    }
    BackendSampler(const BackendSampler &) = delete;
    BackendSampler &operator=(const BackendSampler &) = delete;
    ~BackendSampler() { llama_sampler_free(chain_); }

    // Lets each sequence have this many rows in a batch, where llama.cpp can. Each takes a row of
    // the device's memory. Returns the number allowed.
    template <class ContextParams>
    static size_t allow_rows([[maybe_unused]] ContextParams &params,
                             [[maybe_unused]] size_t n_rows) {
        if constexpr (detail::has_several_rows<Dependent<llama_sampler_i, ContextParams>>)
            return params.n_outputs_max_per_seq = static_cast<uint32_t>(n_rows);
        return 1;
    }

    llama_sampler_seq_config config(llama_seq_id seq_id) { return {seq_id, chain_}; }

    // These need the context to have been made, and throw if the device lacks an operation.
    size_t max_rows() { return reduction(), params_.max_rows; }
    bool is_on_host() { return reduction(), is_on_host_; }
    lgk_ggml_reduction_stats stats() { return reduction().stats(); }

    // The next batch has rows for the sequence's last token and for each of the draft's.
    void prepare(const Sequence &sequence, Span<llama_token> draft) {
        prepare_rows(sequence, draft, draft.size() + 1, 1);
    }

    // The next batch has `n_rows` of the prompt's rows, and `next` has the tokens that follow them.
    void prepare_prompt(const Sequence &sequence, Span<llama_token> next, size_t n_rows) {
        prepare_rows(sequence, next, n_rows, 0);
    }

    // After llama_decode: the rows that were prepared, until the next batch.
    lgk_rows rows(llama_context *context) {
        llama_synchronize(context);
        if (n_run_ != n_rows_ && !error_)
            throw Error(LGK_INVALID_ARGUMENT, "the batch did not have the rows that were prepared");
        return reduction().read(n_rows_);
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
        members.backend_apply = [](llama_sampler *self, ggml_context *context, ggml_cgraph *,
                                   llama_sampler_data *data) { of(self).build(context, *data); };
        members.backend_set_input = [](llama_sampler *self) { of(self).upload(); };
        if constexpr (detail::has_several_rows<Interface>)
            members.backend_reset = [](llama_sampler *self) { of(self).n_in_graph_ = 0; };
        return members;
    }

    // llama.cpp's calls can neither fail nor throw, so the first failure waits for `reduction`.
    template <class Work>
    bool attempt(Work work) noexcept {
        try {
            work();
        } catch (...) {
            if (!error_)
                error_ = std::current_exception();
        }
        return !error_;
    }

    Reduction &reduction() {
        if (error_)
            std::rethrow_exception(error_);
        if (!reduction_)
            throw Error(LGK_INVALID_ARGUMENT, "no context has taken this backend sampler");
        return *reduction_;
    }

    bool init(ggml_backend_buffer_type_t type, size_t max_rows = 1) {
        params_.max_rows = max_rows;
        is_on_host_ = ggml_backend_buft_is_host(type);
        return attempt([&] { reduction_.emplace(type, params_); });
    }

    void build(ggml_context *context, llama_sampler_data &data) {
        if (!detail::has_several_rows<llama_sampler_i>)
            n_in_graph_ = 0;
        // llama.cpp counts a sampler's nodes on a made-up row, which may be too short.
        const int64_t n_vocab = static_cast<int64_t>(params_.n_vocab);
        if (data.logits->ne[0] < n_vocab)
            data.logits = ggml_new_tensor_1d(context, GGML_TYPE_F32, n_vocab);
        // llama.cpp copies `logits` to the host, which is now one float.
        attempt([&] { data.logits = reduction().build(context, data.logits, n_in_graph_++); });
    }

    // A large batch is decoded in parts, each with some of the rows.
    void upload() {
        const size_t first = std::min(n_run_, params_.max_rows - n_in_graph_);
        attempt([&] { reduction().upload(first, n_in_graph_); });
        n_run_ += n_in_graph_;
    }

    void prepare_rows(const Sequence &sequence, Span<llama_token> next, size_t n_rows,
                      size_t n_ahead_each) {
        for (size_t i = 0; i < n_rows; i++)
            reduction().request(i, sequence, i * n_ahead_each, i < next.size() ? next[i] : -1);
        n_rows_ = n_rows;
        n_run_ = 0;
    }

    lgk_ggml_reduction_params params_;
    llama_sampler *chain_;
    std::optional<Reduction> reduction_;
    std::exception_ptr error_;
    bool is_on_host_ = true;
    size_t n_in_graph_ = 0;
    size_t n_rows_ = 0;
    size_t n_run_ = 0;
};

} // namespace lgk

#endif

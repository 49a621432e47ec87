// The rows of a llama.cpp batch: kept on their device during the decode, and reduced after it.
// SPDX-License-Identifier: MIT OR Apache-2.0. Define LOGITKIT_GGML and include logitkit_llama.hpp.
#ifndef LOGITKIT_LLAMA_BATCH_HPP
#define LOGITKIT_LLAMA_BATCH_HPP

#include "../logitkit_ggml.hpp"

#include <ggml-cpp.h>
#include <llama.h>

#include <optional>
#include <utility>

namespace lgk {

// One for a context, which all its backend samplers share. It has to outlive them. `max_rows` is
// for all the sequences of a batch together.
class BatchReducer {
public:
    explicit BatchReducer(const lgk_ggml_reduction_params &params) : params_(params) {}
    BatchReducer(const BatchReducer &) = delete;
    BatchReducer &operator=(const BatchReducer &) = delete;

    // These need the context to have been made, and throw if the device lacks an operation.
    bool is_on_host() { return reduction(), is_on_host_; }
    lgk_ggml_reduction_stats stats() { return reduction().stats(); }

private:
    friend class BackendSampler;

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

    void init(ggml_backend_buffer_type_t type) {
        if (reduction_)
            return;
        // The CPU's buffer type has no device.
        ggml_backend_dev_t device = ggml_backend_buft_get_device(type);
        backend_.reset(device ? ggml_backend_dev_init(device, nullptr)
                              : ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
        if (!backend_)
            throw Error(LGK_BACKEND_FAILED, "cannot start a backend on the logits' device");
        is_on_host_ = ggml_backend_buft_is_host(type);
        lgk_ggml_reduction_params with_spare = params_;
        with_spare.max_rows = spare() + 1;
        reduction_.emplace(type, with_spare);
    }

    // The place of the rows that nobody has prepared, such as the padding that llama.cpp adds.
    int32_t spare() const { return static_cast<int32_t>(params_.max_rows); }

    void start_graph() {
        logits_ = nullptr;
        n_graphs_++;
    }

    // One node copies all the rows of the graph's `logits`.
    ggml_tensor *keep(ggml_context *context, ggml_tensor *logits) {
        if (logits != logits_) {
            // As an input, it belongs to the scheduler, which waits for the run before.
            input_ = ggml_new_tensor_1d(context, GGML_TYPE_I32, logits->ne[1]);
            ggml_set_input(input_);
            places_.assign(logits->ne[1], spare());
            kept_ = reduction().keep(context, logits, input_);
            logits_ = logits;
        }
        return kept_;
    }

    void set_places() { ggml_backend_tensor_set(input_, places_.data(), 0, ggml_nbytes(input_)); }

    // Gives a sequence the batch's next rows, unless there are too few.
    std::optional<size_t> reserve(Span<detail::Needs> rows) {
        if (std::exchange(is_prepared_, false)) {
            n_batches_++;
            n_rows_ = 0;
        }
        summaries_.reset();
        if (n_rows_ + rows.size() > params_.max_rows)
            return std::nullopt;
        for (const detail::Needs &row : rows)
            reduction().request(n_rows_++, row.ids, row.temperature);
        return n_rows_ - rows.size();
    }

    lgk_rows summaries(llama_context *context) {
        if (!summaries_) {
            llama_synchronize(context);
            detail::set_threads(backend_.get(), llama_n_threads(context));
            reduction().run(backend_.get(), n_rows_);
            summaries_ = reduction().read(n_rows_);
        }
        return *summaries_;
    }

    lgk_ggml_reduction_params params_;
    ggml_backend_ptr backend_;
    std::optional<Reduction> reduction_;
    std::exception_ptr error_;
    bool is_on_host_ = true;

    // The graph that llama.cpp built last, which is the only one that it reuses.
    uint64_t n_graphs_ = 1;
    ggml_tensor *logits_ = nullptr, *input_ = nullptr, *kept_ = nullptr;
    std::vector<int32_t> places_;

    // A batch starts with the first decode after a sampler has been prepared.
    bool is_prepared_ = false;
    uint64_t n_batches_ = 0;
    size_t n_rows_ = 0;
    std::optional<lgk_rows> summaries_;
};

} // namespace lgk

#endif

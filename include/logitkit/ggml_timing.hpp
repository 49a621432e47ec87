// Whether summaries pay on a device, which depends on the device and on its link to the host.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit_ggml.hpp, not this part of it.
#ifndef LOGITKIT_GGML_TIMING_HPP
#define LOGITKIT_GGML_TIMING_HPP

#include <ggml-cpp.h>

#include <chrono>
#include <cmath>
#include <numeric>

namespace lgk {

// From a batch's logits on the device to its top-20 logprobs on the host, in seconds.
struct LogitsTimes {
    // The first is infinite if the device lacks an operation, or the memory.
    double summaries = INFINITY, rows = INFINITY;

    bool summaries_are_faster() const { return summaries < rows; }
};

namespace detail {

// After a round to warm up, the least of as many as fit in a moment.
template <class Work>
double least_seconds(Work work) {
    using Clock = std::chrono::steady_clock;
    work();
    std::chrono::duration<double> least(INFINITY);
    const auto end = Clock::now() + std::chrono::milliseconds(20);
    for (int round = 0; round < 3 || Clock::now() < end; round++) {
        const auto start = Clock::now();
        work();
        least = std::min<std::chrono::duration<double>>(least, Clock::now() - start);
    }
    return least.count();
}

} // namespace detail

// Times both ways for a batch of `params.max_rows` made-up rows. `n_threads` is for a CPU.
inline LogitsTimes time_logits(ggml_backend_dev_t device, const lgk_ggml_reduction_params &params,
                               int n_threads = 1) {
    const size_t n_vocab = params.n_vocab, n_rows = params.max_rows;
    // This refuses bad sizes, on which ggml would abort.
    Reduction(ggml_backend_cpu_buffer_type(), params);
    const ggml_backend_ptr backend(device ? ggml_backend_dev_init(device, nullptr) : nullptr);
    if (!backend)
        throw Error(LGK_BACKEND_FAILED, "cannot start a backend on the device");
    detail::set_threads(backend.get(), n_threads);

    const ggml_context_ptr context(
        ggml_init({8 * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true}));
    ggml_tensor *logits = ggml_new_tensor_2d(context.get(), GGML_TYPE_F32, n_vocab, n_rows);
    ggml_tensor *places = ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, n_rows);
    const ggml_backend_buffer_ptr on_device(
        ggml_backend_alloc_ctx_tensors(context.get(), backend.get()));
    // llama.cpp copies rows to pinned memory.
    ggml_backend_buffer_type_t pinned = ggml_backend_dev_host_buffer_type(device);
    const ggml_backend_buffer_ptr on_host(ggml_backend_buft_alloc_buffer(
        pinned ? pinned : ggml_backend_cpu_buffer_type(), ggml_nbytes(logits)));
    if (!on_device || !on_host)
        throw Error(LGK_OUT_OF_MEMORY, "there is no memory for the rows to time");

    // Zipf's law, in an order that looks random.
    float *copy = static_cast<float *>(ggml_backend_buffer_get_base(on_host.get()));
    for (size_t i = 0; i < n_rows * n_vocab; i++)
        copy[i] = -1.5f * std::log(1.0f + i % n_vocab * uint64_t{2654435761} % n_vocab);
    ggml_backend_tensor_set(logits, copy, 0, ggml_nbytes(logits));
    std::vector<int32_t> order(n_rows);
    std::iota(order.begin(), order.end(), 0);

    LogitsTimes times;
    Scores scores;
    times.rows = detail::least_seconds([&] {
        ggml_backend_tensor_get(logits, copy, 0, ggml_nbytes(logits));
        scores.compute(rows(copy, n_vocab, n_rows), {}, top(20));
    });
    try {
        Reduction reduction(ggml_backend_get_default_buffer_type(backend.get()), params);
        ggml_cgraph *graph = ggml_new_graph(context.get());
        ggml_build_forward_expand(graph, reduction.keep(context.get(), logits, places));
        const ggml_gallocr_ptr views(
            ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend.get())));
        if (!ggml_gallocr_alloc_graph(views.get(), graph))
            return times;
        times.summaries = detail::least_seconds([&] {
            ggml_backend_tensor_set(places, order.data(), 0, ggml_nbytes(places));
            if (ggml_backend_graph_compute(backend.get(), graph) != GGML_STATUS_SUCCESS)
                throw Error(LGK_BACKEND_FAILED, "the device could not copy the rows");
            reduction.run(backend.get(), n_rows);
            scores.compute(reduction.read(n_rows), {}, top(20));
        });
    } catch (const Error &error) {
        if (error.status() != LGK_UNSUPPORTED && error.status() != LGK_OUT_OF_MEMORY)
            throw;
    }
    return times;
}

} // namespace lgk

#endif

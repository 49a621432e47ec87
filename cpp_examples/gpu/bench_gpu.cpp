// Times top-20 logprobs from rows on a GPU: reduced there, or copied and partly sorted.
// It prints NAME OURS PEER RATIO, in microseconds for the batch.
#include "../support/baseline.hpp"
#include "device.hpp"
#include "rows.hpp"

#include <chrono>

namespace {

constexpr size_t n_vocab = 151936, n_top = 20;

template <class Work>
double microseconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void compare(Device &device, size_t n_rows, size_t n_rounds) {
    ggml_tensor *logits = device.upload(natural_rows(n_vocab, n_rows), n_vocab);
    lgk::Reduction reduction(device.buffer_type(), lgk::reduction_params(n_vocab, n_rows));
    ggml_context *context = device.new_context();
    ggml_cgraph *graph = device.plan(context, reduction.build(context, logits));
    // The peers copy to pinned memory, as llama.cpp does.
    ggml_backend_buffer_type_t pinned =
        ggml_backend_dev_host_buffer_type(ggml_backend_get_device(device.backend()));
    const ggml_backend_buffer_ptr host(ggml_backend_buft_alloc_buffer(
        pinned ? pinned : ggml_backend_cpu_buffer_type(), ggml_nbytes(logits)));
    float *copy = static_cast<float *>(ggml_backend_buffer_get_base(host.get()));

    lgk::Scores reduced, whole;
    Baseline baseline;
    std::vector<double> ours, sorted, scanned;
    for (size_t round = 0; round < n_rounds; round++) {
        ours.push_back(microseconds([&] {
            reduction.upload(0, n_rows);
            device.run(graph);
            reduced.compute(reduction.read(n_rows), {}, lgk::top(n_top));
        }));
        sorted.push_back(microseconds([&] {
            ggml_backend_tensor_get(logits, copy, 0, ggml_nbytes(logits));
            for (size_t row = 0; row < n_rows; row++)
                baseline.run(copy + row * n_vocab, n_vocab, n_top, 0);
        }));
        scanned.push_back(microseconds([&] {
            ggml_backend_tensor_get(logits, copy, 0, ggml_nbytes(logits));
            whole.compute(lgk::rows(copy, n_vocab, n_rows), {}, lgk::top(n_top));
        }));
    }
    const lgk_token_logprob last = reduced.top(n_rows - 1)[n_top - 1];
    EXPECT(last.id == baseline.records()[n_top - 1].id && reduction.stats().n_fetched == 0);
    EXPECT_NEAR(last.logprob, whole.top(n_rows - 1)[n_top - 1].logprob);
    for (const auto &[name, peer] :
         {std::pair{"", median(sorted)}, {"_vs_copy_and_scan", median(scanned)}})
        printf("gpu_%zu%s %.1f %.1f %.2f\n", n_rows, name, median(ours), peer, peer / median(ours));
}

} // namespace

// With an argument, it makes one short round, to show that it runs.
int main(int argc, char **) {
    ggml_backend_dev_t gpu = gpu_or_skip();
    fprintf(stderr, "device: %s\n", ggml_backend_dev_description(gpu));
    Device device(gpu);
    for (const size_t n_rows : argc > 1 ? std::vector<size_t>{2} : std::vector<size_t>{1, 8, 64})
        compare(device, n_rows, argc > 1 ? 1 : 101);
}

// The partial sort. It is compiled twice, under the name in PEER_TOP_K.
#include "baseline.hpp"

extern "C" float PEER_TOP_K(const float *logits, size_t n_vocab, size_t k, int32_t chosen,
                            bool full_sort, float *kth_logprob) {
    static Baseline baseline;
    const auto sort = full_sort ? Baseline::Sort::full : Baseline::Sort::partial;
    const float logprob = baseline.run(logits, n_vocab, k, chosen, sort);
    *kth_logprob = baseline.records()[k - 1].logprob;
    return logprob;
}

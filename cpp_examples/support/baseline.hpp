// How servers find logprobs without logitkit: a record for each token, a partial sort, and expf
// on the whole vocabulary. To be fair to it, it reuses its memory and finds no rank.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

// Unnamed, so that each build of it in one program keeps its own code.
namespace {

class Baseline {
public:
    struct Record {
        int32_t id;
        float logit;
        float logprob;
    };

    enum class Sort { partial, full };

    // Leaves the best k in `records()`, and returns the chosen token's logprob. k is at least 1.
    float run(const float *logits, size_t n_vocab, size_t k, int32_t chosen,
              Sort sort = Sort::partial) {
        records_.resize(n_vocab);
        for (size_t i = 0; i < n_vocab; i++)
            records_[i] = {static_cast<int32_t>(i), logits[i], 0};

        const auto better = [](const Record &a, const Record &b) { return a.logit > b.logit; };
        if (sort == Sort::full)
            std::sort(records_.begin(), records_.end(), better);
        else
            std::partial_sort(records_.begin(), records_.begin() + k, records_.end(), better);

        const float max = records_[0].logit;
        float sum = 0;
        for (size_t i = 0; i < n_vocab; i++)
            sum += expf(logits[i] - max);
        const float log_sum = logf(sum);
        for (size_t i = 0; i < k; i++)
            records_[i].logprob = records_[i].logit - max - log_sum;
        return logits[chosen] - max - log_sum;
    }

    const std::vector<Record> &records() const { return records_; }

private:
    std::vector<Record> records_;
};

} // namespace

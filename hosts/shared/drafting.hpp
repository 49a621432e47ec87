// Drafts for the slots of one decode batch, in a host that shows their whole contexts at each step.
#pragma once

#include "memory.hpp"
#include "report.hpp"

#include <map>

namespace lgk_host {

struct DraftOrder {
    size_t slot;
    const std::vector<int32_t> &context;
    // It follows the context.
    int32_t last;
    // A draft has no tokens, or from `least` to `most`.
    int least, most;
    std::vector<int32_t> &draft;
};

class Drafters {
public:
    Drafters() noexcept;
    ~Drafters();

    // A new request, which knows nothing of the last one's text.
    void begin(size_t slot) noexcept;
    void draft(const std::vector<DraftOrder> &orders) noexcept;

private:
    struct Slot;

    Slot &slot_at(size_t index);
    template <class Work>
    void or_start_again(Work work) noexcept;

    std::shared_ptr<Memory> memory_;
    // A step's time depends on all its rows, so the slots have one.
    std::optional<lgk::CostCurve> curve_;
    std::map<size_t, std::unique_ptr<Slot>> slots_;
    lgk::Drafts drafts_;
    // Since the last drafts, and so the time of the step that verified them.
    std::optional<Stopwatch> step_;
    size_t n_rows_ = 0;
};

} // namespace lgk_host

// Comes before llama.cpp's common/speculative.cpp, and takes the place of its ngram-simple.
#pragma once

#include "../shared/drafting.hpp"

#include "speculative.h"

#include <algorithm>

namespace lgk_host {

template <class NgramSimple>
class Drafting : public NgramSimple {
public:
    using NgramSimple::NgramSimple;

    void begin(llama_seq_id slot, const llama_tokens &prompt) override {
        NgramSimple::begin(slot, prompt);
        drafters_.begin(slot);
    }

    void draft(std::vector<common_speculative_draft_params> &slots) override {
        if (mode() == Mode::Off)
            return NgramSimple::draft(slots);
        std::vector<DraftOrder> orders;
        for (size_t slot = 0; slot < slots.size(); slot++) {
            const common_speculative_draft_params &own = slots[slot];
            if (!own.drafting)
                continue;
            const int longest = this->config.size_mgram;
            const int most = own.n_max > 0 ? std::min(own.n_max, longest) : longest;
            orders.push_back({slot, *own.prompt, own.id_last, 0, most, *own.result});
        }
        drafters_.draft(orders);
    }

private:
    Drafters drafters_;
};

} // namespace lgk_host

#include "drafting.hpp"

namespace lgk_host {

namespace {

lgk_draft_params params_with(lgk::CostCurve &curve, lgk::DraftMemory *memory) {
    lgk_draft_params params = lgk::draft_params();
    params.cost_curve = curve.get();
    params.memory = memory ? memory->get() : nullptr;
    return params;
}

} // namespace

struct Drafters::Slot {
    Slot(lgk::CostCurve &curve, Memory *memory)
        : own_memory(memory ? memory->fork() : std::nullopt),
          drafter(params_with(curve, own_memory ? &*own_memory
                                     : memory   ? memory->shared()
                                                : nullptr)) {}

    std::optional<lgk::DraftMemory> own_memory;
    lgk::Drafter drafter;
    // What the drafter holds.
    std::vector<int32_t> tokens;
    size_t n_drafted = 0;

    void end_request() {
        own_memory ? own_memory->reset() : drafter.share();
        drafter.reset();
        tokens.clear();
    }

    // Returns whether the context has grown by one step on our last draft.
    bool follow(const std::vector<int32_t> &context, int32_t last) {
        const size_t n_known = tokens.size();
        const auto same_end =
            std::mismatch(tokens.begin(), tokens.end(), context.begin(), context.end()).first;
        const size_t n_same = same_end - tokens.begin();
        const bool goes_on =
            n_same == n_known ||
            (n_same + 1 == n_known && n_same == context.size() && tokens.back() == last);
        tokens.resize(n_same);
        tokens.insert(tokens.end(), context.begin() + n_same, context.end());
        tokens.push_back(last);

        if (n_known == 0 || !goes_on) {
            // A prompt, a context shift, or a reply that went back.
            drafter.rewind(n_same);
            drafter.add_prompt({tokens.data() + n_same, tokens.size() - n_same});
            return false;
        }
        const size_t n_new = tokens.size() - n_known;
        drafter.accept({tokens.data() + n_known, n_new});
        // More tokens than that came from another of the host's drafters, in rows that we never
        // saw.
        return n_new > 0 && n_new <= n_drafted + 1;
    }
};

template <class Work>
void Drafters::or_start_again(Work work) noexcept {
    try {
        work();
    } catch (const std::exception &error) {
        warn(std::string("the drafters start again: ") + error.what());
        slots_.clear();
    }
}

// So that a fault in the files is told when the host starts.
Drafters::Drafters() noexcept {
    if (mode() != Mode::Off)
        or_start_again([&] { memory_ = Memory::get(); });
}

// The last replies are saved too.
Drafters::~Drafters() {
    or_start_again([&] {
        for (const auto &[index, slot] : slots_)
            slot->end_request();
    });
}

Drafters::Slot &Drafters::slot_at(size_t index) {
    if (!slots_.count(index)) {
        if (!memory_)
            memory_ = Memory::get();
        if (!curve_)
            curve_.emplace();
        slots_.emplace(index, std::make_unique<Slot>(*curve_, memory_.get()));
    }
    return *slots_.at(index);
}

void Drafters::begin(size_t slot) noexcept {
    // That step held a prompt.
    step_.reset();
    if (slots_.count(slot))
        or_start_again([&] { slots_.at(slot)->end_request(); });
}

void Drafters::draft(const std::vector<DraftOrder> &orders) noexcept {
    if (orders.empty())
        return;
    or_start_again([&] {
        const double seconds = step_ ? step_->seconds() : 0;
        bool is_timed = seconds > 0;
        std::vector<lgk_drafter *> drafters;
        std::vector<size_t> limits;
        for (const DraftOrder &order : orders) {
            Slot &slot = slot_at(order.slot);
            is_timed &= slot.follow(order.context, order.last);
            drafters.push_back(slot.drafter.get());
            limits.push_back(std::max(order.most, 0));
        }
        if (is_timed)
            curve_->report(n_rows_, std::chrono::duration<double>(seconds));

        drafts_.compute(drafters, limits);
        n_rows_ = 0;
        for (size_t i = 0; i < orders.size(); i++) {
            Slot &slot = slot_at(orders[i].slot);
            if (static_cast<int>(drafts_[i].size()) >= orders[i].least)
                orders[i].draft.assign(drafts_[i].begin(), drafts_[i].end());
            else
                slot.drafter.set_draft({});
            slot.n_drafted = orders[i].draft.size();
            n_rows_ += slot.n_drafted + 1;
        }
        if (n_rows_ > orders.size())
            note_drafted(n_rows_ - orders.size());
        step_.emplace();
    });
}

} // namespace lgk_host

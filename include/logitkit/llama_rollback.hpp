// Taking a draft's rejected tokens back out of llama.cpp's memory, whatever the model.
// SPDX-License-Identifier: MIT OR Apache-2.0. Include logitkit_llama.hpp, not this part of it.
#ifndef LOGITKIT_LLAMA_ROLLBACK_HPP
#define LOGITKIT_LLAMA_ROLLBACK_HPP

#include "core.hpp"

#include <llama.h>

namespace lgk {

// Such a model can go back only to a copy of its state.
inline bool has_recurrent_state(const llama_model *model) {
    return llama_model_is_recurrent(model) || llama_model_is_hybrid(model);
}

// Asks for a copy of each sequence's recurrent state for each token of a draft. Other models ignore
// it. Set `n_batch` and `n_ubatch` first: llama.cpp aborts unless they are above a step's rows.
inline void allow_drafts(llama_context_params &params, uint32_t max_draft) {
    const uint32_t n_ubatch = params.n_ubatch ? params.n_ubatch : params.n_batch;
    const uint32_t n_context = params.n_ctx ? params.n_ctx : UINT32_MAX;
    const uint32_t room = std::min({n_ubatch, params.n_batch, n_context});
    params.n_rs_seq = std::min(max_draft, std::max(room, 2u) - 2);
}

// The longest draft that can be taken back. It is 0 for a recurrent state without copies, and for
// several without `kv_unified`, where llama.cpp splits a batch at each gap in its sequence ids.
inline size_t max_draft(const llama_context *context) {
    if (!has_recurrent_state(llama_get_model(context)))
        return LGK_MAX_DRAFT;
    return llama_n_ctx_seq(context) == llama_n_ctx(context) ? llama_n_rs_seq(context) : 0;
}

// Leaves a sequence with its first `n_tokens`, straight after a decode that ended in `n_drafted`
// drafted ones. If it cannot go back so far, this empties it and returns false: decode them again.
//
// With a recurrent state, a batch that has a draft must fit one ubatch, and give each of its
// sequences equally many tokens. llama.cpp splits any other, and may then move a state away from
// its copies.
[[nodiscard]] inline bool go_back(llama_context *context, llama_seq_id sequence, size_t n_tokens,
                                  size_t n_drafted) {
    const llama_model *model = llama_get_model(context);
    llama_memory_t memory = llama_get_memory(context);
    const auto end = static_cast<llama_pos>(n_tokens);
    const llama_pos n_dropped = llama_memory_seq_pos_max(memory, sequence) + 1 - end;
    if (n_dropped <= 0)
        return true;
    // llama.cpp also agrees to go back further, to a stale copy or to a window with holes.
    const auto is_within_reach = [&] {
        if (static_cast<size_t>(n_dropped) <= n_drafted)
            return true;
        if (has_recurrent_state(model))
            return false;
        const llama_pos window = llama_model_n_swa(model);
        const llama_pos first = window ? llama_memory_seq_pos_min(memory, sequence) : 0;
        return first == 0 || first + window <= end;
    };
    if (is_within_reach() && llama_memory_seq_rm(memory, sequence, end, -1))
        return true;
    llama_memory_seq_rm(memory, sequence, -1, -1);
    return n_tokens == 0;
}

} // namespace lgk

#endif

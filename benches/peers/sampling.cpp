// libllama's samplers, run as llama_sampler_sample runs them; and ours in such a chain.
#include "baseline.hpp"

#include <llama-cpp.h>
#include <logitkit_llama.hpp>

namespace {

struct Peer {
    llama_sampler_ptr chain{llama_sampler_chain_init({/* no_perf */ true})};
    std::vector<llama_token_data> candidates;
    Baseline logprobs;

    void add(llama_sampler *sampler) { llama_sampler_chain_add(chain.get(), sampler); }
};

} // namespace

// Only what is switched on goes into the chain, in llama.cpp's order.
extern "C" void *peer_sampler_new(const lgk_sampler_params *params, int32_t n_vocab) {
    auto peer = std::make_unique<Peer>();
    if (params->repetition_penalty != 1)
        peer->add(llama_sampler_init_penalties(n_vocab, params->penalty_range,
                                               params->repetition_penalty, 0, 0));
    if (params->top_n_sigma > 0)
        peer->add(llama_sampler_init_top_n_sigma(params->top_n_sigma));
    if (params->top_k > 0)
        peer->add(llama_sampler_init_top_k(params->top_k));
    if (params->typical_p < 1)
        peer->add(llama_sampler_init_typical(params->typical_p, 1));
    if (params->top_p < 1 && params->n_order > 0)
        peer->add(llama_sampler_init_top_p(params->top_p, 1));
    if (params->min_p > 0 && params->n_order > 0)
        peer->add(llama_sampler_init_min_p(params->min_p, 1));
    if (params->temperature != 0 && params->temperature != 1)
        peer->add(llama_sampler_init_temp(params->temperature));
    // With no order set, the temperature comes first.
    if (params->top_p < 1 && params->n_order == 0)
        peer->add(llama_sampler_init_top_p(params->top_p, 1));
    if (params->min_p > 0 && params->n_order == 0)
        peer->add(llama_sampler_init_min_p(params->min_p, 1));

    if (params->temperature == 0)
        peer->add(llama_sampler_init_greedy());
    else if (params->mirostat == LGK_MIROSTAT_V1)
        peer->add(llama_sampler_init_mirostat(n_vocab, 1, params->mirostat_tau,
                                              params->mirostat_eta, 100));
    else if (params->mirostat == LGK_MIROSTAT_V2)
        peer->add(llama_sampler_init_mirostat_v2(1, params->mirostat_tau, params->mirostat_eta));
    else
        peer->add(llama_sampler_init_dist(1));
    return peer.release();
}

extern "C" void *peer_sampler_with_logitkit(const lgk_sampler_params *params, int32_t n_vocab) {
    auto peer = std::make_unique<Peer>();
    peer->add(lgk::llama_sampler_from(lgk::Vocab(std::vector<std::string>(n_vocab)), *params));
    return peer.release();
}

extern "C" void peer_sampler_free(void *peer) {
    delete static_cast<Peer *>(peer);
}

extern "C" void peer_sampler_start(void *handle, const int32_t *prompt, size_t n_prompt) {
    llama_sampler *chain = static_cast<Peer *>(handle)->chain.get();
    llama_sampler_reset(chain);
    for (size_t i = 0; i < n_prompt; i++)
        llama_sampler_accept(chain, prompt[i]);
}

extern "C" int32_t peer_sampler_sample(void *handle, const float *logits, int32_t n_vocab,
                                       size_t n_top) {
    Peer &peer = *static_cast<Peer *>(handle);
    peer.candidates.resize(n_vocab);
    for (llama_token id = 0; id < n_vocab; id++)
        peer.candidates[id] = {id, logits[id], 0};
    llama_token_data_array array{peer.candidates.data(), peer.candidates.size(), -1, false};
    llama_sampler_apply(peer.chain.get(), &array);
    const llama_token token = array.data[array.selected].id;
    llama_sampler_accept(peer.chain.get(), token);
    if (n_top > 0)
        peer.logprobs.run(logits, n_vocab, n_top, token);
    return token;
}

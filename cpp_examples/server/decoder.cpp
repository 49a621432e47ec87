#include "decoder.hpp"

#include <cinttypes>
#include <cstdio>

namespace {

// The last token and the longest draft.
constexpr size_t max_reduced_rows = 33;

ggml_backend_dev_t logits_device(const Flags &flags) {
    for (const auto type : {GGML_BACKEND_DEVICE_TYPE_GPU, GGML_BACKEND_DEVICE_TYPE_IGPU}) {
        if (ggml_backend_dev_t device = ggml_backend_dev_by_type(type); device && flags.gpu_layers)
            return device;
    }
    return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

// Says in `reason` how it chose.
bool wants_summaries(const Flags &flags, size_t n_vocab, std::string &reason) {
    if (flags.summaries)
        return *flags.summaries;
    llama_context_params trial{};
    if (lgk::BackendSampler::allow_rows(trial, max_reduced_rows) == 1) {
        reason = ": this llama.cpp could not draft with summaries";
        return false;
    }
    ggml_backend_dev_t device = logits_device(flags);
    const size_t n_rows = std::min(flags.parallel, 8);
    const lgk::LogitsTimes times =
        lgk::time_logits(device, lgk::reduction_params(n_vocab, n_rows), flags.threads);
    char text[200];
    std::snprintf(text, sizeof text,
                  ": for %zu rows on %s, summaries take %.0f us and rows %.0f us", n_rows,
                  ggml_backend_dev_name(device), 1e6 * times.summaries, 1e6 * times.rows);
    reason = text;
    return times.summaries_are_faster();
}

} // namespace

Decoder::Decoder(const Model &model, const Flags &flags)
    : model_(model), cached_(flags.parallel), spans_(flags.parallel) {
    const int trained = llama_model_n_ctx_train(model.get());
    context_size_ = flags.context_size.value_or(std::min(trained, 4096));
    if (context_size_ == 0)
        context_size_ = trained;

    llama_context_params params = llama_context_default_params();
    // With one pool of cells, slots can share a prefix, and drafts of unequal lengths still make
    // one pass over the weights. It has room for every slot to be full, and for a whole batch.
    params.kv_unified = true;
    params.swa_full = false;
    params.n_batch = params.n_ubatch = 512;
    params.n_ctx = std::max<size_t>(context_size_ * n_slots(), params.n_batch);
    params.n_seq_max = n_slots();
    lgk::allow_drafts(params, flags.draft == LGK_DRAFT_OFF ? 0 : flags.max_rollback);
    params.n_threads = params.n_threads_batch = flags.threads;
    // Any step in f16 makes rounding depend on the batch a thousand times more, and llama.cpp's
    // flash attention has such steps.
    const ggml_type usual = model.has_f32_weights() ? GGML_TYPE_F32 : GGML_TYPE_F16;
    params.type_k = flags.cache_type_k.value_or(usual);
    params.type_v = flags.cache_type_v.value_or(usual);
    const bool is_f32 = params.type_k == GGML_TYPE_F32 && params.type_v == GGML_TYPE_F32;
    params.flash_attn_type = is_f32 && flags.flash_attention == LLAMA_FLASH_ATTN_TYPE_AUTO
                                 ? LLAMA_FLASH_ATTN_TYPE_DISABLED
                                 : flags.flash_attention;
    std::vector<llama_sampler_seq_config> samplers;
    std::string reason;
    const bool has_summaries = wants_summaries(flags, model.vocab().size(), reason);
    logits_choice_ = (has_summaries ? "--logits summaries" : "--logits rows") + reason;
    if (has_summaries) {
        max_rows_ = lgk::BackendSampler::allow_rows(params, max_reduced_rows);
        const size_t n_rows = std::min<size_t>(max_rows_ * n_slots(), params.n_batch);
        reducer_.emplace(lgk::reduction_params(model.vocab().size(), n_rows));
        for (size_t slot = 0; slot < n_slots(); slot++)
            samplers.push_back(samplers_.emplace_back(*reducer_).config(slot));
        params.samplers = samplers.data();
        params.n_samplers = samplers.size();
    }
    context_.reset(llama_init_from_model(model.get(), params));
    if (!context_)
        throw std::runtime_error(
            std::string("cannot make a context; try a lower --ctx-size or --parallel") +
            (has_recurrent_state() ? ", or --max-rollback" : ""));
    if (!memory())
        throw std::runtime_error(flags.model + " does not generate text");
    capacity_ = llama_n_batch(context_.get());
    try {
        for (lgk::BackendSampler &sampler : samplers_)
            max_rows_ = sampler.max_rows();
    } catch (const lgk::Error &error) {
        throw std::runtime_error(std::string(error.what()) + "; try --logits rows");
    }

    // The first decode is slow, so no request is to have it.
    add(0, {0, 0}, 1);
    decode();
    reset();
}

void Decoder::add_draft(size_t slot, const lgk::Sequence &sequence, int32_t last,
                        lgk::Span<int32_t> draft) {
    add(slot, {last}, 1);
    add(slot, draft, draft.size());
    spans_[slot] = {size() - draft.size() - 1, draft.size() + 1};
    if (reducer_)
        samplers_[slot].prepare(sequence, draft);
}

void Decoder::add_prompt(size_t slot, const lgk::Sequence &sequence, lgk::Span<int32_t> prompt,
                         size_t n_tokens, size_t n_rows) {
    add(slot, {prompt.data() + cached_[slot].size(), n_tokens}, n_rows);
    spans_[slot] = {size() - n_rows, n_rows};
    if (reducer_ && n_rows > 0) {
        const size_t next = cached_[slot].size() - n_rows + 1;
        samplers_[slot].prepare_prompt(sequence, {prompt.data() + next, prompt.size() - next},
                                       n_rows);
    }
}

void Decoder::add(size_t slot, lgk::Span<int32_t> tokens, size_t n_rows) {
    for (size_t i = 0; i < tokens.size(); i++) {
        tokens_.push_back(tokens[i]);
        positions_.push_back(cached_[slot].size());
        slots_.push_back(slot);
        has_row_.push_back(i + n_rows >= tokens.size());
        cached_[slot].push_back(tokens[i]);
    }
}

void Decoder::decode() {
    std::vector<int32_t> n_slots_each(size(), 1);
    std::vector<llama_seq_id *> slots_each;
    for (llama_seq_id &slot : slots_)
        slots_each.push_back(&slot);
    llama_batch batch = llama_batch_get_one(tokens_.data(), size());
    batch.pos = positions_.data();
    batch.n_seq_id = n_slots_each.data();
    batch.seq_id = slots_each.data();
    batch.logits = has_row_.data();
    const int32_t status = llama_decode(context_.get(), batch);
    clear_batch();
    if (status != 0)
        throw std::runtime_error("llama_decode failed with " + std::to_string(status));
}

lgk_rows Decoder::rows(size_t slot) {
    const auto [first, n_rows] = spans_[slot];
    if (reducer_ && n_rows > 0)
        return samplers_[slot].rows(context_.get());
    rows_.clear();
    for (size_t i = first; i < first + n_rows; i++)
        rows_.push_back(llama_get_logits_ith(context_.get(), i));
    return lgk::rows(rows_.data(), model_.vocab().size(), n_rows);
}

void Decoder::log_traffic() {
    if (!reducer_)
        return;
    const lgk_ggml_reduction_stats stats = reducer_->stats();
    std::fprintf(stderr,
                 "%" PRIu64 " rows reduced in %s memory, %" PRIu64 " fetched whole, %" PRIu64
                 " bytes moved\n",
                 stats.n_rows, reducer_->is_on_host() ? "host" : "device", stats.n_fetched,
                 stats.n_summary_bytes + stats.n_fetched_bytes);
}

size_t Decoder::reusable(const Tokens &held, lgk::Span<int32_t> wanted) const {
    const size_t n_same =
        std::mismatch(held.begin(), held.end(), wanted.begin(), wanted.end()).first - held.begin();
    const bool is_whole = !has_recurrent_state() && (window() == 0 || held.size() < window());
    return is_whole || n_same == held.size() ? n_same : 0;
}

Decoder::State Decoder::save(size_t slot) const {
    State state{cached_[slot], {}};
    state.bytes.resize(llama_state_seq_get_size(context_.get(), slot));
    if (!llama_state_seq_get_data(context_.get(), state.bytes.data(), state.bytes.size(), slot))
        throw std::runtime_error("the KV cache could not be saved");
    return state;
}

void Decoder::share(size_t slot, size_t source, size_t n_tokens) {
    llama_memory_seq_cp(memory(), source, slot, 0, n_tokens);
    cached_[slot].assign(cached_[source].begin(), cached_[source].begin() + n_tokens);
}

void Decoder::restore(size_t slot, const State &state) {
    if (!llama_state_seq_set_data(context_.get(), state.bytes.data(), state.bytes.size(), slot))
        throw std::runtime_error("the KV cache could not be restored");
    cached_[slot] = state.tokens;
}

void Decoder::keep(size_t slot, size_t n_tokens) {
    if (n_tokens >= cached_[slot].size())
        return;
    if (!llama_memory_seq_rm(memory(), slot, n_tokens ? static_cast<llama_pos>(n_tokens) : -1, -1))
        throw std::runtime_error("the KV cache could not be rolled back");
    cached_[slot].resize(n_tokens);
}

void Decoder::go_back(size_t slot, size_t n_tokens, size_t n_drafted) {
    if (n_tokens < cached_[slot].size())
        cached_[slot].resize(lgk::go_back(context_.get(), slot, n_tokens, n_drafted) ? n_tokens
                                                                                     : 0);
}

void Decoder::reset() {
    clear_batch();
    llama_memory_clear(memory(), true);
    cached_.assign(n_slots(), {});
}

void Decoder::clear_batch() {
    tokens_.clear();
    positions_.clear();
    slots_.clear();
    has_row_.clear();
}

#include "slots.hpp"

#include <json-schema-to-grammar.h>
#include <speculative.h>

#include <chrono>
#include <utility>

namespace {

template <class Work>
double seconds_of(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Slot {
    const Request &request;
    llama_seq_id id;
    common_sampler_ptr sampler;
    // What has been decoded, and the token that comes after it.
    llama_tokens context;
    llama_token last;
    llama_tokens draft{};
    std::vector<int> rows{};
    Reply reply{};
    bool is_done = false;

    int n_draft_max() const {
        return static_cast<int>(request.n_predict - reply.tokens.size()) - 1;
    }

    llama_token sample(llama_context *ctx) {
        llama_token token = 0;
        reply.sampling_seconds.push_back(seconds_of([&] {
            token = common_sampler_sample(sampler.get(), ctx, rows[0]);
            common_sampler_accept(sampler.get(), token, true);
        }));
        if (request.settings.n_probs == 0)
            return token;
        reply.probability_seconds.push_back(seconds_of([&] {
            const auto all = get_token_probabilities(ctx, rows[0], request.settings.n_probs);
            const auto is_token = [&](const llama_token_data &own) { return own.id == token; };
            reply.probabilities.push_back(std::find_if(all.begin(), all.end(), is_token)->p);
        }));
        return token;
    }

    llama_tokens verify(llama_context *ctx, bool restores_checkpoints) {
        const common_sampler_ptr saved(restores_checkpoints ? common_sampler_clone(sampler.get())
                                                            : nullptr);
        const llama_tokens tokens =
            common_sampler_sample_and_accept_n(sampler.get(), ctx, rows, draft);
        if (saved && tokens.size() <= draft.size()) {
            common_sampler_copy(saved.get(), sampler.get());
            if (common_sampler_sample_and_accept_n(sampler.get(), ctx, rows, draft) != tokens)
                throw std::runtime_error("a restored sampler gave other tokens");
        }
        reply.n_drafted += draft.size();
        reply.n_accepted += tokens.size() - 1;
        return tokens;
    }

    void emit(const llama_tokens &tokens, const Model &model) {
        for (const llama_token token : tokens) {
            if (is_done)
                break;
            context.push_back(std::exchange(last, token));
            reply.tokens.push_back(token);
            is_done = llama_vocab_is_eog(model.vocab(), token) || n_draft_max() < 0;
        }
        llama_memory_seq_rm(llama_get_memory(model.context()), id, context.size(), -1);
        draft.clear();
    }
};

class Batch {
public:
    Batch() : batch_(llama_batch_init(Model::context_size, 0, 1)) {}
    ~Batch() { llama_batch_free(batch_); }

    int add(llama_token token, size_t position, llama_seq_id slot, bool has_logits) {
        const int index = batch_.n_tokens++;
        batch_.token[index] = token, batch_.pos[index] = position;
        batch_.n_seq_id[index] = 1, batch_.seq_id[index][0] = slot;
        batch_.logits[index] = has_logits;
        return index;
    }

    void decode(llama_context *ctx) {
        if (llama_decode(ctx, batch_) != 0)
            throw std::runtime_error("llama_decode failed");
        batch_.n_tokens = 0;
    }

private:
    llama_batch batch_;
};

void draft(common_speculative *speculative, std::vector<Slot> &slots) {
    for (Slot &slot : slots) {
        if (slot.is_done || slot.reply.tokens.empty() || slot.n_draft_max() == 0)
            continue;
        auto &params = common_speculative_get_draft_params(speculative, slot.id);
        params.drafting = true, params.n_max = slot.n_draft_max();
        params.pos0 = slot.context.size(), params.id_last = slot.last;
        params.prompt = &slot.context, params.result = &slot.draft;
    }
    common_speculative_draft(speculative);
}

} // namespace

common_sampler_ptr start_sampler(const Model &model, Request request) {
    common_sampler_ptr sampler(
        common_sampler_init(llama_get_model(model.context()), request.settings));
    common_sampler_reset(sampler.get());
    for (const llama_token token : request.prompt)
        common_sampler_accept(sampler.get(), token, false);
    return sampler;
}

common_grammar grammar_of_schema(const std::string &schema) {
    return {COMMON_GRAMMAR_TYPE_OUTPUT_FORMAT,
            json_schema_to_grammar(common_json::parse(schema), true)};
}

Slots::Slots(Model &model, common_speculative_type drafter, size_t n_slots) : model_(model) {
    common_params_speculative params;
    params.types = {drafter};
    speculative_ = common_speculative_init(params, n_slots);
}

Slots::~Slots() {
    common_speculative_free(speculative_);
}

std::vector<Reply> Slots::serve(const std::vector<Request> &requests) {
    llama_context *ctx = model_.context();
    model_.clear();
    Batch batch;
    std::vector<Slot> slots;
    for (const Request &request : requests) {
        const llama_tokens &prompt = request.prompt;
        const llama_seq_id id = slots.size();
        slots.push_back({request, id, start_sampler(model_, request),
                         llama_tokens(prompt.begin(), prompt.end() - 1), prompt.back()});
        for (size_t position = 0; position + 1 < prompt.size(); position++)
            batch.add(prompt[position], position, id, false);
        common_speculative_begin(speculative_, id, prompt);
    }
    batch.decode(ctx);

    const auto is_done = [](const Slot &slot) { return slot.is_done; };
    seconds = seconds_of([&] {
        while (!std::all_of(slots.begin(), slots.end(), is_done)) {
            if (speculative_)
                draft(speculative_, slots);
            for (Slot &slot : slots) {
                slot.rows.clear();
                for (size_t i = 0; i <= slot.draft.size() && !slot.is_done; i++)
                    slot.rows.push_back(batch.add(i == 0 ? slot.last : slot.draft[i - 1],
                                                  slot.context.size() + i, slot.id, true));
            }
            batch.decode(ctx);
            llama_synchronize(ctx);
            for (Slot &slot : slots) {
                if (slot.is_done)
                    continue;
                if (slot.draft.empty()) {
                    slot.emit({slot.sample(ctx)}, model_);
                    if (after_plain_step && slot.id == 0)
                        after_plain_step(slot.reply);
                    continue;
                }
                const llama_tokens tokens = slot.verify(ctx, restores_checkpoints);
                common_speculative_accept(speculative_, slot.id, tokens.size() - 1);
                slot.emit(tokens, model_);
            }
        }
    });
    std::vector<Reply> replies;
    for (Slot &slot : slots)
        replies.push_back(std::move(slot.reply));
    return replies;
}

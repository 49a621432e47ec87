#include "unsupported.hpp"

#include <algorithm>

namespace {

struct Unsupported {
    std::vector<const char *> names;
    // As JSON. Front ends send every option that they know, most of them switched off.
    std::vector<const char *> harmless;
};

const Unsupported options[] = {
    {{"tools", "functions", "lora", "documents", "preserved_tokens", "grammar_triggers",
      "response_fields", "image_data", "logits_processors", "guided_choice", "input_extra"},
     {"[]"}},
    {{"grammar", "suffix", "guided_grammar", "guided_regex", "input_prefix", "input_suffix",
      "generation_prompt", "system_prompt"},
     {R"("")"}},
    {{"chat_template_kwargs", "mm_processor_kwargs", "vllm_xargs", "structured_outputs",
      "speculative"},
     {"{}"}},
    {{"json_schema", "guided_json", "structural_tag", "audio", "web_search_options",
      "prompt_logprobs", "prompt_embeds", "truncate_prompt_tokens", "chat_template", "cache_salt",
      "kv_transfer_params", "verbosity"},
     {}},
    {{"use_beam_search", "continue_final_message", "store", "return_progress", "grammar_lazy",
      "return_tokens_as_token_ids", "return_token_ids", "return_token_strs", "backend_sampling",
      "reasoning_control"},
     {"false"}},
    {{"n_discard", "n_indent", "n_cache_reuse", "priority", "top_a", "smoothing_factor",
      "speculative.n_min", "speculative.p_min"},
     {"0"}},
    {{"best_of", "length_penalty", "tfs_z"}, {"1"}},
    {{"min_keep"}, {"0", "1"}},
    {{"id_slot", "adaptive_target", "sse_ping_interval"}, {"-1"}},
    {{"n_keep", "t_max_predict_ms", "t_max_prompt_ms"}, {"0", "-1"}},
    {{"tool_choice", "function_call"}, {R"("none")", R"("auto")"}},
    {{"reasoning_effort", "reasoning_format"}, {R"("none")"}},
    {{"response_format"}, {R"({"type": "text"})"}},
    {{"modalities"}, {R"(["text"])"}},
    {{"logprobs_mode"}, {R"("raw_logprobs")"}},
};

void refuse(const Field &field, const std::vector<const char *> &harmless, const char *complaint) {
    const auto is_given = [&](const char *value) { return field.equals(value); };
    if (field && std::none_of(harmless.begin(), harmless.end(), is_given))
        field.fail(complaint, "unsupported_parameter");
}

} // namespace

void refuse_unsupported(const Field &body) {
    for (const Unsupported &option : options) {
        for (const char *name : option.names)
            refuse(body[name], option.harmless, "is not supported");
    }
}

void refuse_unsupported_in_message(const Field &message) {
    for (const char *name : {"tool_calls", "function_call", "audio"})
        refuse(message[name], {"[]"}, "is not supported");
}

void refuse_here(const Field &field, const char *harmless) {
    refuse(field, {harmless}, "is not supported on this route");
}

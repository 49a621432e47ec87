#include "unsupported.hpp"

#include <algorithm>

namespace {

struct Unsupported {
    std::vector<const char *> names;
    // As JSON. Front ends send every option that they know, most of them switched off.
    std::vector<const char *> harmless;
};

const Unsupported options[] = {
    {{"documents", "preserved_tokens", "grammar_triggers", "image_data", "logits_processors",
      "guided_choice", "input_extra", "prompt_embeds", "banned_strings", "banned_tokens"},
     {"[]"}},
    {{"grammar", "grammar_string", "suffix", "guided_grammar", "guided_regex", "input_prefix",
      "input_suffix", "generation_prompt", "system_prompt", "chat_template"},
     {R"("")"}},
    {{"mm_processor_kwargs", "vllm_xargs", "structured_outputs", "speculative",
      "kv_transfer_params", "ec_transfer_params"},
     {"{}"}},
    {{"guided_json", "structural_tag", "audio", "web_search_options", "prompt_logprobs"}, {}},
    {{"use_beam_search", "store", "grammar_lazy", "return_tokens_as_token_ids", "return_token_ids",
      "return_token_strs", "return_prompt_text", "watermarking", "verbose"},
     {"false"}},
    {{"priority"}, {"0"}},
    {{"min_keep"}, {"0", "1"}},
    // This one truncates to the context, and a prompt that is longer is refused anyway.
    {{"truncate_prompt_tokens"}, {"-1"}},
    {{"reasoning_budget_tokens", "thinking_budget_tokens", "thinking_token_budget"}, {"-1"}},
    {{"tool_choice", "function_call"}, {R"("none")", R"("auto")"}},
    {{"reasoning_format"}, {R"("none")", R"("auto")"}},
    {{"verbosity"}, {R"("medium")"}},
    {{"response_fields"}, {"[]", R"([""])"}},
    {{"modalities"}, {R"(["text"])"}},
    {{"logprobs_mode"}, {R"("raw_logprobs")"}},
};

// Numbers that are off in a whole range.
const struct {
    std::vector<const char *> names;
    bool (*is_off)(float);
} numbers[] = {
    {{"n_indent", "n_cache_reuse", "t_max_predict_ms", "t_max_prompt_ms", "top_a",
      "smoothing_factor", "speculative.n_min", "speculative.p_min"},
     [](float value) { return value <= 0; }},
    {{"adaptive_target"}, [](float value) { return value < 0; }},
    {{"tfs_z", "tfs"}, [](float value) { return value >= 1; }},
};

void refuse_if(bool asks, const Field &field, const char *complaint = "is not supported") {
    if (field && asks)
        field.fail(complaint, "unsupported_parameter");
}

bool is_none_of(const Field &field, const std::vector<const char *> &values) {
    const auto is_given = [&](const char *value) { return field.equals(value); };
    return field && std::none_of(values.begin(), values.end(), is_given);
}

// Whether these ask for something depends on another field.
void refuse_in_context(const Field &body) {
    for (const auto &[list, choice] :
         {std::pair{"tools", "tool_choice"}, std::pair{"functions", "function_call"}})
        refuse_if(!body[list].equals("[]") && !body[choice].equals(R"("none")"), body[list]);
    for (const Field &adapter : body["lora"].items())
        refuse_if(adapter["scale"] && adapter["scale"].number() != 0, body["lora"]);
    // Alone, an empty schema is any object. llama-server skips it beside a grammar, even "".
    refuse_if(!body["json_schema"].equals("{}") || !body["grammar"], body["json_schema"]);
    const Field format = body["response_format"], loops = body["repetition_detection"];
    refuse_if(is_none_of(format["type"], {R"("text")", R"("")"}), format);
    refuse_if(is_none_of(loops["max_pattern_size"], {"0"}), loops);
    const Field best_of = body["best_of"], n = body.either({"n", "n_cmpl"});
    refuse_if(best_of && best_of.number() > (n ? n.number() : 1), best_of);
    if (const Field options = body["stream_options"]; options["include_usage"].boolean(false))
        refuse_if(options["continuous_usage_stats"].boolean(false),
                  options["continuous_usage_stats"]);
}

} // namespace

void refuse_unsupported(const Field &body) {
    for (const auto &[names, harmless] : options) {
        for (const char *name : names)
            refuse_if(is_none_of(body[name], harmless), body[name]);
    }
    for (const auto &[names, is_off] : numbers) {
        for (const char *name : names)
            refuse_if(body[name] && !is_off(body[name].number()), body[name]);
    }
    refuse_in_context(body);
}

void refuse_unsupported_in_message(const Field &message) {
    for (const char *name : {"tool_calls", "function_call", "audio"})
        refuse_if(!message[name].equals("[]"), message[name]);
}

void refuse_here(const Field &field, const char *harmless) {
    refuse_if(!field.equals(harmless), field, "is not supported on this route");
}

#include "request.hpp"

#include "chat.hpp"
#include "limits.hpp"
#include "messages.hpp"
#include "reasoning.hpp"
#include "reply_grammar.hpp"
#include "sampling.hpp"
#include "unsupported.hpp"

using std::to_string;

namespace {

// A list of strings is several prompts, but a list with an id in it is one.
bool is_one_prompt(const Field &field) {
    if (!field.is_list())
        return true;
    for (const Field &item : field.items()) {
        if (item.is_number())
            return true;
    }
    return field.items().size() == 0;
}

// Returns what a chat's template asks of the reply.
ReplyFormat read_prompts(Request &request, const Field &body, const Service &service,
                         TextReader &reader, size_t max_length) {
    const auto add = [&](const Field &field, Prompt prompt) {
        const size_t length = prompt.tokens.size();
        if (length == 0)
            field.fail("is empty");
        if (length > max_length)
            field.fail("has " + to_string(length) + " tokens; the context has room for " +
                           to_string(max_length),
                       "context_length_exceeded");
        request.prompts.push_back(std::move(prompt));
    };
    ReplyFormat format;
    if (request.route == Route::chat) {
        add(body["messages"], read_chat(body, service.chat_template, reader, format));
        return format;
    }
    if (!body["tool_choice"].equals(R"("none")")) {
        refuse_here(body["tools"], "[]");
        refuse_here(body["tool_choice"], R"("auto")");
    }
    refuse_here(body["chat_template_kwargs"], "{}");
    refuse_here(body["continue_final_message"]);
    refuse_here(body["reasoning_effort"], R"("none")");
    const bool add_special = body.either({"add_special", "add_special_tokens"}).boolean(true);
    const bool parse_special = body["parse_special"].boolean(true);
    const Field prompts = body["prompt"];
    if (is_one_prompt(prompts))
        add(prompts, reader.prompt(prompts, add_special, parse_special));
    else
        for (const Field &field : prompts.items(limits::choices))
            add(field, reader.prompt(field, add_special, parse_special));
    return format;
}

void read_delivery(Request &request, const Field &body) {
    request.stream = body["stream"].boolean(false);
    request.include_usage = body["stream_options"]["include_usage"].boolean(false);
    request.return_progress = body["return_progress"].boolean(false) && request.stream;
    if (const Field interval = body["sse_ping_interval"])
        request.ping_interval = std::max<int>(interval.integer(-1, INT32_MAX), 0);
    request.timings_per_token = body["timings_per_token"].boolean(false);
    request.return_tokens = body["return_tokens"].boolean(false);
    if (request.route != Route::llama)
        refuse_here(body["return_tokens"]);
    request.echo = body["echo"].boolean(false);
    if (request.route != Route::completions)
        refuse_here(body["echo"]);
    refuse_here(body["prefix"], R"("")");
    request.includes_reasoning = body["include_reasoning"].boolean(true);
    request.has_reasoning_control = body["reasoning_control"].boolean(false);

    const Field n = body.either({"n", "n_cmpl"});
    request.n = n ? n.integer(1, limits::n) : 1;
    if (request.n_choices() > limits::choices)
        n.fail("makes " + to_string(request.n_choices()) + " choices; the limit is " +
               to_string(limits::choices));
    // There is one model, so any name will do.
    if (const Field model = body["model"])
        model.text();
}

// An echo is the spelling of the prompt's tokens, so that `text_offset` indexes it. Special tokens
// are left out, as a BOS that was added should be, unless the client wrote some.
void spell_echo(Request &request, const Field &body, const Tokenizer &tokenizer) {
    const auto has_written_special = [&](const Prompt &prompt) {
        const std::string plain = tokenizer.spell(prompt.tokens, true);
        return plain.size() < prompt.text.size() && plain != tokenizer.spell(prompt.tokens);
    };
    if (!body.either({"skip_special_tokens", "skip_special"}))
        request.skip_special =
            std::none_of(request.prompts.begin(), request.prompts.end(), has_written_special);
    for (Prompt &prompt : request.prompts)
        prompt.text = valid_utf8(tokenizer.spell(prompt.tokens, request.skip_special));
}

// The field that gives the number of alternatives, or else one that just asks for logprobs.
Field alternatives_field(const Field &body, Route route) {
    const Field logprobs = body["logprobs"], count = body.either({"top_logprobs", "n_probs"});
    if (route == Route::chat && !logprobs.boolean(false) && body["top_logprobs"] &&
        !count.equals("0"))
        body["top_logprobs"].fail("needs logprobs to be true");
    if (!logprobs || logprobs.is_boolean())
        return count ? count : logprobs;
    return !count || count.equals("0") ? logprobs
                                       : body.either({"logprobs", "top_logprobs", "n_probs"});
}

lgk_json_params json_options(const Request &request, const Field &body,
                             const lgk_sampler_params &params) {
    const Field field = body["probs_format"];
    const bool is_llama = request.route == Route::llama;
    const std::string format = field                         ? field.text()
                               : is_llama || body["n_probs"] ? "both"
                                                             : "current";
    if (format != "both" && format != "current" && format != "classic")
        field.fail("must be both, current or classic");
    if (request.route == Route::chat || (!is_llama && format == "classic"))
        refuse_here(field, R"("current")");

    if (request.route == Route::chat)
        return lgk::json_shape(LGK_SHAPE_CHAT, params.ignore_eos ? LGK_JSON_KEEP_EOS : 0);
    if (format == "classic")
        return lgk::json_shape(LGK_SHAPE_LLAMA_CLASSIC);
    const lgk_json_flags flags = (params.processed_logprobs ? LGK_JSON_PROBS : 0) |
                                 (format == "both" ? LGK_JSON_WITH_CLASSIC : 0);
    if (is_llama)
        return lgk::json_shape(LGK_SHAPE_LLAMA, flags);
    return lgk::json_shape(LGK_SHAPE_COMPLETIONS,
                           flags | (request.skip_special ? LGK_JSON_SKIP_SPECIAL : 0));
}

void check_logprobs_size(const Request &request, const lgk_sampler_params &params,
                         const Field &field) {
    size_t n_positions = 0;
    for (const Prompt &prompt : request.prompts) {
        const size_t length = prompt.tokens.size(), room = params.context_length - length;
        n_positions += request.echo ? length : 0;
        n_positions += params.max_tokens < 0 ? room : std::min<size_t>(room, params.max_tokens);
    }
    const size_t n_entries =
        request.n * n_positions * (params.top_logprobs + params.n_logprob_ids + 1);
    if (n_entries > limits::logprob_entries)
        field.fail("could make " + to_string(n_entries) + " entries; the limit is " +
                   to_string(limits::logprob_entries) + ". Lower it, or max_tokens");
}

// `params` has the chosen ids already, from the field `ids`.
void read_logprobs(Request &request, const Field &body, const Field &ids,
                   lgk_sampler_params &params) {
    const Field field = alternatives_field(body, request.route);
    const bool has_count = field && !(field.is_boolean() && field.name() == "logprobs");
    // For vLLM -1 is every token, and for llama.cpp none.
    const int64_t least = field.name() == "n_probs" ? -1 : 0;
    const size_t k =
        has_count ? std::max<int64_t>(field.integer(least, limits::alternatives), 0) : 0;
    // For OpenAI, 0 is the chosen token alone. For llama.cpp, it is off.
    const bool is_wanted = k > 0 || params.n_logprob_ids > 0 || body["logprobs"].is_number() ||
                           body["logprobs"].boolean(false);
    params.top_logprobs = k;
    params.processed_logprobs = body["post_sampling_probs"].boolean(false) && is_wanted;
    const lgk_json_params options = json_options(request, body, params);
    if (!is_wanted)
        return;
    request.logprobs = options;
    check_logprobs_size(request, params, params.n_logprob_ids > k ? ids : field);
}

void read_scope(Request &request, const Field &body, Scopes &scopes, const std::string &user) {
    const auto text = [&](const char *name) {
        return body[name] ? body[name].text(limits::scope_name_bytes) : "";
    };
    // Clients put user names and the like in `prompt_cache_key`, so it is no secret.
    const std::string salt = text("cache_salt"), key = text("prompt_cache_key");
    request.shares_scope = body["cache_prompt"].boolean(true) && !(user.empty() && salt.empty());
    request.scope =
        request.shares_scope ? scopes.find(Scopes::name(user, salt, key)) : scopes.make_unshared();
}

lgk_draft_params read_draft(const Request &request, const Field &body, lgk_draft_params draft) {
    if (request.scope->memory)
        draft.memory = request.scope->memory->get();
    if (const Field field = body["speculative.n_max"]) {
        const uint32_t max_draft = field.integer(0, LGK_MAX_DRAFT);
        if (max_draft == 0 || draft.strategy == LGK_DRAFT_OFF)
            return lgk::draft_params(LGK_DRAFT_OFF);
        draft.max_draft = max_draft;
    }
    return draft;
}

// Each choice has its own index of it, so what no reply could reach is left out.
void read_prediction(Request &request, const Field &field, TextReader &reader,
                     size_t context_size) {
    if (!field)
        return;
    if (field["type"].text() != "content")
        field["type"].fail("must be content");
    std::string text;
    for (const std::string &part : content_parts(field["content"]))
        text += (text.empty() ? "" : "\n") + part;
    Tokens tokens = reader.word(field["content"], text);
    tokens.resize(std::min(tokens.size(), context_size));
    try {
        if (!tokens.empty())
            request.sequence->add_reference(tokens);
    } catch (const lgk::Error &error) {
        if (error.status() == LGK_INVALID_ARGUMENT)
            field.fail(std::string("is refused: ") + error.what());
        throw;
    }
}

// llama.cpp's reply has the prompt and the settings in every choice, and an echo has the prompt.
void check_repeated_size(const Request &request, const Field &body) {
    if (request.route != Route::llama && !request.echo)
        return;
    const size_t n_settings = request.route == Route::llama ? request.settings.text().size() : 0;
    size_t n_bytes = 0;
    for (const Prompt &prompt : request.prompts)
        n_bytes += request.n * (prompt.text.size() + n_settings);
    const Field cause = request.n > 1 ? body.either({"n", "n_cmpl"}) : body["prompt"];
    if (n_bytes > limits::repeated_bytes)
        cause.fail("makes the reply repeat " + to_string(n_bytes) +
                   " bytes of prompts and stop strings; the limit is " +
                   to_string(limits::repeated_bytes));
}

void read_generation(Request &request, const Field &body, const Service &service,
                     TextReader &reader) {
    refuse_unsupported(body);
    Sampling sampling(body, request.route, service.model_defaults, reader);
    lgk_sampler_params &params = sampling.params;
    params.context_length = service.context_size;
    params.output_kind = LGK_OUTPUT_DELTA;

    // A prompt may fill the context only if nothing is to follow it.
    const size_t max_length = service.context_size - (params.max_tokens != 0);
    ReplyFormat format = read_prompts(request, body, service, reader, max_length);
    const Field grammar_source = read_grammar(body, service, reader, format);
    request.preserved_tokens = read_preserved_tokens(body, service, format);
    request.parser = format.parser;
    request.max_calls = format.max_calls;
    sampling.add_stops(format.stops);
    read_delivery(request, body);
    request.skip_special = params.skip_special;
    if (request.echo)
        spell_echo(request, body, service.tokenizer);
    params.skip_special = request.has_plain_text();

    const Field ids_field = body.either({"logprob_token_ids", "logprob_ids"});
    const Tokens ids = reader.ids(ids_field, limits::alternatives);
    params.logprob_ids = ids.data();
    params.n_logprob_ids = ids.size();
    read_logprobs(request, body, ids_field, params);

    request.settings = sampling.describe();
    const lgk_draft_params draft = read_draft(request, body, service.draft);
    lgk_sequence_params all = lgk::sequence_params(&params, &draft, request.logprobs.has_value());
    sampling.add_phrases(all);
    const Reasoning reasoning(body, request, format, service, reader, all);
    try {
        request.sequence.emplace(reader.vocab(), all);
    } catch (const lgk::Error &error) {
        if (error.status() == LGK_INVALID_ARGUMENT)
            throw sampling.explain(error);
        throw;
    }
    read_prediction(request, body["prediction"], reader, service.context_size);

    request.seed = params.seed;
    request.stops = sampling.stops;
    request.stop_ids = sampling.stop_ids;
    request.banning_field = sampling.banning_field;
    if (!format.grammar.gbnf.empty()) {
        const auto is_shown = [all = !request.skip_special, some = request.preserved_tokens](
                                  int32_t id) { return all || some.count(id); };
        request.grammar_failure = constrain(*request.sequence, format.grammar, grammar_source,
                                            is_shown, service.grammars, reader);
        request.banning_field = grammar_source.name();
    }
    check_repeated_size(request, body);
}

void read_next_bytes(Request &request, const Field &body, const Service &service,
                     TextReader &reader) {
    read_prompts(request, body, service, reader, service.context_size);
    if (request.prompts.size() > 1)
        body["prompt"].fail("must be one prompt on this route");
    // The answer is the model's own distribution, so no sampler option applies.
    static const std::set<std::string> known{"prompt",          "prefix",
                                             "model",           "cache_prompt",
                                             "add_special",     "add_special_tokens",
                                             "parse_special",   "user",
                                             "metadata",        "cache_salt",
                                             "prompt_cache_key"};
    for (const auto &[name, field] : body.members()) {
        if (!known.count(name))
            refuse_here(field);
    }
    const Field prefix = body["prefix"];
    if (prefix.is_text()) {
        request.prefix = prefix.text();
    } else {
        for (const Field &byte : prefix.items())
            request.prefix += static_cast<char>(byte.integer(0, 255));
    }
    lgk_sampler_params params = lgk::sampler_params();
    params.max_tokens = 0;
    request.sequence.emplace(reader.vocab(), lgk::sequence_params(&params, nullptr, false));
}

} // namespace

Request parse_request(Route route, std::string_view bytes, const Service &service,
                      const std::string &user) {
    const Field body = Field::parse(bytes);
    TextReader reader(service.tokenizer);
    Request request;
    request.route = route;
    read_scope(request, body, service.scopes, user);
    if (route == Route::next_bytes)
        read_next_bytes(request, body, service, reader);
    else
        read_generation(request, body, service, reader);
    return request;
}

Json default_settings(const Service &service) {
    const char *body = R"({"prompt": [0]})";
    return parse_request(Route::llama, body, service, "").settings;
}

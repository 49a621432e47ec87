#include "sampling.hpp"

#include <charconv>
#include <cmath>
#include <limits>

namespace {

using Params = lgk_sampler_params;

// The first name is the one that is reported, and the last is the library's.
template <class T>
struct Option {
    T Params::*member;
    std::vector<const char *> names;
};

const Option<float> floats[] = {
    {&Params::temperature, {"temperature"}},
    {&Params::temperature_range, {"dynatemp_range", "temperature_range"}},
    {&Params::temperature_exponent, {"dynatemp_exponent", "temperature_exponent"}},
    {&Params::schedule_target, {"schedule_target"}},
    {&Params::top_p, {"top_p"}},
    {&Params::min_p, {"min_p"}},
    {&Params::top_n_sigma, {"top_n_sigma"}},
    {&Params::typical_p, {"typical_p"}},
    {&Params::xtc_probability, {"xtc_probability"}},
    {&Params::xtc_threshold, {"xtc_threshold"}},
    {&Params::adaptive_top_k_threshold, {"adaptive_top_k_threshold"}},
    {&Params::adaptive_top_p_min, {"adaptive_top_p_min"}},
    {&Params::adaptive_top_p_threshold, {"adaptive_top_p_threshold"}},
    {&Params::mirostat_tau, {"mirostat_tau"}},
    {&Params::mirostat_eta, {"mirostat_eta"}},
    {&Params::repetition_penalty, {"repeat_penalty", "repetition_penalty"}},
    {&Params::penalty_decay, {"penalty_decay"}},
    {&Params::penalty_slope, {"penalty_slope"}},
    {&Params::presence_penalty, {"presence_penalty"}},
    {&Params::frequency_penalty, {"frequency_penalty"}},
    {&Params::dry_multiplier, {"dry_multiplier"}},
    {&Params::dry_base, {"dry_base"}},
};

// For these, -1 means off or no limit.
const Option<int32_t> bounds[] = {
    {&Params::top_k, {"top_k"}},
    {&Params::penalty_range, {"repeat_last_n", "penalty_range"}},
    {&Params::dry_range, {"dry_penalty_last_n", "dry_range"}},
    {&Params::max_tokens, {"n_predict", "max_completion_tokens", "max_tokens"}},
};

const Option<uint32_t> counts[] = {
    {&Params::mirostat, {"mirostat"}},
    {&Params::schedule_warmup, {"schedule_warmup"}},
    {&Params::schedule_decay, {"schedule_decay"}},
    {&Params::adaptive_top_k_min, {"adaptive_top_k_min"}},
    {&Params::adaptive_top_k_max, {"adaptive_top_k_max"}},
    {&Params::no_repeat_ngram_size, {"no_repeat_ngram_size"}},
    {&Params::dry_allowed_length, {"dry_allowed_length"}},
    {&Params::min_tokens, {"min_tokens"}},
};

const Option<uint32_t> switches[] = {
    {&Params::adaptive_top_k, {"adaptive_top_k"}},
    {&Params::adaptive_top_p, {"adaptive_top_p"}},
    {&Params::penalties_count_prompt, {"penalties_count_prompt"}},
    {&Params::keep_stop_text, {"include_stop_str_in_output", "keep_stop_text"}},
    {&Params::skip_special, {"skip_special_tokens", "skip_special"}},
    {&Params::ignore_eos, {"ignore_eos"}},
};

// An item of llama.cpp's `samplers`. Those without a stage are edits, which always come first.
struct Link {
    char letter;
    std::vector<std::string_view> names;
    std::optional<lgk_stage> stage;
    void (*switch_off)(Params &);
};

const Link links[] = {
    {'e',
     {"penalties"},
     {},
     [](Params &p) { p.repetition_penalty = 1, p.presence_penalty = p.frequency_penalty = 0; }},
    {'d', {"dry"}, {}, [](Params &p) { p.dry_multiplier = 0; }},
    {'s',
     {"top_n_sigma", "top-n-sigma"},
     LGK_STAGE_TOP_N_SIGMA,
     [](Params &p) { p.top_n_sigma = 0; }},
    {'k', {"top_k", "top-k"}, LGK_STAGE_TOP_K, [](Params &p) { p.top_k = p.adaptive_top_k = 0; }},
    {'y',
     {"typ_p", "typical_p", "typical", "typ-p"},
     LGK_STAGE_TYPICAL,
     [](Params &p) { p.typical_p = 1; }},
    {'p',
     {"top_p", "top-p", "nucleus"},
     LGK_STAGE_TOP_P,
     [](Params &p) { p.top_p = 1, p.adaptive_top_p = 0; }},
    {'m', {"min_p", "min-p"}, LGK_STAGE_MIN_P, [](Params &p) { p.min_p = 0; }},
    {'x', {"xtc"}, LGK_STAGE_XTC, [](Params &p) { p.xtc_probability = 0; }},
    {'t',
     {"temperature", "temp"},
     LGK_STAGE_TEMPERATURE,
     [](Params &p) { p.temperature = 1, p.schedule = LGK_SCHEDULE_CONSTANT; }},
};

const Link &link_named(const Field &field, std::string_view name) {
    for (const Link &link : links) {
        if (name == std::string_view(&link.letter, 1) ||
            std::count(link.names.begin(), link.names.end(), name))
            return link;
    }
    field.fail("may name only penalties, dry, top_n_sigma, top_k, typ_p, top_p, min_p, xtc and "
               "temperature");
}

const std::string &short_text(const Field &field) {
    if (field.text().size() > LGK_MAX_STRING_BYTES)
        field.fail("has more than " + std::to_string(LGK_MAX_STRING_BYTES) + " bytes");
    return field.text();
}

// One string, or a list of them.
std::vector<std::string> strings(const Field &field) {
    if (field.is_text())
        return {short_text(field)};
    std::vector<std::string> all;
    for (const Field &item : field.items(LGK_MAX_STRINGS))
        all.push_back(short_text(item));
    return all;
}

} // namespace

Params default_sampling(Dialect dialect) {
    const bool is_llama = dialect == Dialect::llama_cpp;
    Params params = is_llama ? lgk::sampler_params({LGK_PRESET_LLAMA_CPP, LGK_PRESET_BASIC})
                             : lgk::sampler_params({LGK_PRESET_VLLM});
    params.penalty_range = is_llama ? 64 : -1;
    params.skip_special = 1;
    return params;
}

Json describe(const Params &params) {
    Params shown = params;
    if (params.schedule != LGK_SCHEDULE_ADAPTIVE)
        shown.temperature_range = 0;
    Json json = Json::object();
    for (const auto &[member, names] : floats)
        json.set(names[0], shown.*member);
    for (const auto &[member, names] : bounds)
        json.set(names[0], shown.*member);
    for (const auto &[member, names] : counts)
        json.set(names[0], shown.*member);
    return json;
}

Sampling::Sampling(const Field &body, Dialect dialect, TextReader &reader)
    : params(default_sampling(dialect)) {
    read_numbers(body);
    read_schedule(body);
    read_order(body["samplers"]);
    read_bias(body["logit_bias"], reader);
    read_bans(body, reader);
    read_stops(body, dialect, reader);
    if (const Field field = option(body, {"dry_sequence_breakers", "dry_breakers"}))
        breakers_ = strings(field);
    breaker_views_ = lgk::views_of(breakers_);
    params.dry_breakers = breaker_views_.data();
    params.n_dry_breakers = breaker_views_.size();
}

ApiError Sampling::explain(const lgk::Error &error) const {
    // The library's messages start with the field.
    std::string message = error.what();
    const auto found = names_.find(message.substr(0, message.find_first_of(" [:")));
    if (found == names_.end())
        return ApiError(400, message);
    return ApiError(400, message.replace(0, found->first.size(), found->second), found->second);
}

Field Sampling::option(const Field &body, const std::vector<const char *> &names) {
    Field field = body.either(names);
    names_[names.back()] = field.name();
    return field;
}

void Sampling::read_numbers(const Field &body) {
    for (const auto &[member, names] : floats) {
        if (const Field field = option(body, names))
            params.*member = field.number();
    }
    for (const auto &[member, names] : bounds) {
        if (const Field field = option(body, names))
            params.*member = field.integer(-1, INT32_MAX);
    }
    for (const auto &[member, names] : counts) {
        if (const Field field = option(body, names))
            params.*member = field.integer(0, INT32_MAX);
    }
    for (const auto &[member, names] : switches)
        params.*member = option(body, names).boolean(params.*member);
    // llama.cpp's random seed is -1, in 32 bits.
    if (const Field seed = body["seed"])
        params.seed = seed.bits() == UINT32_MAX ? LGK_RANDOM_SEED : seed.bits();
}

void Sampling::read_schedule(const Field &body) {
    const Field range = body.either({"dynatemp_range", "temperature_range"});
    const bool has_range = range && range.number() > 0;
    params.schedule = has_range ? LGK_SCHEDULE_ADAPTIVE : LGK_SCHEDULE_CONSTANT;
    const Field field = body["schedule"];
    if (!field)
        return;
    static const std::map<std::string, lgk_schedule> schedules{
        {"constant", LGK_SCHEDULE_CONSTANT},
        {"linear", LGK_SCHEDULE_LINEAR},
        {"cosine", LGK_SCHEDULE_COSINE},
        {"warmup_decay", LGK_SCHEDULE_WARMUP_DECAY},
        {"adaptive", LGK_SCHEDULE_ADAPTIVE}};
    const auto found = schedules.find(field.text());
    if (found == schedules.end())
        field.fail("must be constant, linear, cosine, warmup_decay or adaptive");
    if (has_range && found->second != LGK_SCHEDULE_ADAPTIVE)
        field.fail("must be adaptive when " + range.name() + " is set");
    params.schedule = found->second;
}

void Sampling::read_order(const Field &field) {
    if (!field)
        return;
    std::vector<const Link *> chain;
    if (field.is_text()) {
        for (const char &letter : short_text(field))
            chain.push_back(&link_named(field, {&letter, 1}));
    } else {
        for (const std::string &name : strings(field))
            chain.push_back(&link_named(field, name));
    }
    for (const Link &link : links) {
        const auto count = std::count(chain.begin(), chain.end(), &link);
        if (count > 1)
            field.fail("has " + std::string(link.names[0]) + " twice");
        if (count == 0)
            link.switch_off(params);
    }
    const bool penalises =
        params.repetition_penalty != 1 || params.presence_penalty || params.frequency_penalty;
    for (const Link *link : chain) {
        if (link->stage)
            order_.push_back(*link->stage);
        else if (!order_.empty() && (link->letter == 'd' ? params.dry_multiplier != 0 : penalises))
            field.fail("must have penalties and dry first", "unsupported_parameter");
    }
    params.order = order_.data();
    params.n_order = order_.size();
}

// OpenAI's {"id": bias} or llama.cpp's [[id, bias]]. Text may stand for an id, and false bans.
void Sampling::read_bias(const Field &field, TextReader &reader) {
    std::vector<std::pair<int32_t, float>> all;
    const auto add = [&](const Tokens &ids, const Field &amount) {
        const float value =
            amount.is_boolean() && !amount.boolean(true) ? -INFINITY : amount.number();
        for (const int32_t id : ids)
            all.emplace_back(id, value);
    };
    if (field.is_list()) {
        for (const Field &item : field.items()) {
            const Field::Items pair = item.items(2);
            if (pair.size() != 2)
                item.fail("must be a token and its bias");
            add(pair[0].is_text() ? reader.word(pair[0], pair[0].text())
                                  : Tokens{reader.id(pair[0])},
                pair[1]);
        }
    } else {
        for (const auto &[key, amount] : field.members()) {
            int32_t id = -1;
            const char *end = key.data() + key.size();
            if (std::from_chars(key.data(), end, id).ptr != end)
                add(reader.word(amount, key), amount);
            else if (id >= 0 && static_cast<size_t>(id) < reader.vocab().size())
                add({id}, amount);
            else
                amount.fail("is for no token; ids are below " +
                            std::to_string(reader.vocab().size()));
        }
    }
    for (const int32_t id : reader.suppressed())
        bias_.ban(id);
    params.bias = bias_.add_all(all).get();
}

void Sampling::read_bans(const Field &body, TextReader &reader) {
    for (const Field &word : body["bad_words"].items(LGK_MAX_STRINGS)) {
        const auto tokenize = [&](std::string_view text) {
            Tokens tokens = reader.word(word, text);
            if (tokens.size() > LGK_MAX_BAD_WORD_TOKENS)
                word.fail("has more than " + std::to_string(LGK_MAX_BAD_WORD_TOKENS) + " tokens");
            return tokens;
        };
        try {
            if (word.is_list())
                bad_words_.add_tokens(reader.ids(word, LGK_MAX_BAD_WORD_TOKENS));
            else
                bad_words_.add_text(short_text(word), tokenize);
        } catch (const lgk::Error &error) {
            word.fail(std::string("is refused: ") + error.what());
        }
    }
    params.bad_words = bad_words_.get();
    if (const Field field = option(body, {"allowed_token_ids", "whitelist"})) {
        whitelist_ = reader.ids(field);
        params.whitelist = whitelist_.data();
        params.n_whitelist = whitelist_.size();
    }
    for (const char *name : {"min_tokens", "no_repeat_ngram_size", "logit_bias", "bad_words",
                             "whitelist", "allowed_token_ids"}) {
        const Field field = body[name];
        if (field && !field.equals("0") && !field.equals("[]") && !field.equals("{}"))
            banning_field = name;
    }
}

void Sampling::read_stops(const Field &body, Dialect dialect, TextReader &reader) {
    stops = strings(option(body, {"stop", "stop_strings"}));
    stop_views_ = lgk::views_of(stops);
    params.stop_strings = stop_views_.data();
    params.n_stop_strings = stop_views_.size();
    stop_ids = reader.ids(option(body, {"stop_token_ids", "stop_ids"}), LGK_MAX_STRINGS);
    params.stop_ids = stop_ids.data();
    params.n_stop_ids = stop_ids.size();
    // vLLM goes on past EOS, and llama.cpp never draws it.
    if (params.ignore_eos && dialect == Dialect::llama_cpp) {
        for (size_t id = 0, n_tokens = reader.vocab().size(); id < n_tokens; id++) {
            if (reader.vocab().kind(id) == LGK_TOKEN_EOS)
                bias_.ban(id);
        }
    }
}

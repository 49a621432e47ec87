#include "sampler_order.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

namespace {

using Params = lgk_sampler_params;

struct Link {
    // The first is its own. All but that are in lower case, without separators.
    std::vector<std::string_view> names;
    // Those without a stage are edits, which always come first.
    std::optional<lgk_stage> stage;
    bool (*is_on)(const Params &);
    void (*switch_off)(Params &);
};

const Link links[] = {
    {{"penalties", "e"},
     {},
     [](const Params &p) {
         return p.penalty_range &&
                (p.repetition_penalty != 1 || p.presence_penalty || p.frequency_penalty);
     },
     [](Params &p) { p.repetition_penalty = 1, p.presence_penalty = p.frequency_penalty = 0; }},
    {{"dry", "d"},
     {},
     [](const Params &p) { return p.dry_range && p.dry_multiplier; },
     [](Params &p) { p.dry_multiplier = 0; }},
    {{"top_n_sigma", "topnsigma", "s", "n"},
     LGK_STAGE_TOP_N_SIGMA,
     [](const Params &p) { return p.top_n_sigma > 0; },
     [](Params &p) { p.top_n_sigma = 0; }},
    {{"top_k", "topk", "k"},
     LGK_STAGE_TOP_K,
     [](const Params &p) { return p.top_k > 0 || p.adaptive_top_k; },
     [](Params &p) { p.top_k = p.adaptive_top_k = 0; }},
    {{"typ_p", "typp", "typ", "typicalp", "typical", "y"},
     LGK_STAGE_TYPICAL,
     [](const Params &p) { return p.typical_p < 1; },
     [](Params &p) { p.typical_p = 1; }},
    {{"top_p", "topp", "nucleus", "p"},
     LGK_STAGE_TOP_P,
     [](const Params &p) { return p.top_p < 1 || p.adaptive_top_p; },
     [](Params &p) { p.top_p = 1, p.adaptive_top_p = 0; }},
    {{"min_p", "minp", "m"},
     LGK_STAGE_MIN_P,
     [](const Params &p) { return p.min_p > 0; },
     [](Params &p) { p.min_p = 0; }},
    {{"xtc", "x"},
     LGK_STAGE_XTC,
     [](const Params &p) { return p.xtc_probability > 0; },
     [](Params &p) { p.xtc_probability = 0; }},
    {{"temperature", "temp", "t"},
     LGK_STAGE_TEMPERATURE,
     [](const Params &p) { return p.temperature != 1 || p.schedule != LGK_SCHEDULE_CONSTANT; },
     [](Params &p) { p.temperature = 1, p.schedule = LGK_SCHEDULE_CONSTANT; }},
};

// Samplers that we lack. Each does nothing unless its own option is set, and that is refused.
const std::set<std::string> idle{"adaptivep", "a", "w", "tfsz", "tfs", "f", "topa"};

// A list, names between semicolons or commas as in llama.cpp's flag, or a letter for each.
std::vector<std::string> names_in(const Field &field) {
    std::vector<std::string> names;
    if (!field.is_text()) {
        for (const Field &item : field.items(LGK_MAX_STRINGS))
            names.push_back(item.text(LGK_MAX_STRING_BYTES));
        return names;
    }
    std::string text = field.text(LGK_MAX_STRING_BYTES);
    std::replace(text.begin(), text.end(), ',', ';');
    std::istringstream stream(text);
    for (std::string name; std::getline(stream, name, ';');)
        names.push_back(name);
    return names;
}

// Adds what a name stands for, if it is known.
bool add_named(std::string name, std::vector<const Link *> &chain) {
    const auto is_separator = [](char c) { return c == '_' || c == '-' || c == ' '; };
    name.erase(std::remove_if(name.begin(), name.end(), is_separator), name.end());
    name = lower_case(name);
    for (const Link &link : links) {
        if (std::count(link.names.begin(), link.names.end(), name)) {
            chain.push_back(&link);
            return true;
        }
    }
    return name.empty() || idle.count(name);
}

std::vector<const Link *> chain_of(const Field &field) {
    std::vector<const Link *> chain;
    const std::vector<std::string> names = names_in(field);
    const auto add_letter = [&](char letter) { return add_named({letter}, chain); };
    for (const std::string &name : names) {
        const bool may_be_letters =
            field.is_text() && names.size() == 1 && name.find_first_of("_-") == name.npos;
        if (!add_named(name, chain) &&
            !(may_be_letters && std::all_of(name.begin(), name.end(), add_letter)))
            field.fail("has " + brief(Json(name).text()) +
                           "; this server has penalties, dry, top_n_sigma, top_k, typ_p, top_p, "
                           "min_p, xtc and temperature",
                       "unsupported_parameter");
    }
    return chain;
}

} // namespace

std::vector<lgk_stage> read_sampler_order(const Field &field, Params &params) {
    const std::vector<const Link *> chain = chain_of(field);
    for (const Link &link : links) {
        if (!std::count(chain.begin(), chain.end(), &link))
            link.switch_off(params);
    }
    std::vector<lgk_stage> order;
    std::set<const Link *> seen;
    for (const Link *link : chain) {
        // SillyTavern lists typical sampling under two names, and means it once.
        const bool is_new = seen.insert(link).second;
        if (!link->is_on(params) || (!is_new && link->stage == LGK_STAGE_TYPICAL))
            continue;
        if (!is_new)
            field.fail("has " + std::string(link->names[0]) + " twice", "unsupported_parameter");
        if (link->stage)
            order.push_back(*link->stage);
        else if (!order.empty())
            field.fail("must have penalties and dry first", "unsupported_parameter");
    }
    return order;
}

#include "harness.hpp"

#include "choice.hpp"
#include "fake_tokenizer.hpp"
#include "reply.hpp"

namespace {

// Replies are made only this far, so that an input stays quick.
constexpr size_t max_choices = 4, max_length = 24;

struct Setup {
    Setup(size_t context_size, lgk_draft_strategy strategy, bool has_template)
        : chat_template(tokenizer, has_template),
          trie(tokenizer.vocab()), service{tokenizer,
                                           chat_template,
                                           grammars,
                                           Field::parse("{}"),
                                           scopes,
                                           context_size,
                                           lgk::draft_params(strategy)} {}

    const FakeTokenizer tokenizer{};
    const FakeTemplate chat_template;
    const FakeGrammars grammars{};
    // Without memories, an input does not depend on those before it.
    mutable Scopes scopes;
    const lgk::Trie trie;
    const Service service;
};

Field parsed(const std::string &json) {
    try {
        return Field::parse("{\"reply\":" + json + "}")["reply"];
    } catch (const ApiError &) {
        require(false, "a reply is not valid JSON", json);
        throw;
    }
}

void check_events(std::string_view text) {
    require(!text.empty(), "an update has no event");
    for (size_t end; !text.empty(); text.remove_prefix(end + 2)) {
        end = text.find('\n');
        require(end != text.npos && text.substr(0, 6) == "data: " && text.substr(end, 2) == "\n\n",
                "an event is malformed", std::string(text));
        if (text.substr(0, end) != "data: [DONE]")
            parsed(std::string(text.substr(6, end - 6)));
    }
}

void check_error(const ApiError &error) {
    const std::string json = error_json(error).text();
    require(error.status == 400, "an error is not the client's", json);
    require(json.size() < 2000, "an error is too long", json);
    const Field sent = parsed(json)["error"];
    const std::string &message = sent["message"].text();
    const std::string cause = sent["param"] ? sent["param"].text() : "the body ";
    require(message.size() > cause.size() && message.find(cause) != message.npos,
            "an error names no cause", json);
}

void check_limits(const Request &request, const Field &body, const Service &service) {
    require(request.n >= 1 && request.n <= limits::n && !request.prompts.empty() &&
                request.n_choices() <= limits::choices,
            "the number of choices is out of range");
    size_t n_prompt_tokens = 0;
    for (const Prompt &prompt : request.prompts) {
        require(!prompt.tokens.empty() && prompt.tokens.size() <= service.context_size,
                "a prompt does not fit the context");
        require(valid_utf8(prompt.text) == prompt.text, "a prompt's text is not UTF-8");
        n_prompt_tokens += prompt.tokens.size();
    }
    if (request.route == Route::chat) {
        const Tokens &tokens = request.prompts[0].tokens;
        const size_t n_ends = std::count(tokens.begin(), tokens.end(), FakeTokenizer::eos);
        // An empty last message of the assistant's is left out.
        require(n_ends <= body["messages"].items().size() &&
                    !std::count(tokens.begin(), tokens.end(), FakeTokenizer::bos),
                "a client's text became a control token");
    }
    require(request.stops.size() <= LGK_MAX_STRINGS && request.stop_ids.size() <= LGK_MAX_STRINGS,
            "there are too many stops");
    for (const std::string &stop : request.stops)
        require(stop.size() <= LGK_MAX_STRING_BYTES, "a stop is too long");
    if (request.route == Route::llama)
        require(request.n_choices() * request.settings.text().size() <= limits::repeated_bytes,
                "the reply repeats too much of the request");

    for (const char *name : {"logprobs", "top_logprobs", "n_probs"}) {
        const double k = body[name].is_number() ? body[name].number() : 0;
        require(k >= -1 && k <= limits::alternatives, "there are too many alternatives");
        require(k <= 0 || request.logprobs, "alternatives were ignored");
        require(!request.echo || request.n * n_prompt_tokens * k <= limits::logprob_entries,
                "there are too many logprob entries");
    }
}

// The logits favour a short cycle, so that some drafts are accepted.
std::vector<float> logits(size_t n_vocab, size_t first_position, size_t n_rows) {
    std::vector<float> all;
    for (size_t position = first_position; position < first_position + n_rows; position++) {
        for (size_t id = 0; id < n_vocab; id++)
            all.push_back(id == 5 + position % 3 ? 4 : (id * 7 + position) % 5 / 4.0f);
    }
    return all;
}

// Returns whether the choice has ended.
bool generate(Choice &choice, size_t n_vocab) {
    size_t n_cached = choice.prompt().size();
    if (n_cached > max_length)
        return false;
    const std::vector<float> prompt_logits = logits(n_vocab, 0, n_cached);
    const lgk_rows rows = lgk::rows(prompt_logits.data(), n_vocab, n_cached);
    if (choice.scores_prompt())
        choice.record_prompt(rows);
    choice.begin(lgk::slice(rows, n_cached - 1, 1));
    for (size_t n_steps = 0; !choice.is_over() && n_steps < max_length; n_steps++) {
        n_cached = choice.context().size();
        const Tokens draft = choice.sequence().draft(max_length);
        const std::vector<float> next = logits(n_vocab, n_cached, draft.size() + 1);
        choice.step(draft, lgk::rows(next.data(), n_vocab, draft.size() + 1));
    }
    return choice.is_over();
}

void complete(Request request, const Setup &setup) {
    // A fault has to be repeatable.
    if (request.seed == LGK_RANDOM_SEED)
        request.seed = 1;
    const auto job = std::make_shared<Job>(std::move(request));
    const lgk::Vocab &vocab = setup.tokenizer.vocab();
    Reply reply(job->request, vocab, "fake");
    for (size_t i = 0; i < std::min(job->request.n_choices(), max_choices); i++) {
        Choice choice(job, vocab, setup.trie);
        choice.start(0);
        if (!generate(choice, vocab.size()))
            return;
        std::string sent;
        for (Update &update : job->take({})) {
            require(valid_utf8(update.text) == update.text, "an update splits a character");
            sent += update.text;
            if (job->request.stream)
                check_events(reply.events(update));
            else
                reply.collect(std::move(update));
        }
        const std::string echo =
            job->request.echo ? job->request.prompts[i / job->request.n].text : "";
        // With preserved tokens, the sequence's text has the other special tokens too.
        require(!job->request.preserved_tokens.empty() ||
                    sent == echo + std::string(choice.sequence().text()),
                "the updates do not add up to the text", sent);
    }
    require(reply.is_complete() == (job->request.n_choices() <= max_choices),
            "a choice was lost, or counted twice");
    if (reply.is_complete() && !job->request.stream)
        parsed(reply.whole().text());
}

// Its values may be more than `parsed` takes.
void check_if_small(const Json &reply) {
    if (reply.text().size() < limits::json_values)
        parsed(reply.text());
}

} // namespace

bool answer(std::string_view input) try {
    if (input.empty())
        return false;
    static const Setup setups[n_setups] = {{max_length, LGK_DRAFT_ADAPTIVE, true},
                                           {max_length, LGK_DRAFT_LOOKUP, true},
                                           {1 << 17, LGK_DRAFT_HYBRID, true},
                                           {4, LGK_DRAFT_OFF, false}};
    const uint8_t selector = input.front();
    const Setup &setup = setups[selector / n_routes % n_setups];
    setup.tokenizer.n_texts = 0;
    const std::string_view body = input.substr(1);

    constexpr Route generating[] = {Route::chat, Route::completions, Route::llama,
                                    Route::next_bytes};
    if (const size_t route = selector % n_routes; route < std::size(generating)) {
        Request request = parse_request(generating[route], body, setup.service, "");
        check_limits(request, Field::parse(body), setup.service);
        complete(std::move(request), setup);
    } else {
        check_if_small((route == n_routes - 1 ? detokenize : tokenize)(body, setup.service));
    }
    return true;
} catch (const ApiError &error) {
    check_error(error);
    return false;
} catch (const std::exception &error) {
    require(false, "an exception is not the API's", error.what());
    return false;
}

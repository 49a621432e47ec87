#include "choice.hpp"

namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

Json next_bytes(const lgk::Trie &trie, const lgk_rows &row, const std::string &prefix) try {
    const lgk_next_bytes next = trie.next_bytes(row, prefix);
    return Json::object({{"bytes", Json::list(next.bytes)},
                         {"end_of_token", next.end_of_token},
                         {"eos", next.eos},
                         {"special", next.special},
                         {"prefix_probability", trie.prefix_mass(row, prefix)}});
} catch (const lgk::Error &error) {
    if (error.status() == LGK_NO_MASS)
        throw ApiError(400, "prefix is the start of no token", "prefix");
    throw;
}

ApiError explain(const lgk_step &step, const Request &request) {
    const std::string &field = request.banning_field;
    if (step.error == LGK_ALL_MASKED && !field.empty())
        return ApiError(400, field + " and the other bans leave no token to draw", field);
    return ApiError(500, std::string(lgk::view(step.error_message)));
}

} // namespace

Choice::Choice(std::shared_ptr<Job> job, size_t slot, const lgk::Vocab &vocab,
               const lgk::Trie &trie)
    : job_(std::move(job)), request_(job_->request), vocab_(vocab), trie_(trie),
      index_(job_->n_started++), slot_(slot), prompt_(request_.prompts[index_ / request_.n]),
      sequence_((is_first() ? *request_.sequence : *job_->fork).clone()) {
    if (is_first()) {
        job_->fork.reset();
        sequence_.add_prompt(prompt());
    }
    sequence_.reseed(request_.seed, index_ % request_.n);
    counts_.n_prompt = prompt().size();
    if (request_.route == Route::completions && !request_.echo)
        text_offset_ = std::count_if(prompt_.text.begin(), prompt_.text.end(), starts_character);
}

void Choice::begin(const lgk_rows &row) {
    const Clock::time_point now = Clock::now();
    counts_.prompt_ms = Milliseconds(now - std::exchange(since_, now)).count();
    is_generating_ = true;
    if (is_first() && request_.n > 1)
        job_->fork = sequence_.clone();
    if (request_.stream && request_.echo) {
        Update echo = update(prompt_.text);
        if (request_.logprobs)
            echo.logprobs = logprobs(0, prompt().size());
        job_->post({std::move(echo)});
    }
    if (request_.route == Route::next_bytes)
        finish(next_bytes(trie_, row, request_.prefix));
    else if (sequence_.finish() != LGK_FINISH_NONE)
        finish();
    else
        step({}, row);
}

size_t Choice::step(lgk::Span<int32_t> draft, const lgk_rows &rows) {
    const bool is_predicted =
        !draft.empty() && sequence_.draft_match().source == LGK_SOURCE_REFERENCE;
    const lgk_step step = sequence_.step(draft, rows);
    for (size_t i = 0; i < step.n_tokens; i++)
        drafted_.push_back(i < step.n_accepted);
    counts_.n_output += step.n_tokens;
    counts_.n_drafted += draft.size();
    counts_.n_accepted += step.n_accepted;
    counts_.n_predicted += is_predicted ? draft.size() : 0;
    counts_.n_predicted_accepted += is_predicted ? step.n_accepted : 0;
    counts_.output_ms = Milliseconds(Clock::now() - since_).count();

    if (request_.stream)
        stream(step);
    // Drafted tokens before a failure are sent first, as they would have been without a draft.
    if (step.finish == LGK_FINISH_ERROR)
        throw explain(step, request_);
    last_token_ = step.tokens[step.n_tokens - 1];
    if (step.finish != LGK_FINISH_NONE)
        finish();
    return step.n_context - 1;
}

Update Choice::update(std::string text) const {
    Update update;
    update.index = index_;
    update.slot = slot_;
    update.text = std::move(text);
    update.counts = counts_;
    return update;
}

Json Choice::logprobs(size_t start, size_t end) const {
    lgk_json_params params = *request_.logprobs;
    params.text_offset = text_offset_;
    return Json::raw(sequence_.logprobs().json(vocab_.get(), params, start, end));
}

// Front ends read one token from an event, so a step's text is shared out among its tokens.
void Choice::stream(const lgk_step &step) {
    std::vector<Update> updates;
    std::string_view text = lgk::view(step.text);
    for (size_t i = 0; i < step.n_tokens; i++) {
        const int32_t token = step.tokens[i];
        const size_t n_after = step.n_tokens - i - 1;
        if (!request_.skip_special || vocab_.kind(token) == LGK_TOKEN_TEXT)
            n_held_ += vocab_.bytes(token).size();
        size_t length = n_after ? std::min(n_held_, text.size()) : text.size();
        while (length < text.size() && !starts_character(text[length]))
            length--;
        n_held_ -= std::min(n_held_, length);

        Update &next = updates.emplace_back(update(std::string(text.substr(0, length))));
        text.remove_prefix(length);
        next.tokens = {token};
        next.drafted = {i < step.n_accepted};
        next.counts.n_output -= n_after;
        if (request_.logprobs)
            next.logprobs = logprobs(step.first_position + i, step.first_position + i + 1);
    }
    job_->post(std::move(updates));
}

void Choice::finish(std::optional<Json> next_bytes) {
    const lgk_sampler_state state = sequence_.state();
    std::vector<Update> updates{update("")};
    Update &last = updates.back();
    if (!request_.stream) {
        last.text = (request_.echo ? prompt_.text : "") + std::string(sequence_.text());
        last.tokens.assign(state.tokens + state.n_prompt,
                           state.tokens + state.n_prompt + state.n_output);
        last.drafted = std::move(drafted_);
        if (request_.logprobs)
            last.logprobs = logprobs(0, LGK_END);
    }
    last.finish = state.finish;
    last.stop_index = state.stop_index;
    last.seed = state.seed;
    last.next_bytes = std::move(next_bytes);
    is_finished_ = true;
    job_->post(std::move(updates));
}

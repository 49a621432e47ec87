// One choice of a request while it has a slot. It takes rows of logits, and posts updates.
#pragma once

#include "job.hpp"

#include <chrono>

class Choice {
public:
    // Starts the job's next choice.
    Choice(std::shared_ptr<Job> job, size_t slot, const lgk::Vocab &vocab, const lgk::Trie &trie);

    Job &job() const { return *job_; }
    size_t slot() const { return slot_; }
    const Tokens &prompt() const { return prompt_.tokens; }
    lgk::Sequence &sequence() { return sequence_; }
    // The model has not seen it yet.
    int32_t last_token() const { return last_token_; }

    bool is_generating() const { return is_generating_; }
    bool is_over() const { return is_finished_ || job_->is_over(); }
    // Whether it needs a row for every token of the prompt.
    bool scores_prompt() const { return is_first() && request_.echo && request_.logprobs; }

    void set_cached(size_t n_tokens) { counts_.n_cached = n_tokens; }
    void record_prompt(const lgk_rows &rows) { sequence_.record_prompt(rows); }
    // Takes the row of the prompt's last token.
    void begin(const lgk_rows &row);
    // Returns how many tokens the KV cache is to keep.
    size_t step(lgk::Span<int32_t> draft, const lgk_rows &rows);

private:
    using Clock = std::chrono::steady_clock;

    bool is_first() const { return index_ % request_.n == 0; }
    Update update(std::string text) const;
    Json logprobs(size_t start, size_t end) const;
    void stream(const lgk_step &step);
    void finish(std::optional<Json> next_bytes = std::nullopt);

    std::shared_ptr<Job> job_;
    const Request &request_;
    const lgk::Vocab &vocab_;
    const lgk::Trie &trie_;
    const size_t index_, slot_;
    const Prompt &prompt_;
    lgk::Sequence sequence_;
    size_t text_offset_ = 0;

    bool is_generating_ = false, is_finished_ = false;
    int32_t last_token_ = 0;
    std::vector<bool> drafted_;
    // The bytes of streamed tokens that the text has yet to show.
    size_t n_held_ = 0;
    Counts counts_;
    Clock::time_point since_ = Clock::now();
};

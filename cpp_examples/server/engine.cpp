#include "engine.hpp"

#include <cstdio>

namespace {

// Scoring takes a row of logits for each token, so a batch has only so many of them.
constexpr size_t max_scored_rows = 64;

// The longest that an idle engine waits for one more request to share its first batch.
constexpr std::chrono::steady_clock::duration max_gap = std::chrono::milliseconds(2);

bool is_over(const std::shared_ptr<Job> &job) {
    return job->is_over();
}

// One request's failure ends that request alone.
template <class Work>
void on_behalf_of(Job &job, Work work) {
    try {
        work();
    } catch (const ApiError &error) {
        job.fail(error);
    } catch (const std::exception &error) {
        job.fail(ApiError(500, error.what()));
    }
}

} // namespace

Engine::Engine(const Model &model, const Flags &flags)
    : decoder_(model, flags), trie_(model.vocab()), service_{model, decoder_.context_size(),
                                                             lgk::draft_params(flags.draft)},
      slots_(decoder_.n_slots()), max_jobs_(flags.parallel + flags.max_queue) {
    if (flags.draft != LGK_DRAFT_OFF && !decoder_.can_roll_back()) {
        std::fputs("this model's KV cache cannot be rolled back, so drafting is off\n", stderr);
        service_.draft = lgk::draft_params(LGK_DRAFT_OFF);
    } else if (flags.draft == LGK_DRAFT_ADAPTIVE) {
        service_.draft.memory = memory_.get();
        service_.draft.cost_curve = curve_.get();
    }
}

void Engine::submit(std::shared_ptr<Job> job) {
    const std::lock_guard lock(mutex_);
    jobs_.remove_if(is_over);
    if (is_stopping_)
        throw shutting_down();
    if (jobs_.size() >= max_jobs_)
        throw ApiError(503, "the queue is full; try again later", "", "queue_full");
    jobs_.push_back(std::move(job));
    changed_.notify_one();
}

void Engine::stop() {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    for (const auto &job : jobs_)
        job->fail(shutting_down());
    changed_.notify_one();
}

void Engine::run() {
    while (wait_for_work()) {
        while (const std::shared_ptr<Job> job = next_job())
            on_behalf_of(*job, [&] { start(job); });
        n_running_ = running_.size();
        try {
            step();
        } catch (const std::exception &error) {
            // No request can cause this, and the caches are in doubt after it.
            std::fprintf(stderr, "error: %s\n", error.what());
            for (Choice &choice : running_)
                choice.job().fail(ApiError(500, error.what()));
            decoder_.reset();
        }
    }
    decoder_.log_traffic();
}

bool Engine::wait_for_work() {
    running_.remove_if([](const Choice &choice) { return choice.is_over(); });
    forget_private();
    n_running_ = running_.size();
    std::unique_lock lock(mutex_);
    jobs_.remove_if(is_over);
    if (jobs_.empty() && running_.empty()) {
        changed_.wait(lock, [&] { return is_stopping_ || !jobs_.empty(); });
        gather(lock);
    }
    return !is_stopping_;
}

// Requests that are sent together arrive a moment apart. If the first were decoded alone, the
// others would wait for that batch and end a step later, which costs far more than this wait.
void Engine::gather(std::unique_lock<std::mutex> &lock) {
    const auto gap = std::min(last_step_time_ / 32, max_gap);
    for (size_t n_seen = 0; n_seen < jobs_.size() && jobs_.size() < slots_.size();) {
        n_seen = jobs_.size();
        changed_.wait_for(lock, gap, [&] { return is_stopping_ || jobs_.size() > n_seen; });
    }
}

// No other job may reuse these cells, and attention runs over every cell up to the last in use.
void Engine::forget_private() {
    for (size_t i = 0; i < slots_.size(); i++) {
        if (!slots_[i].is_private || is_busy(i))
            continue;
        if (const auto job = slots_[i].last_job.lock(); !job || job->is_over()) {
            decoder_.keep(i, 0);
            slots_[i] = {};
        }
    }
}

bool Engine::is_busy(size_t slot) const {
    return std::any_of(running_.begin(), running_.end(),
                       [&](const Choice &choice) { return choice.slot() == slot; });
}

// Jobs take turns, so that one with many choices does not hold up the others.
std::shared_ptr<Job> Engine::next_job() {
    const auto can_start = [](const std::shared_ptr<Job> &job) {
        return !job->is_over() && job->n_started < job->request.n_choices() &&
               (job->n_started % job->request.n == 0 || job->fork);
    };
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(jobs_.begin(), jobs_.end(), can_start);
    if (running_.size() == slots_.size() || found == jobs_.end())
        return nullptr;
    jobs_.splice(jobs_.end(), jobs_, found);
    return jobs_.back();
}

void Engine::start(const std::shared_ptr<Job> &job) {
    const Request &request = job->request;
    const Tokens &prompt = request.prompts[job->n_started / request.n].tokens;
    const bool is_clone = job->n_started % request.n != 0;
    // A prompt that is to be scored needs all its rows.
    const bool may_reuse = request.cache_prompt && !(request.echo && request.logprobs);

    std::optional<size_t> slot;
    size_t source = 0, n_reused = 0;
    for (size_t i = 0; i < slots_.size(); i++) {
        if (!is_busy(i) && (!slot || slots_[i].last_start < slots_[*slot].last_start))
            slot = i;
        const bool is_own = is_clone && slots_[i].last_job.lock() == job;
        const bool is_shared = may_reuse && !slots_[i].is_private;
        const size_t n_tokens = is_shared || is_own ? decoder_.reusable(i, prompt) : 0;
        if (n_tokens > n_reused || (n_tokens == n_reused && is_busy(source)))
            source = i, n_reused = n_tokens;
    }
    // Go on in the source's slot, unless that would cost it most of what it holds.
    if (!is_busy(source) && 2 * n_reused > decoder_.cached(source).size())
        slot = source;

    decoder_.reuse(*slot, source, n_reused);
    slots_[*slot] = {job, request.cache_prompt ? ++n_starts_ : 0, !request.cache_prompt};
    running_.emplace_back(job, *slot, service_.tokenizer.vocab(), trie_).set_cached(n_reused);
}

void Engine::step() {
    const auto start = std::chrono::steady_clock::now();
    parts_.clear();
    add_drafts();
    const size_t n_rows = decoder_.size();
    add_prompts();
    if (parts_.empty())
        return;
    const bool has_prompt = decoder_.size() > n_rows;
    decoder_.decode();
    for (const Part &part : parts_)
        on_behalf_of(part.choice.job(), [&] { read_rows(part); });
    last_step_time_ = std::chrono::steady_clock::now() - start;
    if (!has_prompt)
        curve_.report(n_rows, last_step_time_);
}

void Engine::add_drafts() {
    std::vector<lgk_sequence *> sequences;
    size_t n_prompt_tokens = 0;
    for (Choice &choice : running_) {
        if (choice.is_generating())
            sequences.push_back(choice.sequence().get());
        else
            n_prompt_tokens += choice.prompt().size() - decoder_.cached(choice.slot()).size();
    }
    if (sequences.empty())
        return;
    // Half of the batch is left for prompts.
    const size_t half = decoder_.room() / 2;
    const size_t max_rows = std::min(half / sequences.size(), decoder_.max_rows());
    const std::vector<size_t> max_lengths(sequences.size(), max_rows - 1);
    drafts_.compute(sequences, max_lengths, std::min(n_prompt_tokens, half));
    for (Choice &choice : running_) {
        if (!choice.is_generating())
            continue;
        const lgk::Span<int32_t> draft = drafts_[parts_.size()];
        decoder_.add_draft(choice.slot(), choice.sequence(), choice.last_token(), draft);
        parts_.push_back({choice, draft});
    }
}

void Engine::add_prompts() {
    size_t n_scored = 0;
    for (Choice &choice : running_) {
        if (choice.is_generating())
            continue;
        const size_t n_done = decoder_.cached(choice.slot()).size();
        const size_t n_left = choice.prompt().size() - n_done;
        size_t n_tokens = std::min(n_left, decoder_.room()), n_rows = n_tokens == n_left;
        if (choice.scores_prompt()) {
            n_rows = n_tokens =
                std::min({n_tokens, max_scored_rows - n_scored, decoder_.max_rows()});
            n_scored += n_rows;
        }
        if (n_tokens == 0)
            continue;
        decoder_.add_prompt(choice.slot(), choice.sequence(), choice.prompt(), n_tokens, n_rows);
        parts_.push_back({choice, {}});
    }
}

void Engine::read_rows(const Part &part) {
    Choice &choice = part.choice;
    const lgk_rows rows = decoder_.rows(choice.slot());
    if (choice.is_generating())
        return decoder_.keep(choice.slot(), choice.step(part.draft, rows));
    if (choice.scores_prompt())
        choice.record_prompt(rows);
    if (decoder_.cached(choice.slot()).size() == choice.prompt().size())
        choice.begin(lgk::slice(rows, rows.n_rows - 1, 1));
}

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
    : decoder_(model, flags), trie_(model.vocab()),
      memories_(flags, model.vocab(),
                flags.draft == LGK_DRAFT_ADAPTIVE && decoder_.max_draft() > 0),
      service_{model,
               model.chat_template(),
               model.grammars(),
               model.sampling_defaults(),
               memories_.scopes(),
               decoder_.context_size(),
               lgk::draft_params(flags.draft)},
      max_jobs_(flags.parallel + flags.max_queue) {
    if (flags.draft != LGK_DRAFT_OFF && decoder_.max_draft() == 0) {
        std::fputs("this model's state cannot be rolled back, so drafting is off\n", stderr);
        service_.draft = lgk::draft_params(LGK_DRAFT_OFF);
    } else if (flags.draft == LGK_DRAFT_ADAPTIVE) {
        service_.draft.cost_curve = curve_.get();
    }
    try {
        default_settings(service_);
    } catch (const ApiError &error) {
        std::fprintf(stderr, "the model's own sampling settings are not used: %s\n", error.what());
        service_.model_defaults = Field::parse("{}");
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

bool Engine::end_reasoning(const std::string &id) {
    const std::lock_guard lock(mutex_);
    const auto job = std::find_if(jobs_.begin(), jobs_.end(), [&](const auto &one) {
        return one->id == id && !one->is_over() && one->request.has_reasoning_control;
    });
    if (job != jobs_.end())
        (*job)->n_orders_to_end_reasoning++;
    return job != jobs_.end();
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
        assign_slots();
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
    release_slots();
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
    for (size_t n_seen = 0; n_seen < jobs_.size() && jobs_.size() < decoder_.n_slots();) {
        n_seen = jobs_.size();
        changed_.wait_for(lock, gap, [&] { return is_stopping_ || jobs_.size() > n_seen; });
    }
}

void Engine::release_slots() {
    running_.remove_if([&](const Choice &choice) {
        if (!choice.is_over())
            return false;
        Job &job = choice.job();
        job.n_running--;
        // Attention runs over every cell up to the last in use, so those of no further use go.
        const bool has_more = !job.is_over() && job.n_started < job.request.n_choices();
        cache_.release(choice.slot(), job.request.shares_scope || has_more);
        return true;
    });
    paused_.remove_if([](const Paused &paused) { return paused.choice.is_over(); });
    cache_.forget_expired();
}

// A job with many choices takes the slots that are free, and gives way to one that has none.
void Engine::assign_slots() {
    while (const std::shared_ptr<Job> job = next_job()) {
        if (running_.size() == decoder_.n_slots() && (job->n_running > 0 || !pause_a_choice()))
            break;
        on_behalf_of(*job, [&] { start(job); });
        // Jobs take turns.
        const std::lock_guard lock(mutex_);
        if (const auto place = std::find(jobs_.begin(), jobs_.end(), job); place != jobs_.end())
            jobs_.splice(jobs_.end(), jobs_, place);
    }
    n_running_ = running_.size();
}

// Of those that want a slot, the first in the queue that has the fewest.
std::shared_ptr<Job> Engine::next_job() {
    std::shared_ptr<Job> next;
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Job> &job : jobs_) {
        const bool can_start = job->n_started < job->request.n_choices() &&
                               (job->n_started % job->request.n == 0 || job->fork);
        if (!job->is_over() && (can_start || job->n_paused > 0) &&
            (!next || job->n_running < next->n_running))
            next = job;
    }
    return next;
}

// Returns whether any job had a slot to spare.
bool Engine::pause_a_choice() {
    const auto last = std::max_element(running_.rbegin(), running_.rend(), [](auto &a, auto &b) {
        return a.job().n_running < b.job().n_running;
    });
    Job &job = last->job();
    if (job.n_running < 2)
        return false;
    const size_t slot = last->slot();
    on_behalf_of(job, [&] {
        Decoder::State state = decoder_.save(slot);
        paused_.push_back({std::move(*last), std::move(state)});
        job.n_paused++;
    });
    job.n_running--;
    running_.erase(std::next(last).base());
    cache_.release(slot, false);
    return true;
}

void Engine::start(const std::shared_ptr<Job> &job) {
    const std::shared_ptr<Scope> &scope = job->request.scope;
    if (job->n_paused > 0) {
        const auto is_own = [&](const Paused &paused) { return &paused.choice.job() == job.get(); };
        const auto paused = std::find_if(paused_.begin(), paused_.end(), is_own);
        paused->choice.move_to(cache_.acquire(scope, paused->state));
        running_.push_back(std::move(paused->choice));
        paused_.erase(paused);
        job->n_paused--;
        job->n_running++;
    } else {
        const bool is_new = job->n_started == 0;
        Choice choice(job, service_.tokenizer.vocab(), trie_);
        // A prompt that is to be scored needs all its rows.
        const Tokens none;
        choice.move_to(
            cache_.acquire(scope, choice.scores_prompt() ? none : choice.prompt(), is_new));
        running_.push_back(std::move(choice));
        job->n_running++;
        Choice &started = running_.back();
        const size_t n_cached = decoder_.cached(started.slot()).size();
        started.start(n_cached);
        if (n_cached > checkpoint(started) && checkpoint(started) > 0 &&
            !decoder_.keeps_every_token())
            cache_.save(started.slot());
    }
}

// Where a prompt that may come again is cut in two, or 0. Its end is then decoded in the same way
// whether or not its start was cached, so the reply is the same. A model that forgets is saved
// there, a few tokens early because the next turn's may differ.
size_t Engine::checkpoint(const Choice &choice) const {
    const Request &request = choice.job().request;
    if (!choice.is_first() || !(request.shares_scope || request.n > 1))
        return 0;
    const size_t n_after = decoder_.keeps_every_token() ? 1 : 4;
    return choice.prompt().size() - std::min(choice.prompt().size(), n_after);
}

void Engine::step() {
    const auto start = std::chrono::steady_clock::now();
    // There is one, but a recurrent state needs another for each length of draft.
    std::map<size_t, std::list<Part>> batches{{0, {}}};
    size_t n_rows = 0, n_tokens = 0;
    for (Part &part : make_drafts()) {
        n_rows += part.draft.size() + 1;
        batches[decoder_.has_recurrent_state() ? part.draft.size() : 0].push_back(std::move(part));
    }
    for (auto &[n_drafted, parts] : batches) {
        for (const auto &[choice, draft] : parts)
            decoder_.add_draft(choice.slot(), choice.sequence(), choice.last_token(), draft);
        if (n_drafted == 0) {
            add_lost_contexts();
            add_prompts(parts);
        }
        n_tokens += decoder_.size();
        if (decoder_.size() > 0)
            decoder_.decode();
        for (const Part &part : parts)
            on_behalf_of(part.choice.job(), [&] { read_rows(part); });
    }
    if (n_tokens == 0)
        return;
    last_step_time_ = std::chrono::steady_clock::now() - start;
    if (n_tokens == n_rows)
        curve_.report(n_rows, last_step_time_);
}

// Each scope shares out rows by itself, or a draft's length would tell of the others' text.
std::list<Engine::Part> Engine::make_drafts() {
    std::map<const Scope *, std::vector<Choice *>> scopes;
    size_t n_generating = 0, n_prompt_tokens = 0;
    for (Choice &choice : running_) {
        if (!choice.is_generating()) {
            n_prompt_tokens += choice.prompt().size() - decoder_.cached(choice.slot()).size();
        } else if (!is_behind(choice)) {
            choice.take_orders();
            scopes[choice.job().request.scope.get()].push_back(&choice);
            n_generating++;
        }
    }
    // Half of the batch is left for prompts.
    const size_t half = decoder_.room() / 2;
    std::list<Part> parts;
    for (const auto &[scope, choices] : scopes) {
        std::vector<lgk_sequence *> sequences;
        for (Choice *choice : choices)
            sequences.push_back(choice->sequence().get());
        const size_t max_rows =
            std::min({half / n_generating, decoder_.max_rows(), decoder_.max_draft() + 1});
        drafts_.compute(sequences, std::vector<size_t>(choices.size(), max_rows - 1),
                        std::min(n_prompt_tokens, half) + n_generating - choices.size());
        for (size_t i = 0; i < choices.size(); i++)
            parts.push_back({*choices[i], {drafts_[i].begin(), drafts_[i].end()}});
    }
    // In the order of their slots, since the scopes' addresses would make rounding a matter of
    // luck.
    parts.sort([](const Part &a, const Part &b) { return a.choice.slot() < b.choice.slot(); });
    return parts;
}

bool Engine::is_behind(const Choice &choice) const {
    return choice.is_generating() &&
           decoder_.cached(choice.slot()).size() < choice.context().size();
}

// A banned phrase can take a reply further back than its KV cache goes, which then starts afresh.
void Engine::add_lost_contexts() {
    for (Choice &choice : running_) {
        if (!is_behind(choice))
            continue;
        const size_t n_left = choice.context().size() - decoder_.cached(choice.slot()).size();
        decoder_.add_prompt(choice.slot(), choice.sequence(), choice.context(),
                            std::min(n_left, decoder_.room() / 2), 0);
    }
}

void Engine::add_prompts(std::list<Part> &parts) {
    const auto n_left = [&](const Choice *choice) {
        return choice->prompt().size() - decoder_.cached(choice->slot()).size();
    };
    std::vector<Choice *> waiting;
    for (Choice &choice : running_) {
        if (!choice.is_generating())
            waiting.push_back(&choice);
    }
    // Each gets an equal share of the batch, and leaves what it does not need to the longer ones.
    std::stable_sort(waiting.begin(), waiting.end(),
                     [&](const Choice *a, const Choice *b) { return n_left(a) < n_left(b); });
    size_t n_scored = 0;
    for (size_t i = 0; i < waiting.size(); i++) {
        Choice &choice = *waiting[i];
        const size_t n_sharing = waiting.size() - i;
        const auto share = [&](size_t room) { return (room + n_sharing - 1) / n_sharing; };
        const size_t n_done = decoder_.cached(choice.slot()).size();
        const size_t end =
            n_done < checkpoint(choice) ? checkpoint(choice) : choice.prompt().size();
        size_t n_tokens = std::min(end - n_done, share(decoder_.room()));
        size_t n_rows = n_tokens == n_left(&choice);
        if (choice.scores_prompt()) {
            n_rows = n_tokens =
                std::min({n_tokens, share(max_scored_rows - n_scored), decoder_.max_rows()});
            n_scored += n_rows;
        }
        if (n_tokens == 0)
            continue;
        decoder_.add_prompt(choice.slot(), choice.sequence(), choice.prompt(), n_tokens, n_rows);
        parts.push_back({choice, {}});
    }
}

void Engine::read_rows(const Part &part) {
    Choice &choice = part.choice;
    const lgk_rows rows = decoder_.rows(choice.slot());
    if (choice.is_generating())
        choice.step(part.draft, rows);
    else
        read_prompt_rows(choice, rows);
    if (choice.is_generating())
        decoder_.go_back(choice.slot(), choice.context().size(), part.draft.size());
}

void Engine::read_prompt_rows(Choice &choice, const lgk_rows &rows) {
    if (choice.scores_prompt())
        choice.record_prompt(rows);
    const size_t n_done = decoder_.cached(choice.slot()).size();
    choice.report_progress(n_done);
    if (n_done == checkpoint(choice) && !decoder_.keeps_every_token())
        cache_.save(choice.slot());
    if (n_done == choice.prompt().size())
        choice.begin(lgk::slice(rows, rows.n_rows - 1, 1));
}

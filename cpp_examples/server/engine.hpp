// The decode loop: it gives slots to jobs, and steps them in one batch.
#pragma once

#include "choice.hpp"
#include "decoder.hpp"

#include <list>

class Engine {
public:
    Engine(const Model &model, const Flags &flags);

    // Works until `stop`. Call it on the thread that made the engine: OpenMP keeps a team for each
    // thread that has decoded, and with a second one it takes the CPU to be oversubscribed.
    void run();

    const Service &service() const { return service_; }
    size_t n_busy_slots() const { return n_running_; }

    // These two are for any thread. This one throws 503 if the queue is full.
    void submit(std::shared_ptr<Job> job);
    // Fails every job. `run` returns once its batch is done.
    void stop();

private:
    // A choice's share of the batch.
    struct Part {
        Choice &choice;
        lgk::Span<int32_t> draft;
    };

    bool wait_for_work();
    void gather(std::unique_lock<std::mutex> &lock);
    void forget_private();
    bool is_busy(size_t slot) const;
    std::shared_ptr<Job> next_job();
    void start(const std::shared_ptr<Job> &job);
    void step();
    void add_drafts();
    void add_prompts();
    void read_rows(const Part &part);

    Decoder decoder_;
    const lgk::Trie trie_;
    lgk::DraftMemory memory_{32 << 20};
    lgk::CostCurve curve_;
    Service service_;

    // Only `run` uses these.
    struct Slot {
        std::weak_ptr<Job> last_job;
        // The lowest is the first to be overwritten.
        size_t last_start = 0;
        // What it holds is for `last_job` alone.
        bool is_private = false;
    };
    std::vector<Slot> slots_;
    size_t n_starts_ = 0;
    // Oldest first.
    std::list<Choice> running_;
    std::vector<Part> parts_;
    lgk::Drafts drafts_;
    std::chrono::steady_clock::duration last_step_time_{};

    const size_t max_jobs_;
    std::atomic<size_t> n_running_{0};
    std::mutex mutex_;
    std::condition_variable changed_;
    // Those that are running too.
    std::list<std::shared_ptr<Job>> jobs_;
    bool is_stopping_ = false;
};

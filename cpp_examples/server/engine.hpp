// The decode loop: it gives slots to jobs, and steps them in one batch.
#pragma once

#include "choice.hpp"
#include "memories.hpp"
#include "prompt_cache.hpp"

#include <list>

class Engine {
public:
    Engine(const Model &model, const Flags &flags);

    // Works until `stop`. Call it on the thread that made the engine: OpenMP keeps a team for each
    // thread that has decoded, and with a second one it takes the CPU to be oversubscribed.
    void run();

    // For when `run` has returned.
    void save_memory() { memories_.save(); }

    const Service &service() const { return service_; }
    const Decoder &decoder() const { return decoder_; }
    size_t n_busy_slots() const { return n_running_; }

    // These three are for any thread. This one throws 503 if the queue is full.
    void submit(std::shared_ptr<Job> job);
    // Returns whether a job of that id is under way, and had `reasoning_control`.
    bool end_reasoning(const std::string &id);
    // Fails every job. `run` returns once its batch is done.
    void stop();

private:
    // A choice's share of the batch.
    struct Part {
        Choice &choice;
        Tokens draft;
    };

    // A choice that has lent its slot to another job.
    struct Paused {
        Choice choice;
        Decoder::State state;
    };

    bool wait_for_work();
    void gather(std::unique_lock<std::mutex> &lock);
    void release_slots();
    void assign_slots();
    std::shared_ptr<Job> next_job();
    bool pause_a_choice();
    void start(const std::shared_ptr<Job> &job);
    size_t checkpoint(const Choice &choice) const;
    void step();
    std::list<Part> make_drafts();
    void add_lost_contexts();
    void add_prompts(std::list<Part> &parts);
    bool is_behind(const Choice &choice) const;
    void read_rows(const Part &part);
    void read_prompt_rows(Choice &choice, const lgk_rows &rows);

    Decoder decoder_;
    const lgk::Trie trie_;
    Memories memories_;
    lgk::CostCurve curve_;
    Service service_;

    // Only `run` uses these.
    PromptCache cache_{decoder_};
    // Oldest first.
    std::list<Choice> running_;
    std::list<Paused> paused_;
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

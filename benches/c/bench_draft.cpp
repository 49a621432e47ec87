// Times drafting on the real model. It prints NAME OURS PEER RATIO, in microseconds for a token,
// and on stderr each side's steps and rows.
//
// Every side has a context of its own, and the one that is behind takes the next step. So all of
// them meet the same drift in the machine's speed.
#include "support/generate.hpp"
#include "support/tasks.hpp"

#include <logitkit_files.hpp>
#include <speculative.h>

#include <deque>
#include <optional>

namespace {

const auto now = std::chrono::steady_clock::now;

void print(std::string name, double ours, double peer) {
    std::replace(name.begin(), name.end(), '-', '_');
    std::printf("%s %.1f %.1f %.3f\n", name.c_str(), 1e6 * ours, 1e6 * peer, peer / ours);
    std::fflush(stdout);
}

// A step of each size against as many plain ones. The ratio is the most that drafts could gain.
void time_rows(const std::string &path) {
    Model model(path);
    const std::vector<llama_token> text = copy_tasks(model).front().prompt;
    model.decode(text);
    const auto seconds = [&](size_t n_rows) {
        const auto start = now();
        model.decode({text.begin(), text.begin() + n_rows}, n_rows);
        model.keep(text.size());
        return Seconds(now() - start).count();
    };
    std::vector<std::pair<double, double>> pairs[34];
    for (int round = 0; round < 3; round++) {
        for (size_t n_rows = 1; n_rows <= 33; n_rows++) {
            // A step that follows one of another size builds its graph again.
            seconds(1);
            const double plain = seconds(1);
            pairs[n_rows].emplace_back(seconds(n_rows) / n_rows, plain);
        }
    }
    for (size_t n_rows = 1; n_rows <= 33; n_rows++) {
        auto &own = pairs[n_rows];
        std::sort(own.begin(), own.end(),
                  [](auto a, auto b) { return a.first / a.second < b.first / b.second; });
        print("model_rows_" + std::to_string(n_rows), own[1].first, own[1].second);
    }
}

// One way to draft: "ours", "top20" with logprobs too, "cold" with a new cost curve for each reply,
// or one of llama.cpp's types. All sample with logitkit.
class Side {
public:
    Side(const std::string &path, std::string name) : model(path), name_(std::move(name)) {
        if (is_ours())
            return;
        common_params_speculative params;
        params.types = {common_speculative_type_from_name(name_)};
        peer_.reset(common_speculative_init(params, 1));
    }

    void start(const Task &task, const lgk::Vocab &vocab,
               const std::optional<lgk::DraftMemory> &saved) {
        if (name_ == "cold")
            curve_.reset();
        lgk_sampler_params sampler = task.settings();
        sampler.seed = 1;
        sampler.top_logprobs = name_ == "top20" ? 20 : 0;
        lgk_draft_params draft = lgk::draft_params();
        draft.cost_curve = curve_.get();
        // As in the drop-in, a reply has the saved memory and knows no other reply.
        std::optional<lgk::DraftMemory> memory;
        if (saved)
            draft.memory = memory.emplace(saved->fork(LGK_MIN_MEMORY_BYTES)).get();
        sequence_.emplace(
            vocab, lgk::sequence_params(&sampler, is_ours() ? &draft : nullptr, name_ == "top20"));
        sequence_->add_prompt(task.prompt);
        context_.assign(task.prompt.begin(), task.prompt.end() - 1);
        last_ = task.prompt.back();
        n_left_ = task.max_tokens;
        common_speculative_begin(peer_.get(), 0, context_);
    }

    size_t n_left() const { return n_left_; }

    void step() {
        const auto start = now();
        const std::vector<llama_token> draft = is_ours() ? sequence_->draft() : peers_draft();
        Seconds in_model;
        const lgk_step step = take_step(model, *sequence_, last_, draft, in_model);
        if (peer_ && !draft.empty())
            common_speculative_accept(peer_.get(), 0, step.n_accepted);
        for (const llama_token token : lgk::Span(step.tokens, step.n_tokens))
            context_.push_back(std::exchange(last_, token));
        n_left_ = step.finish == LGK_FINISH_NONE ? n_left_ - step.n_tokens : 0;

        const Seconds time = now() - start;
        curve_.report(draft.size() + 1, time);
        timing_ += {step.n_tokens, time, time - in_model};
        n_steps_++, n_rows_ += draft.size() + 1;
    }

    double seconds() const { return timing_.total.count() / timing_.n_tokens; }
    double own_seconds() const { return timing_.in_logitkit.count() / timing_.n_tokens; }
    void print_counts(const char *kind) const {
        std::fprintf(stderr, "%s, %s: %zu tokens in %zu steps of %zu rows\n", kind, name_.c_str(),
                     timing_.n_tokens, n_steps_, n_rows_);
    }
    const std::string &name() const { return name_; }

    Model model;

private:
    bool is_ours() const { return name_ == "ours" || name_ == "top20" || name_ == "cold"; }

    std::vector<llama_token> peers_draft() {
        std::vector<llama_token> draft;
        if (peer_ && n_left_ > 1) {
            auto &params = common_speculative_get_draft_params(peer_.get(), 0);
            params.drafting = true, params.n_max = n_left_ - 1, params.pos0 = context_.size();
            params.id_last = last_, params.prompt = &context_, params.result = &draft;
            common_speculative_draft(peer_.get());
        }
        return draft;
    }

    const std::string name_;
    common_speculative_ptr peer_;
    lgk::CostCurve curve_;
    std::optional<lgk::Sequence> sequence_;
    // What has been decoded, and the token after it.
    std::vector<llama_token> context_;
    llama_token last_ = 0;
    size_t n_left_ = 0, n_steps_ = 0, n_rows_ = 0;
    Timing timing_;
};

// One side decodes the prompt, and the others get a copy.
void prefill_all(std::deque<Side> &sides, const std::vector<llama_token> &prompt) {
    prefill(sides[0].model, prompt);
    std::vector<uint8_t> state(llama_state_seq_get_size(sides[0].model.context(), 0));
    llama_state_seq_get_data(sides[0].model.context(), state.data(), state.size(), 0);
    for (Side &side : sides) {
        side.model.clear();
        if (!llama_state_seq_set_data(side.model.context(), state.data(), state.size(), 0))
            throw std::runtime_error("cannot copy a prompt's KV cache");
    }
}

void compare(const std::string &path, const char *kind, std::vector<Task> (*tasks)(const Model &),
             const std::vector<std::string> &peers) {
    std::deque<Side> sides;
    for (const char *name : {"ours", "top20", "cold", "none"})
        sides.emplace_back(path, name);
    for (const std::string &name : peers)
        sides.emplace_back(path, name);
    const lgk::Vocab vocab = lgk::vocab_from(sides[0].model.vocab());
    std::optional<lgk::DraftMemory> saved;
    if (const char *file = std::getenv("LOGITKIT_DRAFT_MEMORY"); file && *file)
        saved = lgk::open_draft_memory(file, vocab, LGK_MIN_MEMORY_BYTES);
    else
        std::fputs("LOGITKIT_DRAFT_MEMORY is not set, so drafts have no saved memory\n", stderr);

    for (const Task &task : tasks(sides[0].model)) {
        prefill_all(sides, task.prompt);
        std::vector<Side *> turns;
        for (Side &side : sides) {
            side.start(task, vocab, saved);
            turns.push_back(&side);
        }
        while (!turns.empty()) {
            const auto behind = std::max_element(turns.begin(), turns.end(), [](auto a, auto b) {
                return a->n_left() < b->n_left();
            });
            (*behind)->step();
            if ((*behind)->n_left() == 0)
                turns.erase(behind);
        }
    }

    for (const Side &side : sides)
        side.print_counts(kind);
    const std::string name = std::string("model_") + kind;
    const Side &ours = sides[0], &top20 = sides[1], &cold = sides[2], &none = sides[3];
    print(name, ours.seconds(), none.seconds());
    print(name + "_cold", cold.seconds(), none.seconds());
    for (size_t i = 4; i < sides.size(); i++)
        print(name + "_vs_" + sides[i].name(), ours.seconds(), sides[i].seconds());
    print(name + "_top20", top20.seconds(), ours.seconds());
    // The model's time varies by more than logprobs cost, so here both sides get the same.
    print(name + "_top20_own", ours.seconds() + top20.own_seconds() - ours.own_seconds(),
          ours.seconds());
}

} // namespace

int main(int argc, char **argv) try {
    const std::string part = argc == 3 ? argv[2] : "";
    if (argc != 2 && part != "rows" && part != "prose" && part != "copy")
        throw std::runtime_error("usage: bench_draft MODEL.gguf [rows|prose|copy]");
    if (argc == 2 || part == "rows")
        time_rows(argv[1]);
    if (argc == 2 || part == "prose")
        compare(argv[1], "prose", prose_tasks, {});
    if (argc == 2 || part == "copy")
        compare(argv[1], "copy", copy_tasks,
                {"ngram-simple", "ngram-map-k", "ngram-map-k4v", "ngram-mod", "ngram-cache"});
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

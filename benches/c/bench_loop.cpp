// Times the first call after a decode step, which is the only one that a server makes. It prints
// NAME OURS PEER RATIO, in median microseconds. The sides take turns on the same rows, each
// straight after a decode of its own, and their answers are checked once all have been timed.
#include "support/generate.hpp"
#include "support/tasks.hpp"

#include <cmath>
#include <set>

extern "C" {
using PeerTopK = float(const float *logits, size_t n_vocab, size_t k, int32_t chosen,
                       bool full_sort, float *kth_logprob);
PeerTopK peer_top_k, peer_top_k_fast_math;
uint32_t peer_read(const void *words, size_t n_words);
void *peer_sampler_new(const lgk_sampler_params *params, int32_t n_vocab);
void peer_sampler_free(void *peer);
int32_t peer_sampler_sample(void *peer, const float *logits, int32_t n_vocab, size_t n_top);
lgk_bytes peer_json(const lgk_logprobs_arrays *arrays, const lgk_bytes *vocab,
                    lgk_json_shape shape);
}

namespace {

constexpr size_t n_top = 20, n_drafted = 8;

using Tokens = std::vector<llama_token>;
using Chain = std::unique_ptr<void, void (*)(void *)>;

// What is done with a step's rows, and how long that and the decode before it took.
struct Side {
    std::function<void(const float *logits, size_t step)> work;
    std::vector<double> times{}, decode_times{};
};

double median(std::vector<double> times) {
    std::nth_element(times.begin(), times.begin() + times.size() / 2, times.end());
    return times[times.size() / 2];
}

void require(bool holds, const std::string &what) {
    if (!holds)
        throw std::runtime_error("the sides disagree on " + what);
}

lgk_sampler_params settings_of(lgk::Span<lgk_preset> presets) {
    lgk_sampler_params settings = lgk::sampler_params(presets);
    settings.seed = 1;
    settings.ignore_eos = 1;
    return settings;
}

const lgk_sampler_params basic = settings_of({LGK_PRESET_LLAMA_CPP, LGK_PRESET_BASIC});

class Bench {
public:
    Bench(const std::string &path, const std::string &prefix, size_t divisor)
        : model_(path), prefix_(prefix), divisor_(divisor) {}

    void run() {
        write_reply(120 / divisor_, 1);
        top_20();
        lgk_sampler_params greedy = settings_of({}), recorded = basic, top_p = greedy;
        greedy.temperature = 0;
        recorded.top_logprobs = n_top;
        top_p.top_p = 0.95f;
        sampling("greedy", greedy);
        sampling("default", basic, true);
        sampling("default_logprobs", recorded);
        sampling("top_p", top_p);
        write_reply(std::max<size_t>(10 / divisor_, 1), n_drafted + 1);
        drafted_step(recorded);
    }

private:
    // Decodes a step's tokens afresh, and gives its first row. The others follow it.
    const float *decode(size_t step) {
        model_.keep(prompt_.size() - 1 + step * n_rows_);
        const auto first = text_.begin() + step * n_rows_;
        model_.decode({first, first + n_rows_}, n_rows_);
        return llama_get_logits(model_.context());
    }

    // Writes the reply that every side is given, with the default sampling. A step's rows depend
    // on how it is batched, so it is decoded whole until its tokens are those drawn from it.
    void write_reply(size_t n_steps, size_t n_rows) {
        n_rows_ = n_rows;
        prefill(model_, prompt_);
        text_ = {prompt_.back()};
        rows_.clear();
        lgk::Sampler sampler(vocab_, basic);
        for (size_t step = 0; step < n_steps; step++) {
            text_.resize(text_.size() + n_rows);
            for (size_t row = 0; row < n_rows; row++) {
                const float *logits = decode(step) + row * n_vocab_;
                rows_.emplace_back(logits, logits + n_vocab_);
                text_[rows_.size()] = sampler.sample(lgk::rows(logits, n_vocab_));
            }
        }
    }

    void take_turns(const std::vector<Side *> &sides) {
        const auto now = std::chrono::steady_clock::now;
        for (size_t step = 0; step < rows_.size() / n_rows_; step++) {
            for (size_t turn = 0; turn < sides.size(); turn++) {
                Side &side = *sides[(step + turn) % sides.size()];
                const auto decode_start = now();
                const float *logits = decode(step);
                const auto start = now();
                side.work(logits, step);
                const auto end = now();
                side.times.push_back(1e6 * Seconds(end - start).count());
                side.decode_times.push_back(1e6 * Seconds(start - decode_start).count());
            }
        }
    }

    void print(const std::string &name, const Side &ours, const Side &peer,
               std::vector<double> Side::*part = &Side::times) const {
        const double own = median(ours.*part), other = median(peer.*part);
        std::printf("%s%s %.1f %.1f %.3f\n", prefix_.c_str(), name.c_str(), own, other,
                    other / own);
    }

    Side bare_read() const {
        return {[n = n_vocab_](const float *logits, size_t) { peer_read(logits, n); }};
    }

    void top_20() {
        std::vector<float> own(rows_.size()), sorted = own, fast = own;
        Side ours{[&](const float *logits, size_t step) {
            lgk_token_logprob top[n_top];
            size_t n_found;
            lgk::check(lgk_top_logprobs(logits, n_vocab_, n_top, top, &n_found));
            own[step] = top[n_top - 1].logprob;
        }};
        const auto sorting = [&](PeerTopK *top_k, std::vector<float> &last) {
            return Side{[top_k, &last, n = n_vocab_](const float *logits, size_t step) {
                top_k(logits, n, n_top, 0, false, &last[step]);
            }};
        };
        Side peer = sorting(peer_top_k, sorted), fast_math = sorting(peer_top_k_fast_math, fast);
        Side read = bare_read();
        take_turns({&ours, &peer, &fast_math, &read});
        // The peer's sum in f32 drops the smallest terms.
        for (size_t i = 0; i < own.size(); i++)
            require(std::abs(own[i] - sorted[i]) < 2e-3f && std::abs(own[i] - fast[i]) < 2e-3f,
                    "the 20th logprob");
        print("decode", ours, peer, &Side::decode_times);
        print("top20", ours, peer);
        print("top20_vs_fast_math", ours, fast_math);
        print("top20_vs_read", ours, read);
    }

    Chain chain(const lgk_sampler_params &settings) const {
        return {peer_sampler_new(&settings, n_vocab_), peer_sampler_free};
    }

    // The sides have different random numbers, so they agree if they draw from the same tokens.
    // The peer's top-p is a sum in f32, which may pass the cut by a little.
    void check_draws(lgk_sampler_params settings, const Tokens &own, const Tokens &other) const {
        settings.top_p = std::min(settings.top_p + 0.002f, 1.0f);
        const lgk::Sampler sampler(vocab_, settings);
        std::vector<lgk_token_logprob> kept;
        for (size_t i = 0; i < rows_.size(); i++) {
            sampler.peek(lgk::rows(rows_[i].data(), n_vocab_), {}, kept);
            std::set<llama_token> ids;
            for (const lgk_token_logprob &token : kept)
                ids.insert(token.id);
            require(ids.count(own[i]) && ids.count(other[i]), "the tokens that may be drawn");
        }
    }

    void sampling(const std::string &name, const lgk_sampler_params &settings,
                  bool with_read = false) {
        lgk::Sampler sampler(vocab_, settings);
        lgk::Logprobs logprobs;
        lgk_logprobs *record = settings.top_logprobs ? logprobs.get() : nullptr;
        const Chain theirs = chain(settings);
        Tokens own(rows_.size()), other = own;
        Side ours{[&](const float *logits, size_t step) {
            own[step] = sampler.sample(lgk::rows(logits, n_vocab_), record);
        }};
        Side peer{[&](const float *logits, size_t step) {
            other[step] =
                peer_sampler_sample(theirs.get(), logits, n_vocab_, settings.top_logprobs);
        }};
        Side read = bare_read();
        take_turns(with_read ? std::vector{&ours, &peer, &read} : std::vector{&ours, &peer});
        check_draws(settings, own, other);
        print(name, ours, peer);
        if (with_read)
            print(name + "_vs_read", ours, read);
    }

    // Verifies a draft that is right, records the top 20, writes them as chat JSON and drafts
    // again. The peer does not draft, and is handed the logprobs that it writes.
    void drafted_step(lgk_sampler_params settings) {
        const size_t n_steps = rows_.size() / n_rows_;
        std::vector<lgk::Logprobs> recorded(n_steps);
        for (size_t i = 0; i < rows_.size(); i++)
            recorded[i / n_rows_].record(lgk::rows(rows_[i].data(), n_vocab_), {text_[i + 1]},
                                         lgk::top(n_top));
        std::vector<lgk_logprobs_arrays> arrays;
        for (const lgk::Logprobs &step : recorded)
            arrays.push_back(step.arrays());
        std::vector<lgk_bytes> texts(n_vocab_);
        for (size_t id = 0; id < n_vocab_; id++)
            lgk::check(lgk_vocab_get_token(vocab_.get(), id, &texts[id], nullptr));

        settings.output_kind = LGK_OUTPUT_DELTA;
        lgk_draft_params drafting = lgk::defaults(lgk_draft_params_init);
        drafting.cost_per_token = 0.05f;
        lgk::Sequence sequence(vocab_, lgk::sequence_params(&settings, &drafting, true));
        const Chain theirs = chain(settings);
        const lgk_json_params chat = lgk::json_shape(LGK_SHAPE_CHAT);
        std::vector<std::string> own_json(n_steps), other_json(n_steps);
        Tokens other(rows_.size());
        Side ours{[&](const float *logits, size_t step) {
            const size_t first = step * n_rows_;
            const lgk_step done =
                sequence.step({&text_[first + 1], n_drafted}, lgk::rows(logits, n_vocab_, n_rows_));
            if (done.n_tokens != n_rows_)
                throw std::runtime_error("the model gave other rows for the same tokens");
            own_json[step] = sequence.logprobs().json(vocab_.get(), chat, first);
            sequence.draft(n_drafted);
        }};
        Side peer{[&](const float *logits, size_t step) {
            for (size_t row = 0; row < n_rows_; row++)
                other[step * n_rows_ + row] =
                    peer_sampler_sample(theirs.get(), logits + row * n_vocab_, n_vocab_, n_top);
            other_json[step] = lgk::view(peer_json(&arrays[step], texts.data(), LGK_SHAPE_CHAT));
        }};
        for (size_t round = 0; round < std::max<size_t>(4 / divisor_, 1); round++) {
            sequence.reset();
            sequence.add_prompt(prompt_);
            take_turns({&ours, &peer});
        }
        check_draws(settings, {text_.begin() + 1, text_.end()}, other);
        for (size_t step = 0; step < n_steps; step++)
            require(alternatives(own_json[step]) == alternatives(other_json[step]), "the JSON");
        print("step_decode", ours, peer, &Side::decode_times);
        print("step", ours, peer);
    }

    static std::vector<std::pair<nlohmann::json, float>> alternatives(const std::string &text) {
        const nlohmann::json reply = nlohmann::json::parse(text);
        std::vector<std::pair<nlohmann::json, float>> all;
        for (const nlohmann::json &position : reply.at("content"))
            for (const nlohmann::json &token : position.at("top_logprobs"))
                all.emplace_back(token.at("bytes"), token.at("logprob").get<float>());
        return all;
    }

    Model model_;
    const std::string prefix_;
    const size_t divisor_, n_vocab_ = model_.n_vocab();
    const lgk::Vocab vocab_ = lgk::vocab_from(model_.vocab());
    const Tokens prompt_ = prose_tasks(model_).front().prompt;
    // The prompt's last token and the reply, the row that follows each, and a step's rows.
    Tokens text_;
    std::vector<std::vector<float>> rows_;
    size_t n_rows_ = 1;
};

} // namespace

int main(int argc, char **argv) try {
    const bool is_small = argc == 4 && argv[3] == std::string("--small");
    if (argc != 3 && !is_small) {
        std::fprintf(stderr, "usage: %s MODEL.gguf MADE-UP.gguf [--small]\n", argv[0]);
        return 2;
    }
    const size_t divisor = is_small ? 40 : 1;
    Bench(argv[1], "loop_", divisor).run();
    Bench(argv[2], "loop_152k_", divisor).run();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

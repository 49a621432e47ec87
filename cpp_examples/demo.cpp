// Generates text with llama.cpp, and times logitkit beside the usual ways inside that loop. Then it
// shows each token's probability and alternatives, and drafting at work.
#include "support/baseline.hpp"
#include "support/generate.hpp"
#include "support/tasks.hpp"
#include "support/terminal.hpp"

#include <logitkit_llama.hpp>

#include <chrono>
#include <cinttypes>

namespace {

constexpr size_t max_tokens = 48;
constexpr size_t n_top = 20;
constexpr size_t n_shown = 3;
constexpr size_t max_timed = 24;

using Tokens = std::vector<llama_token>;

// Prints the reply as it comes.
void sample_reply(Model &model, const lgk::Vocab &vocab, const Tokens &prompt,
                  lgk::Logprobs &logprobs) {
    lgk_sampler_params params = lgk::sampler_params({LGK_PRESET_BASIC});
    params.seed = 7;
    params.max_tokens = max_tokens;
    params.top_logprobs = n_top;
    params.output_kind = LGK_OUTPUT_DELTA;
    lgk::Sampler sampler(vocab, params);

    Tokens next = prompt;
    sampler.add_prompt(next);
    while (sampler.finish() == LGK_FINISH_NONE) {
        model.decode(next);
        next = {lgk::sample(sampler, model.context(), -1, logprobs.get())};

        const lgk_position last = logprobs.at(-1);
        const std::string text = printable(sampler.take_text(), false);
        std::fputs(coloured(text, last.logprobs[last.chosen_index]).c_str(), stdout);
        std::fflush(stdout);
    }
    std::printf("%s\n\n", colour_off().c_str());
}

void print_entry(const lgk::Vocab &vocab, const lgk_position &position, size_t entry) {
    const float logprob = position.logprobs[entry];
    const std::string token = '"' + printable(vocab.bytes(position.ids[entry]), true) + '"';
    char text[64];
    std::snprintf(text, sizeof text, "%5.1f%% %-15.40s ", 100 * std::exp(logprob), token.c_str());
    std::printf("%s%s", coloured(text, logprob).c_str(), colour_off().c_str());
}

void print_alternatives(const lgk::Vocab &vocab, const lgk::Logprobs &logprobs) {
    std::printf("%5s  %-24s  %s\n", "rank", "token", "alternatives");
    for (size_t i = 0; i < logprobs.size(); i++) {
        const lgk_position position = logprobs.at(i);
        std::printf("%5u ", position.ranks[position.chosen_index]);
        print_entry(vocab, position, position.chosen_index);
        std::printf(" | ");
        for (size_t entry = 0, shown = 0; entry < position.n_listed && shown < n_shown; entry++) {
            if (position.ids[entry] == position.token)
                continue;
            print_entry(vocab, position, entry);
            shown++;
        }
        std::printf("\n");
    }
    std::printf("\n%zu tokens, perplexity %.2f\n", logprobs.size(), logprobs.stats().perplexity);
}

// What is done with a row, and how long that took for each token.
struct Side {
    std::function<void(const float *logits, size_t index)> work;
    std::vector<double> times{};
};

double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// A server makes one call after each decode, which has left no code or table in cache. So the reply
// is decoded again for each side, and the sides take turns. It returns the time of a decode.
double time_after_decodes(Model &model, const Tokens &prompt, const Tokens &reply,
                          std::vector<Side> &sides) {
    const auto now = std::chrono::steady_clock::now;
    std::vector<double> decode_times;
    for (size_t pass = 0; pass < sides.size(); pass++) {
        prefill(model, prompt);
        for (size_t i = 0; i < reply.size(); i++) {
            Side &side = sides[(pass + i) % sides.size()];
            const auto decode_start = now();
            const float *logits = model.decode({i == 0 ? prompt.back() : reply[i - 1]});
            const auto start = now();
            side.work(logits, i);
            const auto end = now();
            side.times.push_back(1e6 * Seconds(end - start).count());
            decode_times.push_back(1e6 * Seconds(start - decode_start).count());
        }
    }
    return median(decode_times);
}

llama_sampler_ptr chain_of(std::initializer_list<llama_sampler *> filters) {
    llama_sampler_ptr chain(llama_sampler_chain_init(llama_sampler_chain_default_params()));
    for (llama_sampler *filter : filters)
        llama_sampler_chain_add(chain.get(), filter);
    llama_sampler_chain_add(chain.get(), llama_sampler_init_dist(1));
    return chain;
}

void print_times(Model &model, const lgk::Vocab &vocab, const Tokens &prompt, const Tokens &reply) {
    lgk_sampler_params usual = lgk::sampler_params({LGK_PRESET_LLAMA_CPP, LGK_PRESET_BASIC});
    lgk_sampler_params top_p = lgk::sampler_params();
    top_p.top_p = usual.top_p;
    usual.ignore_eos = top_p.ignore_eos = 1;
    lgk::Sampler our_usual(vocab, usual), our_top_p(vocab, top_p);
    const llama_sampler_ptr their_usual = chain_of(
        {llama_sampler_init_top_k(usual.top_k), llama_sampler_init_top_p(usual.top_p, 0),
         llama_sampler_init_min_p(usual.min_p, 0), llama_sampler_init_temp(usual.temperature)});
    const llama_sampler_ptr their_top_p = chain_of({llama_sampler_init_top_p(top_p.top_p, 0)});
    std::vector<float> our_logprobs(reply.size()), their_logprobs(reply.size());
    lgk::Scores scores;
    Baseline baseline;
    llama_context *context = model.context();

    const char *const requests[] = {"default sampling", "top-p alone", "top-20 logprobs"};
    std::vector<Side> sides{
        {[&](const float *, size_t) { lgk::sample(our_usual, context, -1); }},
        {[&](const float *, size_t) { llama_sampler_sample(their_usual.get(), context, -1); }},
        {[&](const float *, size_t) { lgk::sample(our_top_p, context, -1); }},
        {[&](const float *, size_t) { llama_sampler_sample(their_top_p.get(), context, -1); }},
        {[&](const float *logits, size_t i) {
            scores.compute(lgk::rows(logits, vocab.size()), {reply[i]}, lgk::top(n_top));
            our_logprobs[i] = scores.chosen(0).logprob;
        }},
        {[&](const float *logits, size_t i) {
            their_logprobs[i] = baseline.run(logits, vocab.size(), n_top, reply[i]);
        }},
    };
    const double decode = time_after_decodes(model, prompt, reply, sides);
    for (size_t i = 0; i < reply.size(); i++) {
        if (!(std::abs(our_logprobs[i] - their_logprobs[i]) < 1e-2))
            throw std::runtime_error("the two methods disagree on token " + std::to_string(i));
    }

    std::printf("The first call after a decode of %.1f ms, on %zu logits with %s. The usual way\n"
                "is llama.cpp's sampler, and for logprobs a partial sort and expf.\n\n",
                decode / 1000, vocab.size(), lgk_simd_level_name(lgk_simd_get_level()));
    std::printf("  %-17s %11s %11s %8s  %s\n", "request", "usual way", "logitkit", "faster",
                "saved of a token's time");
    for (size_t i = 0; i < std::size(requests); i++) {
        const double ours = median(sides[2 * i].times), theirs = median(sides[2 * i + 1].times);
        std::printf("  %-17s %8.0f us %8.0f us %7.1fx  %4.1f%%\n", requests[i], theirs, ours,
                    theirs / ours, 100 * (theirs - ours) / (decode + theirs));
    }
    std::printf("\nThe share is larger with a larger vocabulary or a faster decode, and smaller on "
                "a slower model.\n\n");
}

// Tokens that came from a draft are underlined, or in brackets if there is no colour.
void print_step(const lgk::Vocab &vocab, const lgk::Sequence &sequence, const lgk_step &step) {
    for (size_t i = 0; i < step.n_tokens; i++) {
        const lgk_position position = sequence.logprobs().at(step.first_position + i);
        const std::string text = coloured(printable(vocab.bytes(position.token), false),
                                          position.logprobs[position.chosen_index]);
        std::printf("%s%s%s", i == 0 && step.n_accepted > 0 ? mark_on() : "", text.c_str(),
                    i + 1 == step.n_accepted ? mark_off() : "");
    }
    std::fflush(stdout);
}

void show_drafting(Model &model, const lgk::Vocab &vocab) {
    const Task task = std::move(copy_tasks(model).front());
    lgk::CostCurve curve;
    const lgk_sampler_params sampler = task.settings();
    lgk_draft_params draft = lgk::draft_params();
    draft.cost_curve = curve.get();
    lgk::Sequence plain(vocab, lgk::sequence_params(&sampler, nullptr, true));
    lgk::Sequence drafting(vocab, lgk::sequence_params(&sampler, &draft, true));

    std::printf("\nDrafting, on a passage to copy with one word changed. %sAccepted drafts%s are "
                "marked.\n\n",
                mark_on(), mark_off());
    prefill(model, task.prompt);
    const Timing without = generate(model, task.prompt, plain, curve, [](const lgk_step &) {});
    for (const llama_token token : task.prompt)
        std::fputs(printable(vocab.bytes(token), false).c_str(), stdout);
    const Timing with = generate(model, task.prompt, drafting, curve,
                                 [&](const lgk_step &step) { print_step(vocab, drafting, step); });
    const lgk_draft_stats stats = drafting.draft_stats();
    std::printf("%s\n\n  without drafts %6.1f tokens/s\n", colour_off().c_str(),
                without.tokens_per_second());
    std::printf("  with drafts    %6.1f tokens/s  (speed-up %.2fx; %" PRIu64 " of %" PRIu64
                " drafted tokens accepted)\n",
                with.tokens_per_second(), with.tokens_per_second() / without.tokens_per_second(),
                stats.n_accepted, stats.n_drafted);
}

} // namespace

int main(int argc, char **argv) try {
    if (argc < 2 || argc > 3) {
        std::fprintf(stderr, "usage: %s MODEL.gguf [PROMPT]\n", argv[0]);
        return 2;
    }
    const std::string prompt = argc > 2 ? argv[2] : "Why do leaves change colour in autumn?";
    Model model(argv[1]);
    const lgk::Vocab vocab = lgk::vocab_from(model.vocab());
    std::printf("> %s\n\n", printable(prompt, false).c_str());

    lgk::Logprobs logprobs;
    const Tokens asked = model.chat_prompt(prompt);
    sample_reply(model, vocab, asked, logprobs);
    const int32_t *reply = logprobs.arrays().tokens;
    print_times(model, vocab, asked, {reply, reply + std::min(logprobs.size(), max_timed)});
    print_alternatives(vocab, logprobs);
    show_drafting(model, vocab);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

// Generates text with llama.cpp, shows each token's probability and alternatives, and times
// logitkit beside the usual partial sort on the same rows. Then it shows drafting at work.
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

using Row = std::vector<float>;

// Prints the reply as it comes, and returns the rows that it was drawn from.
std::vector<Row> sample_reply(Model &model, const lgk::Vocab &vocab, const std::string &prompt,
                              lgk::Logprobs &logprobs) {
    lgk_sampler_params params = lgk::sampler_params({LGK_PRESET_BASIC});
    params.seed = 7;
    params.max_tokens = max_tokens;
    params.top_logprobs = n_top;
    params.output_kind = LGK_OUTPUT_DELTA;
    lgk::Sampler sampler(vocab, params);

    std::vector<Row> rows;
    std::vector<llama_token> next = model.chat_prompt(prompt);
    sampler.add_prompt(next);
    while (sampler.finish() == LGK_FINISH_NONE) {
        const float *logits = model.decode(next);
        next = {lgk::sample(sampler, model.context(), -1, logprobs.get())};
        rows.emplace_back(logits, logits + vocab.size());

        const lgk_position last = logprobs.at(-1);
        const std::string text = printable(sampler.take_text(), false);
        std::fputs(coloured(text, last.logprobs[last.chosen_index]).c_str(), stdout);
        std::fflush(stdout);
    }
    std::printf("%s\n\n", colour_off().c_str());
    return rows;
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

// The mean over the rows, in the median of several passes. Each row is first copied, so that it
// is in cache as it is when the model has just written it.
template <class Work>
double microseconds_per_row(const std::vector<Row> &rows, Work work) {
    std::vector<double> passes(9);
    Row fresh;
    for (double &pass : passes) {
        for (size_t i = 0; i < rows.size(); i++) {
            fresh = rows[i];
            const auto start = std::chrono::steady_clock::now();
            work(fresh, i);
            const auto time = std::chrono::steady_clock::now() - start;
            pass += std::chrono::duration<double, std::micro>(time).count() / rows.size();
        }
    }
    std::sort(passes.begin(), passes.end());
    return passes[passes.size() / 2];
}

void print_times(const std::vector<Row> &rows, const int32_t *tokens) {
    std::vector<float> our_logprobs(rows.size()), their_logprobs(rows.size());
    lgk::Scores scores;
    const double ours = microseconds_per_row(rows, [&](const Row &row, size_t i) {
        scores.compute(lgk::rows(row.data(), row.size()), {tokens[i]}, lgk::top(n_top));
        our_logprobs[i] = scores.chosen(0).logprob;
    });
    Baseline baseline;
    const double theirs = microseconds_per_row(rows, [&](const Row &row, size_t i) {
        their_logprobs[i] = baseline.run(row.data(), row.size(), n_top, tokens[i]);
    });
    for (size_t i = 0; i < rows.size(); i++) {
        if (!(std::abs(our_logprobs[i] - their_logprobs[i]) < 1e-2))
            throw std::runtime_error("the two methods disagree on token " + std::to_string(i));
    }
    std::printf("\nTop %zu and the chosen token's logprob, per row of %zu logits:\n", n_top,
                rows[0].size());
    std::printf("  partial sort + expf %8.1f us\n", theirs);
    std::printf("  logitkit, %-9s %8.1f us  (%.0fx faster)\n",
                lgk_simd_level_name(lgk_simd_get_level()), ours, theirs / ours);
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
    const std::vector<Row> rows = sample_reply(model, vocab, prompt, logprobs);
    print_alternatives(vocab, logprobs);
    print_times(rows, logprobs.arrays().tokens);
    show_drafting(model, vocab);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

// Times sampling under a grammar on the real model, beside llama.cpp's two ways. It prints NAME
// OURS PEER RATIO, with the mean microseconds a token, and the percentage of the peer's first draws
// that were refused. The sides take turns on the same rows and tokens, and each comes straight
// after a decode of its own.
#include "support/generate.hpp"

#include <random>

std::string grammar_of(const std::string &schema);

namespace {

struct Job {
    std::string question, grammar;
    // The start of the reply, which is not timed.
    std::string prefill{};
};

// llama.cpp's common_sampler, without the samplers that these settings turn off.
class Peer {
public:
    Peer(llama_sampler *grammar, const lgk_sampler_params &settings, bool is_grammar_first)
        : grammar_(grammar), is_grammar_first_(is_grammar_first) {
        if (settings.top_k > 0)
            add(llama_sampler_init_top_k(settings.top_k));
        if (settings.top_p < 1)
            add(llama_sampler_init_top_p(settings.top_p, 0));
        if (settings.min_p > 0)
            add(llama_sampler_init_min_p(settings.min_p, 0));
        add(llama_sampler_init_temp(settings.temperature));
        add(llama_sampler_init_dist(settings.seed));
    }

    // Draws a token, and then accepts ours. It tells whether the grammar refused its first draw.
    bool step(const float *logits, size_t n_vocab, llama_token ours) {
        llama_token_data drawn{draw(logits, n_vocab, is_grammar_first_), 1, 0};
        llama_token_data_array one{&drawn, 1, -1, false};
        if (!is_grammar_first_)
            llama_sampler_apply(grammar_.get(), &one);
        const bool is_refused = drawn.logit == -INFINITY;
        if (is_refused)
            draw(logits, n_vocab, true);
        llama_sampler_accept(grammar_.get(), ours);
        llama_sampler_accept(chain_.get(), ours);
        return is_refused;
    }

private:
    void add(llama_sampler *sampler) { llama_sampler_chain_add(chain_.get(), sampler); }

    llama_token draw(const float *logits, size_t n_vocab, bool masks) {
        static std::vector<llama_token_data> candidates;
        candidates.resize(n_vocab);
        for (size_t id = 0; id < n_vocab; id++)
            candidates[id] = {static_cast<llama_token>(id), logits[id], 0};
        llama_token_data_array array{candidates.data(), n_vocab, -1, false};
        if (masks)
            llama_sampler_apply(grammar_.get(), &array);
        llama_sampler_apply(chain_.get(), &array);
        return array.data[array.selected].id;
    }

    llama_sampler_ptr grammar_,
        chain_{llama_sampler_chain_init(llama_sampler_chain_default_params())};
    bool is_grammar_first_;
};

struct Line {
    std::string name;
    bool is_grammar_first;
    Seconds time{};
    size_t n_refused = 0;
};

struct Bench {
    Model model;
    size_t divisor;
    lgk::Vocab vocab = lgk::vocab_from(model.vocab());

    // Writes replies to the jobs in turn, until `n_tokens` have been timed.
    void compare(std::vector<Line> lines, const std::vector<Job> &jobs, lgk_sampler_params settings,
                 size_t n_tokens) {
        n_tokens /= divisor;
        Seconds ours{};
        for (size_t n_left = n_tokens, turn = 0; n_left > 0; turn++) {
            settings.seed = turn;
            settings.max_tokens = std::min<size_t>(n_left, 64);
            const Timing timing = reply(jobs[turn % jobs.size()], settings, lines);
            ours += timing.in_logitkit;
            n_left -= timing.n_tokens;
        }
        const auto micros = [&](Seconds time) { return 1e6 * time.count() / n_tokens; };
        for (const Line &line : lines)
            std::printf("%s %.1f %.1f %.3f %.1f\n", line.name.c_str(), micros(ours),
                        micros(line.time), line.time / ours, 100.0 * line.n_refused / n_tokens);
    }

    Timing reply(const Job &job, const lgk_sampler_params &settings, std::vector<Line> &lines) {
        std::vector<llama_token> prompt = model.chat_prompt(job.question);
        const std::vector<llama_token> started = model.tokenize(job.prefill);
        prompt.insert(prompt.end(), started.begin(), started.end());
        const auto grammar = [&] {
            llama_sampler *made =
                llama_sampler_init_grammar(model.vocab(), job.grammar.c_str(), "root");
            for (const llama_token token : started)
                llama_sampler_accept(made, token);
            return made;
        };
        lgk::Sequence sequence(
            vocab, lgk::sequence_params(&settings, nullptr, settings.processed_logprobs));
        sequence.set_constraint(lgk::constraint_from(grammar()));
        sequence.add_prompt(prompt);
        std::vector<Peer> peers;
        for (const Line &line : lines)
            peers.emplace_back(grammar(), settings, line.is_grammar_first);

        prefill(model, prompt);
        Timing timing;
        for (llama_token last = prompt.back(); sequence.finish() == LGK_FINISH_NONE;
             timing.n_tokens++) {
            const auto timed = [&](auto work) -> Seconds {
                model.keep(prompt.size() - 1 + timing.n_tokens);
                const float *logits = model.decode({last});
                const auto start = std::chrono::steady_clock::now();
                work(logits);
                return std::chrono::steady_clock::now() - start;
            };
            lgk_step step{};
            timing.in_logitkit += timed([&](const float *logits) {
                step = sequence.step(sequence.draft(), lgk::rows(logits, vocab.size()));
            });
            if (step.finish == LGK_FINISH_ERROR)
                throw std::runtime_error(std::string(lgk::view(step.error_message)));
            for (size_t i = 0; i < lines.size(); i++)
                lines[i].time += timed([&](const float *logits) {
                    lines[i].n_refused += peers[i].step(logits, vocab.size(), step.last_token);
                });
            last = step.last_token;
        }
        return timing;
    }
};

// The schema of an object that has just these keys. `keys` has each one's name and schema.
std::string object(const std::vector<std::pair<std::string, std::string>> &keys) {
    std::string properties, names;
    for (const auto &[name, schema] : keys) {
        const std::string key = (names.empty() ? "\"" : ", \"") + name + '"';
        properties += key + ": " + schema;
        names += key;
    }
    return R"({"type": "object", "additionalProperties": false, "properties": {)" + properties +
           R"(}, "required": [)" + names + "]}";
}

const std::string text = R"({"type": "string"})", integer = R"({"type": "integer"})",
                  texts = R"({"type": "array", "items": {"type": "string"}})";

std::vector<Job> schema_jobs() {
    return {
        {"Describe Marie Curie as a JSON object with the keys name, age, city and hobbies.",
         grammar_of(
             object({{"name", text}, {"age", integer}, {"city", text}, {"hobbies", texts}}))},
        {"Describe a famous novel as a JSON object with the keys title, author, year and summary.",
         grammar_of(
             object({{"title", text}, {"author", text}, {"year", integer}, {"summary", text}}))},
        {"Give a recipe for pancakes as a JSON object with the keys dish, minutes, ingredients and "
         "method.",
         grammar_of(object(
             {{"dish", text}, {"minutes", integer}, {"ingredients", texts}, {"method", text}}))},
    };
}

// A call that is required, in the form that Hermes and Qwen models have.
std::vector<Job> tool_jobs() {
    const auto tool = [](const std::string &name, const std::string &arguments) {
        return object({{"name", R"({"const": ")" + name + "\"}"}, {"arguments", arguments}});
    };
    std::string grammar = grammar_of(
        R"({"oneOf": [)" + tool("get_weather", object({{"city", text}, {"days", integer}})) + ", " +
        tool("search", object({{"query", text}})) + ", " +
        tool("send_email", object({{"to", text}, {"subject", text}, {"body", text}})) + "]}");
    grammar.replace(grammar.find("root ::="), 4, "call");
    grammar += R"(root ::= "<tool_call>\n" call "\n</tool_call>")";
    const std::string tools =
        "The tools are get_weather(city, days), search(query) and send_email(to, subject, body). "
        "Answer with one call, like this:\n<tool_call>\n"
        R"({"name": "search", "arguments": {"query": "tides"}})"
        "\n</tool_call>\n";
    return {{tools + "What will the weather be in Oslo for three days?", grammar},
            {tools + "Email Ann to say that the meeting has moved to Friday.", grammar},
            {tools + "Find out who built the first lighthouse.", grammar}};
}

// The only reply is noise, which the model never comes to want.
std::vector<Job> noise_jobs() {
    std::minstd_rand random(1);
    std::string noise(128, ' ');
    for (char &letter : noise)
        letter = static_cast<char>(']' + random() % ('~' - ']' + 1));
    return {{"Describe a harbour at dawn.", "root ::= \"" + noise + '"'}};
}

} // namespace

int main(int argc, char **argv) try {
    const bool is_small = argc == 3 && argv[2] == std::string("--small");
    if (argc != 2 && !is_small) {
        std::fprintf(stderr, "usage: %s MODEL.gguf [--small]\n", argv[0]);
        return 2;
    }
    Bench bench{Model(argv[1]), is_small ? 30u : 1u};
    const lgk_sampler_params basic = lgk::sampler_params({LGK_PRESET_LLAMA_CPP, LGK_PRESET_BASIC});
    bench.compare({{"schema", false}, {"schema_vs_grammar_first", true}}, schema_jobs(), basic,
                  480);
    bench.compare({{"tool_call", false}, {"tool_call_vs_grammar_first", true}}, tool_jobs(), basic,
                  240);
    bench.compare({{"worst_case", false}}, noise_jobs(), basic, 60);

    const std::vector<Job> in_string = {
        {"Tell a story about a lighthouse, as a JSON object with the key story.",
         grammar_of(object({{"story", text}})), R"({"story": "Once)"}};
    const lgk_bytes quote{"\"", 1};
    for (const bool has_top_p : {false, true}) {
        for (const bool is_processed : {false, true}) {
            lgk_sampler_params wide = lgk::sampler_params();
            wide.top_p = has_top_p ? 0.9f : 1;
            wide.processed_logprobs = is_processed;
            wide.stop_strings = &quote;
            wide.n_stop_strings = 1;
            // Only with the grammar first are the peer's probabilities those that it drew from.
            const std::string name = has_top_p ? "string_top_p" : "string_temperature";
            bench.compare({{name + (is_processed ? "_processed" : ""), is_processed}}, in_string,
                          wide, 120);
        }
    }
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

// Times llama.cpp's own calls between real decode steps. It is built with the drop-in and without
// it. For sampling each build prints NAME MICROSECONDS. For drafts the first runs the second, and
// prints NAME OURS PEER RATIO in microseconds for a token.
#include "slots.hpp"

#include <nlohmann/json.hpp>
#include <speculative.h>

#include <chrono>
#include <fstream>
#include <map>
#include <numeric>

namespace {

using Requests = std::vector<Request>;

Requests prose(const Model &model, const nlohmann::json &tasks, size_t n_tasks) {
    Requests requests;
    for (size_t i = 0; i < n_tasks; i++) {
        requests.push_back({model.chat_prompt(tasks.at("prose").at(i)), {}, 96});
        requests.back().settings.seed = i;
    }
    return requests;
}

// The copying tasks of support/tasks.hpp, as a client would ask for them.
Requests copying(const Model &model, const nlohmann::json &tasks) {
    Requests requests;
    for (size_t i = 0; i < 3; i++) {
        const nlohmann::json &task = tasks.at("copy").at(i);
        const std::string text = task.at("text"), from = task.at("old"), to = task.at("new");
        const size_t first = text.find(from), rest = text.find_first_of(".}", first) + 1;
        Request request{model.tokenize("Original:\n" + text + "\n\nThe same, with \"" + from +
                                       "\" changed to \"" + to + "\":\n" +
                                       text.substr(0, rest).replace(first, from.size(), to)),
                        {},
                        model.tokenize(text.substr(rest)).size()};
        request.settings.temp = 0;
        for (const std::string &word : {from, " " + from})
            request.settings.logit_bias.push_back({model.tokenize(word).front(), -INFINITY});
        requests.push_back(request);
    }
    return requests;
}

Requests records(const Model &model) {
    const common_grammar grammar = grammar_of_schema(R"({"type": "object", "properties": {
        "name": {"type": "string"}, "age": {"type": "integer"}, "city": {"type": "string"},
        "hobbies": {"type": "array", "items": {"type": "string"}, "maxItems": 4}},
        "required": ["name", "age", "city", "hobbies"], "additionalProperties": false})");
    Requests requests;
    for (uint32_t seed = 0; seed < 12; seed++) {
        requests.push_back({model.chat_prompt("Describe an imaginary person as JSON, with their "
                                              "name, age, city and hobbies."),
                            {},
                            64});
        requests.back().settings.seed = seed;
        requests.back().settings.grammar = grammar;
    }
    return requests;
}

// The mean, since a few tokens can take most of the time.
void print_time(const char *name, Model &model, const Requests &requests,
                std::vector<double> Reply::*part = &Reply::sampling_seconds) {
    double seconds = 0, n_tokens = 0;
    for (const Request &request : requests) {
        const std::vector<double> own = Slots(model).serve({request})[0].*part;
        seconds = std::accumulate(own.begin(), own.end(), seconds);
        n_tokens += own.size();
    }
    std::printf("%s %.2f\n", name, 1e6 * seconds / n_tokens);
}

void time_sampling(Model &model, const nlohmann::json &tasks) {
    Requests requests = prose(model, tasks, 3);
    // What a process does once is not a token's cost.
    Slots(model).serve({{requests[0].prompt, {}, 4}});
    print_time("host_default", model, requests);
    for (Request &request : requests)
        request.settings.n_probs = 20;
    print_time("host_top_20", model, requests, &Reply::probability_seconds);
    for (Request &request : requests) {
        common_params_sampling &s = request.settings;
        s.n_probs = 0, s.top_k = 0, s.min_p = 0, s.temp = 1;
    }
    print_time("host_top_p", model, requests);
    print_time("host_schema", model, records(model));
}

struct Total {
    double n_tokens = 0, seconds = 0;

    void add(Slots &slots, const Request &request) {
        n_tokens += slots.serve({request})[0].tokens.size();
        seconds += slots.seconds;
    }
    double micros() const { return 1e6 * seconds / n_tokens; }
};

void print_reply(Model &model, const Request &request, const std::string &drafter) {
    Slots slots(model, common_speculative_type_from_name(drafter));
    Total total;
    total.add(slots, request);
    std::printf("%f %f\n", total.n_tokens, total.seconds);
}

// Has the other build's `print_reply` answer.
void add_peers_reply(Total &total, const std::string &arguments) {
    FILE *output = popen(("\"$PEER\" \"$MODEL\" reply " + arguments).c_str(), "r");
    Total one;
    const bool has_answer =
        output && std::fscanf(output, "%lf %lf", &one.n_tokens, &one.seconds) == 2;
    if (!has_answer || pclose(output) != 0)
        throw std::runtime_error("the build without the drop-in failed on: " + arguments);
    total.n_tokens += one.n_tokens, total.seconds += one.seconds;
}

void print(std::string name, const Total &ours, const Total &peer) {
    std::replace(name.begin(), name.end(), '-', '_');
    std::printf("%s %.1f %.1f %.3f\n", name.c_str(), ours.micros(), peer.micros(),
                peer.micros() / ours.micros());
}

// The machine drifts by more than drafts change prose, so a second context keeps up with each reply
// in plain steps. The drop-in takes those turns for stalls, which are rare enough to do no harm.
void time_prose(Model &model, Model &other, const Requests &requests) {
    Slots slots(model, COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE);
    Total ours, plain;
    for (const Request &request : requests) {
        const common_sampler_ptr sampler = start_sampler(other, request);
        other.clear();
        other.decode(request.prompt);
        size_t n_done = 0;
        slots.after_plain_step = [&](const Reply &reply) {
            if (reply.tokens.size() < n_done + 12)
                return;
            const auto start = std::chrono::steady_clock::now();
            for (; n_done < reply.tokens.size(); n_done++, plain.n_tokens++) {
                other.decode({reply.tokens[n_done]});
                common_sampler_sample(sampler.get(), other.context(), -1);
                common_sampler_accept(sampler.get(), reply.tokens[n_done], true);
            }
            const std::chrono::duration<double> turn = std::chrono::steady_clock::now() - start;
            plain.seconds += turn.count(), ours.seconds -= turn.count();
        };
        ours.add(slots, request);
    }
    print("host_prose", ours, plain);
}

// Here most steps have drafts, and the drop-in times them, so the sides take turns by whole
// replies. Ours comes before the peers and again after them, against drift.
void time_copies(Model &model, const Requests &requests) {
    Slots slots(model, COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE);
    Total ours;
    std::map<std::string, Total> theirs;
    for (size_t i = 0; i < requests.size(); i++) {
        ours.add(slots, requests[i]);
        for (const char *peer :
             {"ngram-simple", "none", "ngram-map-k", "ngram-map-k4v", "ngram-mod", "ngram-cache"})
            add_peers_reply(theirs[peer], std::to_string(i) + " " + peer);
        ours.add(slots, requests[i]);
    }
    for (const auto &[peer, total] : theirs)
        print(peer == "none" ? "host_copy" : "host_copy_vs_" + peer, ours, total);
}

} // namespace

int main(int argc, char **argv) try {
    const std::string part = argc > 2 ? argv[2] : "";
    if (argc != (part == "sampling" ? 3 : part == "drafts" ? 4 : part == "reply" ? 5 : 0))
        throw std::runtime_error(
            "usage: bench_host MODEL sampling | drafts OTHER_BUILD | reply INDEX TYPE");
    Model model(argv[1]);
    const nlohmann::json tasks = nlohmann::json::parse(std::ifstream(LOGITKIT_TASKS));
    if (part == "sampling") {
        time_sampling(model, tasks);
    } else if (part == "reply") {
        print_reply(model, copying(model, tasks).at(std::stoul(argv[3])), argv[4]);
    } else {
        setenv("PEER", argv[3], true), setenv("MODEL", argv[1], true);
        // A shared memory would know each reply from the time before.
        unsetenv("LOGITKIT_DRAFT_MEMORY_MIB"), unsetenv("LOGITKIT_DRAFT_MEMORY_SAVE");
        const char *memory = std::getenv("LOGITKIT_DRAFT_MEMORY");
        if (!memory || !*memory)
            std::fputs("LOGITKIT_DRAFT_MEMORY is not set, so drafts have no saved memory\n",
                       stderr);
        Model other(argv[1]);
        time_prose(model, other, prose(model, tasks, 5));
        time_copies(model, copying(model, tasks));
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

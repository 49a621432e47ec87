// Times one streamed event with 20 alternatives, by the integration guide's splice and by parsing
// logitkit's text, against building the values with nlohmann-json. It prints NAME OURS PEER RATIO.
#include "support/generate.hpp"

#include <guide_examples.hpp>

namespace {

using Json = nlohmann::ordered_json;

Json event() {
    return {{"id", "chatcmpl-1"},
            {"object", "chat.completion.chunk"},
            {"model", "model"},
            {"choices",
             {{{"index", 0}, {"delta", {{"content", " girl"}}}, {"finish_reason", nullptr}}}}};
}

std::string dump_event_with(Json logprobs) {
    Json response = event();
    response["choices"][0]["logprobs"] = std::move(logprobs);
    return response.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json built(const lgk_logprobs_arrays &arrays, const lgk::Vocab &vocab) {
    const auto entry = [&](size_t index) {
        const std::string_view bytes = vocab.bytes(arrays.ids[index]);
        Json object;
        object["id"] = arrays.ids[index];
        object["token"] = bytes;
        object["bytes"] = std::vector<uint8_t>(bytes.begin(), bytes.end());
        object["logprob"] = arrays.logprobs[index];
        return object;
    };
    Json chosen = entry(arrays.chosen_indices[0]), value;
    for (size_t index = 0; index < arrays.n_listed[0]; index++)
        chosen["top_logprobs"].push_back(entry(index));
    value["content"].push_back(std::move(chosen));
    return value;
}

template <class Write>
double median_microseconds(Write write) {
    std::vector<double> times;
    for (int round = 0; round < 1001; round++) {
        const auto start = std::chrono::steady_clock::now();
        if (write().empty())
            throw std::runtime_error("an event is empty");
        times.push_back(1e6 * Seconds(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 2)
        throw std::runtime_error("usage: bench_splice MODEL");
    Model model(argv[1]);
    const lgk::Vocab vocab = lgk::vocab_from(model.vocab());
    model.decode(model.tokenize("Once upon a time there was a little"));
    lgk::Logprobs logprobs;
    logprobs.record(lgk::rows(model.context(), -1), {model.tokenize(" girl")[0]}, lgk::top(20));
    const auto text = [&] { return logprobs.json(vocab.get(), lgk::json_shape(LGK_SHAPE_CHAT)); };

    const double peer =
        median_microseconds([&] { return dump_event_with(built(logprobs.arrays(), vocab)); });
    const double spliced =
        median_microseconds([&] { return dump_with(event(), "/choices/0/logprobs", text()); });
    const double parsed = median_microseconds([&] { return dump_event_with(Json::parse(text())); });
    std::printf("event_spliced %.2f %.2f %.3f\n", spliced, peer, peer / spliced);
    std::printf("event_parsed %.2f %.2f %.3f\n", parsed, peer, peer / parsed);
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

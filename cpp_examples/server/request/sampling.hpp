// The sampler's options, under llama.cpp's names, vLLM's and logitkit's own.
#pragma once

#include "text_reader.hpp"

#include <map>

// Whose defaults apply, and whose meaning where the two differ.
enum class Dialect { llama_cpp, vllm };

lgk_sampler_params default_sampling(Dialect dialect);
// The numbers among the settings, as llama-server reports them.
Json describe(const lgk_sampler_params &params);

class Sampling {
public:
    // Checks types and ids. Ranges are left to the library.
    Sampling(const Field &body, Dialect dialect, TextReader &reader);
    Sampling(const Sampling &) = delete;

    // It points into this object.
    lgk_sampler_params params;
    std::vector<std::string> stops;
    Tokens stop_ids;
    // An option that bans tokens, to name if none is left.
    std::string banning_field;

    // The library's complaint about `params`, under the name that the client used.
    ApiError explain(const lgk::Error &error) const;

private:
    void read_numbers(const Field &body);
    void read_schedule(const Field &body);
    void read_order(const Field &field);
    void read_bias(const Field &field, TextReader &reader);
    void read_bans(const Field &body, TextReader &reader);
    void read_stops(const Field &body, Dialect dialect, TextReader &reader);
    Field option(const Field &body, const std::vector<const char *> &names);

    std::vector<lgk_stage> order_;
    std::vector<std::string> breakers_{"\n", ":", "\"", "*"};
    std::vector<lgk_bytes> breaker_views_, stop_views_;
    Tokens whitelist_;
    lgk::Bias bias_;
    lgk::BadWords bad_words_;
    // From the library's name for an option to the client's.
    std::map<std::string, std::string> names_;
};

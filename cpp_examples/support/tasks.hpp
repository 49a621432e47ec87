// The prompts of tasks.json: fresh prose, and passages to copy with one word changed.
#pragma once

#include "model.hpp"

#include <logitkit.hpp>

#include <nlohmann/json.hpp>

#include <fstream>

struct Task {
    std::vector<llama_token> prompt;
    int32_t max_tokens;
    bool is_greedy;
    lgk::Bias bias{};

    // They borrow the task.
    lgk_sampler_params settings() const {
        lgk_sampler_params params = lgk::sampler_params({LGK_PRESET_LLAMA_CPP, LGK_PRESET_BASIC});
        params.max_tokens = max_tokens;
        params.bias = bias.get();
        if (is_greedy)
            params.temperature = 0;
        return params;
    }
};

inline nlohmann::json read_tasks() {
    std::ifstream file(LOGITKIT_TASKS);
    if (!file)
        throw std::runtime_error("cannot read " LOGITKIT_TASKS);
    return nlohmann::json::parse(file);
}

inline std::vector<Task> prose_tasks(const Model &model) {
    const nlohmann::json all = read_tasks();
    std::vector<Task> tasks;
    for (const std::string prompt : all.at("prose"))
        tasks.push_back({model.chat_prompt(prompt), 96, false});
    return tasks;
}

// So small a model does not follow the instruction. The prompt therefore starts the copy, to the
// end of the first changed sentence, and the old word is banned, which forces the later edits. The
// reply is as long as the rest of the passage.
inline std::vector<Task> copy_tasks(const Model &model) {
    const nlohmann::json all = read_tasks();
    std::vector<Task> tasks;
    for (const nlohmann::json &task : all.at("copy")) {
        const std::string text = task.at("text"), from = task.at("old"), to = task.at("new");
        const size_t first = text.find(from), rest = text.find_first_of(".}", first) + 1;
        const std::string prompt = "Original:\n" + text + "\n\nThe same, with \"" + from +
                                   "\" changed to \"" + to + "\":\n" +
                                   text.substr(0, rest).replace(first, from.size(), to);
        const size_t n_rest = model.tokenize(text.substr(rest)).size();
        tasks.push_back({model.tokenize(prompt), static_cast<int32_t>(n_rest), true});
        for (const std::string &word : {from, " " + from})
            tasks.back().bias.ban(model.tokenize(word).front());
    }
    return tasks;
}

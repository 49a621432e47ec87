// The prompts of tasks.json: fresh prose, and passages to copy with one word changed.
#pragma once

#include "model.hpp"

#include <nlohmann/json.hpp>

#include <fstream>

struct Task {
    std::vector<llama_token> prompt;
    int32_t max_tokens;
    bool is_greedy;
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

// So small a model follows a pattern better than an instruction, so the prompt starts the copy, up
// to the first change. The reply is as long as the rest of the passage.
inline std::vector<Task> copy_tasks(const Model &model) {
    const nlohmann::json all = read_tasks();
    std::vector<Task> tasks;
    for (const nlohmann::json &task : all.at("copy")) {
        const std::string text = task.at("text"), from = task.at("old"), to = task.at("new");
        const size_t first = text.find(from);
        const std::string prompt = "Original:\n" + text + "\n\nThe same, with \"" + from +
                                   "\" changed to \"" + to + "\":\n" + text.substr(0, first) + to;
        const size_t n_rest = model.tokenize(text.substr(first + from.size())).size();
        tasks.push_back({model.tokenize(prompt), static_cast<int32_t>(n_rest), true});
    }
    return tasks;
}

#include "llama_chat.hpp"

#include <chat.h>
#include <log.h>

#include <algorithm>
#include <cstdio>
#include <ctime>

namespace {

bool is_built_in(const std::string &name) {
    std::vector<const char *> names(llama_chat_builtin_templates(nullptr, 0));
    llama_chat_builtin_templates(names.data(), names.size());
    return std::count(names.begin(), names.end(), name);
}

std::string source_of(const llama_model *model, const std::string &choice) {
    const char *own = llama_model_chat_template(model, nullptr);
    return !choice.empty() ? choice : own && *own ? own : "chatml";
}

SpecialToken token_of(const llama_vocab *vocab, llama_token id) {
    const int attributes = llama_vocab_get_attr(vocab, id);
    return {id, llama_vocab_get_text(vocab, id), (attributes & LLAMA_TOKEN_ATTR_LSTRIP) != 0,
            (attributes & LLAMA_TOKEN_ATTR_RSTRIP) != 0,
            (attributes & LLAMA_TOKEN_ATTR_UNKNOWN) != 0};
}

Chat plain_chat(size_t n_messages) {
    Chat chat;
    for (size_t i = 0; i < n_messages; i++)
        chat.messages.push_back({i % 2 ? "assistant" : "user", "", "", "a", {}});
    return chat;
}

class LlamaChat : public ChatTemplate {
public:
    // With `is_lenient`, a template that cannot be parsed fails each chat, and not the server.
    LlamaChat(const llama_model *model, const std::string &choice, bool is_lenient) {
        source = source_of(model, choice);
        is_jinja_ = !is_built_in(source);
        const llama_vocab *vocab = llama_model_get_vocab(model);
        const auto text = [&](llama_token id) {
            return id == LLAMA_TOKEN_NULL ? "" : llama_vocab_get_text(vocab, id);
        };
        const llama_token bos_id = llama_vocab_bos(vocab), eos_id = llama_vocab_eos(vocab);
        if (llama_vocab_get_add_bos(vocab) && bos_id != LLAMA_TOKEN_NULL)
            bos = token_of(vocab, bos_id);
        if (llama_vocab_get_add_eos(vocab) && eos_id != LLAMA_TOKEN_NULL)
            eos = token_of(vocab, eos_id);
        try {
            // Given the model, it would take out a BOS that the template wrote.
            templates_ = common_chat_templates_init(nullptr, source, text(bos_id), text(eos_id));
            probe(model);
        } catch (const std::exception &error) {
            const std::string problem = "the chat template does not work: ";
            if (!is_lenient)
                throw std::runtime_error(problem + error.what());
            std::fprintf(stderr, "%s%s\n", problem.c_str(), error.what());
            templates_.reset();
        }
    }

    std::string render(const Chat &chat) const override { return apply(chat).prompt; }

private:
    void probe(const llama_model *model) {
        if (is_jinja_) {
            has_reasoning = common_chat_templates_support_enable_thinking(templates_.get());
            has_reasoning_effort =
                common_chat_templates_get_caps(templates_.get())["supports_reasoning_effort"];
        }
        const common_chat_params result = apply(plain_chat(1));
        stops = result.additional_stops;
        sort_tokens(model, result);
        const double seconds = cpu_seconds_for(plain_chat(129));
        is_quadratic = seconds > 0.03 && seconds > 3 * cpu_seconds_for(plain_chat(65));
    }

    // What it writes around messages of each role.
    std::string frame() const {
        Chat chat = plain_chat(3);
        chat.next = Chat::Next::nothing;
        const std::string text = render(chat);
        chat.messages.insert(chat.messages.begin(), {"system", "", "", "a", {}});
        try {
            return text + render(chat);
        } catch (const std::exception &) {
            return text;
        }
    }

    // Some models' turns begin or end with user-defined tokens, as gpt-oss's do in llama.cpp. Such
    // a token frames a message, or is in the template and spelled like a control token.
    void sort_tokens(const llama_model *model, const common_chat_params &result) {
        const std::string around = frame();
        const auto &ends = result.thinking_end_tags;
        auto guarded =
            special_tokens_of(model, LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN);
        std::vector<SpecialToken> named;
        for (const SpecialToken &token : special_tokens_of(model, LLAMA_TOKEN_ATTR_USER_DEFINED)) {
            const std::string &text = token.text;
            if (text.size() < 3 || (text[0] != '<' && text[0] != '['))
                continue;
            const bool is_named = source.find(text) != source.npos;
            const bool is_for_thinking = text == result.thinking_start_tag ||
                                         std::count(ends.begin(), ends.end(), text) ||
                                         string_ends_with(text, "think>");
            const bool has_bars =
                (string_starts_with(text, "<|") && string_ends_with(text, "|>")) ||
                string_starts_with(text, "<｜");
            if (!is_for_thinking && (around.find(text) != around.npos || (has_bars && is_named)))
                guarded.push_back(token);
            else if (is_named)
                named.push_back(token);
        }
        controls = SpecialTokens(std::move(guarded));
        tags = SpecialTokens(std::move(named));
    }

    double cpu_seconds_for(const Chat &chat) const {
        const std::clock_t start = std::clock();
        render(chat);
        return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    }

    common_chat_params apply(const Chat &chat) const {
        if (!templates_)
            throw std::runtime_error(
                "llama.cpp cannot run it; start the server with --chat-template");
        common_chat_templates_inputs inputs;
        for (const Message &given : chat.messages) {
            common_chat_msg &message = inputs.messages.emplace_back();
            message.role = given.role == "developer" && !is_jinja_ ? "system" : given.role;
            message.tool_name = given.name;
            message.reasoning_content = given.reasoning;
            message.content = given.text;
            for (const std::string &part : given.parts)
                message.content_parts.push_back({"text", part});
        }
        inputs.use_jinja = is_jinja_;
        inputs.add_generation_prompt = chat.next != Chat::Next::nothing;
        if (!is_jinja_)
            return chat.continues() ? continue_built_in(inputs) : run(inputs);
        if (chat.continues())
            inputs.continue_final_message = chat.next == Chat::Next::content
                                                ? COMMON_CHAT_CONTINUATION_CONTENT
                                                : COMMON_CHAT_CONTINUATION_REASONING;
        // These three are llama-server's defaults.
        inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
        inputs.chat_template_kwargs = chat.variables;
        inputs.chat_template_kwargs.emplace("preserve_reasoning", "true");
        const auto thinking = chat.variables.find("enable_thinking");
        inputs.enable_thinking =
            thinking == chat.variables.end() ? has_reasoning : thinking->second == "true";
        return run(inputs);
    }

    // `common` continues a message only in Jinja.
    common_chat_params continue_built_in(common_chat_templates_inputs &inputs) const {
        const std::string start = inputs.messages.back().render_content("\n");
        inputs.messages.pop_back();
        common_chat_params result = run(inputs);
        result.prompt += start;
        return result;
    }

    common_chat_params run(const common_chat_templates_inputs &inputs) const {
        return common_chat_templates_apply(templates_.get(), inputs);
    }

    bool is_jinja_;
    common_chat_templates_ptr templates_;
};

} // namespace

std::unique_ptr<ChatTemplate> load_chat_template(const llama_model *model,
                                                 const std::string &choice) {
    // Its warnings quote clients' text.
    common_log_set_verbosity_thold(LOG_LEVEL_OUTPUT);
    const bool is_jinja = choice.find("{{") != choice.npos || choice.find("{%") != choice.npos;
    if (!choice.empty() && !is_jinja && !is_built_in(choice))
        throw std::runtime_error("llama.cpp has no chat template named " + choice);
    return std::make_unique<LlamaChat>(model, choice, choice.empty());
}

std::vector<SpecialToken> special_tokens_of(const llama_model *model, int attributes) {
    const llama_vocab *vocab = llama_model_get_vocab(model);
    std::vector<SpecialToken> tokens;
    for (llama_token id = 0; id < llama_vocab_n_tokens(vocab); id++) {
        if ((llama_vocab_get_attr(vocab, id) & attributes) && *llama_vocab_get_text(vocab, id))
            tokens.push_back(token_of(vocab, id));
    }
    return tokens;
}

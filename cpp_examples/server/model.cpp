#include "model.hpp"

#include <logitkit_llama.hpp>

#include <future>
#include <pthread.h>

namespace {

llama_model *load(const Flags &flags) {
    llama_log_set(
        [](ggml_log_level level, const char *text, void *) {
            if (level == GGML_LOG_LEVEL_ERROR)
                std::fputs(text, stderr);
        },
        nullptr);
    // Some builds of llama.cpp keep their backends as plug-ins.
    if (ggml_backend_reg_count() == 0)
        ggml_backend_load_all();
    llama_backend_init();
    llama_model_params params = llama_model_default_params();
    params.n_gpu_layers = flags.gpu_layers;
    llama_model_ptr model(llama_model_load_from_file(flags.model.c_str(), params));
    if (!model)
        throw std::runtime_error("cannot load the model " + flags.model);
    if (llama_model_has_encoder(model.get()) || llama_model_is_diffusion(model.get()) ||
        llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE)
        throw std::runtime_error(flags.model + " is not a decoder-only model of text");
    return model.release();
}

std::vector<std::string> find_special_texts(const llama_vocab *vocab) {
    const int special =
        LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN | LLAMA_TOKEN_ATTR_USER_DEFINED;
    std::vector<std::string> texts;
    for (llama_token id = 0; id < llama_vocab_n_tokens(vocab); id++) {
        const char *text = llama_vocab_get_text(vocab, id);
        if ((llama_vocab_get_attr(vocab, id) & special) && *text)
            texts.emplace_back(text);
    }
    std::sort(texts.begin(), texts.end(),
              [](const auto &a, const auto &b) { return a.size() > b.size(); });
    return texts;
}

// Many of llama.cpp's tokenizers use std::regex, which recurses for each character of a word. One
// long word would overflow a thread's stack, so long text gets a thread with a stack to match.
template <class Encode>
Tokens with_stack_for(std::string_view text, Encode encode) {
    if (text.size() <= 2048)
        return encode();
    std::packaged_task<Tokens()> task(encode);
    const auto run = [](void *pending) -> void * {
        (*static_cast<decltype(task) *>(pending))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (text.size() / 1024 + 8) << 20);
    pthread_t thread;
    const int error = pthread_create(&thread, &attributes, run, &task);
    pthread_attr_destroy(&attributes);
    if (error)
        throw std::system_error(error, std::generic_category(), "cannot start the tokenizer");
    pthread_join(thread, nullptr);
    return task.get_future().get();
}

} // namespace

Model::Model(const Flags &flags)
    : model_(load(flags)), vocab_(lgk::vocab_from(llama_tokens())),
      special_texts_(find_special_texts(llama_tokens())) {
    const char *own = llama_model_chat_template(get(), nullptr);
    chat_template_ = !flags.chat_template.empty() ? flags.chat_template : own ? own : "chatml";
    if (!flags.chat_template.empty() && !Model::format_chat({{"user", ""}}, true))
        throw std::runtime_error("llama.cpp has no chat template named " + flags.chat_template);
}

Tokens Model::suppressed() const {
    return lgk::suppressed_tokens(llama_tokens());
}

Tokens Model::encode(const std::string &text, bool add_special, bool parse_special) const {
    return with_stack_for(text, [&] {
        Tokens tokens(text.size() + 4);
        const auto encode_into = [&] {
            return llama_tokenize(llama_tokens(), text.data(), text.size(), tokens.data(),
                                  tokens.size(), add_special, parse_special);
        };
        const int32_t count = encode_into();
        tokens.resize(std::abs(count));
        if (count < 0)
            encode_into();
        return tokens;
    });
}

Tokens Model::encode_word(std::string_view word) const {
    return with_stack_for(word, [&] { return lgk::tokenizer_from(llama_tokens())(word); });
}

std::optional<std::string> Model::format_chat(const std::vector<Message> &messages,
                                              bool start_reply) const {
    std::vector<llama_chat_message> chat;
    for (const Message &message : messages)
        chat.push_back({message.role.c_str(), message.content.c_str()});
    const auto format_into = [&](char *text, size_t capacity) {
        return llama_chat_apply_template(chat_template_.c_str(), chat.data(), chat.size(),
                                         start_reply, text, capacity);
    };
    const int32_t length = format_into(nullptr, 0);
    if (length < 0)
        return std::nullopt;
    std::string text(length, '\0');
    format_into(text.data(), text.size());
    return text;
}

// Writes a made-up llama model: one thin layer under a large vocabulary, all in F32.
#include <ggml-cpp.h>
#include <llama.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr int n_vocab = 151936, width = 32, n_tensors = 12;

// Every short word of small letters, with and without a space, so that many share a prefix.
std::string word(int index) {
    std::string letters;
    for (int rest = index / 2 + 1; rest > 0; rest = (rest - 1) / 26)
        letters.insert(letters.begin(), 'a' + (rest - 1) % 26);
    return index % 2 ? "\u2581" + letters : letters;
}

void add_vocabulary(gguf_context *file) {
    std::vector<std::string> tokens{"<unk>", "<s>", "</s>"};
    std::vector<int32_t> types{LLAMA_TOKEN_TYPE_UNKNOWN, LLAMA_TOKEN_TYPE_CONTROL,
                               LLAMA_TOKEN_TYPE_CONTROL};
    for (int byte = 0; byte < 256; byte++) {
        char name[8];
        std::snprintf(name, sizeof name, "<0x%02X>", byte);
        tokens.push_back(name);
    }
    types.resize(tokens.size(), LLAMA_TOKEN_TYPE_BYTE);
    for (int index = 0; tokens.size() < n_vocab; index++)
        tokens.push_back(word(index));
    types.resize(n_vocab, LLAMA_TOKEN_TYPE_NORMAL);

    std::vector<const char *> texts;
    for (const std::string &token : tokens)
        texts.push_back(token.c_str());
    gguf_set_val_str(file, "tokenizer.ggml.model", "llama");
    gguf_set_arr_str(file, "tokenizer.ggml.tokens", texts.data(), n_vocab);
    gguf_set_arr_data(file, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, types.data(), n_vocab);
}

void add_settings(gguf_context *file) {
    gguf_set_val_str(file, "general.architecture", "llama");
    gguf_set_val_u32(file, "llama.context_length", 4096);
    gguf_set_val_u32(file, "llama.embedding_length", width);
    gguf_set_val_u32(file, "llama.feed_forward_length", width);
    gguf_set_val_u32(file, "llama.block_count", 1);
    gguf_set_val_u32(file, "llama.attention.head_count", 1);
    gguf_set_val_f32(file, "llama.attention.layer_norm_rms_epsilon", 1e-5f);
}

void add_weights(gguf_context *file, ggml_context *memory) {
    std::mt19937 random(1);
    std::normal_distribution<float> bell;
    const auto add = [&](const std::string &name, int n_rows, auto value_in_row) {
        ggml_tensor *tensor = ggml_new_tensor_2d(memory, GGML_TYPE_F32, width, n_rows);
        for (int i = 0; i < n_rows * width; i++)
            static_cast<float *>(tensor->data)[i] = value_in_row(i / width);
        gguf_add_tensor(file, ggml_set_name(tensor, (name + ".weight").c_str()));
    };
    // A row of these, times a normalised state, has a standard deviation of 1.
    const auto unit = [&](int) { return bell(random) / std::sqrt(float{width}); };

    add("token_embd", n_vocab, [&](int) { return bell(random); });
    for (const char *name : {"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"})
        add(name, 1, [](int) { return 1.0f; });
    for (const std::string name :
         {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"})
        add("blk.0." + name, width, unit);
    // Most logits form a bell. One token in 1,000 varies three times as much, and in each row a
    // few of those stand above the bell and hold most of the probability.
    add("output", n_vocab,
        [&](int token) { return unit(token) * (token % 1000 == 999 ? 7.5f : 2.5f); });
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fputs("usage: make_model FILE\n", stderr);
        return 2;
    }
    const size_t size = sizeof(float) * width * (2 * n_vocab + n_tensors * width);
    const ggml_context_ptr memory(
        ggml_init({size + n_tensors * ggml_tensor_overhead(), nullptr, false}));
    const gguf_context_ptr file(gguf_init_empty());
    add_settings(file.get());
    add_vocabulary(file.get());
    add_weights(file.get(), memory.get());
    return gguf_write_to_file(file.get(), argv[1], false) ? 0 : 1;
}

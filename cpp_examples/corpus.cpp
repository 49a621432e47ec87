// Makes a saved draft memory from text files, with a model's tokenizer.
#include "support/text_file.hpp"

#include <llama-cpp.h>
#include <logitkit_files.hpp>
#include <logitkit_llama.hpp>

#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;

constexpr const char *usage = R"(usage: corpus [--from OLD] [--max-bytes N] MODEL.gguf OUT PATH...

  OUT            a new file, or a saved memory to add to
  PATH           a text file, or a folder of them, whose hidden files are left out
  --from OLD     a saved memory that a new OUT starts from
  --max-bytes N  the most that OUT may take; the rarest contexts are left out. By default it is
                 24000000, or the size of what it starts from if that is more
)";

// Text is counted in parts of this many tokens, which bounds the memory.
constexpr size_t n_at_once = 1 << 23, memory_bytes = 128 * n_at_once;
// Between parts there is room to spare, since a context that is rare so far may come again.
constexpr size_t roomy_bytes = 256 << 20, usual_bytes = 24'000'000, least_bytes = 4096;

struct Options {
    std::string model, output, from;
    size_t max_bytes = 0;
    std::vector<std::string> paths;
};

size_t read_size(const std::string &text) {
    size_t size = 0;
    const char *end = text.data() + text.size();
    if (std::from_chars(text.data(), end, size).ptr != end || size < least_bytes ||
        size > LGK_MAX_SAVED_BYTES)
        throw std::runtime_error("--max-bytes is '" + text + "', not a number from " +
                                 std::to_string(least_bytes) + " to " +
                                 std::to_string(LGK_MAX_SAVED_BYTES));
    return size;
}

[[noreturn]] void exit_with_usage(bool was_asked) {
    std::fputs(usage, was_asked ? stdout : stderr);
    std::exit(was_asked ? 0 : 2);
}

Options read_options(int argc, char **argv) {
    Options options;
    std::vector<std::string> words;
    for (int i = 1; i < argc; i++) {
        const std::string word = argv[i], flag = word.substr(0, word.find('='));
        const auto value = [&] {
            if (flag == word && ++i == argc)
                exit_with_usage(false);
            return flag == word ? argv[i] : word.substr(flag.size() + 1);
        };
        if (flag == "--from")
            options.from = value();
        else if (flag == "--max-bytes")
            options.max_bytes = read_size(value());
        else if (word.empty() || word[0] == '-')
            exit_with_usage(word == "--help" || word == "-h");
        else
            words.push_back(word);
    }
    if (words.size() < 3)
        exit_with_usage(false);
    options.model = words[0], options.output = words[1];
    options.paths.assign(words.begin() + 2, words.end());
    return options;
}

struct Input {
    std::string path;
    // That of a pipe is 0.
    uint64_t n_bytes;
};

std::vector<Input> list_files(const std::vector<std::string> &paths) {
    std::vector<Input> files;
    for (const std::string &path : paths) {
        if (!fs::exists(path))
            throw std::runtime_error(path + ": there is no such file or folder");
        if (!fs::is_directory(path)) {
            files.push_back({path, fs::is_regular_file(path) ? fs::file_size(path) : 0});
            continue;
        }
        for (fs::recursive_directory_iterator entry(path), end; entry != end; ++entry) {
            if (entry->path().filename().string()[0] == '.')
                entry.disable_recursion_pending();
            else if (entry->is_regular_file())
                files.push_back({entry->path().string(), entry->file_size()});
        }
    }
    std::sort(files.begin(), files.end(), [](auto &a, auto &b) { return a.path < b.path; });
    return files;
}

// A terminal has one line that is drawn again. A log gets a line for each tenth.
class ProgressBar {
public:
    explicit ProgressBar(uint64_t total) : total_(std::max<uint64_t>(total, 1)) {}
    ~ProgressBar() { clear(); }

    void show(uint64_t n_done) {
        const int percent = 100 * std::min(n_done, total_) / total_;
        const int shown = is_terminal_ ? percent : percent / 10 * 10;
        if (std::exchange(shown_, shown) != shown)
            std::fprintf(stderr, "[%-50s] %3d%%%c", std::string(shown / 2, '#').c_str(), shown,
                         is_terminal_ ? '\r' : '\n');
    }

    void note(const std::string &path, const char *text) {
        clear();
        std::fprintf(stderr, "%s: %s\n", path.c_str(), text);
    }

private:
    void clear() {
        if (is_terminal_ && std::exchange(shown_, -1) >= 0)
            std::fputs("\033[K", stderr);
    }

    const uint64_t total_;
    const bool is_terminal_ = isatty(STDERR_FILENO);
    int shown_ = -1;
};

llama_model_ptr load_tokenizer(const std::string &path) {
    llama_log_set(
        [](ggml_log_level level, const char *text, void *) {
            if (level == GGML_LOG_LEVEL_ERROR)
                std::fputs(text, stderr);
        },
        nullptr);
    llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    llama_model_ptr model(llama_model_load_from_file(path.c_str(), params));
    if (!model || llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE)
        throw std::runtime_error("cannot load a tokenizer from " + path);
    return model;
}

class Counter {
public:
    Counter(const llama_vocab *tokenizer, const lgk::Vocab &vocab, lgk::DraftMemory &memory,
            size_t max_bytes)
        : tokenizer_(tokenizer), vocab_(vocab), memory_(memory), max_bytes_(max_bytes) {}

    // Returns the number of tokens.
    uint64_t add(const std::vector<Input> &inputs) {
        uint64_t total = 0, n_done = 0;
        for (const Input &input : inputs)
            total += input.n_bytes;
        ProgressBar bar(total);
        for (const Input &input : inputs) {
            try {
                add_file(input, bar, n_done);
            } catch (const std::exception &error) {
                throw std::runtime_error(input.path + ": " + error.what());
            }
            bar.show(n_done += input.n_bytes);
        }
        return n_tokens_;
    }

private:
    void add_file(const Input &input, ProgressBar &bar, uint64_t n_done) {
        // It reads the name of a control token as text.
        const auto tokenize = lgk::tokenizer_from(tokenizer_);
        TextFile file(input.path);
        std::vector<llama_token> tokens;
        for (std::string piece; !(piece = file.next_piece()).empty();) {
            const std::vector<llama_token> more = tokenize(piece);
            tokens.insert(tokens.end(), more.begin(), more.end());
            if (tokens.size() >= n_at_once / 8)
                add_tokens(std::exchange(tokens, {}));
            bar.show(n_done + std::min(file.n_bytes_read(), input.n_bytes));
        }
        add_tokens(tokens);
        if (file.is_binary())
            bar.note(input.path, "left out from its first NUL on, as not text");
        else if (file.has_guessed())
            bar.note(input.path, "bytes that are not UTF-8 were read as Windows-1252");
    }

    void add_tokens(const std::vector<llama_token> &tokens) {
        if (memory_.stats().n_tokens >= n_at_once) {
            const size_t room = std::max(max_bytes_, roomy_bytes);
            const auto so_far = std::make_shared<std::string>(memory_.save(vocab_, room));
            memory_ = lgk::DraftMemory(*so_far, so_far, vocab_, memory_bytes);
        }
        memory_.add(tokens);
        n_tokens_ += tokens.size();
    }

    const llama_vocab *tokenizer_;
    const lgk::Vocab &vocab_;
    lgk::DraftMemory &memory_;
    const size_t max_bytes_;
    uint64_t n_tokens_ = 0;
};

} // namespace

int main(int argc, char **argv) try {
    const Options options = read_options(argc, argv);
    const std::vector<Input> inputs = list_files(options.paths);
    const llama_model_ptr model = load_tokenizer(options.model);
    const llama_vocab *tokenizer = llama_model_get_vocab(model.get());
    const lgk::Vocab vocab = lgk::vocab_from(tokenizer);

    lgk::DraftMemoryFile output(options.output, options.from, vocab, memory_bytes);
    if (!options.from.empty() && output.source() != options.from && !output.is(options.from))
        throw std::runtime_error(options.output + " exists, and --from needs a new file");
    const size_t n_started = output.source().empty() ? 0 : fs::file_size(output.source());
    const size_t max_bytes =
        options.max_bytes ? options.max_bytes : std::max(usual_bytes, n_started);
    const uint64_t n_before = output.memory().stats().n_saved_tokens;

    const uint64_t n_added = Counter(tokenizer, vocab, output.memory(), max_bytes).add(inputs);
    if (n_added == 0)
        throw std::runtime_error("there is no text in those files");
    output.save(max_bytes);
    std::printf("%s: %" PRIu64 " new tokens, %" PRIu64 " in all, in %ju bytes\n",
                options.output.c_str(), n_added, n_before + n_added, fs::file_size(options.output));
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

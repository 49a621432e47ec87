#include "flags.hpp"

#include "request/json.hpp"

#include <CLI/CLI.hpp>

#include <thread>

namespace {

// CLI11 takes only one letter after a single dash.
std::string spelled_out(const std::string &word) {
    static const std::map<std::string, std::string> longer{
        {"-np", "--parallel"},      {"-ngl", "--n-gpu-layers"}, {"-ctk", "--cache-type-k"},
        {"-ctv", "--cache-type-v"}, {"-fa", "--flash-attn"},    {"-m", "--model"},
        {"-a", "--alias"},          {"-c", "--ctx-size"},       {"-t", "--threads"}};
    const auto found = longer.find(word.substr(0, word.find('=')));
    return found == longer.end() ? word : found->second + word.substr(found->first.size());
}

template <class T>
void add_choice(CLI::App &app, const char *name, T &target, std::map<std::string, T> choices,
                const char *help) {
    const auto set = [&target, choices](const std::string &word) { target = choices.at(word); };
    app.add_option_function<std::string>(name, set, help)->check(CLI::IsMember(choices));
}

// A flag that may be repeated, and have commas between its items.
CLI::Option *add_list(CLI::App &app, const char *name, std::vector<std::string> &target,
                      std::string (*read)(const std::string &), const char *help) {
    const auto add = [&target, read](const std::string &list) {
        const size_t n_before = target.size();
        for (std::string &item : CLI::detail::split(list, ',')) {
            if (!CLI::detail::trim(item).empty())
                target.push_back(read(item));
        }
        if (target.size() == n_before)
            throw CLI::ValidationError("it needs a value");
    };
    return app.add_option(name)->description(help)->type_name("LIST")->take_all()->each(add);
}

// cpp-httplib trims a header and decodes its %XX, so such a key might never match.
std::string read_key(const std::string &key) {
    if (std::any_of(key.begin(), key.end(), [](uint8_t c) { return c == '%' || c <= ' '; }))
        throw CLI::ValidationError("a key must have no %, space or control character");
    return key;
}

// An origin is a page's address up to its path.
std::string read_origin(const std::string &url) {
    const size_t scheme = url.find("://");
    if (scheme == url.npos && url != "*" && url != "null")
        throw CLI::ValidationError(url + " is not null, * or a site such as https://example.com");
    return lower_case(url.substr(0, scheme == url.npos ? url.npos : url.find('/', scheme + 3)));
}

std::string read_host(const std::string &host) {
    if (host.find('/') != host.npos)
        throw CLI::ValidationError(host + " is not a name such as example.com");
    return without_port(lower_case(host));
}

void declare(CLI::App &app, Flags &flags) {
    const auto text = [&](const char *name, std::string &target, const char *help) {
        return app.add_option(name, target, help)->check([](const std::string &value) {
            return std::string(value.empty() ? "it needs a value" : "");
        });
    };
    const auto number = [&](const char *name, int &target, int min, int max, const char *help) {
        return app.add_option(name, target, help)->check(CLI::Range(min, max));
    };
    text("-m,--model", flags.model, "A GGUF file")->required();
    text("-a,--alias", flags.alias, "Its name in replies. Default: the file's");
    text("--chat-template", flags.chat_template, "A built-in template's name, or Jinja");
    text("--host", flags.host, "Where to listen");
    number("--port", flags.port, 0, 65535, "0 picks a free one");
    add_list(app, "--api-key", flags.api_keys, read_key, "Require one. Each has its own caches")
        ->envname("LLAMA_API_KEY");
    CLI::Option *single_user =
        app.add_flag("--single-user", flags.single_user, "Let all requests share the caches");
    add_list(app, "--allow-origin", flags.allow_origins, read_origin,
             "Sites whose pages may call the server. null is a file, and * is any");
    add_list(app, "--allow-host", flags.allow_hosts, read_host,
             "More names that a server on loopback goes by, as behind a proxy");
    number("--parallel", flags.parallel, 1, 128, "Slots. Also -np");
    number("--max-queue", flags.max_queue, 0, 4096, "Requests that may wait for a slot");
    app.add_option_function<int>(
           "-c,--ctx-size", [&](int size) { flags.context_size = size; },
           "Tokens in each slot. 0 is the model's own. Default: that, up to 4096")
        ->check(CLI::Range(0, 1 << 23));
    number("-t,--threads", flags.threads, 1, GGML_MAX_N_THREADS, "ggml's threads");
    number("--n-gpu-layers", flags.gpu_layers, -1, INT32_MAX, "-1 or all is all. Also -ngl")
        ->transform([](std::string value) { return value == "all" ? "-1" : value; });
    add_choice(app, "--logits", flags.summaries,
               {{"auto", std::nullopt}, {"summaries", true}, {"rows", false}},
               "Reduce rows on their device, or read them whole. Default: the faster");
    add_choice(app, "--draft", flags.draft,
               {{"adaptive", LGK_DRAFT_ADAPTIVE},
                {"lookup", LGK_DRAFT_LOOKUP},
                {"prompt-lookup", LGK_DRAFT_PROMPT_LOOKUP},
                {"weighted", LGK_DRAFT_WEIGHTED},
                {"fuzzy", LGK_DRAFT_FUZZY},
                {"hybrid", LGK_DRAFT_HYBRID},
                {"off", LGK_DRAFT_OFF}},
               "The strategy. Default: adaptive");
    text("--draft-memory", flags.draft_memory, "A saved draft memory, for every request to read");
    text("--save-draft-memory", flags.save_draft_memory,
         "A file that keeps what the single user's replies taught, from run to run")
        ->needs(single_user);
    // Each adds nodes to a graph for which llama.cpp has fixed room.
    number("--max-rollback", flags.max_rollback, 0, 15,
           "A hybrid model's longest draft. Each token takes a copy of each slot's state");
    std::map<std::string, std::optional<ggml_type>> types;
    for (auto type : {GGML_TYPE_F16, GGML_TYPE_F32, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0})
        types[ggml_type_name(type)] = type;
    add_choice(app, "--cache-type-k", flags.cache_type_k, types,
               "Default: f32 for F32 weights, or else f16. Also -ctk");
    add_choice(app, "--cache-type-v", flags.cache_type_v, types, "The same. Also -ctv");
    add_choice(app, "--flash-attn", flags.flash_attention,
               {{"auto", LLAMA_FLASH_ATTN_TYPE_AUTO},
                {"on", LLAMA_FLASH_ATTN_TYPE_ENABLED},
                {"off", LLAMA_FLASH_ATTN_TYPE_DISABLED}},
               "Default: auto, which is off with an f32 cache. Also -fa");
}

} // namespace

std::string without_port(const std::string &host) {
    const size_t end = host.find_last_of(":]");
    return end != host.npos && host[end] == ':' ? host.substr(0, end) : host;
}

Flags parse_flags(int argc, char **argv) {
    Flags flags;
    flags.threads = std::clamp<int>(std::thread::hardware_concurrency(), 1, 8);
    CLI::App app("Serves a GGUF model with OpenAI's and llama.cpp's APIs.", "server");
    app.option_defaults()->take_last()->always_capture_default();
    declare(app, flags);
    std::vector<std::string> last_first;
    for (int i = argc - 1; i > 0; i--)
        last_first.push_back(spelled_out(argv[i]));
    try {
        app.parse(last_first);
    } catch (const CLI::ParseError &error) {
        std::exit(app.exit(error) == 0 ? 0 : 2);
    }
    if (flags.alias.empty())
        flags.alias = flags.model.substr(flags.model.rfind('/') + 1);
    return flags;
}

#include "flags.hpp"

#include "request/json.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <thread>

const char *const usage = R"(usage: server --model FILE [FLAG...]

  -m,   --model FILE          a GGUF file
  -a,   --alias NAME          its name in replies (default: the file's)
        --chat-template NAME  one of llama.cpp's built-in templates, or Jinja (default: the
                              model's own)
        --host HOST           default 127.0.0.1
        --port N              default 8080; 0 picks a free one
        --api-key KEY,...     require one as a bearer token; each has its own caches (default:
                              $LLAMA_API_KEY, or none)
        --single-user         let all requests share the caches
        --allow-origin URL,...
                              let those sites' pages call the server; null is a file, * is any
        --allow-host NAME,... more names that a server on loopback goes by, as behind a proxy
  -np,  --parallel N          slots (default 4)
        --max-queue N         requests that may wait for a slot (default 64)
  -c,   --ctx-size N          tokens in each slot; 0 is the model's own (default: that, up to 4096)
  -t,   --threads N           default: the CPU's, up to 8
  -ngl, --n-gpu-layers N      default: all
        --logits MODE         summaries: reduce rows on their device; rows: read them whole;
                              auto (default): whichever is faster when the server starts
        --draft STRATEGY      adaptive (default), lookup, prompt-lookup, weighted, fuzzy, hybrid
                              or off
  -ctk, --cache-type-k TYPE   f16, f32, bf16, q8_0 or q4_0 (default: f32 for F32 weights, else f16)
  -ctv, --cache-type-v TYPE   the same
  -fa,  --flash-attn MODE     on, off or auto (default), which is off with an f32 cache
)";

namespace {

struct Flag {
    std::string name;
    std::optional<std::string> value;

    bool is(const char *full, const char *brief = nullptr) const {
        return name == full || (brief && name == brief);
    }

    const std::string &text() const {
        if (!value || value->empty())
            throw std::invalid_argument(name + " needs a value");
        return *value;
    }

    // What is between commas, without the spaces around it.
    std::vector<std::string> items() const {
        std::vector<std::string> all;
        std::istringstream list(text());
        for (std::string item; std::getline(list >> std::ws, item, ',');) {
            item.erase(item.find_last_not_of(" \t\r\n") + 1);
            if (!item.empty())
                all.push_back(item);
        }
        if (all.empty())
            throw std::invalid_argument(name + " needs a value");
        return all;
    }

    int integer(int min, int max) const {
        int number = 0;
        const char *end = text().data() + text().size();
        const auto result = std::from_chars(text().data(), end, number);
        if (result.ec != std::errc() || result.ptr != end || number < min || number > max)
            fail("an integer from " + std::to_string(min) + " to " + std::to_string(max));
        return number;
    }

    template <class T>
    T one_of(const std::vector<std::pair<std::string, T>> &choices) const {
        std::string names;
        for (const auto &[choice, meaning] : choices) {
            if (choice == text())
                return meaning;
            names += (names.empty() ? "" : ", ") + choice;
        }
        fail("one of " + names);
    }

    [[noreturn]] void fail(const std::string &what) const {
        throw std::invalid_argument(name + " is '" + text() + "'; it must be " + what);
    }
};

ggml_type cache_type(const Flag &flag) {
    return flag.one_of<ggml_type>({{"f16", GGML_TYPE_F16},
                                   {"f32", GGML_TYPE_F32},
                                   {"bf16", GGML_TYPE_BF16},
                                   {"q8_0", GGML_TYPE_Q8_0},
                                   {"q4_0", GGML_TYPE_Q4_0}});
}

void add_keys(const Flag &flag, Flags &flags) {
    // cpp-httplib trims a header and decodes its %XX, so such a key might never match.
    const auto is_unsafe = [](unsigned char byte) { return byte == '%' || byte <= ' '; };
    for (const std::string &key : flag.items()) {
        if (std::any_of(key.begin(), key.end(), is_unsafe))
            throw std::invalid_argument("an API key must have no %, space or control character");
        flags.api_keys.push_back(key);
    }
}

// An origin is a page's address up to its path.
void add_origins(const Flag &flag, Flags &flags) {
    for (const std::string &url : flag.items()) {
        const size_t scheme = url.find("://");
        if (scheme == url.npos && url != "*" && url != "null")
            flag.fail("an address such as https://example.com, or null or *");
        const size_t end = scheme == url.npos ? url.npos : url.find('/', scheme + 3);
        flags.allow_origins.push_back(lower_case(url.substr(0, end)));
    }
}

void add_hosts(const Flag &flag, Flags &flags) {
    for (const std::string &host : flag.items()) {
        if (host.find('/') != host.npos)
            flag.fail("a name such as example.com");
        flags.allow_hosts.push_back(without_port(lower_case(host)));
    }
}

void apply(const Flag &flag, Flags &flags) {
    if (flag.is("--model", "-m"))
        flags.model = flag.text();
    else if (flag.is("--alias", "-a"))
        flags.alias = flag.text();
    else if (flag.is("--chat-template"))
        flags.chat_template = flag.text();
    else if (flag.is("--host"))
        flags.host = flag.text();
    else if (flag.is("--port"))
        flags.port = flag.integer(0, 65535);
    else if (flag.is("--api-key"))
        add_keys(flag, flags);
    else if (flag.is("--allow-origin"))
        add_origins(flag, flags);
    else if (flag.is("--allow-host"))
        add_hosts(flag, flags);
    else if (flag.is("--parallel", "-np"))
        flags.parallel = flag.integer(1, 128);
    else if (flag.is("--max-queue"))
        flags.max_queue = flag.integer(0, 4096);
    else if (flag.is("--ctx-size", "-c"))
        flags.context_size = flag.integer(0, 1 << 23);
    else if (flag.is("--threads", "-t"))
        flags.threads = flag.integer(1, GGML_MAX_N_THREADS);
    else if (flag.is("--n-gpu-layers", "-ngl"))
        flags.gpu_layers = flag.text() == "all" ? -1 : flag.integer(-1, INT32_MAX);
    else if (flag.is("--logits"))
        flags.summaries = flag.one_of<std::optional<bool>>(
            {{"auto", std::nullopt}, {"summaries", true}, {"rows", false}});
    else if (flag.is("--draft"))
        flags.draft = flag.one_of<lgk_draft_strategy>({{"adaptive", LGK_DRAFT_ADAPTIVE},
                                                       {"lookup", LGK_DRAFT_LOOKUP},
                                                       {"prompt-lookup", LGK_DRAFT_PROMPT_LOOKUP},
                                                       {"weighted", LGK_DRAFT_WEIGHTED},
                                                       {"fuzzy", LGK_DRAFT_FUZZY},
                                                       {"hybrid", LGK_DRAFT_HYBRID},
                                                       {"off", LGK_DRAFT_OFF}});
    else if (flag.is("--cache-type-k", "-ctk"))
        flags.cache_type_k = cache_type(flag);
    else if (flag.is("--cache-type-v", "-ctv"))
        flags.cache_type_v = cache_type(flag);
    else if (flag.is("--flash-attn", "-fa"))
        flags.flash_attention =
            flag.one_of<llama_flash_attn_type>({{"auto", LLAMA_FLASH_ATTN_TYPE_AUTO},
                                                {"on", LLAMA_FLASH_ATTN_TYPE_ENABLED},
                                                {"off", LLAMA_FLASH_ATTN_TYPE_DISABLED}});
    else
        throw std::invalid_argument("there is no flag " + flag.name);
}

} // namespace

std::string without_port(const std::string &host) {
    const size_t end = host.find_last_of(":]");
    return end != host.npos && host[end] == ':' ? host.substr(0, end) : host;
}

Flags parse_flags(int argc, char **argv) {
    Flags flags;
    flags.threads = std::clamp<int>(std::thread::hardware_concurrency(), 1, 8);
    for (int i = 1; i < argc; i++) {
        const std::string word = argv[i];
        const size_t equals = word.find('=');
        Flag flag{word.substr(0, equals), {}};
        if ((flags.help = flag.is("--help", "-h")))
            return flags;
        if (word == "--single-user") {
            flags.single_user = true;
            continue;
        }
        if (equals != word.npos)
            flag.value = word.substr(equals + 1);
        else if (i + 1 < argc)
            flag.value = argv[++i];
        apply(flag, flags);
    }
    if (flags.model.empty())
        throw std::invalid_argument("--model is missing");
    if (const char *keys = std::getenv("LLAMA_API_KEY"); keys && *keys && flags.api_keys.empty())
        add_keys({"LLAMA_API_KEY", keys}, flags);
    if (flags.alias.empty())
        flags.alias = flags.model.substr(flags.model.rfind('/') + 1);
    return flags;
}

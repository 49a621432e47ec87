#include "memory.hpp"

#include "report.hpp"

#include <cstdlib>
#include <mutex>

namespace lgk_host {

namespace {

constexpr const char *load_name = "LOGITKIT_DRAFT_MEMORY",
                     *save_name = "LOGITKIT_DRAFT_MEMORY_SAVE",
                     *size_name = "LOGITKIT_DRAFT_MEMORY_MIB";

std::mutex mutex;
// It is never destroyed, since a host may free its slots while it exits.
const lgk::Vocab *vocab = nullptr;

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

bool lacks_vocab() {
    return !vocab && !(variable(load_name) + variable(save_name)).empty();
}

// The speed of a reply can reveal what is in the memory, so it is 0 unless it is asked for.
size_t shared_bytes() {
    const std::string given = variable(size_name);
    char *end = nullptr;
    const long n_mib = std::strtol(given.c_str(), &end, 10);
    if (!*end && n_mib >= 0 && n_mib <= 2048)
        return static_cast<size_t>(n_mib) << 20;
    warn(size_name + (" is '" + given) + "', not a number from 0 to 2048; requests share nothing");
    return 0;
}

// No request fails for want of a memory.
template <class Work>
void or_warn(const char *outcome, Work work) {
    try {
        work();
    } catch (const std::exception &error) {
        warn(outcome + std::string(": ") + error.what());
    }
}

} // namespace

void note_vocab(const std::function<lgk::Vocab()> &make) noexcept {
    const std::lock_guard<std::mutex> lock(mutex);
    if (mode() != Mode::Off && lacks_vocab())
        or_warn("no draft memory is loaded or saved", [&] { vocab = new lgk::Vocab(make()); });
}

std::shared_ptr<Memory> Memory::get() {
    static std::weak_ptr<Memory> current;
    const std::lock_guard<std::mutex> lock(mutex);
    std::shared_ptr<Memory> memory = current.lock();
    if (!memory && !lacks_vocab())
        current = memory = std::make_shared<Memory>();
    return memory;
}

Memory::Memory() {
    const std::string load = variable(load_name), save = variable(save_name);
    const size_t max_bytes = shared_bytes();
    if (!save.empty()) {
        or_warn("the draft memory will not be saved", [&] {
            if (max_bytes == 0)
                throw std::runtime_error(save_name + (" needs " + std::string(size_name)) +
                                         ", with which all clients share their replies");
            file_.emplace(save, load, *vocab, max_bytes);
            warn("the draft memory starts " +
                 (file_->source().empty() ? "empty" : "from " + file_->source()) +
                 ", and is saved to " + save + " at exit");
        });
    }
    if (file_)
        return;
    if (!load.empty()) {
        or_warn("the draft memory is not loaded", [&] {
            loaded_ = lgk::open_draft_memory(load, *vocab, LGK_MIN_MEMORY_BYTES);
            warn("the draft memory starts from " + load);
        });
    }
    if (max_bytes > 0) {
        or_warn("requests share nothing", [&] {
            shared_ = loaded_ ? loaded_->fork(max_bytes) : lgk::DraftMemory(max_bytes);
        });
    }
}

Memory::~Memory() {
    if (file_)
        or_warn("the draft memory was not saved", [&] { file_->save(); });
}

std::optional<lgk::DraftMemory> Memory::fork() const {
    if (!loaded_ || shared_)
        return std::nullopt;
    return loaded_->fork(LGK_MIN_MEMORY_BYTES);
}

} // namespace lgk_host

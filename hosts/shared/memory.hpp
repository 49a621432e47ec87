// The draft memory that the environment asks for. By default there is none.
#pragma once

#include <logitkit_files.hpp>

#include <functional>

namespace lgk_host {

// Tells how to make the model's vocabulary, which is done only if a file needs it. The first model
// is the one that is served: a draft model comes after it.
void note_vocab(const std::function<lgk::Vocab()> &make) noexcept;

// All of a host's slots have the same one, and it is saved when the last of them goes.
class Memory {
public:
    // It is null while a file is waiting for `note_vocab`.
    static std::shared_ptr<Memory> get();

    Memory();
    ~Memory();

    // The one that all requests read and add to, if they are to share.
    lgk::DraftMemory *shared() { return file_ ? &file_->memory() : shared_ ? &*shared_ : nullptr; }
    // Otherwise, one that has only the loaded file, for one request at a time.
    std::optional<lgk::DraftMemory> fork() const;

private:
    std::optional<lgk::DraftMemory> loaded_, shared_;
    std::optional<lgk::DraftMemoryFile> file_;
};

} // namespace lgk_host

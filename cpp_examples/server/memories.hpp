// The scopes, and the files that their draft memories start from and are saved to.
#pragma once

#include "flags.hpp"
#include "request/scopes.hpp"

#include <logitkit_files.hpp>

class Memories {
public:
    // Only adaptive drafts use a memory.
    Memories(const Flags &flags, const lgk::Vocab &vocab, bool are_used);

    Scopes &scopes() { return scopes_; }
    // If that was asked for. It can take seconds.
    void save();

private:
    std::shared_ptr<lgk::DraftMemoryFile> file_;
    Scopes scopes_;
};

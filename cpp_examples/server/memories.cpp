#include "memories.hpp"

#include "request/limits.hpp"

#include <cstdio>

namespace {

std::shared_ptr<lgk::DraftMemoryFile> open_file(const Flags &flags, const lgk::Vocab &vocab,
                                                bool are_used) {
    if (!are_used && !(flags.draft_memory + flags.save_draft_memory).empty())
        throw std::runtime_error("--draft-memory and --save-draft-memory need --draft adaptive, "
                                 "and a model that can be rolled back");
    if (flags.save_draft_memory.empty())
        return nullptr;
    return std::make_shared<lgk::DraftMemoryFile>(flags.save_draft_memory, flags.draft_memory,
                                                  vocab, limits::draft_bytes_in_a_scope);
}

// The file that is saved to has one scope's text, so no other starts from it.
lgk::DraftMemory for_every_scope(const std::string &path, const lgk::Vocab &vocab,
                                 const lgk::DraftMemoryFile *saved) {
    if (path.empty() || (saved && saved->is(path)))
        return lgk::DraftMemory(LGK_MIN_MEMORY_BYTES);
    return lgk::open_draft_memory(path, vocab, LGK_MIN_MEMORY_BYTES);
}

} // namespace

Memories::Memories(const Flags &flags, const lgk::Vocab &vocab, bool are_used)
    : file_(open_file(flags, vocab, are_used)),
      scopes_(are_used ? std::optional(for_every_scope(flags.draft_memory, vocab, file_.get()))
                       : std::nullopt) {
    if (!file_)
        return;
    scopes_.keep(Scopes::name(the_single_user), {file_, &file_->memory()});
    const std::string source = file_->source().empty() ? "empty" : "from " + file_->source();
    std::fprintf(stderr, "the single user's draft memory starts %s, and is saved to %s at exit\n",
                 source.c_str(), flags.save_draft_memory.c_str());
}

void Memories::save() {
    if (file_)
        file_->save();
}

#include "scopes.hpp"

#include "limits.hpp"

std::shared_ptr<Scope> Scopes::find(const std::string &name) {
    // Comparing names alone would tell by its time how much of a guess is right.
    const size_t hash = std::hash<std::string>()(name);
    const auto is_it = [&](const Entry &entry) { return entry.hash == hash && entry.name == name; };
    const std::lock_guard lock(mutex_);
    if (const auto it = std::find_if(entries_.begin(), entries_.end(), is_it);
        it != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, it);
    } else {
        const auto scope = std::make_shared<Scope>();
        if (have_memories_)
            scope->memory.emplace(limits::draft_bytes_in_a_scope);
        entries_.push_front({hash, name, scope});
    }
    size_t n_kept = 0, n_bytes = 0;
    for (const Entry &entry : entries_) {
        n_bytes += entry.scope->memory ? entry.scope->memory->stats().n_bytes : 0;
        n_kept += n_bytes <= limits::draft_bytes;
    }
    entries_.resize(std::clamp<size_t>(n_kept, 1, limits::scopes));
    return entries_.front().scope;
}

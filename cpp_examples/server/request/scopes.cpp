#include "scopes.hpp"

#include "json.hpp"
#include "limits.hpp"

std::string Scopes::name(const std::string &user, const std::string &salt, const std::string &key) {
    return Json::list().push(user).push(salt).push(key).text();
}

void Scopes::keep(const std::string &name, std::shared_ptr<lgk::DraftMemory> memory) {
    kept_ = {std::hash<std::string>()(name), name, std::make_shared<Scope>()};
    kept_.scope->memory = std::move(memory);
}

std::shared_ptr<Scope> Scopes::make_unshared() const {
    const auto scope = std::make_shared<Scope>();
    if (first_ && first_->stats().n_saved_tokens > 0)
        scope->memory = std::make_shared<lgk::DraftMemory>(first_->fork(LGK_MIN_MEMORY_BYTES));
    return scope;
}

std::shared_ptr<Scope> Scopes::find(const std::string &name) {
    // Comparing names alone would tell by its time how much of a guess is right.
    const size_t hash = std::hash<std::string>()(name);
    const auto is_it = [&](const Entry &entry) { return entry.hash == hash && entry.name == name; };
    if (is_it(kept_))
        return kept_.scope;
    const std::lock_guard lock(mutex_);
    if (const auto it = std::find_if(entries_.begin(), entries_.end(), is_it);
        it != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, it);
    } else {
        const auto scope = std::make_shared<Scope>();
        if (first_)
            scope->memory =
                std::make_shared<lgk::DraftMemory>(first_->fork(limits::draft_bytes_in_a_scope));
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

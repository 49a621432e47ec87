// Requests reuse each other's prompts and replies only within a scope.
#pragma once

#include <logitkit.hpp>

#include <list>
#include <mutex>
#include <optional>

// What is cached for a scope is known by its address, and is dropped once it has gone.
struct Scope {
    std::optional<lgk::DraftMemory> memory;
};

// The scopes that outlast a request. Any number of threads may use it.
class Scopes {
public:
    explicit Scopes(bool have_memories) : have_memories_(have_memories) {}

    // Makes it if need be, and forgets the least recently used ones that are past the budget.
    std::shared_ptr<Scope> find(const std::string &name);

private:
    struct Entry {
        size_t hash;
        std::string name;
        std::shared_ptr<Scope> scope;
    };

    const bool have_memories_;
    std::mutex mutex_;
    // The most recently used is first.
    std::list<Entry> entries_;
};

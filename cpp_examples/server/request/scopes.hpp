// Requests reuse each other's prompts and replies only within a scope.
#pragma once

#include <logitkit.hpp>

#include <list>
#include <mutex>
#include <optional>

// What is cached for a scope is known by its address, and is dropped once it has gone.
struct Scope {
    std::shared_ptr<lgk::DraftMemory> memory;
};

// The scopes that outlast a request. Any number of threads may use it.
class Scopes {
public:
    // Each memory is a fork of `first`, which has no text but that of a file, if any.
    explicit Scopes(std::optional<lgk::DraftMemory> first = {}) : first_(std::move(first)) {}

    static std::string name(const std::string &user, const std::string &salt = "",
                            const std::string &key = "");

    // Gives a scope a memory of the caller's, and never forgets it. Call it before any request.
    void keep(const std::string &name, std::shared_ptr<lgk::DraftMemory> memory);
    // For one request.
    std::shared_ptr<Scope> make_unshared() const;
    // Makes it if need be, and forgets the least recently used ones that are past the budget.
    std::shared_ptr<Scope> find(const std::string &name);

private:
    struct Entry {
        size_t hash;
        std::string name;
        std::shared_ptr<Scope> scope;
    };

    const std::optional<lgk::DraftMemory> first_;
    Entry kept_{};
    std::mutex mutex_;
    // The most recently used is first.
    std::list<Entry> entries_;
};

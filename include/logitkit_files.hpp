// A draft memory in files. Header-only, since the library itself opens none.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef LOGITKIT_FILES_HPP
#define LOGITKIT_FILES_HPP

#include "logitkit.hpp"

#include <filesystem>
#include <optional>
#include <system_error>

#ifdef _WIN32
#include <fstream>
#else
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h> // Not on Windows.
#endif

namespace lgk {

namespace detail {

namespace fs = std::filesystem;

inline void require_system(bool has_worked, const char *what) {
    if (!has_worked)
        throw std::system_error(errno, std::generic_category(), what);
}

// Starts the message of any error with the path.
template <class Work>
auto at_path(const std::string &path, Work work) try {
    return work();
} catch (const fs::filesystem_error &error) {
    throw std::runtime_error(path + ": " + error.code().message());
} catch (const std::exception &error) {
    throw std::runtime_error(path + ": " + error.what());
}

#ifdef _WIN32

inline std::shared_ptr<const void> map_file(const fs::path &path, size_t size) {
    const auto bytes = std::make_shared<std::string>(size, '\0');
    require_system(!!std::ifstream(path, std::ios::binary).read(bytes->data(), size),
                   "cannot read it");
    return {bytes, bytes->data()};
}

class SaveTarget {
public:
    explicit SaveTarget(const fs::path &) { replace({}); }
    void replace(std::string_view) { throw std::runtime_error("saving needs a POSIX system"); }
};

#else

struct Descriptor {
    Descriptor(int opened, const char *what) : number(opened) { require_system(opened >= 0, what); }
    Descriptor(const Descriptor &) = delete;
    ~Descriptor() { ::close(number); }
    const int number;
};

inline std::shared_ptr<const void> map_file(const fs::path &path, size_t size) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open it");
    struct stat opened;
    require_system(::fstat(file.number, &opened) == 0, "cannot open it");
    if (static_cast<size_t>(opened.st_size) != size)
        throw std::runtime_error("it changed while it was being opened");
    if (size == 0)
        return nullptr;
    void *bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
    require_system(bytes != MAP_FAILED, "cannot map it");
    return {bytes, [size](void *mapped) { ::munmap(mapped, size); }};
}

// A file that is replaced whole or not at all, and only if it is still the one that was found.
class SaveTarget {
public:
    // A link to a file that exists keeps pointing at it.
    explicit SaveTarget(const fs::path &path)
        : path_(fs::weakly_canonical(fs::absolute(path))), found_(identity()) {
        require_system(found_.empty() || ::access(path_.c_str(), W_OK) == 0, "cannot write it");
        const Descriptor folder(open_folder(), "cannot write in its folder");
        fs::remove(write_beside({}));
    }

    void replace(std::string_view bytes) {
        const Descriptor folder(open_folder(), "cannot write in its folder");
        const std::string written = write_beside(bytes);
        // It makes the next two one step. Where folders have no locks, that is the only loss.
        ::flock(folder.number, LOCK_EX);
        if (const auto now = identity(); now != found_ && !now.empty())
            throw std::runtime_error("another program has changed it, so this run's memory is in " +
                                     written);
        require_system(::rename(written.c_str(), path_.c_str()) == 0,
                       ("cannot replace it with " + written).c_str());
        found_ = identity();
        require_system(::fsync(folder.number) == 0 || errno == EINVAL, "cannot flush its folder");
    }

private:
    int open_folder() const { return ::open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); }

    // It is empty if there is no file.
    std::vector<uint64_t> identity() const {
        struct stat file;
        if (::stat(path_.c_str(), &file) != 0)
            return {};
        const auto time = fs::last_write_time(path_).time_since_epoch().count();
        return {file.st_ino, static_cast<uint64_t>(file.st_size), static_cast<uint64_t>(time)};
    }

    // Returns the name of a new file, which mkostemp lets only its owner read.
    std::string write_beside(std::string_view bytes) const {
        std::string name = path_.string() + ".XXXXXX";
        const Descriptor file(::mkostemp(name.data(), O_CLOEXEC), "cannot write in its folder");
        try {
            while (!bytes.empty()) {
                const auto n_written = ::write(file.number, bytes.data(), bytes.size());
                require_system(n_written >= 0 || errno == EINTR, "cannot write it");
                bytes.remove_prefix(n_written > 0 ? n_written : 0);
            }
            require_system(::fsync(file.number) == 0, "cannot write it");
        } catch (...) {
            ::unlink(name.c_str());
            throw;
        }
        return name;
    }

    fs::path path_;
    std::vector<uint64_t> found_;
};

#endif

} // namespace detail

// Maps a saved memory. While it is in use, replace the file only by a rename: never write into it.
inline DraftMemory open_draft_memory(const std::string &path, const Vocab &vocab,
                                     size_t max_bytes) {
    return detail::at_path(path, [&] {
        if (detail::fs::exists(path) && !detail::fs::is_regular_file(path))
            throw std::runtime_error("this is not a saved draft memory: it is not a file");
        const auto size = static_cast<size_t>(detail::fs::file_size(path));
        const std::shared_ptr<const void> bytes = detail::map_file(path, size);
        return DraftMemory({static_cast<const char *>(bytes.get()), size}, bytes, vocab, max_bytes);
    });
}

// A memory that goes on from run to run in one file. Whoever loads that file can learn of the text
// in it, so it is for one tenant.
class DraftMemoryFile {
public:
    // It starts from the file, or if that is missing from `first`, or else empty. It throws if the
    // file is no sound memory for `vocab`, which it borrows, or if it could not be saved.
    DraftMemoryFile(const std::string &path, const std::string &first, const Vocab &vocab,
                    size_t max_bytes)
        : path_(path), vocab_(vocab),
          target_(detail::at_path(path, [&] { return detail::SaveTarget(path); })),
          source_(detail::fs::exists(path) ? path
                  : is(first)              ? ""
                                           : first),
          memory_(source_.empty() ? DraftMemory(max_bytes)
                                  : open_draft_memory(source_, vocab, max_bytes)) {}

    DraftMemory &memory() { return memory_; }
    // The file that it started from, if any.
    const std::string &source() const { return source_; }

    // Whether `other` is a name of this file, which need not exist yet.
    bool is(const std::string &other) const {
        namespace fs = detail::fs;
        const auto full = [](const std::string &name) {
            return detail::at_path(name, [&] { return fs::weakly_canonical(fs::absolute(name)); });
        };
        std::error_code is_missing;
        return !other.empty() &&
               (fs::equivalent(path_, other, is_missing) || full(path_) == full(other));
    }

    // Replaces the file with what it started from and the text that the memory still holds. That
    // can take seconds.
    void save(size_t max_bytes = 0) {
        detail::at_path(path_, [&] { target_.replace(memory_.save(vocab_, max_bytes)); });
    }

private:
    const std::string path_;
    const Vocab &vocab_;
    detail::SaveTarget target_;
    const std::string source_;
    DraftMemory memory_;
};

} // namespace lgk

#endif

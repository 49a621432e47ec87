// The draft memory's files. Each Slots is one run of a server.
#include "record.hpp"

#include <filesystem>
#include <sstream>

namespace {

namespace fs = std::filesystem;

std::string bytes_of(const fs::path &path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}

struct Runs {
    const fs::path folder = "memory-files", corpus = folder / "corpus", saved = folder / "saved";
    Model model = load_model();

    Runs() {
        fs::remove_all(folder);
        fs::create_directory(folder);
    }

    Slots start(const fs::path &load, const fs::path &save, const char *n_mib) {
        setenv("LOGITKIT_DRAFT_MEMORY", load.c_str(), true);
        setenv("LOGITKIT_DRAFT_MEMORY_SAVE", save.c_str(), true);
        setenv("LOGITKIT_DRAFT_MEMORY_MIB", n_mib, true);
        // As the host does when it loads a model.
        start_sampler(model, {});
        return Slots(model, COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE);
    }

    // Whether it drafted a reply that only the grammar knows.
    bool knows(Slots &slots, const std::string &text) {
        Request request{model.tokenize("Say it:"), {}, 12};
        request.settings.temp = 0;
        request.settings.grammar = {COMMON_GRAMMAR_TYPE_USER, "root ::= \"" + text + "\""};
        return slots.serve({request})[0].n_accepted > 0;
    }

    void teach(Slots &&slots, const std::string &text) {
        for (int i = 0; i < 4; i++)
            knows(slots, text);
    }
};

TEST_CASE_FIXTURE(Runs, "memory files") {
    const std::string first = " one two three four five six seven eight nine ten",
                      second = " red green blue pink black white brown grey gold teal";
    teach(start(corpus, corpus, "4"), first);
    CHECK(fs::status(corpus).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    const std::string sound = bytes_of(corpus);

    {
        INFO("a loaded memory serves every request, and they share nothing");
        Slots slots = start(corpus, saved, "");
        CHECK(knows(slots, first));
        for (int i = 0; i < 3; i++)
            CHECK(!knows(slots, second));
    }
    CHECK(!fs::exists(saved));

    teach(start(corpus, saved, "4"), second);
    start(corpus, saved, "4");
    {
        INFO("a save keeps what earlier runs saved");
        Slots slots = start("", saved, "4");
        CHECK(knows(slots, first));
        CHECK(knows(slots, second));
    }
    CHECK(bytes_of(corpus) == sound);

    for (const std::string &unsound : {sound.substr(0, 60), sound + "x", std::string("My diary")}) {
        std::ofstream(saved, std::ios::binary) << unsound;
        start(saved, saved, "4");
        start("", saved, "4");
        CHECK(bytes_of(saved) == unsound);
    }
    Slots slots = start(corpus, folder / "missing" / "saved", "4");
    CHECK(knows(slots, first));
    CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
}

} // namespace

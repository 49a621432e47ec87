// What each setting with state costs a long reply, against the same reply with the setting off.
#include "scale.hpp"

#include <map>
#include <optional>

namespace {

struct Settings {
    lgk_sampler_params sampler = lgk::sampler_params({LGK_PRESET_BASIC});
    bool drafts = false;
};

struct Setting {
    std::string name;
    std::function<void(Settings &)> turn_on;
};

// Text often starts like one of them, and never has a whole one.
std::vector<std::string> stop_strings() {
    std::mt19937 random;
    std::vector<std::string> strings(100, std::string(16, ' '));
    for (std::string &text : strings)
        std::generate(text.begin(), text.end(), [&] { return 'a' + random() % 26; });
    return strings;
}

const std::vector<std::string> stops = stop_strings();
const std::vector<lgk_bytes> stop_views = lgk::views_of(stops);
const std::vector<lgk_bytes> breakers = lgk::views_of({"\n", ":", "\"", "*"});

const Setting off{"off", [](Settings &) {}};
const std::vector<Setting> settings{
    {"repetition",
     [](Settings &s) { s.sampler.repetition_penalty = 1.1f, s.sampler.penalty_range = -1; }},
    {"presence_frequency",
     [](Settings &s) { s.sampler.presence_penalty = s.sampler.frequency_penalty = 0.1f; }},
    {"dry", [](Settings &s) { s.sampler.dry_multiplier = 0.8f; }},
    {"dry_breakers",
     [](Settings &s) {
         s.sampler.dry_multiplier = 0.8f;
         s.sampler.dry_breakers = breakers.data(), s.sampler.n_dry_breakers = breakers.size();
     }},
    {"no_repeat", [](Settings &s) { s.sampler.no_repeat_ngram_size = 3; }},
    {"stops",
     [](Settings &s) {
         s.sampler.stop_strings = stop_views.data(), s.sampler.n_stop_strings = stop_views.size();
     }},
    {"drafting", [](Settings &s) { s.drafts = true; }},
};

// After the prompt, a text with a period has that many tokens again and again.
struct Text {
    std::string name;
    size_t period;
};
const Text natural{"natural", 0}, looping{"looping", 50}, stuck{"stuck", 1};

// A reply that follows a given text, whatever is drawn: the settings would soon end a loop.
class Reply {
public:
    Reply(Bench &bench, const Setting &setting, const Text &kind, size_t length)
        : text_(bench.natural_text(length + length / 4)), vocab_(bench.texts) {
        if (kind.period > 0)
            make_a_loop(bench, kind.period);
        const auto *logits = static_cast<const float *>(bench.rows(1).data);
        row_.assign(logits, logits + bench.n_vocab);
        Settings chosen;
        chosen.sampler.seed = 1;
        setting.turn_on(chosen);
        drafts_ = chosen.drafts;
        const lgk_draft_params draft = lgk::draft_params();
        bench.start();
        sequence.emplace(vocab_,
                         lgk::sequence_params(&chosen.sampler, drafts_ ? &draft : nullptr, true));
    }

    void start_with_prompt(size_t length) {
        sequence->reset();
        sequence->add_prompt({text_.data(), length});
        next_ = n_context = length;
    }

    // All but a short prompt is output, so that the text and the stops have seen it.
    void grow_to(size_t length) {
        if (next_ == 0)
            start_with_prompt(n_prompt);
        while (next_ < length)
            emit();
    }

    void emit() {
        n_context = sequence->commit(next_token()).n_context;
        next_++;
    }

    // The row favours the text's next token, as a model's would.
    void step() {
        if (drafts_)
            sequence->draft();
        float &favoured = row_[next_token()];
        const float usual = std::exchange(favoured, 20);
        sequence->peek(lgk::rows(row_.data(), row_.size(), 1));
        favoured = usual;
        emit();
    }

    void take_back(size_t count) {
        sequence->rewind(n_context -= count);
        next_ -= count;
    }

    static constexpr size_t n_prompt = 64;
    std::optional<lgk::Sequence> sequence;
    size_t n_context = 0;

private:
    int32_t next_token() const { return text_[next_ % text_.size()]; }

    // It has no breaker, so a match never ends.
    void make_a_loop(const Bench &bench, size_t period) {
        std::vector<int32_t> loop;
        for (size_t i = 0; loop.size() < period; i++) {
            if (bench.texts[text_.at(i)].find_first_of("\n:\"*") == std::string::npos)
                loop.push_back(text_[i]);
        }
        for (size_t i = n_prompt; i < text_.size(); i++)
            text_[i] = loop[i % period];
    }

    std::vector<int32_t> text_;
    std::vector<float> row_;
    lgk::Vocab vocab_;
    size_t next_ = 0;
    bool drafts_;
};

using Work = void (*)(Bench &, Reply &, size_t length);

// Growing a reply takes longer than measuring it, so one serves for all of these.
void long_reply(Bench &bench, Reply &reply, size_t length) {
    reply.grow_to(length - 1);
    reply.step();
    Figures &figures = bench.figures;
    figures.reply_megabytes = bench.megabytes_so_far();
    // One rewind may take less time than reading the clock, so up to 64 follow each other.
    figures.rewind = bench.time([&] { reply.take_back(8); }, [&] { reply.grow_to(length); }, 64);
    // This shows any work that a rewind leaves to the steps after it.
    figures.redo = bench.time([&] {
        reply.take_back(8);
        reply.grow_to(length - 1);
        reply.step();
    });
    figures.clone = bench.time([&] { reply.sequence->clone(); });
    figures.step = bench.time([&] { reply.step(); });
}

void add_prompt(Bench &bench, Reply &reply, size_t length) {
    bench.time([&] { reply.start_with_prompt(length); });
}

// Tables grow as tokens are emitted. Drawing each of them too would take minutes.
void longest_step(Bench &bench, Reply &reply, size_t length) {
    reply.grow_to(0);
    for (double before = cpu_seconds(); reply.n_context < length;) {
        reply.n_context % 1024 == 0 ? reply.step() : reply.emit();
        const double after = cpu_seconds();
        bench.figures.microseconds = std::max(bench.figures.microseconds, 1e6 * (after - before));
        before = after;
    }
}

// A token's time after `length` of them, in a context of 1,024 that loses half whenever it is full.
void shifted_step(Bench &bench, Reply &reply, size_t length) {
    const size_t half = 512;
    const auto fill_and_shift = [&](void (Reply::*advance)()) {
        while (reply.n_context < 2 * half)
            (reply.*advance)();
        reply.sequence->remove(4, 4 + half);
        reply.n_context -= half;
    };
    reply.grow_to(0);
    for (size_t n_removed = 0; n_removed < length; n_removed += half)
        fill_and_shift(&Reply::emit);
    bench.time([&] { fill_and_shift(&Reply::step); });
    bench.figures.microseconds /= half;
}

Figures measure_reply(Work work, const Setting &setting, const Text &text, size_t length) {
    static std::map<std::tuple<Work, std::string, size_t, size_t>, Figures> known;
    const auto [entry, is_new] = known.try_emplace({work, setting.name, text.period, length});
    const auto operation = [&](Bench &bench) {
        Reply reply(bench, setting, text, length);
        work(bench, reply, length);
    };
    if (is_new)
        entry->second = measure(operation, 0, 1);
    return entry->second;
}

std::string line_name(const std::string &part, const Setting &setting, const Text &text,
                      size_t length) {
    const char *size = length == usual_context        ? "usual"
                       : length == 10 * usual_context ? "tenfold"
                                                      : "longest";
    return part + "/" + setting.name + "/" + text.name + "/" + size;
}

void print(const std::string &name, double ours, double peer) {
    std::printf("%s %.2f %.2f %.2f\n", name.c_str(), ours, peer, ours / peer);
}

void against_off(const std::string &part, Work work, lgk::Span<Text> texts,
                 lgk::Span<size_t> lengths, double Figures::*figure = &Figures::microseconds) {
    const bool is_time = figure != &Figures::reply_megabytes;
    for (const size_t length : lengths) {
        for (const Text &text : texts) {
            for (const Setting &setting : settings) {
                const std::string name = line_name(part, setting, text, length);
                if (!lines.begin(name, is_time ? "ON_US OFF_US RATIO" : "ON_MB OFF_MB RATIO"))
                    continue;
                print(name, measure_reply(work, setting, text, length).*figure,
                      measure_reply(work, off, text, length).*figure);
            }
        }
    }
}

} // namespace

void by_setting() {
    const std::vector<Text> both{natural, looping};
    const std::vector<size_t> lengths{usual_context, 10 * usual_context};
    against_off("step", long_reply, {natural, looping, stuck}, lengths, &Figures::step);
    against_off("rewind", long_reply, both, lengths, &Figures::rewind);
    against_off("redo", long_reply, both, lengths, &Figures::redo);
    against_off("add_prompt", add_prompt, {natural}, lengths);
    against_off("clone", long_reply, {natural}, lengths, &Figures::clone);
    against_off("memory", long_reply, {natural}, lengths, &Figures::reply_megabytes);

    // Past 2^20 tokens, where tables that double do so.
    const size_t longest = usual_context * 1100000 / 131072;
    against_off("longest", longest_step, both, {longest});
    for (const Setting &setting : settings) {
        const std::string name = line_name("shifted", setting, natural, longest);
        const auto after = [&](size_t length) {
            return measure_reply(shifted_step, setting, natural, length).microseconds;
        };
        if (lines.begin(name, "LATE_US EARLY_US RATIO"))
            print(name, after(longest), after(longest / 100));
    }
}

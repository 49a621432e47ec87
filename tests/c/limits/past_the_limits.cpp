// Input past each stated limit is refused before it is read, and without the memory to hold it.
#include "capped.hpp"
#include "handles.hpp"

namespace {

Handles h(3);
const float logits[] = {0, 2, 1};
const int32_t one = 1;
const lgk_rows row = lgk::rows(logits, 3);
size_t count;

std::string state() {
    return h.state() + (made.handle ? " made" : "");
}

// A pointer to rows or a query with that size, until the next call.
const lgk_rows *rows_of(size_t n_vocab, size_t n_rows) {
    static lgk_rows rows;
    return &(rows = lgk::rows_of(LGK_DTYPE_F32, forbidden, n_vocab, n_rows));
}
const lgk_query *query_of(size_t n_ids) {
    static lgk_query query = lgk::top(0);
    query.ids = forbidden;
    query.n_ids = n_ids;
    return &query;
}

// Both the length of the rows and their number.
#define ROW_LIMITS(call)                                                                           \
    do {                                                                                           \
        const lgk_rows *rows;                                                                      \
        LIMIT(LGK_MAX_VOCAB, (rows = rows_of(n, 1), call));                                        \
        LIMIT(LGK_MAX_ROWS, (rows = rows_of(3, n), call));                                         \
    } while (0)

TEST_CASE("calls on rows") {
    const lgk::Trie trie(h.vocab);
    const lgk_trie_input input = LGK_TRIE_INPUT_LOGITS;
    lgk_sampler *const sampler = h.sampler.get();
    lgk_sequence *const sequence = h.sequence.get();
    auto scores = lgk::defaults(lgk_scores_init);
    auto step = lgk::defaults(lgk_step_init);
    auto next = lgk::defaults(lgk_next_bytes_init);
    ROW_LIMITS(lgk_rows_score(rows, forbidden, nullptr, nullptr, &scores));
    ROW_LIMITS(lgk_rows_softmax(rows, LGK_SCALE_LOGPROB, nullptr, forbidden, 3, forbidden));
    ROW_LIMITS(lgk_logprobs_record(h.logprobs.get(), rows, forbidden, nullptr, nullptr));
    ROW_LIMITS(lgk_logprobs_record_prompt(h.logprobs.get(), rows, forbidden, 3, nullptr, nullptr));
    ROW_LIMITS(lgk_sampler_sample(sampler, rows, nullptr, 0, nullptr, forbidden));
    ROW_LIMITS(lgk_sampler_peek(sampler, rows, nullptr, 0, forbidden, nullptr, 0, nullptr));
    ROW_LIMITS(lgk_sampler_sample_batch(forbidden, rows, nullptr, 0, nullptr, nullptr, forbidden,
                                        forbidden));
    ROW_LIMITS(lgk_sequence_record_prompt(sequence, rows, nullptr));
    ROW_LIMITS(lgk_sequence_step(sequence, nullptr, 0, rows, nullptr, 0, &step));
    ROW_LIMITS(lgk_sequence_peek(sequence, rows, nullptr, 0, forbidden, nullptr, 0, nullptr));
    ROW_LIMITS(lgk_sequence_commit(sequence, 1, rows, nullptr, 0, &step));
    ROW_LIMITS(lgk_trie_reduce(trie.get(), rows, input, LGK_TRIE_REDUCE_SUM, nullptr, forbidden,
                               trie.n_nodes(), forbidden));
    ROW_LIMITS(lgk_trie_prefix_mass(trie.get(), rows, input, "", 0, forbidden));
    ROW_LIMITS(lgk_trie_next_bytes(trie.get(), rows, input, "", 0, &next));
    // A child cannot use its parent's queue.
    ROW_LIMITS(
        lgk_trie_queue_submit(lgk::TrieQueue(trie).get(), rows, input, LGK_TRIE_REDUCE_SUM, made));

    LIMIT(LGK_MAX_VOCAB, lgk_top_logprobs(forbidden, n, 1, forbidden, forbidden));
    LIMIT(LGK_MAX_VOCAB, lgk_bias_apply(h.bias.get(), forbidden, n));
    LIMIT(LGK_MAX_VOCAB, lgk_bad_words_apply(h.words.get(), &one, 1, forbidden, n));
    LIMIT(LGK_MAX_VOCAB, lgk_mask_from_ids(forbidden, 1, n, forbidden, n / 32 + 1));
    LIMIT(LGK_MAX_VOCAB, lgk_mask_apply(forbidden, n / 32 + 1, forbidden, n));
    LIMIT(LGK_MAX_VOCAB, lgk_sampler_apply(sampler, nullptr, 0, forbidden, n));
    scores.id_logprobs = forbidden;
    LIMIT(LGK_MAX_VOCAB, lgk_rows_score(&row, nullptr, query_of(n), nullptr, &scores));
    LIMIT(LGK_MAX_VOCAB, lgk_logprobs_record(h.logprobs.get(), &row, &one, query_of(n), nullptr));
}

TEST_CASE("summaries") {
    auto shard = lgk::defaults(lgk_summary_init);
    auto merged = lgk::defaults(lgk_summary_init);
    const lgk_summary *const shards[] = {&shard, &shard};
    shard.entries = forbidden;
    shard.n_vocab = 3;
    LIMIT(LGK_MAX_ROWS, lgk_summary_merge(forbidden, n, forbidden, 0, &count, &merged));
    LIMIT(LGK_MAX_VOCAB,
          (shard.n_entries = n, lgk_summary_merge(shards, 1, forbidden, n, &count, &merged)));
    LIMIT(LGK_MAX_VOCAB,
          (shard.n_vocab = n / 2 + 1, lgk_summary_merge(shards, 2, nullptr, 0, &count, &merged)));
}

TEST_CASE("vocabularies and tries") {
    lgk_bytes token{forbidden, 0};
    LIMIT(LGK_MAX_VOCAB, lgk_vocab_new(forbidden, forbidden, n, made));
    LIMIT(LGK_MAX_TOKEN_BYTES, (token.size = n, lgk_vocab_new(&token, nullptr, 1, made)));
    std::vector<lgk_bytes> tokens(LGK_MAX_VOCAB_BYTES / LGK_MAX_TOKEN_BYTES,
                                  {forbidden, LGK_MAX_TOKEN_BYTES});
    tokens.push_back({forbidden, 1});
    REFUSES(tokens.size(), LGK_MAX_VOCAB_BYTES, lgk_vocab_new(tokens.data(), nullptr, n, made));

    auto params = lgk::defaults(lgk_trie_params_init);
    params.old_eos = {"1", 1};
    LIMIT(LGK_MAX_TOKEN_BYTES,
          (params.new_eos = {forbidden, n}, lgk_trie_new(h.vocab.get(), &params, made)));

    const lgk::Trie trie(h.vocab);
    auto queue = lgk::defaults(lgk_trie_queue_params_init);
    LIMIT(LGK_MAX_QUEUE_CAPACITY,
          (queue.capacity = n, lgk_trie_queue_new(trie.get(), &queue, made)));
    queue.backend = LGK_TRIE_BACKEND_PARALLEL;
    LIMIT(LGK_MAX_THREADS, (queue.n_threads = n, lgk_trie_queue_new(trie.get(), &queue, made)));
    LIMIT(LGK_MAX_THREADS, lgk_pool_new(n, made));

    // Each token has a leaf and a node for each byte, so with the root there is one too many.
    std::vector<std::string> unrelated;
    for (size_t id = 0; id < LGK_MAX_TRIE_NODES / (1 << 19); id++)
        unrelated.emplace_back((1 << 19) - 1, char(id));
    const lgk::Vocab deep(unrelated);
    REFUSES(LGK_MAX_TRIE_NODES + 1, LGK_MAX_TRIE_NODES, lgk_trie_new(deep.get(), nullptr, made));
}

TEST_CASE("logprobs") {
    lgk_logprobs *const buffer = h.logprobs.get();
    LIMIT(LGK_MAX_ENTRIES, lgk_logprobs_reserve(buffer, n, 0));
    LIMIT(LGK_MAX_ENTRIES, lgk_logprobs_reserve(buffer, 0, n));
    REFUSES(LGK_MAX_ENTRIES + size_t{1} - h.logprobs.size(), LGK_MAX_ENTRIES,
            lgk_logprobs_reserve(buffer, n, 0));
    lgk_bytes bytes{forbidden, 0};
    LIMIT(LGK_MAX_TOKEN_BYTES, (bytes.size = n, lgk_logprobs_append_empty(buffer, 1, &bytes)));
    auto position = lgk::defaults(lgk_host_position_init);
    position.ids = forbidden;
    position.logprobs = forbidden;
    LIMIT(LGK_MAX_VOCAB, (position.n_listed = n, lgk_logprobs_append(buffer, &position)));
    position.token_bytes = &bytes;
    LIMIT(LGK_MAX_TOKEN_BYTES, (bytes.size = n, lgk_logprobs_append(buffer, &position)));
}

// Each size is within its own limit, but not together with another or with what a handle holds.
TEST_CASE("sizes together") {
    lgk_logprobs *const buffer = h.logprobs.get();
    const std::vector<int32_t> ones(LGK_MAX_ROWS + 1, 1);
    const lgk_rows *rows = rows_of(3000, LGK_MAX_ROWS);
    const lgk_query top = lgk::top(3000);
    REFUSES(0, LGK_MAX_ENTRIES, lgk_logprobs_record(buffer, rows, forbidden, &top, nullptr));
    REFUSES(0, LGK_MAX_ENTRIES,
            lgk_logprobs_record(buffer, rows, forbidden, query_of(3000), nullptr));
    REFUSES(ones.size(), LGK_MAX_ENTRIES,
            lgk_logprobs_record_prompt(buffer, rows, ones.data(), n, &top, nullptr));

    lgk_sampler_params sampler = lgk::sampler_params();
    sampler.context_length = 4321;
    sampler.top_logprobs = 3000;
    lgk_draft_params draft = lgk::draft_params();
    const lgk::Vocab wide(numerals(3000));
    lgk::Sequence sequence(wide, lgk::sequence_params(&sampler, &draft, true));
    REFUSES(LGK_MAX_SEQUENCE, 4321, lgk_sequence_add_prompt(sequence.get(), forbidden, n));
    REFUSES(LGK_MAX_SEQUENCE, LGK_MAX_ENTRIES, lgk_sequence_reserve(sequence.get(), n, 0));
    REFUSES(LGK_MAX_SEQUENCE, LGK_MAX_SEQUENCE,
            lgk_sequence_add_reference(sequence.get(), forbidden, n));

    auto shard = lgk::defaults(lgk_summary_init);
    auto merged = lgk::defaults(lgk_summary_init);
    const lgk_summary *const shards[] = {&shard, &shard};
    shard.entries = forbidden;
    shard.n_entries = shard.n_vocab = LGK_MAX_VOCAB;
    REFUSES(2, LGK_MAX_VOCAB, lgk_summary_merge(shards, n, nullptr, 0, &count, &merged));
    REFUSES(LGK_MAX_ROWS, LGK_MAX_ROWS,
            lgk_drafter_draft_batch(forbidden, n, nullptr, 1, nullptr, forbidden, 1, forbidden,
                                    nullptr));
}

// What comes before the part that is too large is not read either.
TEST_CASE("later parts") {
    const lgk_bytes parts[] = {{forbidden, 1}, {forbidden, LGK_MAX_TOKEN_BYTES + 1}};
    REFUSES(2, LGK_MAX_TOKEN_BYTES, lgk_vocab_new(parts, nullptr, n, made));
    auto position = lgk::defaults(lgk_host_position_init);
    position.ids = forbidden;
    position.logprobs = forbidden;
    position.bytes = parts;
    REFUSES(2, LGK_MAX_TOKEN_BYTES,
            (position.n_listed = n, lgk_logprobs_append(h.logprobs.get(), &position)));

    lgk_sampler_params sampler = lgk::sampler_params();
    lgk_draft_params draft = lgk::draft_params();
    const lgk_sequence_params sequence = lgk::sequence_params(&sampler, &draft, true);
    const auto make = [&] { return lgk_sequence_new(h.vocab.get(), &sequence, made); };
    sampler.stop_ids = draft.excluded = forbidden;
    sampler.n_stop_ids = draft.n_excluded = 1;
    sampler.dry_breakers = parts;
    REFUSES(2, LGK_MAX_STRING_BYTES, (sampler.n_dry_breakers = n, make()));
    REFUSES(LGK_MAX_VOCAB + 1, LGK_MAX_VOCAB, (sampler.n_logprob_ids = n, make()));
    REFUSES(LGK_MAX_VOCAB + 1, LGK_MAX_VOCAB, (draft.n_excluded = n, make()));
    REFUSES(LGK_MAX_DRAFT + 1, LGK_MAX_DRAFT, (draft.max_draft = n, make()));
}

int32_t too_many_tokens(void *, const char *, size_t, int32_t *, size_t capacity) {
    return capacity + 1;
}

TEST_CASE("edits") {
    lgk_bad_words *const words = h.words.get();
    LIMIT(LGK_MAX_VOCAB, lgk_bias_add_all(h.bias.get(), forbidden, forbidden, n));
    LIMIT(LGK_MAX_BAD_WORD_TOKENS, lgk_bad_words_add_tokens(words, forbidden, n));
    LIMIT(LGK_MAX_STRING_BYTES,
          lgk_bad_words_add_text(words, forbidden, n, too_many_tokens, nullptr));
    REFUSES(LGK_MAX_BAD_WORD_TOKENS + 1, LGK_MAX_BAD_WORD_TOKENS,
            lgk_bad_words_add_text(words, "a", 1, too_many_tokens, nullptr));
    for (size_t n_words = 1; n_words < LGK_MAX_BAD_WORDS; n_words++)
        h.words.add_tokens({2, 2});
    REFUSES(LGK_MAX_BAD_WORDS + 1, LGK_MAX_BAD_WORDS, lgk_bad_words_add_tokens(words, &one, 1));
    REFUSES(1, LGK_MAX_BAD_WORDS, lgk_bad_words_add_text(words, "a", n, too_many_tokens, nullptr));
    h.words.reset();
}

// Settings are refused alike by themselves and within a sequence's.
#define SAMPLER_LIMIT(limit, setting)                                                              \
    LIMIT(limit, (setting, lgk_sampler_new(h.vocab.get(), &sampler, made)));                       \
    LIMIT(limit, (setting, lgk_sequence_new(h.vocab.get(), &sequence, made)))
#define DRAFT_LIMIT(limit, setting)                                                                \
    LIMIT(limit, (setting, lgk_drafter_new(&draft, made)));                                        \
    LIMIT(limit, (setting, lgk_sequence_new(h.vocab.get(), &sequence, made)))

TEST_CASE("settings") {
    lgk_sampler_params sampler = lgk::sampler_params();
    lgk_draft_params draft = lgk::draft_params(LGK_DRAFT_LOOKUP);
    const lgk_sequence_params sequence = lgk::sequence_params(&sampler, &draft, true);
    lgk_bytes text{forbidden, 0};
    sampler.stop_strings = sampler.dry_breakers = forbidden;
    sampler.stop_ids = sampler.shown_special = sampler.logprob_ids = draft.excluded = forbidden;
    SAMPLER_LIMIT(LGK_MAX_STRINGS, sampler.n_stop_strings = n);
    SAMPLER_LIMIT(LGK_MAX_STRINGS, sampler.n_dry_breakers = n);
    SAMPLER_LIMIT(LGK_MAX_VOCAB, sampler.n_stop_ids = n);
    SAMPLER_LIMIT(LGK_MAX_VOCAB, sampler.n_shown_special = n);
    SAMPLER_LIMIT(LGK_MAX_VOCAB, sampler.n_logprob_ids = n);
    SAMPLER_LIMIT(LGK_MAX_VOCAB, (sampler.whitelist = forbidden,
                                  sampler.n_whitelist = std::min<size_t>(n, PTRDIFF_MAX)));
    sampler.stop_strings = sampler.dry_breakers = &text;
    SAMPLER_LIMIT(LGK_MAX_STRING_BYTES, (text.size = n, sampler.n_stop_strings = 1));
    SAMPLER_LIMIT(LGK_MAX_STRING_BYTES, (text.size = n, sampler.n_dry_breakers = 1));
    DRAFT_LIMIT(LGK_MAX_DRAFT, draft.max_draft = std::min<size_t>(n, UINT32_MAX));
    DRAFT_LIMIT(LGK_MAX_NGRAM, draft.max_n = std::min<size_t>(n, UINT32_MAX));
    DRAFT_LIMIT(LGK_MAX_VOCAB, draft.n_excluded = n);
    REFUSES(LGK_MIN_INDEX_BYTES - 1, LGK_MIN_INDEX_BYTES,
            (draft.max_bytes = n, lgk_drafter_new(&draft, made)));
    REFUSES(LGK_MIN_MEMORY_BYTES - 1, LGK_MIN_MEMORY_BYTES, lgk_draft_memory_new(n, made));
}

// The tokens that a handle holds count too.
#define SEQUENCE_LIMIT(call)                                                                       \
    LIMIT(LGK_MAX_SEQUENCE, call);                                                                 \
    REFUSES(LGK_MAX_SEQUENCE + 1 - h.sampler.state().n_prompt, LGK_MAX_SEQUENCE, call)

TEST_CASE("contexts and drafts") {
    lgk_drafter *const drafter = h.drafter.get();
    lgk_sequence *const sequence = h.sequence.get();
    auto step = lgk::defaults(lgk_step_init);
    SEQUENCE_LIMIT(lgk_sampler_reserve(h.sampler.get(), n, 0));
    SEQUENCE_LIMIT(lgk_sampler_add_prompt(h.sampler.get(), forbidden, n));
    SEQUENCE_LIMIT(lgk_drafter_reserve(drafter, n));
    SEQUENCE_LIMIT(lgk_drafter_add_prompt(drafter, forbidden, n));
    SEQUENCE_LIMIT(lgk_drafter_accept(drafter, forbidden, n, nullptr));
    SEQUENCE_LIMIT(lgk_sequence_reserve(sequence, n, 0));
    SEQUENCE_LIMIT(lgk_sequence_add_prompt(sequence, forbidden, n));
    LIMIT(LGK_MAX_SEQUENCE, lgk_drafter_add_reference(drafter, forbidden, n));
    LIMIT(LGK_MAX_SEQUENCE, lgk_sequence_add_reference(sequence, forbidden, n));
    LIMIT(LGK_MAX_SAVED_BYTES, lgk_draft_memory_open(forbidden, n, nullptr, nullptr, nullptr,
                                                     LGK_MIN_MEMORY_BYTES, made));
    LIMIT(LGK_MAX_SEQUENCE, lgk_draft_memory_add(h.memory.get(), forbidden, n));

    LIMIT(LGK_MAX_DRAFT, lgk_drafter_set_draft(drafter, forbidden, n));
    LIMIT(LGK_MAX_DRAFT, lgk_sequence_set_draft(sequence, forbidden, n));
    LIMIT(LGK_MAX_DRAFT, lgk_sequence_step(sequence, forbidden, n, rows_of(3, LGK_MAX_DRAFT + 2),
                                           nullptr, 0, &step));

    int32_t draft;
    LIMIT(LGK_MAX_ROWS, lgk_drafter_draft_batch(forbidden, n, forbidden, 0, nullptr, forbidden, 1,
                                                forbidden, forbidden));
    LIMIT(LGK_MAX_ROWS, lgk_sequence_draft_batch(forbidden, n, forbidden, 0, nullptr, forbidden, 1,
                                                 forbidden, forbidden));
    LIMIT(LGK_MAX_ROWS,
          lgk_drafter_draft_batch(&drafter, 1, nullptr, n, nullptr, &draft, 1, &count, nullptr));
    LIMIT(LGK_MAX_ROWS, lgk_cost_curve_report(h.curve.get(), n, 1));
    LIMIT(LGK_MAX_ROWS, lgk_cost_curve_get_cost(h.curve.get(), n, forbidden));
}

} // namespace

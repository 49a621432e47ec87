// logitkit: from a row of logits to the token that a client receives.
// SPDX-License-Identifier: MIT OR Apache-2.0. Generated from src/ffi by `./run header`.
//
// The best five tokens of a row:
//
//     lgk_token_logprob top[5];
//     size_t n_top;
//     if (lgk_top_logprobs(logits, n_vocab, 5, top, &n_top) != LGK_OK)
//         fprintf(stderr, "%s\n", lgk_last_error());
//
// A reply's logprobs as JSON:
//
//     lgk_vocab_new            once for each model
//     lgk_logprobs_new         once for each reply
//     lgk_logprobs_record      for each token, from its row
//     lgk_logprobs_write_json  for the whole reply, or for each delta of a stream
//
// Sampling, with logprobs and stops:
//
//     lgk_sampler_new          once for each reply, from lgk_sampler_params
//     lgk_sampler_add_prompt   so that penalties see it
//     lgk_sampler_sample       for each token, from its row, into the lgk_logprobs
//     lgk_sampler_take_text    the text to send
//     lgk_sampler_get_state    whether the reply has ended, and why
//
// The whole loop, with drafts that change nothing but the speed:
//
//     lgk_sequence_new         once for each reply, from lgk_sequence_params
//     lgk_sequence_add_prompt  and then, for each step:
//     lgk_sequence_draft       n tokens, perhaps none; decode the last token and these
//     lgk_sequence_step        from the n + 1 rows: tokens, text, logprobs and finish
//     lgk_cost_curve_report    how long that took, so that drafts are as long as pays
//
// A sequence also takes a grammar (lgk_constraint), banned phrases and a reasoning budget.
//
// Byte prefixes of the next token:
//
//     lgk_trie_new             once for each model, from its lgk_vocab
//     lgk_trie_next_bytes      what follows a prefix, from a row
//     lgk_trie_healing_mask    the tokens that fit a prefix, for lgk_sampler_sample
//     lgk_trie_reduce          every prefix's mass; lgk_trie_find tells where each is
//     lgk_trie_queue_submit    the same for concurrent callers, in batches
//
// Rules that hold everywhere, and in every release of this major version:
//
// - A call that can fail returns lgk_status, and lgk_last_error() names the cause. A failed call
//   changes no handle. The library does not abort, and on Linux not even with the heap exhausted.
// - A struct that starts with `struct_size` is readied by its _init(&x, sizeof x), and only ever
//   grows at the end. Other structs never change.
// - The caller allocates output. An array of length 0 may be NULL. Output does not overlap input,
//   and input does not point into the handle that a call changes.
// - A pointer that a handle lends stays until the handle is next passed as non-const, even to a
//   call that fails.
// - Nothing keeps a pointer to the caller's memory, but for a queue's or a constraint's
//   `user_data`. Handles may be freed in any order, and freeing NULL does nothing.
// - Arguments come in one order: the handle, input, a pool, output, statuses. An array is followed
//   by its length, or by its capacity and then a count to receive.
// - _n_ calls return a count and cannot fail. _get_ calls read a handle and change nothing.
// - A batch call gives each row a status. If it fails as a whole, every row has that status,
//   unless the fault is in `rows` or in the statuses' own pointer.
// - A call whose last argument is a non-const `T **` makes a handle, which is yours to _free.
// - Only lgk_pool_new and lgk_trie_queue_new start threads. Each calling thread keeps scratch
//   memory until it ends, so the library stays in memory after a dlclose.

#ifndef LOGITKIT_H
#define LOGITKIT_H

#include <stddef.h>
#include <stdint.h>

// As the end of a range of positions: up to the last.
#define LGK_END SIZE_MAX

// As a seed: each sequence picks its own.
#define LGK_RANDOM_SEED UINT64_MAX

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// =================================================================================================
// How a call reports failure.

// The outcome of a call. Later versions may add values; treat any but LGK_OK as a failure.
typedef int32_t lgk_status;

// Success.
#define LGK_OK 0

// An argument is NULL, misaligned, out of range or past a stated limit.
#define LGK_INVALID_ARGUMENT 1

// A row is empty, or holds NaN or +inf.
#define LGK_INVALID_LOGITS 2

// Every token of a row is masked.
#define LGK_ALL_MASKED 3

// An output buffer is too small. The call says what size it needs.
#define LGK_BUFFER_TOO_SMALL 4

// Memory or a thread could not be had.
#define LGK_OUT_OF_MEMORY 5

// This CPU cannot do what was asked.
#define LGK_UNSUPPORTED 6

// A bug in logitkit. A handle that the call was changing can now only be freed.
#define LGK_INTERNAL_ERROR 7

// The reply has ended, so the sampler or sequence takes no more tokens.
#define LGK_FINISHED 8

// A weight is NaN, or cannot be part of a sum.
#define LGK_INVALID_WEIGHTS 9

// No token with any probability starts with the prefix.
#define LGK_NO_MASS 10

// A queue has no room for another request just now.
#define LGK_QUEUE_FULL 11

// A queue has been shut down.
#define LGK_QUEUE_CLOSED 12

// A device or a callback of the host's has failed: a queue's backend, or a summary's fetch.
#define LGK_BACKEND_FAILED 13

// Why this thread's last failed call failed, or "" if none has. The text is UTF-8 and
// NUL-terminated, and stays until the thread's next failure.
const char *lgk_last_error(void);

// Replaces this thread's last error, for a callback or a library over this one that is about to
// fail. The text is NUL-terminated; NULL is "".
void lgk_set_last_error(const char *message);

// =================================================================================================
// The library's version and instruction set.

// The header's version. The library that a program runs with may be a later one.
#define LGK_VERSION_MAJOR 1

// It rises when something is added.
#define LGK_VERSION_MINOR 1

// It rises when something is mended.
#define LGK_VERSION_PATCH 0

// An instruction set. All but LGK_SIMD_PORTABLE give bit-identical results.
typedef uint32_t lgk_simd_level;

// Any CPU.
#define LGK_SIMD_PORTABLE 0

// x86-64 with AVX2 and FMA.
#define LGK_SIMD_AVX2 1

// x86-64 with the AVX-512 of Ice Lake and Zen 4, or later.
#define LGK_SIMD_AVX512 2

// 64-bit Arm.
#define LGK_SIMD_NEON 3

// The version of the library in use, such as "1.2.3". The text is static.
const char *lgk_version(void);

// The level in use: this CPU's best, unless another was forced.
lgk_simd_level lgk_simd_get_level(void);

// A level's name, such as "avx2", or "unknown". The text is static.
const char *lgk_simd_level_name(lgk_simd_level level);

// Uses `level` in the whole process from now on, or gives LGK_UNSUPPORTED. It is meant for tests
// and benchmarks, and is safe while other threads work.
lgk_status lgk_simd_set_level(lgk_simd_level level);

// =================================================================================================
// Where the caller's logits are.

// The most tokens that a row or a vocabulary may have.
#define LGK_MAX_VOCAB 16777216

// The most rows that one call may take.
#define LGK_MAX_ROWS 1048576

// What a row is made of.
typedef uint32_t lgk_dtype;

// A float for each token id.
#define LGK_DTYPE_F32 0

// An IEEE half for each token id.
#define LGK_DTYPE_F16 1

// A bfloat16 for each token id.
#define LGK_DTYPE_BF16 2

// llama.cpp's llama_token_data, { int32_t id; float logit; float p; }: distinct tokens in any
// order. Tokens that are absent are masked, and `p` is not read.
#define LGK_DTYPE_CANDIDATES 3

// One lgk_summary for each row, with the rows' `n_vocab`.
#define LGK_DTYPE_SUMMARY 4

// One or more rows of logits. -inf masks a token; NaN and +inf are errors.
typedef struct {
    // Set by lgk_rows_init.
    size_t struct_size;
    // The first row, when rows are evenly spaced.
    const void *data;
    // In place of `data`: a pointer to each row.
    const void *const *pointers;
    // Default 1.
    size_t n_rows;
    // The elements in a row. Padding after them is never read.
    size_t n_vocab;
    // From the start of one row of `data` to the next. Default 0: no padding.
    size_t stride_bytes;
    // Default LGK_DTYPE_F32.
    lgk_dtype dtype;
    // Must be 0.
    uint32_t reserved;
} lgk_rows;

// Sets the defaults.
lgk_status lgk_rows_init(lgk_rows *rows, size_t struct_size);

// =================================================================================================
// Threads for batch calls.

// The most threads that a pool may have.
#define LGK_MAX_THREADS 1024

// Worker threads, which share out the rows of a batch. Results do not depend on their number.
// A batch runs on as many threads at once as the pool has, and the calling thread is one of them.
// Where a call takes a pool, NULL does the work on the calling thread.
//
// Threads: any number may use one pool at once. A forked child cannot use its parent's.
typedef struct lgk_pool lgk_pool;

// Starts `n_threads` threads, from 1 to LGK_MAX_THREADS.
lgk_status lgk_pool_new(size_t n_threads, lgk_pool **pool);

// Ends the threads and waits for them.
void lgk_pool_free(lgk_pool *pool);

// =================================================================================================
// A token's figures.

// How a token's value is given. Fields named `logprob` hold it whatever the scale.
typedef uint32_t lgk_scale;

// The natural log of its probability.
#define LGK_SCALE_LOGPROB 0

// Its probability. Those below 1e-38 of the best token's may be given as 0.
#define LGK_SCALE_PROBABILITY 1

// Its logit. This spares the pass its exponentials.
#define LGK_SCALE_LOGIT 2

// A token and its logprob.
typedef struct {
    // The token.
    int32_t id;
    // Never above 0.
    float logprob;
} lgk_token_logprob;

// A token, its logprob and its place in its row.
typedef struct {
    // The token.
    int32_t id;
    // -inf if the token is masked.
    float logprob;
    // 1 for the best token. Of equal logits the lower id ranks first.
    uint32_t rank;
} lgk_entry;

// =================================================================================================
// Probabilities straight from logits. These calls have no handle, and any thread may make them.

// What to find in each row.
typedef struct {
    // Set by lgk_query_init.
    size_t struct_size;
    // How many of the best tokens to list. Default 0; more than the vocabulary is fine.
    size_t k;
    // Tokens whose values are wanted wherever they rank.
    const int32_t *ids;
    // Their number. Default 0.
    size_t n_ids;
    // Default LGK_SCALE_LOGPROB.
    lgk_scale scale;
    // Must be 0.
    uint32_t reserved;
} lgk_query;

// The caller's arrays for lgk_rows_score. Those that the call does not need may be NULL.
typedef struct {
    // Set by lgk_scores_init.
    size_t struct_size;
    // n_rows * top_capacity items, needed if k > 0: each row's best tokens, best first.
    lgk_token_logprob *top;
    // The room for each row in `top`.
    size_t top_capacity;
    // Set by the call: the least `top_capacity` that will do, which is min(k, n_vocab).
    size_t top_needed;
    // n_rows items, needed if k > 0: how many tokens each row listed. Masked ones never are.
    size_t *n_top;
    // n_rows items, needed if there are chosen tokens.
    lgk_entry *chosen;
    // n_rows * n_ids items, needed if the query has ids: their values.
    float *id_logprobs;
    // n_rows items, or NULL: the entropy in nats. It takes a second pass over the row.
    float *entropy;
    // n_rows items, or NULL: each row's own status.
    lgk_status *statuses;
} lgk_scores;

// Sets the defaults.
lgk_status lgk_query_init(lgk_query *query, size_t struct_size);

// Sets every array to NULL.
lgk_status lgk_scores_init(lgk_scores *scores, size_t struct_size);

// Writes the best `k` tokens of a row to `top`, best first, and their number to `n_top`. That is
// less than `k` if fewer are unmasked. `top` has room for min(k, n_vocab) items.
lgk_status lgk_top_logprobs(const float *logits,
                            size_t n_vocab,
                            size_t k,
                            lgk_token_logprob *top,
                            size_t *n_top);

// Answers `query` for each row from one pass over it. A NULL `query` has the defaults.
//
// `chosen` is NULL, or a token for each row, whose value and rank are found wherever it ranks.
// To score a prompt, give its tokens from the second on: row i predicts token i + 1.
//
// A bad row fails alone: it lists nothing, its other outputs are left as they were, and the call
// returns the status of the first such row.
lgk_status lgk_rows_score(const lgk_rows *rows,
                          const int32_t *chosen,
                          const lgk_query *query,
                          const lgk_pool *pool,
                          lgk_scores *scores);

// Writes every token's value on `scale`, in each row's own order: a softmax or log-softmax.
//
// `values` has room for n_rows * row_capacity floats, and `row_capacity` is at least n_vocab. It
// may be the rows themselves, if they are floats at that spacing; it may not overlap them
// otherwise. `statuses` is NULL or has room for n_rows. A bad row fails as in lgk_rows_score.
lgk_status lgk_rows_softmax(const lgk_rows *rows,
                            lgk_scale scale,
                            const lgk_pool *pool,
                            float *values,
                            size_t row_capacity,
                            lgk_status *statuses);

// =================================================================================================
// The vocabulary.

// The most bytes that one token may have.
#define LGK_MAX_TOKEN_BYTES 1048576

// The most bytes that a vocabulary's tokens may have together.
#define LGK_MAX_VOCAB_BYTES 1073741824

// What a token is for.
typedef uint32_t lgk_token_kind;

// Text, or one byte of it.
#define LGK_TOKEN_TEXT 0

// A control token, whose bytes are only its name.
#define LGK_TOKEN_SPECIAL 1

// A special token that ends a reply. There may be several.
#define LGK_TOKEN_EOS 2

// Any bytes: they need not be UTF-8, and are not NUL-terminated.
typedef struct {
    // May be NULL if `size` is 0.
    const char *data;
    // The number of bytes.
    size_t size;
} lgk_bytes;

// Each token's bytes and kind.
//
// Threads: it never changes, so any number may use it at once.
typedef struct lgk_vocab lgk_vocab;

// Copies `n_tokens` tokens, in order of id. Their bytes may be empty or repeated. `kinds` has
// one for each, or is NULL if all are LGK_TOKEN_TEXT.
lgk_status lgk_vocab_new(const lgk_bytes *tokens,
                         const lgk_token_kind *kinds,
                         size_t n_tokens,
                         lgk_vocab **vocab);

// Frees the handle. Others that were made from it keep working.
void lgk_vocab_free(lgk_vocab *vocab);

// The number of tokens, or 0 for NULL.
size_t lgk_vocab_n_tokens(const lgk_vocab *vocab);

// Gives a token's bytes, which stay until `vocab` is freed, and its kind. Either may be NULL.
lgk_status lgk_vocab_get_token(const lgk_vocab *vocab,
                               int32_t id,
                               lgk_bytes *bytes,
                               lgk_token_kind *kind);

// =================================================================================================
// The flat logprob buffer: making, filling and cutting it.

// Stands in a prompt for what is not a token, such as part of an image.
#define LGK_MEDIA_TOKEN -1

// The most entries, and the most positions, that a buffer may hold.
#define LGK_MAX_ENTRIES 2147483647

// The logprobs of a run of tokens, in flat arrays: 12 bytes an entry and 16 a position.
// Positions are added at the end and never change.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_logprobs lgk_logprobs;

// Makes an empty buffer, as a sampled reply starts. `scale` is LGK_SCALE_LOGPROB or
// LGK_SCALE_LOGIT; JSON derives probabilities from logprobs.
lgk_status lgk_logprobs_new(lgk_scale scale, lgk_logprobs **logprobs);

// Makes a buffer as a prompt starts: with the empty position of a token that nothing predicts.
lgk_status lgk_logprobs_new_prompt(lgk_scale scale, int32_t first_token, lgk_logprobs **logprobs);

// Makes an independent copy.
lgk_status lgk_logprobs_clone(const lgk_logprobs *logprobs, lgk_logprobs **copy);

// Makes a copy of the positions [start, end). `end` may be LGK_END.
lgk_status lgk_logprobs_slice(const lgk_logprobs *logprobs,
                              size_t start,
                              size_t end,
                              lgk_logprobs **slice);

// Frees the buffer.
void lgk_logprobs_free(lgk_logprobs *logprobs);

// Removes every position, and keeps the memory.
lgk_status lgk_logprobs_reset(lgk_logprobs *logprobs);

// Keeps at most the first `n_positions`, and all the memory.
lgk_status lgk_logprobs_truncate(lgk_logprobs *logprobs, size_t n_positions);

// Makes room for this many more positions and entries, so that adding them allocates nothing.
// A recorded position takes at most k + n_ids + 1 entries.
lgk_status lgk_logprobs_reserve(lgk_logprobs *logprobs, size_t n_positions, size_t n_entries);

// Appends a position for each row, with `chosen[i]` as the token of row i.
//
// The alternatives are the query's best k tokens, then those of its ids that are neither among
// them nor masked. A NULL `query` has the defaults. If any row fails, nothing is appended.
lgk_status lgk_logprobs_record(lgk_logprobs *logprobs,
                               const lgk_rows *rows,
                               const int32_t *chosen,
                               const lgk_query *query,
                               const lgk_pool *pool);

// Scores a prompt from the model's rows for it, all at once or in consecutive batches. Give the
// whole prompt each time: the buffer holds the part so far, which tells where a batch starts.
//
// The row of token i scores token i + 1. The first token and LGK_MEDIA_TOKEN get empty
// positions, and the last token's row is not read. Otherwise it is as lgk_logprobs_record.
lgk_status lgk_logprobs_record_prompt(lgk_logprobs *logprobs,
                                      const lgk_rows *rows,
                                      const int32_t *prompt,
                                      size_t n_prompt,
                                      const lgk_query *query,
                                      const lgk_pool *pool);

// A position that the host computed itself.
typedef struct {
    // Set by lgk_host_position_init.
    size_t struct_size;
    // The chosen token. It may be among the alternatives too, with the same value.
    int32_t token;
    // Its value: not NaN or +inf, and in a buffer of logprobs not above 0.
    float logprob;
    // Its rank, or 0 if that is not known.
    uint32_t rank;
    // Must be 0.
    uint32_t reserved;
    // NULL, or bytes to use in place of the vocabulary's for the chosen token.
    const lgk_bytes *token_bytes;
    // The number of alternatives.
    size_t n_listed;
    // The alternatives, each at most once.
    const int32_t *ids;
    // A value for each.
    const float *logprobs;
    // NULL, or a rank for each.
    const uint32_t *ranks;
    // NULL, or bytes for each. Where `data` is NULL, the vocabulary's are used.
    const lgk_bytes *bytes;
} lgk_host_position;

// Sets every field to zero.
lgk_status lgk_host_position_init(lgk_host_position *position, size_t struct_size);

// Appends a copy of a position.
lgk_status lgk_logprobs_append(lgk_logprobs *logprobs, const lgk_host_position *position);

// Appends a position that has a token, or LGK_MEDIA_TOKEN, but no values. `token_bytes` is as in
// lgk_host_position.
lgk_status lgk_logprobs_append_empty(lgk_logprobs *logprobs,
                                     int32_t token,
                                     const lgk_bytes *token_bytes);

// Appends the positions [start, end) of `other`, which may be the same buffer. `end` may be
// LGK_END.
lgk_status lgk_logprobs_extend(lgk_logprobs *logprobs,
                               const lgk_logprobs *other,
                               size_t start,
                               size_t end);

// =================================================================================================
// The flat logprob buffer: reading it.

// One position. Its pointers stay until the buffer is changed or freed.
//
// The first `n_listed` entries are the alternatives. The chosen token is one of them, or else
// the one entry after them. An empty position has a token and no entries.
typedef struct {
    // Set by lgk_position_init.
    size_t struct_size;
    // The chosen token.
    int32_t token;
    // Which entry is the chosen token's, or -1 if the position is empty.
    int32_t chosen_index;
    // The length of the arrays below.
    size_t n_entries;
    // How many entries are alternatives.
    size_t n_listed;
    // Each entry's token.
    const int32_t *ids;
    // Each entry's value.
    const float *logprobs;
    // Each entry's rank, or 0 where it is not known.
    const uint32_t *ranks;
} lgk_position;

// A buffer's own arrays. They stay until it is changed or freed.
typedef struct {
    // Set by lgk_logprobs_arrays_init.
    size_t struct_size;
    // The number of positions.
    size_t n_positions;
    // The number of entries.
    size_t n_entries;
    // n_positions + 1 items. Position p owns the entries from `offsets[p]` to `offsets[p + 1]`.
    const uint32_t *offsets;
    // Per position, as in lgk_position.
    const int32_t *tokens;
    // Per position.
    const int32_t *chosen_indices;
    // Per position.
    const uint32_t *n_listed;
    // Per entry.
    const int32_t *ids;
    // Per entry.
    const float *logprobs;
    // Per entry.
    const uint32_t *ranks;
} lgk_logprobs_arrays;

// A buffer's running totals.
typedef struct {
    // Set by lgk_logprobs_stats_init.
    size_t struct_size;
    // Positions, empty ones too.
    size_t n_positions;
    // Entries: chosen tokens and alternatives.
    size_t n_entries;
    // Positions whose chosen token has a value. The figures below are over these values.
    size_t n_scored;
    // The least, or +inf if there is none.
    float min;
    // The greatest, or -inf if there is none.
    float max;
    // Their sum: the logprob of the whole text.
    double sum;
    // exp(-sum / n_scored), or 1 if nothing is scored. It means nothing for a buffer of logits.
    double perplexity;
} lgk_logprobs_stats;

// Readies the struct to be filled in.
lgk_status lgk_position_init(lgk_position *position, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_logprobs_arrays_init(lgk_logprobs_arrays *arrays, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_logprobs_stats_init(lgk_logprobs_stats *stats, size_t struct_size);

// The number of positions, or 0 for NULL.
size_t lgk_logprobs_n_positions(const lgk_logprobs *logprobs);

// Gives one position. A negative index counts from the end.
lgk_status lgk_logprobs_get_position(const lgk_logprobs *logprobs,
                                     ptrdiff_t index,
                                     lgk_position *position);

// Gives the bytes that were appended with an entry of a position, or with its chosen token if
// `entry` is -1. `data` is NULL if none were. They stay until the buffer is changed or freed.
lgk_status lgk_logprobs_get_bytes(const lgk_logprobs *logprobs,
                                  ptrdiff_t index,
                                  ptrdiff_t entry,
                                  lgk_bytes *bytes);

// Lends the buffer's arrays.
lgk_status lgk_logprobs_get_arrays(const lgk_logprobs *logprobs, lgk_logprobs_arrays *arrays);

// Gives the buffer's totals, in constant time.
lgk_status lgk_logprobs_get_stats(const lgk_logprobs *logprobs, lgk_logprobs_stats *stats);

// =================================================================================================
// The flat logprob buffer as JSON.

// Which API's JSON to write.
typedef uint32_t lgk_json_shape;

// The `logprobs` object of an OpenAI chat completion. It leaves out EOS tokens.
#define LGK_SHAPE_CHAT 0

// The `logprobs` object of an OpenAI text completion.
#define LGK_SHAPE_COMPLETIONS 1

// llama.cpp's `completion_probabilities` array.
#define LGK_SHAPE_LLAMA 2

// That array as older llama.cpp and ik_llama.cpp have it: `content`, `probs`, `tok_str`.
#define LGK_SHAPE_LLAMA_CLASSIC 3

// Variations on a shape, or-ed together. One that the shape does not have is an error.
typedef uint32_t lgk_json_flags;

// LGK_SHAPE_LLAMA: `prob` and `top_probs` in place of `logprob` and `top_logprobs`.
#define LGK_JSON_PROBS 1

// LGK_SHAPE_LLAMA: each element has the classic fields too.
#define LGK_JSON_WITH_CLASSIC 2

// LGK_SHAPE_COMPLETIONS: adds `content`, an array in LGK_SHAPE_LLAMA and with its flags.
#define LGK_JSON_WITH_CONTENT 4

// LGK_SHAPE_COMPLETIONS: special tokens are not in the text, so do not advance `text_offset`.
#define LGK_JSON_SKIP_SPECIAL 8

// LGK_SHAPE_CHAT: EOS tokens are not left out, as for a reply that went on past one.
#define LGK_JSON_KEEP_EOS 16

// How to write JSON.
typedef struct {
    // Set by lgk_json_params_init.
    size_t struct_size;
    // Default LGK_SHAPE_CHAT.
    lgk_json_shape shape;
    // Default 0.
    lgk_json_flags flags;
    // LGK_SHAPE_COMPLETIONS: the code points before the buffer's first position, such as those
    // of a prompt that is not echoed. It is the same for every range. Default 0.
    size_t text_offset;
} lgk_json_params;

// Sets the defaults.
lgk_status lgk_json_params_init(lgk_json_params *params, size_t struct_size);

// Writes the positions [start, end) as JSON: always valid UTF-8, and not NUL-terminated. `end`
// may be LGK_END, and NULL `params` has the defaults. `vocab` may be NULL if every token was
// appended with its bytes.
//
// `size` receives the JSON's length, also on LGK_BUFFER_TOO_SMALL, which leaves `json` alone.
lgk_status lgk_logprobs_write_json(const lgk_logprobs *logprobs,
                                   size_t start,
                                   size_t end,
                                   const lgk_vocab *vocab,
                                   const lgk_json_params *params,
                                   char *json,
                                   size_t capacity,
                                   size_t *size);

// =================================================================================================
// The logit bias builder.

// Amounts to add to some tokens' logits. Amounts for one token add up, and a ban is final.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_bias lgk_bias;

// Makes a bias of nothing.
lgk_status lgk_bias_new(lgk_bias **bias);

// Makes an independent copy.
lgk_status lgk_bias_clone(const lgk_bias *bias, lgk_bias **copy);

// Frees the bias.
void lgk_bias_free(lgk_bias *bias);

// Removes every amount and ban.
lgk_status lgk_bias_reset(lgk_bias *bias);

// Adds `amounts[i]` to the bias of `ids[i]`. An amount is finite, or -inf for a ban.
lgk_status lgk_bias_add_all(lgk_bias *bias, const int32_t *ids, const float *amounts, size_t n_ids);

// Adds to one token's bias.
lgk_status lgk_bias_add(lgk_bias *bias, int32_t id, float amount);

// Adds 5.
lgk_status lgk_bias_prefer(lgk_bias *bias, int32_t id);

// Masks the token.
lgk_status lgk_bias_ban(lgk_bias *bias, int32_t id);

// Gives a token's bias, which is 0 if it has none.
lgk_status lgk_bias_get_amount(const lgk_bias *bias, int32_t id, float *amount);

// Adds the bias to a row in place.
lgk_status lgk_bias_apply(const lgk_bias *bias, float *logits, size_t n_vocab);

// =================================================================================================
// Sequences of tokens that must not be completed.

// The most sequences in a list of bad words.
#define LGK_MAX_BAD_WORDS 262144

// The most tokens in one of them.
#define LGK_MAX_BAD_WORD_TOKENS 1024

// Bans the last token of each sequence whenever the output ends with the rest of it.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_bad_words lgk_bad_words;

// The host's tokenizer. It writes the tokens of `text`, adding neither BOS nor a space, and
// returns their number; or a negative one if it fails or they do not fit. It must not throw.
typedef int32_t (*lgk_tokenize_fn)(void *user_data,
                                   const char *text,
                                   size_t size,
                                   int32_t *tokens,
                                   size_t capacity);

// Makes an empty list.
lgk_status lgk_bad_words_new(lgk_bad_words **bad_words);

// Makes an independent copy.
lgk_status lgk_bad_words_clone(const lgk_bad_words *bad_words, lgk_bad_words **copy);

// Frees the list.
void lgk_bad_words_free(lgk_bad_words *bad_words);

// Removes every sequence.
lgk_status lgk_bad_words_reset(lgk_bad_words *bad_words);

// Adds a sequence. One of a single token is always banned.
lgk_status lgk_bad_words_add_tokens(lgk_bad_words *bad_words,
                                    const int32_t *tokens,
                                    size_t n_tokens);

// Adds a word of UTF-8 as `tokenize` spells it, both with and without a space before it. The
// callback runs during this call only, and must not use `bad_words`.
lgk_status lgk_bad_words_add_text(lgk_bad_words *bad_words,
                                  const char *text,
                                  size_t size,
                                  lgk_tokenize_fn tokenize,
                                  void *user_data);

// Writes the tokens that may not follow `output`, ascending. `n_banned` receives their number,
// also on LGK_BUFFER_TOO_SMALL.
lgk_status lgk_bad_words_get_banned(const lgk_bad_words *bad_words,
                                    const int32_t *output,
                                    size_t n_output,
                                    int32_t *banned,
                                    size_t capacity,
                                    size_t *n_banned);

// Masks those tokens in a row, in place.
lgk_status lgk_bad_words_apply(const lgk_bad_words *bad_words,
                               const int32_t *output,
                               size_t n_output,
                               float *logits,
                               size_t n_vocab);

// =================================================================================================
// Bit masks of allowed tokens.

// Writes the mask that allows only `ids`. A mask has (n_vocab + 31) / 32 words or more, and
// token i is bit i % 32 of word i / 32, as in llguidance and XGrammar.
lgk_status lgk_mask_from_ids(const int32_t *ids,
                             size_t n_ids,
                             size_t n_vocab,
                             uint32_t *mask,
                             size_t n_mask_words);

// Masks in place every token whose bit is clear. NaN and +inf stay, so that they are reported.
lgk_status lgk_mask_apply(const uint32_t *mask, size_t n_mask_words, float *logits, size_t n_vocab);

// =================================================================================================
// The named choices among a sampler's settings.

// A step on the way to the draw. Up to LGK_STAGE_TAIL_FREE, they are in the default order.
typedef uint32_t lgk_stage;

// The temperature, scheduled or adaptive.
#define LGK_STAGE_TEMPERATURE 0

// Top-k, fixed and adaptive.
#define LGK_STAGE_TOP_K 1

// Top-p, fixed or adaptive.
#define LGK_STAGE_TOP_P 2

// Min-p.
#define LGK_STAGE_MIN_P 3

// Top-n-sigma.
#define LGK_STAGE_TOP_N_SIGMA 4

// Locally typical sampling.
#define LGK_STAGE_TYPICAL 5

// Exclude top choices.
#define LGK_STAGE_XTC 6

// Tail-free sampling.
#define LGK_STAGE_TAIL_FREE 7

// The repetition, presence and frequency penalties. Unless they are listed, they come first.
#define LGK_STAGE_PENALTIES 8

// DRY. Unless it is listed, it comes before the temperature and every filter.
#define LGK_STAGE_DRY 9

// How the temperature changes from token to token.
typedef uint32_t lgk_schedule;

// It does not.
#define LGK_SCHEDULE_CONSTANT 0

// After the warm-up, straight to the target.
#define LGK_SCHEDULE_LINEAR 1

// After the warm-up, along half a cosine to the target.
#define LGK_SCHEDULE_COSINE 2

// The same curve as LGK_SCHEDULE_LINEAR, under the name that it has with a warm-up.
#define LGK_SCHEDULE_WARMUP_DECAY 3

// Higher where the entropy is higher. It takes two more passes if no filter precedes it.
#define LGK_SCHEDULE_ADAPTIVE 4

// Which Mirostat, if any. It follows the temperature and replaces the filters.
typedef uint32_t lgk_mirostat;

// None.
#define LGK_MIROSTAT_OFF 0

// Picks k from a Zipf curve fitted to the best 100 tokens.
#define LGK_MIROSTAT_V1 1

// Keeps the tokens whose surprise is at most mu.
#define LGK_MIROSTAT_V2 2

// What text lgk_sampler_take_text gives.
typedef uint32_t lgk_output_kind;

// All so far.
#define LGK_OUTPUT_CUMULATIVE 0

// What is new since it was last taken.
#define LGK_OUTPUT_DELTA 1

// Nothing until the reply has ended, and then all.
#define LGK_OUTPUT_FINAL_ONLY 2

// Settings that go together.
typedef uint32_t lgk_preset;

// llama.cpp's order, and presence and frequency penalties that count the prompt.
#define LGK_PRESET_LLAMA_CPP 0

// vLLM's order, and presence and frequency penalties that count the output alone.
#define LGK_PRESET_VLLM 1

// Temperature 0.8, top-k 40, top-p 0.95, min-p 0.05.
#define LGK_PRESET_BASIC 2

// Temperature from 0.4 to 1.2, top-k from 5 to 100 and top-p from 0.5 to 0.95, all by entropy.
#define LGK_PRESET_ADAPTIVE 3

// =================================================================================================
// A sampler's settings.

// The most stages in an order.
#define LGK_MAX_ORDER 64

// The most stop strings, and the most DRY breakers.
#define LGK_MAX_STRINGS 1024

// The most bytes in a stop string, a DRY breaker or a bad word.
#define LGK_MAX_STRING_BYTES 4096

// A sampler's settings. Everything is off by default; a default that is not stated is 0 or NULL.
// Switches are 0 or 1. docs/sampling.md has each rule and range.
typedef struct {
    // Set by lgk_sampler_params_init.
    size_t struct_size;
    // Default LGK_RANDOM_SEED. Pass one of llama.cpp's through lgk::seed_from.
    uint64_t seed;
    // The stages to run first, any of them more than once. The others follow in their default order.
    const lgk_stage *order;
    // Their number.
    size_t n_order;
    // Tells apart the choices of one request, which share a seed.
    uint32_t choice_index;
    // 0 is greedy. Default 1.
    float temperature;
    // Default LGK_SCHEDULE_CONSTANT.
    lgk_schedule schedule;
    // Where the warm-up starts and the decay ends. Default 0.1.
    float schedule_target;
    // The tokens of warm-up.
    uint32_t schedule_warmup;
    // The tokens of decay. Default 100.
    uint32_t schedule_decay;
    // How far the adaptive schedule may go either way. Default 0.5.
    float temperature_range;
    // The power of the relative entropy in the adaptive schedule. Default 1.
    float temperature_exponent;
    // 0 or -1 is off. As the first filter, it or min-p spares the row's exponentials.
    int32_t top_k;
    // Default 1: off.
    float top_p;
    // 0 is off.
    float min_p;
    // 0 or -1 is off.
    float top_n_sigma;
    // Default 1: off.
    float typical_p;
    // 0 is off.
    float xtc_probability;
    // Default 0.1.
    float xtc_threshold;
    // A switch: a top-k that grows with the entropy.
    uint32_t adaptive_top_k;
    // Its k at no entropy. Default 5.
    uint32_t adaptive_top_k_min;
    // Its k from the threshold on. Default 100.
    uint32_t adaptive_top_k_max;
    // In nats. Default 2.
    float adaptive_top_k_threshold;
    // A switch: top-p grows with the entropy, up to `top_p`.
    uint32_t adaptive_top_p;
    // Its p at no entropy. Default -1: the lesser of 0.5 and `top_p`.
    float adaptive_top_p_min;
    // In nats. Default 2.
    float adaptive_top_p_threshold;
    // Default LGK_MIROSTAT_OFF.
    lgk_mirostat mirostat;
    // The surprise to aim for, in bits. Default 5.
    float mirostat_tau;
    // The learning rate. Default 0.1.
    float mirostat_eta;
    // Default 1: off.
    float repetition_penalty;
    // How many of the last tokens it covers; -1 is all. Default 1024.
    int32_t penalty_range;
    // The repetition penalty fades by this factor for each token of distance. Default 1: off.
    float penalty_decay;
    // The repetition penalty fades by this share for each token of distance.
    float penalty_slope;
    // 0 is off.
    float presence_penalty;
    // 0 is off.
    float frequency_penalty;
    // A switch: those two count the last `penalty_range` tokens, in place of the whole output.
    uint32_t penalties_count_prompt;
    // 0 is off. Each step then reads the whole sequence.
    uint32_t no_repeat_ngram_size;
    // 0 is off.
    float dry_multiplier;
    // Default 1.75.
    float dry_base;
    // The longest repetition that is free. Default 2.
    uint32_t dry_allowed_length;
    // How many of the last tokens each step reads. Default -1: all.
    int32_t dry_range;
    // Must be 0.
    uint32_t reserved;
    // UTF-8 text that no repetition reaches back across.
    const lgk_bytes *dry_breakers;
    // Their number.
    size_t n_dry_breakers;
    // Added to the logits.
    const lgk_bias *bias;
    // Never completed.
    const lgk_bad_words *bad_words;
    // The only tokens allowed.
    const int32_t *whitelist;
    // Their number; 0 is an error. Default -1: there is no whitelist.
    ptrdiff_t n_whitelist;
    // Tokens that end the reply, besides the vocabulary's EOS.
    const int32_t *stop_ids;
    // Their number.
    size_t n_stop_ids;
    // UTF-8 text that ends the reply, also across tokens. It may name tokens that `skip_special`
    // hides.
    const lgk_bytes *stop_strings;
    // Their number.
    size_t n_stop_strings;
    // Special tokens whose text `skip_special` keeps, such as the markers of a tool call.
    const int32_t *shown_special;
    // Their number.
    size_t n_shown_special;
    // A switch: the stop string or token stays in the text.
    uint32_t keep_stop_text;
    // A switch: EOS does not end the reply, as in vLLM. To never draw it, as in llama.cpp, ban it.
    uint32_t ignore_eos;
    // Until the output has this many tokens, EOS and `stop_ids` are masked, and no stop string
    // ends it.
    uint32_t min_tokens;
    // The most tokens of output. Default -1: no limit.
    int32_t max_tokens;
    // The most tokens of prompt and output together. Default -1: no limit.
    int32_t context_length;
    // Default LGK_OUTPUT_CUMULATIVE.
    lgk_output_kind output_kind;
    // A switch: special tokens add no text.
    uint32_t skip_special;
    // A switch: record what the token was drawn from, in place of the model's own distribution.
    uint32_t processed_logprobs;
    // How many of the best tokens to record beside each sampled one.
    size_t top_logprobs;
    // Tokens to record wherever they rank.
    const int32_t *logprob_ids;
    // Their number.
    size_t n_logprob_ids;
    // Top-p, min-p, typical, XTC and tail-free keep at least this many tokens.
    uint32_t min_keep;
    // Default 1: off.
    float tail_free_z;
    // Adaptive-p, after every stage: the probability to aim for. Default -1: off.
    float adaptive_target;
    // How slowly it forgets the tokens drawn. Default 0.9.
    float adaptive_decay;
    // A switch: temperature 0 skips no stage, and keeps the best token at its own place in the
    // order, as in llama.cpp.
    uint32_t greedy_in_order;
    // The reply ends once it ends with one block of tokens this many times. 0 is off.
    uint32_t loop_repeats;
    // The shortest such block. Default 1.
    uint32_t loop_min_period;
    // The longest. Default 1024.
    uint32_t loop_max_period;
} lgk_sampler_params;

// Sets the defaults.
lgk_status lgk_sampler_params_init(lgk_sampler_params *params, size_t struct_size);

// Sets the fields that `preset` names and no others, so presets can be combined.
lgk_status lgk_sampler_params_use_preset(lgk_sampler_params *params, lgk_preset preset);

// =================================================================================================
// What a sampler with some settings would use at a step, an entropy or a distance.

// Gives the temperature for the output's token `step`, from 0. The adaptive schedule gives the
// middle of its range.
lgk_status lgk_sampler_params_temperature_at(const lgk_sampler_params *params,
                                             size_t step,
                                             float *temperature);

// Gives the adaptive schedule's temperature for `n_candidates` tokens with this entropy in nats.
lgk_status lgk_sampler_params_adaptive_temperature(const lgk_sampler_params *params,
                                                   float entropy,
                                                   size_t n_candidates,
                                                   float *temperature);

// Gives adaptive top-k's k at this entropy in nats.
lgk_status lgk_sampler_params_adaptive_k(const lgk_sampler_params *params,
                                         float entropy,
                                         size_t *k);

// Gives adaptive top-p's p at this entropy in nats.
lgk_status lgk_sampler_params_adaptive_p(const lgk_sampler_params *params, float entropy, float *p);

// Gives the repetition penalty of a token last used `distance` tokens ago; 1 is the previous one.
lgk_status lgk_sampler_params_repetition_penalty_at(const lgk_sampler_params *params,
                                                    ptrdiff_t distance,
                                                    float *penalty);

// =================================================================================================
// The sampler: making it, feeding it tokens, and reading its text and state.

// The most tokens of prompt and output together.
#define LGK_MAX_SEQUENCE 268435456

// Draws one sequence's tokens, and turns them into text up to a stop.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_sampler lgk_sampler;

// Why a reply ended. If several hold at once, it is the first of these.
typedef uint32_t lgk_finish;

// It has not.
#define LGK_FINISH_NONE 0

// One of the vocabulary's EOS tokens.
#define LGK_FINISH_EOS 1

// One of `stop_ids`.
#define LGK_FINISH_STOP_ID 2

// One of `stop_strings`.
#define LGK_FINISH_STOP_STRING 3

// `max_tokens`.
#define LGK_FINISH_MAX_TOKENS 4

// `context_length`.
#define LGK_FINISH_CONTEXT_LENGTH 5

// An lgk_sequence met a row that it could not sample. lgk_step says why.
#define LGK_FINISH_ERROR 6

// The output ends with one block of tokens, `loop_repeats` times.
#define LGK_FINISH_LOOP 7

// Where a sequence stands.
typedef struct {
    // Set by lgk_sampler_state_init.
    size_t struct_size;
    // The prompt and then the output. It stays until the sampler is changed or freed.
    const int32_t *tokens;
    // The tokens of the prompt.
    size_t n_prompt;
    // The tokens accepted, the one that ended the reply too.
    size_t n_output;
    // The seed in use. One that was picked at random is below 2^53.
    uint64_t seed;
    // Mirostat's limit on surprise, in bits.
    double mirostat_mu;
    // Once the reply has ended, sampling gives LGK_FINISHED until a reset.
    lgk_finish finish;
    // Which of `stop_ids` or `stop_strings` ended it, or -1.
    int32_t stop_index;
} lgk_sampler_state;

// Copies and checks the settings; an error names the field and its range. NULL `params` has the
// defaults.
lgk_status lgk_sampler_new(const lgk_vocab *vocab,
                           const lgk_sampler_params *params,
                           lgk_sampler **sampler);

// Makes a copy that goes on exactly as the original would.
lgk_status lgk_sampler_clone(const lgk_sampler *sampler, lgk_sampler **copy);

// Frees the sampler.
void lgk_sampler_free(lgk_sampler *sampler);

// Starts a new sequence with the same settings and memory. The prompt is forgotten too.
lgk_status lgk_sampler_reset(lgk_sampler *sampler);

// Replaces the settings' seed and choice index, as for a clone that is another choice.
lgk_status lgk_sampler_reseed(lgk_sampler *sampler, uint64_t seed, uint32_t choice_index);

// Makes room for more tokens and their bytes, so that adding them allocates nothing.
lgk_status lgk_sampler_reserve(lgk_sampler *sampler, size_t n_tokens, size_t n_bytes);

// Adds to the prompt, before any output. It may come in pieces, and hold LGK_MEDIA_TOKEN.
lgk_status lgk_sampler_add_prompt(lgk_sampler *sampler, const int32_t *tokens, size_t n_tokens);

// Makes any token the next of the output. Mirostat learns from `logprob`, the token's processed
// logprob as lgk_sampler_peek gives it. With NULL, as for a forced token, it stays as it was.
lgk_status lgk_sampler_accept(lgk_sampler *sampler, int32_t token, const float *logprob);

// Gives the text that `output_kind` asks for. It is valid UTF-8, and stays until the sampler is
// changed or freed. Until the reply ends, it holds back a character that is not complete and
// whatever may be the start of a stop string.
lgk_status lgk_sampler_take_text(lgk_sampler *sampler, lgk_bytes *text);

// Readies the struct to be filled in.
lgk_status lgk_sampler_state_init(lgk_sampler_state *state, size_t struct_size);

// Gives the sampler's state.
lgk_status lgk_sampler_get_state(const lgk_sampler *sampler, lgk_sampler_state *state);

// =================================================================================================
// The sampler: the calls that take logits.

// Draws the next token from one row, and accepts it. The row is not changed, and logits past the
// vocabulary's end are padding.
//
// `mask` is NULL with 0 words, or allows this step's tokens as in lgk_mask_from_ids. `logprobs`
// is NULL, or receives the token's position on its own scale; that does not change the draw.
lgk_status lgk_sampler_sample(lgk_sampler *sampler,
                              const lgk_rows *rows,
                              const uint32_t *mask,
                              size_t n_mask_words,
                              lgk_logprobs *logprobs,
                              int32_t *token);

// lgk_sampler_sample for each row, with its own sampler. Every array has an item for each row.
// `masks`, `logprobs` and `statuses` may be NULL, and so may any mask or buffer.
//
// A row that fails changes nothing of its own and does not touch the others. The call returns the
// status of the first such row.
lgk_status lgk_sampler_sample_batch(lgk_sampler *const *samplers,
                                    const lgk_rows *rows,
                                    const uint32_t *const *masks,
                                    size_t n_mask_words,
                                    lgk_logprobs *const *logprobs,
                                    const lgk_pool *pool,
                                    int32_t *tokens,
                                    lgk_status *statuses);

// Gives the token that lgk_sampler_sample would draw, with its processed logprob. The reply does
// not move on, so a host with a grammar can mask, peek again, and then accept.
//
// A draw after a refusal is independent of the refused one, whether the token is masked by `mask`
// or in the row. To tell the latter, the sampler remembers what was peeked at this position.
//
// Unless `n_kept` is NULL, `kept` receives every token that could have been drawn, in no order,
// and `n_kept` their number, also on LGK_BUFFER_TOO_SMALL. The vocabulary's size is enough.
lgk_status lgk_sampler_peek(const lgk_sampler *sampler,
                            const lgk_rows *rows,
                            const uint32_t *mask,
                            size_t n_mask_words,
                            lgk_token_logprob *drawn,
                            lgk_token_logprob *kept,
                            size_t capacity,
                            size_t *n_kept);

// Replaces a row with its processed logits: edited, divided by the temperature, and masked
// unless kept. Padding is masked too. The sampler does not change.
lgk_status lgk_sampler_apply(const lgk_sampler *sampler,
                             const uint32_t *mask,
                             size_t n_mask_words,
                             float *logits,
                             size_t n_vocab);

// =================================================================================================
// Rows that stay on their device.

// Writes a row's first `n_logits`. It may run on any thread of a pool, and must not throw. If it
// fails, the row is a bad one, with LGK_BACKEND_FAILED and whatever it gave lgk_set_last_error.
typedef lgk_status (*lgk_fetch_fn)(void *user_data, size_t row, float *logits, size_t n_logits);

// A row in brief, as logitkit_ggml.h makes on a device. Give it to any call as a row of
// LGK_DTYPE_SUMMARY. The result is the whole row's: the same token, and logprobs within 1e-5.
// Where the summary cannot prove that, the call fetches the row.
typedef struct {
    // Set by lgk_summary_init.
    size_t struct_size;
    // Distinct tokens in any order, each with its logit in `logprob`, and its rank or 0.
    const lgk_entry *entries;
    // Their number.
    size_t n_entries;
    // The row's length.
    size_t n_vocab;
    // The other tokens' sum of exp(logit - floor).
    double tail;
    // Their sum of exp((logit - floor) / temperature).
    double tempered_tail;
    // No other token has a greater logit.
    float floor;
    // The temperature that the sampler is expected to use. Default 1.
    float temperature;
    // Gets the whole row. It is required.
    lgk_fetch_fn fetch;
    // For `fetch`.
    void *user_data;
    // For `fetch`.
    size_t row;
    // A switch: it says nothing, as when the row has NaN or +inf, so the row is fetched.
    uint32_t is_void;
    // Must be 0.
    uint32_t reserved;
} lgk_summary;

// Sets the defaults.
lgk_status lgk_summary_init(lgk_summary *summary, size_t struct_size);

// Makes one summary from those of a row's consecutive shards, each of which numbers its tokens
// from 0. `entries` needs room for all of theirs, and `n_entries` receives that number, also on
// LGK_BUFFER_TOO_SMALL. `merged` keeps its `fetch`, `user_data` and `row`, which are to give the
// joined row.
lgk_status lgk_summary_merge(const lgk_summary *const *shards,
                             size_t n_shards,
                             lgk_entry *entries,
                             size_t capacity,
                             size_t *n_entries,
                             lgk_summary *merged);

// =================================================================================================
// What a sampler needs of a summary.

// Says what to ask of a row's summary, for the token that comes `n_ahead` after the next: the
// temperature, and up to `capacity` tokens, the most useful first. Leaving any out can only cause
// a fetch.
lgk_status lgk_sampler_get_needs(const lgk_sampler *sampler,
                                 size_t n_ahead,
                                 int32_t *ids,
                                 size_t capacity,
                                 size_t *n_ids,
                                 float *temperature);

// =================================================================================================
// The memory that requests share.

// The least budget for an lgk_draft_memory.
#define LGK_MIN_MEMORY_BYTES 1048576

// The most bytes of a saved lgk_draft_memory.
#define LGK_MAX_SAVED_BYTES 1073741824

// Finished replies, and what was learned from them, for the adaptive drafters that are given it.
// The speed of a reply can reveal what is in here, so give each tenant its own.
//
// Threads: any number may use it at once, in any call but the free.
typedef struct lgk_draft_memory lgk_draft_memory;

// How full a memory is.
typedef struct {
    // Set by lgk_draft_memory_stats_init.
    size_t struct_size;
    // The tokens held, with one more for each sequence.
    size_t n_tokens;
    // The tokens that have been evicted.
    size_t n_evicted;
    // The bytes allocated. Saved ones are not among them.
    size_t n_bytes;
    // The tokens that were counted for the saved memory that it was opened on.
    uint64_t n_saved_tokens;
} lgk_draft_memory_stats;

// Is told that the bytes of lgk_draft_memory_open are no longer used. It runs on the thread that
// frees their last user, and must not throw.
typedef void (*lgk_release_fn)(void *user_data);

// Takes the bytes of lgk_draft_memory_save, which stay until it returns. If it fails, so does that
// call, with LGK_BACKEND_FAILED and whatever it gave lgk_set_last_error. It must not throw.
typedef lgk_status (*lgk_write_fn)(void *user_data, const void *bytes, size_t n_bytes);

// Makes a memory that grows up to `max_bytes`, and then evicts the oldest text.
lgk_status lgk_draft_memory_new(size_t max_bytes, lgk_draft_memory **memory);

// The same, on top of what lgk_draft_memory_save gave. The bytes are used where they lie, so they
// may be a mapped file, at any alignment. They must not change until `release` is called, which is
// when this memory, its forks and their drafters are all freed. After a failure it is never
// called. It may be NULL.
//
// Bytes that are cut short, damaged or for another vocabulary give LGK_INVALID_ARGUMENT, and those
// of a newer release LGK_UNSUPPORTED. With a NULL `vocab`, the vocabulary is not checked.
lgk_status lgk_draft_memory_open(const void *bytes,
                                 size_t n_bytes,
                                 lgk_release_fn release,
                                 void *user_data,
                                 const lgk_vocab *vocab,
                                 size_t max_bytes,
                                 lgk_draft_memory **memory);

// Makes another memory on the same saved bytes, with nothing that `from` has had or learned since.
// It is as quick as lgk_draft_memory_new, so each tenant can have one.
lgk_status lgk_draft_memory_fork(const lgk_draft_memory *from,
                                 size_t max_bytes,
                                 lgk_draft_memory **memory);

// Counts the text that it holds, adds the counts that it was opened on, and calls `write` once with
// the sum. The rarest contexts are left out as far as `max_bytes` asks. 0 is 24,000,000, or the
// size of what was opened if that is more. With a NULL `vocab`, the bytes name the vocabulary
// that the memory was opened with, if any.
//
// It takes about a second for 4 million tokens, and 36 bytes for each. Other threads can draft and
// add meanwhile. Evicted text is not counted: to keep more than the budget holds, save and open again.
lgk_status lgk_draft_memory_save(const lgk_draft_memory *memory,
                                 const lgk_vocab *vocab,
                                 size_t max_bytes,
                                 lgk_write_fn write,
                                 void *user_data);

// Frees the handle. Drafters that have the memory keep it.
void lgk_draft_memory_free(lgk_draft_memory *memory);

// Forgets all text, and all that was learned. The saved bytes that it was opened on stay.
lgk_status lgk_draft_memory_reset(lgk_draft_memory *memory);

// Adds one sequence, such as an earlier reply. No match reaches from one to the next.
lgk_status lgk_draft_memory_add(lgk_draft_memory *memory, const int32_t *tokens, size_t n_tokens);

// Readies the struct to be filled in.
lgk_status lgk_draft_memory_stats_init(lgk_draft_memory_stats *stats, size_t struct_size);

// Says how full it is.
lgk_status lgk_draft_memory_get_stats(const lgk_draft_memory *memory,
                                      lgk_draft_memory_stats *stats);

// =================================================================================================
// The measured cost of a step.

// The time of a step by its number of rows, for one model on one machine. Adaptive drafters that
// are given it draft as much as it makes worthwhile.
//
// Threads: any number may use it at once, in any call but the free.
typedef struct lgk_cost_curve lgk_cost_curve;

// Makes a curve with no reports: each row after the first adds a quarter.
lgk_status lgk_cost_curve_new(lgk_cost_curve **curve);

// Frees the handle. Drafters that have the curve keep it.
void lgk_cost_curve_free(lgk_cost_curve *curve);

// Forgets every report.
lgk_status lgk_cost_curve_reset(lgk_cost_curve *curve);

// Tells how long a step took, with all the rows that were decoded together. Report steps without
// drafts too, but not those that hold a prompt, whose rows are cheaper.
lgk_status lgk_cost_curve_report(lgk_cost_curve *curve, size_t n_rows, double seconds);

// Gives the time expected for a step, as a multiple of that of one row.
lgk_status lgk_cost_curve_get_cost(const lgk_cost_curve *curve,
                                   size_t n_rows,
                                   double *relative_cost);

// =================================================================================================
// A drafter's settings.

// The most tokens of a draft.
#define LGK_MAX_DRAFT 1024

// The longest n-gram that a strategy may match.
#define LGK_MAX_NGRAM 64

// The least budget for a drafter's index.
#define LGK_MIN_INDEX_BYTES 65536

// How a drafter guesses. docs/drafting.md has each rule.
typedef uint32_t lgk_draft_strategy;

// Learns each token's chance of acceptance, and drafts as many as are worth their cost.
#define LGK_DRAFT_ADAPTIVE 0

// Copies what followed the longest suffix that occurred before.
#define LGK_DRAFT_LOOKUP 1

// The same, in the prompt alone.
#define LGK_DRAFT_PROMPT_LOOKUP 2

// The longest suffix's occurrences vote, the latest with the most weight.
#define LGK_DRAFT_WEIGHTED 3

// Copies what followed something close to the last `max_n` tokens.
#define LGK_DRAFT_FUZZY 4

// Lookup, and fuzzy where that finds nothing.
#define LGK_DRAFT_HYBRID 5

// No drafts but those that the caller supplies.
#define LGK_DRAFT_OFF 6

// A drafter's settings. One that the strategy does not use must keep its default.
typedef struct {
    // Set by lgk_draft_params_init.
    size_t struct_size;
    // Default LGK_DRAFT_ADAPTIVE. lgk_draft_params_use_preset sets it with its usual settings.
    lgk_draft_strategy strategy;
    // The most tokens to draft. Default 32.
    uint32_t max_draft;
    // The index's budget. Past it, the oldest tokens are evicted. Default 256 MiB.
    size_t max_bytes;
    // Tokens that end a draft, and are not in it.
    const int32_t *excluded;
    // Their number.
    size_t n_excluded;
    // Adaptive: other requests' text. Default NULL: the request neither reads nor adds any.
    lgk_draft_memory *memory;
    // Adaptive: measured costs, in place of `cost_per_token`.
    const lgk_cost_curve *cost_curve;
    // Adaptive: what a drafted token adds to a step's time, as a share of a plain step. Default
    // 0.25, which suits a CPU; a GPU's is about 0.05.
    float cost_per_token;
    // The shortest suffix to match. Default 1.
    uint32_t min_n;
    // The longest suffix to match. Default 4.
    uint32_t max_n;
    // A switch: lookups copy from the earliest occurrence, as vLLM does, and not the latest.
    uint32_t earliest;
    // Weighted: each older occurrence's vote counts this much less. Default 0.9.
    float decay;
    // Fuzzy and hybrid: how many of the `max_n` tokens may differ. Default 1.
    uint32_t max_distance;
} lgk_draft_params;

// Sets the defaults.
lgk_status lgk_draft_params_init(lgk_draft_params *params, size_t struct_size);

// Sets `strategy`, `max_draft`, `min_n` and `max_n`: the fixed strategies draft 5 tokens, and
// prompt lookup has n from 3 to 10.
lgk_status lgk_draft_params_use_preset(lgk_draft_params *params, lgk_draft_strategy strategy);

// =================================================================================================
// What a drafter tells of its drafts.

// Where a draft's match lies.
typedef uint32_t lgk_draft_source;

// Nowhere: the draft is empty, or the caller's own.
#define LGK_SOURCE_NONE 0

// The prompt or the output.
#define LGK_SOURCE_CONTEXT 1

// The references, which count as one text with one place between each two.
#define LGK_SOURCE_REFERENCE 2

// The shared memory. No position is given.
#define LGK_SOURCE_MEMORY 3

// What the latest draft rests on.
typedef struct {
    // Set by lgk_draft_match_init.
    size_t struct_size;
    // Where in its source the match starts.
    size_t position;
    // The tokens that matched the end of the context.
    size_t length;
    // Where the draft's first token was found.
    lgk_draft_source source;
    // From 0 to 1. Only the adaptive strategy's is a chance: that of the first token.
    float confidence;
} lgk_draft_match;

// How drafts have fared since a drafter was made or reset, and what it holds. A rewind does not
// take the totals back.
typedef struct {
    // Set by lgk_draft_stats_init.
    size_t struct_size;
    // Drafts that were verified and not empty.
    uint64_t n_drafts;
    // Their tokens.
    uint64_t n_drafted;
    // Those of them that were accepted.
    uint64_t n_accepted;
    // All tokens of output.
    uint64_t n_emitted;
    // The context's length: prompt and output, less what was removed.
    size_t n_context;
    // Its first tokens, which no longer fit in the budget.
    size_t n_evicted;
    // The bytes that the index has allocated.
    size_t n_bytes;
} lgk_draft_stats;

// Readies the struct to be filled in.
lgk_status lgk_draft_match_init(lgk_draft_match *found, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_draft_stats_init(lgk_draft_stats *stats, size_t struct_size);

// =================================================================================================
// The drafter alone, for a host with its own sampler.

// Guesses one request's next tokens. An lgk_sequence has its own and verifies the guesses; a host
// with its own sampler does that itself, and reports what it emitted.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_drafter lgk_drafter;

// Copies and checks the settings; an error names the field and its range. NULL `params` has the
// defaults.
lgk_status lgk_drafter_new(const lgk_draft_params *params, lgk_drafter **drafter);

// Makes a copy, which has the same memory and cost curve.
lgk_status lgk_drafter_clone(const lgk_drafter *drafter, lgk_drafter **copy);

// Frees the drafter.
void lgk_drafter_free(lgk_drafter *drafter);

// Starts a new request. References, statistics and what it learned by itself are forgotten.
lgk_status lgk_drafter_reset(lgk_drafter *drafter);

// Makes room for more tokens, so that adding them allocates nothing.
lgk_status lgk_drafter_reserve(lgk_drafter *drafter, size_t n_tokens);

// Adds tokens that the model did not write: a prompt, a piece of one, or the next turn. They may
// hold LGK_MEDIA_TOKEN.
lgk_status lgk_drafter_add_prompt(lgk_drafter *drafter, const int32_t *tokens, size_t n_tokens);

// Adds text to draft from that is not in the context, such as a predicted output. It has to fit
// in `max_bytes`. The context is indexed again, so references are cheapest before the prompt.
lgk_status lgk_drafter_add_reference(lgk_drafter *drafter, const int32_t *tokens, size_t n_tokens);

// Drafts up to `capacity` tokens, or none if that is better. The context does not change.
lgk_status lgk_drafter_draft(lgk_drafter *drafter,
                             int32_t *tokens,
                             size_t capacity,
                             size_t *n_tokens);

// Says which draft is being verified, if it is not the one proposed: the caller's own, or a
// shortened one. It matters to the statistics alone.
lgk_status lgk_drafter_set_draft(lgk_drafter *drafter, const int32_t *tokens, size_t n_tokens);

// Adds tokens of output, drafted or not, and learns from them. Unless it is NULL, `n_accepted`
// receives how many of them were the draft's.
lgk_status lgk_drafter_accept(lgk_drafter *drafter,
                              const int32_t *tokens,
                              size_t n_tokens,
                              size_t *n_accepted);

// Keeps the first `n_tokens` of the context.
lgk_status lgk_drafter_rewind(lgk_drafter *drafter, size_t n_tokens);

// Removes [start, end) from the context, as a context shift does. Later positions move down.
lgk_status lgk_drafter_remove(lgk_drafter *drafter, size_t start, size_t end);

// Gives the shared memory, if there is one, the output since the last prompt or the last call.
// Call it when a reply ends.
lgk_status lgk_drafter_share(lgk_drafter *drafter);

// Writes where in the context the latest occurrences of an n-gram start, the latest first: up to
// `capacity` of them.
lgk_status lgk_drafter_find(const lgk_drafter *drafter,
                            const int32_t *ngram,
                            size_t n,
                            size_t *positions,
                            size_t capacity,
                            size_t *n_positions);

// Says what the latest draft rests on.
lgk_status lgk_drafter_get_match(const lgk_drafter *drafter, lgk_draft_match *found);

// Says how drafts have fared.
lgk_status lgk_drafter_get_stats(const lgk_drafter *drafter, lgk_draft_stats *stats);

// =================================================================================================
// Drafts for all the sequences of one decode batch.

// Drafts for requests that are decoded together, beside `n_other_rows` rows such as a prompt's.
// Those with a cost curve share out the rows that are worth adding, since the cost of each depends
// on the others. A batch that is too small to gain from the pool stays on the calling thread.
//
// Draft i starts at `tokens[i * capacity]`, and has `n_tokens[i]` tokens: at most `capacity`, and
// at most `max_lengths[i]`. `max_lengths` and `statuses` may be NULL.
lgk_status lgk_drafter_draft_batch(lgk_drafter *const *drafters,
                                   size_t n_drafters,
                                   const size_t *max_lengths,
                                   size_t n_other_rows,
                                   const lgk_pool *pool,
                                   int32_t *tokens,
                                   size_t capacity,
                                   size_t *n_tokens,
                                   lgk_status *statuses);

// =================================================================================================
// A sequence's settings.

// The most banned phrases.
#define LGK_MAX_PHRASES 16384

// The most bytes that they may have together. Each has up to LGK_MAX_STRING_BYTES.
#define LGK_MAX_PHRASE_BYTES 1048576

// The most sequences that end a block of reasoning.
#define LGK_MAX_REASONING_ENDS 64

// The most tokens in one of them, in the start or in the closing.
#define LGK_MAX_REASONING_TOKENS 4096

// A run of tokens.
typedef struct {
    // May be NULL if there are none.
    const int32_t *ids;
    // Their number.
    size_t n_ids;
} lgk_tokens;

// A sequence's settings. Reasoning is off while all of its fields have their defaults.
typedef struct {
    // Set by lgk_sequence_params_init.
    size_t struct_size;
    // How tokens are drawn, when the reply stops, and what is recorded beside each token. NULL
    // has the defaults.
    const lgk_sampler_params *sampler;
    // With NULL, there are no drafts but the caller's own, and forced tokens.
    const lgk_draft_params *draft;
    // A switch: record a position for every token.
    uint32_t logprobs;
    // LGK_SCALE_LOGPROB, the default, or LGK_SCALE_LOGIT.
    lgk_scale scale;
    // UTF-8 text that the reply never has, however it is tokenized. See lgk_step for what changes.
    const lgk_bytes *banned_phrases;
    // Their number.
    size_t n_banned_phrases;
    // A switch: they match in any letter case.
    uint32_t phrases_ignore_case;
    // How often a phrase may send the reply back to one token or past it. After that, the token
    // that completes it is banned. Default 16; up to 1,024.
    uint32_t phrase_retries;
    // The tokens that open a block of reasoning in the output. With `reasoning_is_open` there need
    // be none.
    const int32_t *reasoning_start;
    // Their number.
    size_t n_reasoning_start;
    // Each run of tokens that closes a block.
    const lgk_tokens *reasoning_ends;
    // Their number.
    size_t n_reasoning_ends;
    // What is forced to end a block: a message, and then an end. By default, the first end.
    const int32_t *reasoning_closing;
    // Their number.
    size_t n_reasoning_closing;
    // The most tokens in each block. Default -1: no limit.
    int32_t reasoning_budget;
    // A switch: the prompt has opened a block.
    uint32_t reasoning_is_open;
    // A switch, for lazy grammars: within a block the constraint is neither asked nor told. It is
    // then told the end.
    uint32_t reasoning_pauses_constraint;
    // A switch: draw without the constraint, and only after a refusal under it, as llama.cpp does
    // by default. With a filter, that is not the distribution that the whole mask gives.
    uint32_t checks_draw_first;
} lgk_sequence_params;

// Sets the defaults.
lgk_status lgk_sequence_params_init(lgk_sequence_params *params, size_t struct_size);

// =================================================================================================
// Making a sequence.

// One reply: a sampler, a drafter and a buffer of logprobs that move together. Whatever is
// drafted, the tokens, text, logprobs and finish are those of a run without drafts, bit for bit.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_sequence lgk_sequence;

// Copies and checks the settings; an error names the field and its range. NULL `params` has the
// defaults.
lgk_status lgk_sequence_new(const lgk_vocab *vocab,
                            const lgk_sequence_params *params,
                            lgk_sequence **sequence);

// Makes a copy that goes on exactly as the original would.
lgk_status lgk_sequence_clone(const lgk_sequence *sequence, lgk_sequence **copy);

// Frees the sequence.
void lgk_sequence_free(lgk_sequence *sequence);

// Starts a new reply with the same settings and memory. The prompt is forgotten too.
lgk_status lgk_sequence_reset(lgk_sequence *sequence);

// Replaces the settings' seed and choice index, as for a clone that is another choice.
lgk_status lgk_sequence_reseed(lgk_sequence *sequence, uint64_t seed, uint32_t choice_index);

// Makes room for more tokens, their bytes and their logprobs, so that steps allocate nothing.
lgk_status lgk_sequence_reserve(lgk_sequence *sequence, size_t n_tokens, size_t n_bytes);

// =================================================================================================
// A sequence's context: the prompt, and taking tokens away.

// Adds to the prompt, before any output. It may come in pieces, and hold LGK_MEDIA_TOKEN.
lgk_status lgk_sequence_add_prompt(lgk_sequence *sequence, const int32_t *tokens, size_t n_tokens);

// Records the prompt's raw logprobs ahead of the output's, from its rows in consecutive batches,
// as lgk_logprobs_record_prompt does. Once begun, it has to be finished before the first step.
lgk_status lgk_sequence_record_prompt(lgk_sequence *sequence,
                                      const lgk_rows *rows,
                                      const lgk_pool *pool);

// Goes back to just after the context's first `n_tokens`: penalties, Mirostat, text, stops,
// logprobs and finish. The same rows then give the same reply again.
lgk_status lgk_sequence_rewind(lgk_sequence *sequence, size_t n_tokens);

// Removes [start, end) from the context, as a context shift does. Drafts and `context_length` no
// longer see those tokens; the text, the logprobs and the penalties keep them.
lgk_status lgk_sequence_remove(lgk_sequence *sequence, size_t start, size_t end);

// =================================================================================================
// The host's grammar.

// A grammar, or any other rule for what may come next. A token has the distribution that the whole
// mask would give it, though usually only a few tokens are asked about. EOS is asked about and
// pushed like any other.
//
// It needs `allow` or `mask`, and `push`, `truncate` and `clone`. They run on the calling thread,
// one at a time, and must neither throw nor use the sequence. One that fails in a step ends the
// reply with LGK_FINISH_ERROR, LGK_BACKEND_FAILED and whatever it gave lgk_set_last_error.
typedef struct {
    // Set by lgk_constraint_init.
    size_t struct_size;
    // For the callbacks.
    void *user_data;
    // Sets `allowed[i]`, which comes as 0, if `ids[i]` may come next. The ids are distinct.
    lgk_status (*allow)(void *user_data, const int32_t *ids, size_t n_ids, uint8_t *allowed);
    // Sets the bit of each token that may come next, as in lgk_mask_from_ids. The words come as 0.
    // Beside `allow`, it is used where many tokens would be asked about.
    lgk_status (*mask)(void *user_data, uint32_t *mask, size_t n_words);
    // Moves past a token of the output.
    lgk_status (*push)(void *user_data, int32_t token);
    // Goes back to just after the first `n_tokens` that were pushed. It comes at the next use after
    // a rewind, a reset, a banned phrase or a push that failed.
    lgk_status (*truncate)(void *user_data, size_t n_tokens);
    // Gives the `user_data` of a copy that goes on by itself, with the same callbacks.
    lgk_status (*clone)(void *user_data, void **copy);
    // NULL, or frees `user_data`.
    void (*free)(void *user_data);
    // NULL, or writes up to `capacity` tokens that are sure to come next. They are drafted.
    lgk_status (*forced)(void *user_data, int32_t *tokens, size_t capacity, size_t *n_tokens);
} lgk_constraint;

// Sets every field to NULL.
lgk_status lgk_constraint_init(lgk_constraint *constraint, size_t struct_size);

// Constrains the reply's steps, peeks and commits. It comes before any output, and stays through a
// reset; NULL removes it. The struct is copied, and if the call succeeds the sequence owns
// `user_data`.
lgk_status lgk_sequence_set_constraint(lgk_sequence *sequence, const lgk_constraint *constraint);

// =================================================================================================
// Changing a reply's course between steps.

// Replaces the settings' bias with a copy of this one, from the next token on and until a reset.
// NULL is a bias of nothing.
lgk_status lgk_sequence_set_bias(lgk_sequence *sequence, const lgk_bias *bias);

// Forces the closing of a block of reasoning, as if its budget had just run out. `was_reasoning`
// is NULL, or receives 1 if there was a block that was not being closed already, and otherwise 0.
lgk_status lgk_sequence_end_reasoning(lgk_sequence *sequence, uint32_t *was_reasoning);

// =================================================================================================
// A sequence's drafts.

// Adds text to draft from, as lgk_drafter_add_reference does.
lgk_status lgk_sequence_add_reference(lgk_sequence *sequence,
                                      const int32_t *tokens,
                                      size_t n_tokens);

// Drafts up to `capacity` tokens: none if that is better, and none that would pass `max_tokens`
// or `context_length`. Tokens that a reasoning budget or a constraint forces are drafted even with
// drafting off, so call it before every step.
lgk_status lgk_sequence_draft(lgk_sequence *sequence,
                              int32_t *tokens,
                              size_t capacity,
                              size_t *n_tokens);

// lgk_drafter_draft_batch for sequences.
lgk_status lgk_sequence_draft_batch(lgk_sequence *const *sequences,
                                    size_t n_sequences,
                                    const size_t *max_lengths,
                                    size_t n_other_rows,
                                    const lgk_pool *pool,
                                    int32_t *tokens,
                                    size_t capacity,
                                    size_t *n_tokens,
                                    lgk_status *statuses);

// Says which draft the next lgk_sequence_commit calls verify, if it is not the one proposed.
lgk_status lgk_sequence_set_draft(lgk_sequence *sequence, const int32_t *tokens, size_t n_tokens);

// Gives the shared memory the output so far, as lgk_drafter_share does. Call it when the host ends
// a reply: one that ends by its own settings does this itself.
lgk_status lgk_sequence_share(lgk_sequence *sequence);

// =================================================================================================
// The calls that emit a sequence's tokens.

// What a step emitted. Its pointers stay until the sequence is changed or freed.
//
// Tokens that may begin a banned phrase are held back with their text and logprobs, and come in a
// later step, so nothing that a step gives is taken back. `n_tokens` may then be 0 or more than
// the draft, and `n_context` less than it was. Keep the KV cache by `n_context` and `last_token`.
typedef struct {
    // Set by lgk_step_init.
    size_t struct_size;
    // The accepted part of the draft, and then one token more unless the reply ended first.
    const int32_t *tokens;
    // Their number. Without banned phrases, it is 0 only with LGK_FINISH_ERROR.
    size_t n_tokens;
    // How many of the draft's tokens were accepted.
    size_t n_accepted;
    // The context's length. The model has not seen its last token, so the KV cache keeps one less.
    size_t n_context;
    // Where the tokens' positions start in the sequence's logprobs.
    size_t first_position;
    // The valid UTF-8 that `output_kind` asks for.
    lgk_bytes text;
    // With LGK_FINISH_ERROR, the cause. Otherwise empty.
    lgk_bytes error_message;
    // With LGK_FINISH_ERROR, its status. Otherwise LGK_OK.
    lgk_status error;
    // Once the reply has ended, steps give LGK_FINISHED until a rewind or a reset.
    lgk_finish finish;
    // The context's last token, which is the next to decode, or -1 if it has none.
    int32_t last_token;
    // Set to 0.
    uint32_t reserved;
} lgk_step;

// Readies the struct to be filled in, any number of times.
lgk_status lgk_step_init(lgk_step *step, size_t struct_size);

// Verifies a draft, which may be empty or the caller's own.
//
// `rows` are the model's for the context's last token and for each of the draft's. Each is sampled
// just as it would be without a draft, until a token differs from the draft's; later rows are not
// read. `masks` is NULL, or has for each row NULL or a mask as in lgk_mask_from_ids.
//
// A row with NaN or with no token left ends the reply with LGK_FINISH_ERROR, after the tokens
// before it. The call still returns LGK_OK: any other status means that nothing has changed.
lgk_status lgk_sequence_step(lgk_sequence *sequence,
                             const int32_t *draft,
                             size_t n_draft,
                             const lgk_rows *rows,
                             const uint32_t *const *masks,
                             size_t n_mask_words,
                             lgk_step *step);

// lgk_sequence_step for a draft that a model drew at random. `drawn_from[i]` has the
// `n_drawn_from[i]` distinct tokens and logprobs that `draft[i]` was drawn from, in any order, as
// lgk_sequence_peek's `kept` does. They need not be normalised.
//
// Rejection sampling accepts more of the draft than matching does. The tokens have the same
// distribution as without a draft, but are not those that the seed would give.
lgk_status lgk_sequence_step_sampled(lgk_sequence *sequence,
                                     const int32_t *draft,
                                     size_t n_draft,
                                     const lgk_token_logprob *const *drawn_from,
                                     const size_t *n_drawn_from,
                                     const lgk_rows *rows,
                                     const uint32_t *const *masks,
                                     size_t n_mask_words,
                                     lgk_step *step);

// Gives the token that a step would draw from one row, with its processed logprob. The reply does
// not move on, so a host with a grammar can mask, peek again, and then commit. Retries, `kept`,
// `capacity` and `n_kept` are as in lgk_sampler_peek.
lgk_status lgk_sequence_peek(const lgk_sequence *sequence,
                             const lgk_rows *rows,
                             const uint32_t *mask,
                             size_t n_mask_words,
                             lgk_token_logprob *drawn,
                             lgk_token_logprob *kept,
                             size_t capacity,
                             size_t *n_kept);

// Emits any token. With the row and mask that it was peeked from, that is the same as a step.
//
// With NULL `rows`, as for a token that a grammar forces, its position has no values and Mirostat
// stays as it was. `step->n_accepted` is 1 if it is the latest draft's next token.
lgk_status lgk_sequence_commit(lgk_sequence *sequence,
                               int32_t token,
                               const lgk_rows *rows,
                               const uint32_t *mask,
                               size_t n_mask_words,
                               lgk_step *step);

// =================================================================================================
// Reading a sequence.

// Lends the prompt's positions if it was scored, and then one for each token of output. The
// pointer stays until the sequence is changed or freed, and is not for lgk_logprobs_free.
lgk_status lgk_sequence_get_logprobs(const lgk_sequence *sequence, const lgk_logprobs **logprobs);

// Lends all the text so far, whatever `output_kind` is, until the sequence is changed or freed.
lgk_status lgk_sequence_get_text(const lgk_sequence *sequence, lgk_bytes *text);

// Gives its sampler's state. The tokens include those that lgk_sequence_remove took.
lgk_status lgk_sequence_get_state(const lgk_sequence *sequence, lgk_sampler_state *state);

// Says what the latest draft rests on.
lgk_status lgk_sequence_get_draft_match(const lgk_sequence *sequence, lgk_draft_match *found);

// Says how drafts have fared.
lgk_status lgk_sequence_get_draft_stats(const lgk_sequence *sequence, lgk_draft_stats *stats);

// lgk_sampler_get_needs for a sequence.
lgk_status lgk_sequence_get_needs(const lgk_sequence *sequence,
                                  size_t n_ahead,
                                  int32_t *ids,
                                  size_t capacity,
                                  size_t *n_ids,
                                  float *temperature);

// =================================================================================================
// Building a trie.

// The most nodes that a trie may have, leaves included.
#define LGK_MAX_TRIE_NODES 67108864

// A vocabulary arranged by its bytes: a node for each distinct prefix of a token, the empty one
// included, and a leaf for each token. Special tokens and empty ones are leaves under the root.
//
// Threads: it never changes, so any number may use it at once.
typedef struct lgk_trie lgk_trie;

// How to build a trie. Set both spellings or neither; one is set if its `data` is not NULL.
typedef struct {
    // Set by lgk_trie_params_init.
    size_t struct_size;
    // The bytes of a token to respell, which then counts as EOS whatever its kind. Of several
    // with these bytes it is the first EOS, else the first special one, else the first.
    lgk_bytes old_eos;
    // The bytes to place it under. They are not empty, and no token has them.
    lgk_bytes new_eos;
} lgk_trie_params;

// Sets the defaults.
lgk_status lgk_trie_params_init(lgk_trie_params *params, size_t struct_size);

// Builds the trie. NULL `params` has the defaults.
lgk_status lgk_trie_new(const lgk_vocab *vocab, const lgk_trie_params *params, lgk_trie **trie);

// Frees the handle. Queues that were made from it keep working.
void lgk_trie_free(lgk_trie *trie);

// The number of tokens, and so of leaves, or 0 for NULL.
size_t lgk_trie_n_tokens(const lgk_trie *trie);

// The number of nodes, leaves included, or 0 for NULL.
size_t lgk_trie_n_nodes(const lgk_trie *trie);

// =================================================================================================
// From bytes and tokens to nodes, and back.

// A node's index among the values of lgk_trie_reduce. The numbering may change between versions
// of the library, so ask the trie for it.
typedef uint32_t lgk_trie_node;

// Stands where there is no such node.
#define LGK_TRIE_NO_NODE 4294967295

// What lgk_trie_get_node tells of a node.
typedef struct {
    // Set by lgk_trie_node_info_init.
    size_t struct_size;
    // The bytes that lead to it, which stay until the trie is freed. A leaf has its parent's.
    lgk_bytes prefix;
    // The number of its children.
    size_t n_children;
    // The number of leaves at or below it.
    size_t n_tokens;
    // LGK_TRIE_NO_NODE for the root.
    lgk_trie_node parent;
    // A leaf's token, or -1.
    int32_t token;
} lgk_trie_node_info;

// Readies the struct to be filled in.
lgk_status lgk_trie_node_info_init(lgk_trie_node_info *info, size_t struct_size);

// Gives a prefix's node, or LGK_TRIE_NO_NODE if no token starts with it. The empty prefix gives
// the root.
lgk_status lgk_trie_find(const lgk_trie *trie,
                         const char *prefix,
                         size_t prefix_size,
                         lgk_trie_node *node);

// Gives a token's leaf.
lgk_status lgk_trie_get_leaf(const lgk_trie *trie, int32_t id, lgk_trie_node *leaf);

// Gives the node of this one's prefix followed by `byte`, or LGK_TRIE_NO_NODE.
lgk_status lgk_trie_get_child(const lgk_trie *trie,
                              lgk_trie_node node,
                              uint8_t byte,
                              lgk_trie_node *child);

// Lists a node's children: leaves in order of token id, and then longer prefixes in order of
// their last byte. `n_children` is set even if they do not fit.
lgk_status lgk_trie_get_children(const lgk_trie *trie,
                                 lgk_trie_node node,
                                 lgk_trie_node *children,
                                 size_t capacity,
                                 size_t *n_children);

// Gives a node's prefix, parent, token and counts.
lgk_status lgk_trie_get_node(const lgk_trie *trie, lgk_trie_node node, lgk_trie_node_info *info);

// =================================================================================================
// Every node's sum or maximum.

// What the numbers in a trie's rows are. A row has exactly one for each token of the trie, unless
// it is of candidates.
typedef uint32_t lgk_trie_input;

// Logits. A token's weight is its probability.
#define LGK_TRIE_INPUT_LOGITS 0

// Weights, which need not sum to 1. They cannot come as LGK_DTYPE_CANDIDATES.
#define LGK_TRIE_INPUT_WEIGHTS 1

// What a node holds of its children's values.
typedef uint32_t lgk_trie_reduction;

// Their sum, within 1e-5 of the exact one. Weights are finite and not negative.
#define LGK_TRIE_REDUCE_SUM 0

// Their maximum. Weights are anything but NaN.
#define LGK_TRIE_REDUCE_MAX 1

// Writes a value for every node, for each row. A leaf holds its token's weight.
//
// `values` has room for n_rows * row_capacity floats, and `row_capacity` is at least
// lgk_trie_n_nodes. `statuses` is NULL or has room for n_rows. A bad row fails alone: its values
// are left as they were, and the call returns the status of the first such row.
lgk_status lgk_trie_reduce(const lgk_trie *trie,
                           const lgk_rows *rows,
                           lgk_trie_input input,
                           lgk_trie_reduction reduction,
                           const lgk_pool *pool,
                           float *values,
                           size_t row_capacity,
                           lgk_status *statuses);

// =================================================================================================
// Queries about one prefix.

// What follows a prefix, given that the next token starts with it. The slots sum to 1.
typedef struct {
    // Set by lgk_next_bytes_init.
    size_t struct_size;
    // The token goes on with this byte.
    float bytes[256];
    // The token is text, and is exactly the prefix.
    float end_of_token;
    // The token is EOS. That takes the empty prefix, or EOS's new spelling.
    float eos;
    // The token is another special one. That takes the empty prefix.
    float special;
    // Set to 0.
    uint32_t reserved;
} lgk_next_bytes;

// Which tokens a healing mask allows.
typedef uint32_t lgk_healing;

// Those that start with the prefix, and those of a byte or more that the prefix starts with.
// After one of the second sort, the rest of the prefix is still to be healed.
#define LGK_HEALING_CONSISTENT 0

// Only those that start with the prefix.
#define LGK_HEALING_COVERING 1

// Readies the struct to be filled in.
lgk_status lgk_next_bytes_init(lgk_next_bytes *next, size_t struct_size);

// Sums one row's weights of the tokens that start with `prefix`, which gives 0 if none does. Of
// weights, only those are read and checked. Logits take one pass over the row, for the normaliser.
lgk_status lgk_trie_prefix_mass(const lgk_trie *trie,
                                const lgk_rows *rows,
                                lgk_trie_input input,
                                const char *prefix,
                                size_t prefix_size,
                                double *mass);

// Gives the distribution of what follows `prefix` within the next token, or LGK_NO_MASS. Only the
// tokens that start with it are read and checked, so logits give a precise answer however
// unlikely the prefix is. A row of candidates is read whole.
lgk_status lgk_trie_next_bytes(const lgk_trie *trie,
                               const lgk_rows *rows,
                               lgk_trie_input input,
                               const char *prefix,
                               size_t prefix_size,
                               lgk_next_bytes *next);

// Writes the mask of the tokens that fit `prefix`, as lgk_sampler_sample takes it. The empty
// prefix allows every token. `mask` has (n_tokens + 31) / 32 words or more. `n_allowed` is NULL,
// or receives the number of tokens allowed, which may be 0.
lgk_status lgk_trie_healing_mask(const lgk_trie *trie,
                                 const char *prefix,
                                 size_t prefix_size,
                                 lgk_healing healing,
                                 uint32_t *mask,
                                 size_t n_mask_words,
                                 size_t *n_allowed);

// =================================================================================================
// The trie in forms for other programs: a sparse matrix, and a drawing.

// Writes the reachability matrix in CSR form. It has a row for each token and a column for each
// node, with 1 where the node is the token's leaf or an ancestor of it, so a row of weights times
// it is every node's sum. Only the places of the ones are written; all are below 2^31.
//
// `row_starts` receives n_tokens + 1 items. `columns` receives `n_ones`, rising within each row.
// `n_ones` is set even if they do not fit, so a first call can give both arrays as NULL and 0.
lgk_status lgk_trie_write_reachability(const lgk_trie *trie,
                                       uint32_t *row_starts,
                                       size_t row_starts_capacity,
                                       uint32_t *columns,
                                       size_t columns_capacity,
                                       size_t *n_ones);

// What lgk_trie_write_dot draws. The default is the whole trie, without masses.
typedef struct {
    // Set by lgk_trie_dot_params_init.
    size_t struct_size;
    // The drawing starts at this prefix. Default empty.
    lgk_bytes prefix;
    // NULL, or a row of lgk_trie_reduce's values. Each is shown, and shades its node.
    const float *masses;
    // Their number: 0, or lgk_trie_n_nodes.
    size_t n_masses;
    // Leaves out prefixes that are more than this many bytes longer than `prefix`. Default
    // SIZE_MAX.
    size_t max_depth;
    // If above 0, leaves out nodes with less mass. Default 0.
    float min_mass;
    // Must be 0.
    uint32_t reserved;
} lgk_trie_dot_params;

// Sets the defaults.
lgk_status lgk_trie_dot_params_init(lgk_trie_dot_params *params, size_t struct_size);

// Draws the trie in Graphviz's DOT language, as UTF-8 without a final NUL. NULL `params` has the
// defaults. `size` is set even if the text does not fit.
lgk_status lgk_trie_write_dot(const lgk_trie *trie,
                              const lgk_trie_dot_params *params,
                              char *text,
                              size_t capacity,
                              size_t *size);

// =================================================================================================
// Where a queue's batches are computed.

// Where a queue's batches are computed. The first two give the same values, bit for bit.
typedef uint32_t lgk_trie_backend;

// On the worker, which answers each request as soon as it is done.
#define LGK_TRIE_BACKEND_SEQUENTIAL 0

// On `n_threads` threads, which share out each batch.
#define LGK_TRIE_BACKEND_PARALLEL 1

// By the host's `reduce`, such as a sparse product on a device.
#define LGK_TRIE_BACKEND_CUSTOM 2

// The work for an lgk_trie_reduce_fn. Bad requests have been taken out, and logits have become
// probabilities. Its pointers stay until that function returns.
typedef struct {
    // Set by the library, which may be older or newer than the header.
    size_t struct_size;
    // n_rows * n_tokens weights, row by row.
    const float *weights;
    // For each row, room for n_nodes values.
    float *const *values;
    // At least 1.
    size_t n_rows;
    // As lgk_trie_n_tokens.
    size_t n_tokens;
    // As lgk_trie_n_nodes.
    size_t n_nodes;
    // What a node holds of its children's values.
    lgk_trie_reduction reduction;
    // Set to 0.
    uint32_t reserved;
} lgk_trie_batch;

// The host's backend. It writes every node's value for each row. If it fails, so do those requests,
// with LGK_BACKEND_FAILED and whatever it gave lgk_set_last_error, and the queue goes on. It runs
// on the worker, once for a batch's sums and once for its maxima, and must not throw.
typedef lgk_status (*lgk_trie_reduce_fn)(void *user_data, const lgk_trie_batch *batch);

// =================================================================================================
// A queue's answer to come.

// An answer to come, and then its values.
//
// Threads: one at a time, which need not be the one that submitted it.
typedef struct lgk_trie_request lgk_trie_request;

// Sets `is_done` to 1 if the answer has come, good or bad, and otherwise to 0. It waits up to
// `timeout_us` microseconds for it; 0 returns at once.
lgk_status lgk_trie_request_poll(lgk_trie_request *request, uint64_t timeout_us, uint32_t *is_done);

// Waits for the answer, and returns its status, as often as it is asked. `values` has one for
// each node, and stays until the request is freed. `n_values` may be NULL.
lgk_status lgk_trie_request_wait(lgk_trie_request *request, const float **values, size_t *n_values);

// Frees the request without waiting. An answer that has yet to come is discarded.
void lgk_trie_request_free(lgk_trie_request *request);

// =================================================================================================
// The queue that batches concurrent callers' rows.

// The most requests that a queue may keep waiting.
#define LGK_MAX_QUEUE_CAPACITY 65536

// lgk_trie_reduce for concurrent callers, on a worker thread that batches whatever is waiting.
// Every request that is accepted gets one answer, and a bad one fails alone.
//
// Threads: any number may use it at once, in any call but the free. A forked child cannot use its
// parent's.
typedef struct lgk_trie_queue lgk_trie_queue;

// A queue's settings.
typedef struct {
    // Set by lgk_trie_queue_params_init.
    size_t struct_size;
    // How many requests may wait, and so the largest batch. Default 64. Each takes a float for
    // every node, and the queue keeps up to this many such buffers for reuse.
    size_t capacity;
    // From 1 to LGK_MAX_THREADS for the parallel backend, and otherwise 0, the default.
    size_t n_threads;
    // The custom backend, and otherwise NULL, the default.
    lgk_trie_reduce_fn reduce;
    // For `reduce`, and otherwise NULL. It may be used until every request has its answer.
    void *user_data;
    // Default LGK_TRIE_BACKEND_SEQUENTIAL.
    lgk_trie_backend backend;
    // Must be 0.
    uint32_t reserved;
} lgk_trie_queue_params;

// What a queue has done so far.
typedef struct {
    // Set by lgk_trie_queue_stats_init.
    size_t struct_size;
    // The requests that the worker has yet to take.
    size_t n_waiting;
    // The requests that it has taken.
    uint64_t n_taken;
    // The batches that it took them in.
    uint64_t n_batches;
} lgk_trie_queue_stats;

// Receives an answer, on the queue's worker. `values` has one for each node, and stays until the
// callback returns. On failure it is NULL, and lgk_last_error() names the cause.
//
// Later answers wait for it, so it should be quick. It may submit, but not wait for a request,
// and it must not throw.
typedef void (*lgk_trie_answer_fn)(void *user_data,
                                   lgk_status status,
                                   const float *values,
                                   size_t n_values);

// Sets the defaults.
lgk_status lgk_trie_queue_params_init(lgk_trie_queue_params *params, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_trie_queue_stats_init(lgk_trie_queue_stats *stats, size_t struct_size);

// Starts the worker, and the backend's threads. NULL `params` has the defaults.
lgk_status lgk_trie_queue_new(const lgk_trie *trie,
                              const lgk_trie_queue_params *params,
                              lgk_trie_queue **queue);

// Shuts the queue down and frees it. Its requests keep their answers.
void lgk_trie_queue_free(lgk_trie_queue *queue);

// Refuses new requests with LGK_QUEUE_CLOSED, and returns once every accepted one has its answer
// and the threads have ended. From a callback it returns at once, and the rest follows.
lgk_status lgk_trie_queue_shutdown(lgk_trie_queue *queue);

// Copies one row and returns at once, with a request to wait for or poll. LGK_QUEUE_FULL,
// LGK_QUEUE_CLOSED and a row of the wrong shape fail here; a bad value fails the request.
lgk_status lgk_trie_queue_submit(lgk_trie_queue *queue,
                                 const lgk_rows *rows,
                                 lgk_trie_input input,
                                 lgk_trie_reduction reduction,
                                 lgk_trie_request **request);

// lgk_trie_queue_submit with a callback in place of a request. It is called once if this returns
// LGK_OK, perhaps before that, and otherwise never. `user_data` is kept until then.
lgk_status lgk_trie_queue_submit_callback(lgk_trie_queue *queue,
                                          const lgk_rows *rows,
                                          lgk_trie_input input,
                                          lgk_trie_reduction reduction,
                                          lgk_trie_answer_fn callback,
                                          void *user_data);

// Tells what the queue has done so far.
lgk_status lgk_trie_queue_get_stats(const lgk_trie_queue *queue, lgk_trie_queue_stats *stats);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOGITKIT_H */

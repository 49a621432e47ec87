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
// Rules that hold everywhere:
//
// - A call that can fail returns lgk_status, and lgk_last_error() names the cause. A failed call
//   changes no handle. The library does not abort.
// - A struct that starts with `struct_size` is readied by its _init(&x, sizeof x), and only ever
//   grows at the end. Other structs never change.
// - The caller allocates output. An array of length 0 may be NULL. Output does not overlap input,
//   and input does not point into the handle that a call changes.
// - Nothing keeps a pointer to the caller's memory. Handles may be freed in any order, and
//   freeing NULL does nothing.
// - Only lgk_pool_new starts threads. Each calling thread keeps scratch memory until it ends.

#ifndef LOGITKIT_H
#define LOGITKIT_H

#include <stddef.h>
#include <stdint.h>

// As the end of a range of positions: up to the last.
#define LGK_END SIZE_MAX

// The most tokens that a row or a vocabulary may have.
#define LGK_MAX_VOCAB 16777216

// The most rows that one call may take.
#define LGK_MAX_ROWS 1048576

// The most threads that a pool may have.
#define LGK_MAX_THREADS 1024

// The most bytes that one token may have.
#define LGK_MAX_TOKEN_BYTES 1048576

// The most bytes that a vocabulary's tokens may have together.
#define LGK_MAX_VOCAB_BYTES 1073741824

// Stands in a prompt for what is not a token, such as part of an image.
#define LGK_MEDIA_TOKEN -1

// The most entries, and the most positions, that a buffer may hold.
#define LGK_MAX_ENTRIES 2147483647

// The logprobs of a run of tokens, in flat arrays: 12 bytes an entry and 16 a position.
// Positions are added at the end and never change.
//
// Threads: any number may use it through const pointers, or one may change it.
typedef struct lgk_logprobs lgk_logprobs;

// Worker threads, which share out the rows of a batch. Results do not depend on their number.
// Where a call takes a pool, NULL does the work on the calling thread.
//
// Threads: any number may use one pool at once. A forked child cannot use its parent's.
typedef struct lgk_pool lgk_pool;

// Each token's bytes and kind.
//
// Threads: it never changes, so any number may use it at once.
typedef struct lgk_vocab lgk_vocab;

// An instruction set. All but LGK_SIMD_PORTABLE give bit-identical results.
typedef uint32_t lgk_simd_level;

// The outcome of a call. Later versions may add values; treat any but LGK_OK as a failure.
typedef int32_t lgk_status;

// What a row is made of.
typedef uint32_t lgk_dtype;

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

// How a token's value is given. Fields named `logprob` hold it whatever the scale.
typedef uint32_t lgk_scale;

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

// Any bytes: they need not be UTF-8, and are not NUL-terminated.
typedef struct {
    // May be NULL if `size` is 0.
    const char *data;
    // The number of bytes.
    size_t size;
} lgk_bytes;

// What a token is for.
typedef uint32_t lgk_token_kind;

// A position that the host computed itself.
typedef struct {
    // Set by lgk_new_position_init.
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
} lgk_new_position;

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

// Which API's JSON to write.
typedef uint32_t lgk_json_shape;

// Variations on a shape, or-ed together. One that the shape does not have is an error.
typedef uint32_t lgk_json_flags;

// How to write JSON.
typedef struct {
    // Set by lgk_json_options_init.
    size_t struct_size;
    // Default LGK_SHAPE_CHAT.
    lgk_json_shape shape;
    // Default 0.
    lgk_json_flags flags;
    // LGK_SHAPE_COMPLETIONS: the code points before the buffer's first position, such as those
    // of a prompt that is not echoed. It is the same for every range. Default 0.
    size_t text_offset;
} lgk_json_options;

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

// Any CPU.
#define LGK_SIMD_PORTABLE 0

// x86-64 with AVX2 and FMA.
#define LGK_SIMD_AVX2 1

// x86-64 with the AVX-512 of Ice Lake and Zen 4, or later.
#define LGK_SIMD_AVX512 2

// 64-bit Arm.
#define LGK_SIMD_NEON 3

// A float for each token id.
#define LGK_DTYPE_F32 0

// An IEEE half for each token id.
#define LGK_DTYPE_F16 1

// A bfloat16 for each token id.
#define LGK_DTYPE_BF16 2

// llama.cpp's llama_token_data, { int32_t id; float logit; float p; }: distinct tokens in any
// order. Tokens that are absent are masked, and `p` is not read.
#define LGK_DTYPE_CANDIDATES 3

// The natural log of its probability.
#define LGK_SCALE_LOGPROB 0

// Its probability. Those below 1e-38 of the best token's may be given as 0.
#define LGK_SCALE_PROBABILITY 1

// Its logit. This spares the pass its exponentials.
#define LGK_SCALE_LOGIT 2

// Text, or one byte of it.
#define LGK_TOKEN_TEXT 0

// A control token, whose bytes are only its name.
#define LGK_TOKEN_SPECIAL 1

// A special token that ends a reply. There may be several.
#define LGK_TOKEN_EOS 2

// The `logprobs` object of an OpenAI chat completion. It leaves out EOS tokens.
#define LGK_SHAPE_CHAT 0

// The `logprobs` object of an OpenAI text completion.
#define LGK_SHAPE_COMPLETIONS 1

// llama.cpp's `completion_probabilities` array.
#define LGK_SHAPE_LLAMA 2

// That array as older llama.cpp and ik_llama.cpp have it: `content`, `probs`, `tok_str`.
#define LGK_SHAPE_LLAMA_CLASSIC 3

// LGK_SHAPE_LLAMA: `prob` and `top_probs` in place of `logprob` and `top_logprobs`.
#define LGK_JSON_PROBS 1

// LGK_SHAPE_LLAMA: each element has the classic fields too.
#define LGK_JSON_WITH_CLASSIC 2

// LGK_SHAPE_COMPLETIONS: adds `content`, an array in LGK_SHAPE_LLAMA and with its flags.
#define LGK_JSON_WITH_CONTENT 4

// LGK_SHAPE_COMPLETIONS: special tokens are not in the text, so do not advance `text_offset`.
#define LGK_JSON_SKIP_SPECIAL 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failed call failed, or "" if none has. The text is UTF-8 and
// NUL-terminated, and stays until the thread's next failure.
const char *lgk_last_error(void);

// The version of the library in use, such as "1.2.3". The text is static.
const char *lgk_version(void);

// The level in use: this CPU's best, unless another was forced.
lgk_simd_level lgk_simd_current(void);

// A level's name, such as "avx2", or "unknown". The text is static.
const char *lgk_simd_name(lgk_simd_level level);

// Uses `level` in the whole process from now on, or gives LGK_UNSUPPORTED. It is meant for tests
// and benchmarks, and is safe while other threads work.
lgk_status lgk_simd_force(lgk_simd_level level);

// Sets the defaults.
lgk_status lgk_rows_init(lgk_rows *rows, size_t struct_size);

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

// Starts `n_threads` threads, from 1 to LGK_MAX_THREADS.
lgk_status lgk_pool_new(size_t n_threads, lgk_pool **pool);

// Ends the threads and waits for them.
void lgk_pool_free(lgk_pool *pool);

// Copies `n_tokens` tokens, in order of id. Their bytes may be empty or repeated. `kinds` has
// one for each, or is NULL if all are LGK_TOKEN_TEXT.
lgk_status lgk_vocab_new(const lgk_bytes *tokens,
                         const lgk_token_kind *kinds,
                         size_t n_tokens,
                         lgk_vocab **vocab);

// Frees the handle. Others that were made from it keep working.
void lgk_vocab_free(lgk_vocab *vocab);

// The number of tokens, or 0 for NULL.
size_t lgk_vocab_size(const lgk_vocab *vocab);

// Gives a token's bytes, which stay until `vocab` is freed, and its kind. Either may be NULL.
lgk_status lgk_vocab_get(const lgk_vocab *vocab,
                         int32_t id,
                         lgk_bytes *bytes,
                         lgk_token_kind *kind);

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

// Sets every field to zero.
lgk_status lgk_new_position_init(lgk_new_position *position, size_t struct_size);

// Appends a copy of a position.
lgk_status lgk_logprobs_append(lgk_logprobs *logprobs, const lgk_new_position *position);

// Appends a position that has a token, or LGK_MEDIA_TOKEN, but no values. `token_bytes` is as in
// lgk_new_position.
lgk_status lgk_logprobs_append_empty(lgk_logprobs *logprobs,
                                     int32_t token,
                                     const lgk_bytes *token_bytes);

// Appends the positions [start, end) of `other`, which may be the same buffer. `end` may be
// LGK_END.
lgk_status lgk_logprobs_extend(lgk_logprobs *logprobs,
                               const lgk_logprobs *other,
                               size_t start,
                               size_t end);

// Readies the struct to be filled in.
lgk_status lgk_position_init(lgk_position *position, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_logprobs_arrays_init(lgk_logprobs_arrays *arrays, size_t struct_size);

// Readies the struct to be filled in.
lgk_status lgk_logprobs_stats_init(lgk_logprobs_stats *stats, size_t struct_size);

// The number of positions, or 0 for NULL.
size_t lgk_logprobs_size(const lgk_logprobs *logprobs);

// Gives one position. A negative index counts from the end.
lgk_status lgk_logprobs_get(const lgk_logprobs *logprobs, ptrdiff_t index, lgk_position *position);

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

// Sets the defaults.
lgk_status lgk_json_options_init(lgk_json_options *options, size_t struct_size);

// Writes the positions [start, end) as JSON: always valid UTF-8, and not NUL-terminated. `end`
// may be LGK_END, and NULL `options` has the defaults. `vocab` may be NULL if every token was
// appended with its bytes.
//
// `size` receives the JSON's length, also on LGK_BUFFER_TOO_SMALL, which leaves `json` alone.
lgk_status lgk_logprobs_write_json(const lgk_logprobs *logprobs,
                                   size_t start,
                                   size_t end,
                                   const lgk_vocab *vocab,
                                   const lgk_json_options *options,
                                   char *json,
                                   size_t capacity,
                                   size_t *size);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOGITKIT_H */

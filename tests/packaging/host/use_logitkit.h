// What each C host asks of the library: a result, an error, and work on its threads.
#pragma once

#include <logitkit.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static inline void use_logitkit(void) {
    enum { n_rows = 8, n_vocab = 32768 };
    static float logits[n_rows][n_vocab], probs[n_rows][n_vocab];
    for (int row = 0; row < n_rows; row++) {
        for (int id = 0; id < n_vocab; id++)
            logits[row][id] = id == row || id == row + 1000 ? 1 : -INFINITY;
    }

    lgk_token_logprob top[3];
    size_t n_top = 0;
    EXPECT(lgk_top_logprobs(logits[5], n_vocab, 3, top, &n_top) == LGK_OK);
    EXPECT(n_top == 2 && top[0].id == 5 && top[0].logprob > -0.6932f && top[0].logprob < -0.6931f);

    lgk_pool *pool = NULL;
    EXPECT(lgk_pool_new(0, &pool) == LGK_INVALID_ARGUMENT && *lgk_last_error());
    EXPECT(lgk_pool_new(2, &pool) == LGK_OK);
    lgk_rows rows;
    EXPECT(lgk_rows_init(&rows, sizeof rows) == LGK_OK);
    rows.data = logits;
    rows.n_vocab = n_vocab;
    rows.n_rows = n_rows;
    logits[6][2] = NAN;
    lgk_status statuses[n_rows];
    EXPECT(lgk_rows_softmax(&rows, LGK_SCALE_PROBABILITY, pool, probs[0], n_vocab, statuses) ==
           LGK_INVALID_LOGITS);
    EXPECT(strstr(lgk_last_error(), "NaN") && statuses[6] == LGK_INVALID_LOGITS);
    EXPECT(statuses[7] == LGK_OK && probs[7][7] > 0.499f && probs[7][7] < 0.501f);
    lgk_pool_free(pool);
}

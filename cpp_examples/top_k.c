// The best three tokens of a row of logits, in C99. It needs no model.
#include <logitkit.h>

#include <math.h>
#include <stdio.h>

int main(void) {
    const char *tokens[] = {"cat", "dog", "fish", "rock", "bird"};
    float logits[] = {2.0f, 1.0f, 0.0f, -INFINITY, -1.0f}; // -inf masks a token
    const size_t n_vocab = sizeof logits / sizeof logits[0];

    lgk_token_logprob top[3];
    size_t n_top;
    if (lgk_top_logprobs(logits, n_vocab, 3, top, &n_top) != LGK_OK) {
        fprintf(stderr, "%s\n", lgk_last_error());
        return 1;
    }
    for (size_t i = 0; i < n_top; i++)
        printf("%-4s %.4f (%.1f%%)\n", tokens[top[i].id], top[i].logprob,
               100 * exp(top[i].logprob));

    // A bad row gives a status and a message, never a crash.
    logits[2] = NAN;
    if (lgk_top_logprobs(logits, n_vocab, 3, top, &n_top) != LGK_INVALID_LOGITS)
        return 1;
    printf("refused: %s\n", lgk_last_error());
    return 0;
}

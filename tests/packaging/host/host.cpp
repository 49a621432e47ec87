// A host in C++, whose exceptions share an unwinder with Rust's runtime.
#include "use_logitkit.h"

#include <logitkit.hpp>

int main() {
    use_logitkit();
    float logits[] = {0, 2, 1};
    EXPECT(lgk::top_logprobs(logits, 3, 1).at(0).id == 1);
    logits[2] = NAN;
    try {
        lgk::top_logprobs(logits, 3, 1);
    } catch (const lgk::Error &error) {
        return error.status() != LGK_INVALID_LOGITS;
    }
    return 1;
}

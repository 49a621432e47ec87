// A host of two Rust static libraries: ours and other.rs.
#include "use_logitkit.h"

size_t other_allocations(void);
size_t other_catch_panics(void);

int main(void) {
    for (size_t round = 1; round <= 2; round++) {
        EXPECT(other_catch_panics() == 2 * round);
        const size_t n_allocations = other_allocations();
        use_logitkit();
        EXPECT(n_allocations > 0 && other_allocations() == n_allocations);
    }
    return 0;
}

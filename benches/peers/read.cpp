// Reading a row and nothing else: the least that any method can take.
#include <cstddef>
#include <cstdint>

extern "C" uint32_t peer_read(const uint32_t *words, size_t n_words) {
    constexpr size_t n_lanes = 64;
    uint32_t lanes[n_lanes] = {}, all = 0;
    size_t i = 0;
    for (; i + n_lanes <= n_words; i += n_lanes) {
        for (size_t lane = 0; lane < n_lanes; lane++)
            lanes[lane] |= words[i + lane];
    }
    for (; i < n_words; i++)
        all |= words[i];
    for (const uint32_t lane : lanes)
        all |= lane;
    return all;
}

// Asks for drafts of 7 tokens in several kinds of context, and prints the longest that each allows.
#include "support/model.hpp"

#include <logitkit_llama.hpp>

int main(int, char **argv) {
    const struct {
        const char *name;
        uint32_t n_sequences, n_ubatch;
        bool is_unified;
    } kinds[] = {{"alone", 1, 64, false},
                 {"unified", 2, 64, true},
                 {"apart", 2, 64, false},
                 {"small_ubatch", 1, 4, false}};
    for (const auto &kind : kinds) {
        Model model(argv[1], true, [&](llama_model_params &, llama_context_params &params) {
            params.n_seq_max = kind.n_sequences, params.n_ubatch = kind.n_ubatch;
            params.kv_unified = kind.is_unified;
            lgk::allow_drafts(params, 7);
        });
        const size_t most = std::min<size_t>(lgk::max_draft(model.context()), 20);
        model.decode({4, 5, 6});
        model.decode(std::vector<llama_token>(most + 1, 4), most + 1);
        if (!lgk::go_back(model.context(), 0, 4, most))
            return 1;
        std::printf("%s %zu\n", kind.name, most);
    }
}

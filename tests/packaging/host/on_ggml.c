// A host of liblogitkit_ggml, which finds the core's functions in the program or beside it.
#include "use_logitkit.h"

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <logitkit_ggml.h>

#ifndef LOGITKIT_GGML
#error "the package defines LOGITKIT_GGML, which logitkit_llama.hpp looks for"
#endif

int main(void) {
    const struct ggml_init_params params = {ggml_tensor_overhead(), NULL, true};
    struct ggml_context *context = ggml_init(params);
    struct ggml_tensor *tensor = ggml_new_tensor_1d(context, GGML_TYPE_F32, 3);
    ggml_backend_buffer_t buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(context, ggml_backend_cpu_buffer_type());
    float logits[] = {2, 1, 0};
    ggml_backend_tensor_set(tensor, logits, 0, sizeof logits);

    int32_t id = 2;
    const float amount = 5;
    EXPECT(lgk_ggml_tensor_patch(tensor, 0, &id, &amount, 1, NULL, 0) == LGK_OK);
    ggml_backend_tensor_get(tensor, logits, 0, sizeof logits);
    EXPECT(logits[0] == 2 && logits[2] == 5);

    // Both libraries have the one lgk_last_error.
    id = 77;
    EXPECT(lgk_ggml_tensor_patch(tensor, 0, &id, &amount, 1, NULL, 0) == LGK_INVALID_ARGUMENT);
    EXPECT(strstr(lgk_last_error(), "77"));
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return 0;
}

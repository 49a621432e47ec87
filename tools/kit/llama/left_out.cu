// What ggml-cuda calls in the files that fewer-kernels.cmake leaves out.
#include "ggml-cuda/fattn.cuh"
#include "ggml-cuda/mmq.cuh"
#include "ggml-cuda/mmvq.cuh"

#define LEFT_OUT GGML_ABORT("the kit is built without this kernel")

bool ggml_cuda_flash_attn_ext_supported(int, const ggml_tensor *) {
    return false;
}
bool ggml_cuda_should_use_mmq(ggml_type, int, int64_t, int64_t) {
    return false;
}
bool ggml_cuda_should_use_mmvq(ggml_type, int, int64_t) {
    return false;
}
int get_mmvq_mmid_max_batch(ggml_type, int) {
    return 0;
}

size_t ggml_cuda_flash_attn_ext_get_alloc_size(int, const ggml_tensor *node) {
    return ggml_nbytes(node);
}

void ggml_cuda_flash_attn_ext(ggml_backend_cuda_context &, ggml_tensor *) {
    LEFT_OUT;
}

void ggml_cuda_mul_mat_q(ggml_backend_cuda_context &, const ggml_tensor *, const ggml_tensor *,
                         const ggml_tensor *, ggml_tensor *) {
    LEFT_OUT;
}

void ggml_cuda_mul_mat_vec_q(ggml_backend_cuda_context &, const ggml_tensor *, const ggml_tensor *,
                             const ggml_tensor *, ggml_tensor *,
                             const ggml_cuda_mm_fusion_args_host *) {
    LEFT_OUT;
}

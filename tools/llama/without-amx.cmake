# llama.cpp's build loads this through CMAKE_PROJECT_ggml_INCLUDE.
#
# -march=native turns on ggml's AMX kernels where the CPU has AMX. GCC 12 tells its optimiser that
# `ldtilecfg` reads 8 of its 64 bytes, so the tiles are never sized, and the first matrix product is
# an illegal instruction. Without AMX, ggml takes its AVX-512 kernels.
include(CheckCCompilerFlag)
# A compiler that lacks the flag, as on Arm, has no AMX either.
check_c_compiler_flag(-mno-amx-tile HAS_AMX_FLAGS)
if(HAS_AMX_FLAGS)
    cmake_language(DEFER CALL
        target_compile_options ggml-cpu PRIVATE -mno-amx-tile -mno-amx-int8 -mno-amx-bf16)
endif()
# tests/scripts/test_without_amx.py reads the commands.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

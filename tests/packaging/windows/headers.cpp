// Every header that needs nothing but llama.cpp, for other platforms' compilers to read.
#define LOGITKIT_GGML
#include <logitkit_files.hpp>
#include <logitkit_llama.hpp>

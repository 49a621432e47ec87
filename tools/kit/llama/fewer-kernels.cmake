# Flash attention and the quantised matrix products are most of ggml-cuda's compile time, and the
# kit runs neither. llama.cpp has no option that drops their files.
function(leave_out_kernels)
    get_target_property(sources ggml-cuda SOURCES)
    list(FILTER sources EXCLUDE REGEX "/(fattn|mmq|mmvq)[^/]*\\.cu$")
    set_property(TARGET ggml-cuda PROPERTY SOURCES
        ${sources} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/left_out.cu")
endfunction()

if(GGML_CUDA)
    cmake_language(DEFER CALL leave_out_kernels)
endif()

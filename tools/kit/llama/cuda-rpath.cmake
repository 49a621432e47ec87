# CUDA's libraries need not be on the loader's path, though CMake takes them to be.
function(add_cuda_rpath)
    foreach(library "${CUDA_cudart_LIBRARY}" "${CUDA_cublas_LIBRARY}")
        get_filename_component(folder "${library}" DIRECTORY)
        set_property(TARGET ggml-cuda APPEND PROPERTY INSTALL_RPATH "${folder}")
    endforeach()
endfunction()

if(GGML_CUDA)
    cmake_language(DEFER CALL add_cuda_rpath)
endif()

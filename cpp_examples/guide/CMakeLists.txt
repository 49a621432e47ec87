if(llama_FOUND)
    set(page "${CMAKE_CURRENT_SOURCE_DIR}/../../docs/integration.md")
    set(examples "${CMAKE_CURRENT_BINARY_DIR}/guide_examples.hpp")
    add_custom_command(OUTPUT "${examples}"
        COMMAND "${CMAKE_COMMAND}" "-DPAGE=${page}" "-DHEADER=${examples}"
                -P "${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake"
        DEPENDS "${page}" extract.cmake
        VERBATIM)
    example(guide guide.cpp on_llama)
    target_sources(guide PRIVATE "${examples}")
    target_include_directories(guide PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
    # The model takes all of its time, so optimising it would only slow the build.
    target_compile_options(guide PRIVATE -O0)
endif()
model_test(guide F32)

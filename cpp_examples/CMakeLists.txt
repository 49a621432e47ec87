cmake_minimum_required(VERSION 3.25)
project(logitkit_examples C CXX)

set(LOGITKIT_MODEL "" CACHE FILEPATH "The demo model, which `./run model` prints")
set(LOGITKIT_MODEL_F32 "" CACHE FILEPATH "The same in F32, which `./run model f32` prints")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
# The time goes to llama.cpp and logitkit. Only what is timed is worth -O3's longer build.
add_compile_options($<$<CONFIG:Release>:-O1>)

include(../cmake/BuildLogitkit.cmake)
find_package(llama QUIET)
if(llama_FOUND)
    logitkit_add_ggml()
endif()
if(LINUX)
    # libllama has no search path for ggml, and only the older kind of path is inherited.
    add_link_options(LINKER:--disable-new-dtags)
endif()
enable_testing()

# example(NAME SOURCE LIBRARY...)
function(example name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# timed(PROGRAM [OPTION...]) gives a program whose own code is timed its best build.
function(timed name)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O3> ${ARGN})
endfunction()

# sanitized(PROGRAM...) picks tests that are cheap enough to run under sanitizers every time.
add_custom_target(sanitized)
function(sanitized)
    foreach(name ${ARGN})
        set_property(TEST ${name} APPEND PROPERTY LABELS sanitized)
        if(TARGET ${name})
            add_dependencies(sanitized ${name})
        endif()
    endforeach()
endfunction()

# plain_test(NAME SOURCE...) is a test that needs nothing but logitkit.
function(plain_test name)
    example(${name} "${ARGN}" logitkit::shared Threads::Threads m)
    # These run for milliseconds, and compile for seconds.
    target_compile_options(${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# skipped_test(NAME NEEDS) says that a test could not run. In CI that is a failure.
function(skipped_test name needs)
    add_test(NAME ${name}
        COMMAND sh -c "echo 'skipped: it needs ${needs}'; test -n \"$CI\" || exit 77; exit 1")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# model_test(PROGRAM [F32] [ARGUMENT...]) runs a program on the model, or says that it was skipped.
function(model_test name)
    cmake_parse_arguments(ARG F32 "" "" ${ARGN})
    set(model LOGITKIT_MODEL)
    if(ARG_F32)
        set(model LOGITKIT_MODEL_F32)
    endif()
    if(llama_FOUND AND ${model})
        add_test(NAME ${name} COMMAND ${name} ${${model}} ${ARG_UNPARSED_ARGUMENTS})
    else()
        skipped_test(${name} "llama.cpp in CMAKE_PREFIX_PATH, and ${model}")
    endif()
endfunction()

example(top_k top_k.c logitkit::static)
add_test(NAME top_k COMMAND top_k)
set_tests_properties(top_k PROPERTIES PASS_REGULAR_EXPRESSION
    "cat  -0.4402.*dog  -1.4402.*fish -2.4402.*refused: the logit at index 2 is NaN")

example(bench_scale tools/bench_scale.cpp logitkit::shared)
timed(bench_scale)
add_test(NAME bench_scale COMMAND bench_scale --small)

if(llama_FOUND)
    find_package(nlohmann_json REQUIRED)
    add_library(on_llama INTERFACE)
    target_link_libraries(on_llama INTERFACE logitkit::shared llama nlohmann_json::nlohmann_json)
    target_compile_definitions(on_llama INTERFACE
        LOGITKIT_TASKS="${CMAKE_CURRENT_SOURCE_DIR}/support/tasks.json")

    example(demo demo.cpp on_llama)
    timed(demo -march=native)
    example(dump_rows tools/dump_rows.cpp on_llama)
    example(bench_draft tools/bench_draft.cpp on_llama)
    timed(bench_draft)
endif()
model_test(demo)

add_subdirectory(abi)
add_subdirectory(gpu)
add_subdirectory(guide)
add_subdirectory(tests)
add_subdirectory(trie)
add_subdirectory(server)

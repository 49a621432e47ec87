cmake_minimum_required(VERSION 3.25)
project(logitkit_examples C CXX)

option(LOGITKIT_TESTS "Build the tests and the benchmarks too" OFF)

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
include_directories(.)

# example(NAME SOURCE LIBRARY...)
function(example name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# timed(PROGRAM [OPTION...]) gives a program whose own code is timed its best build.
function(timed name)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O3> ${ARGN})
endfunction()

example(top_k top_k.c logitkit::static)

if(llama_FOUND)
    find_package(nlohmann_json REQUIRED)
    add_library(on_llama INTERFACE)
    target_link_libraries(on_llama INTERFACE logitkit::shared llama nlohmann_json::nlohmann_json)
    target_compile_definitions(on_llama INTERFACE
        LOGITKIT_TASKS="${CMAKE_CURRENT_SOURCE_DIR}/support/tasks.json")

    example(demo demo.cpp on_llama)
    timed(demo -march=native)
    example(corpus corpus.cpp logitkit::shared llama)
    example(heal heal.cpp on_llama)
    example(patch_logits patch_logits.cpp logitkit::ggml on_llama)
endif()

add_subdirectory(server)

if(LOGITKIT_TESTS)
    enable_testing()
    add_subdirectory(../benches/c benches)
    add_subdirectory(../tests/c tests)
endif()

# The bundled llama.cpp's `common`, with the drop-in and without it, under programs that drive it as
# its server does. Configure it with -DCMAKE_PROJECT_INCLUDE=cmake/drop-in.cmake, as a user would.
# To save time, it takes libllama and the rest of `common` from the builds that other tests use.
cmake_minimum_required(VERSION 3.25)
project(logitkit_hosts C CXX)

set(LLAMA_SOURCE "" CACHE PATH "The bundled llama.cpp's source")
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(common ${LLAMA_SOURCE}/common)
find_package(llama REQUIRED)
find_package(llama_common REQUIRED)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -Wno-unused-function -ffunction-sections)
if(LINUX)
    # libllama has no search path for ggml, and only the older kind of path is inherited.
    add_link_options(LINKER:--disable-new-dtags)
endif()
include_directories(. ${root}/cpp_examples ${root}/include)
add_compile_definitions(LOGITKIT_TASKS="${root}/cpp_examples/support/tasks.json")

add_library(unchanged STATIC ${common}/reasoning-budget.cpp ${common}/ngram-cache.cpp
    ${common}/ngram-map.cpp ${common}/ngram-mod.cpp)
target_compile_options(unchanged PRIVATE -O2)
target_link_libraries(unchanged PUBLIC llama_common llama)

# The drop-in finds the first two by their names.
foreach(prefix "" plain-)
    add_library(${prefix}llama-common STATIC ${common}/sampling.cpp ${common}/speculative.cpp)
    target_link_libraries(${prefix}llama-common PUBLIC unchanged)
    add_library(${prefix}server-context STATIC server-common.cpp)
    target_link_libraries(${prefix}server-context PUBLIC ${prefix}llama-common)
endforeach()
# It is long, and none of a step's time goes to it.
set_source_files_properties(${common}/speculative.cpp ${CMAKE_BINARY_DIR}/logitkit/speculative.cpp
    PROPERTIES COMPILE_OPTIONS -O0)

include(../c/doctest.cmake)
add_library(slots STATIC slots.cpp)
add_library(cases OBJECT same_as_host.cpp serving.cpp faults.cpp memory_files.cpp)
add_library(bench OBJECT EXCLUDE_FROM_ALL ${root}/benches/c/bench_host.cpp)
target_compile_options(slots PRIVATE -O1)
target_compile_options(bench PRIVATE -O1)
target_link_libraries(slots PUBLIC unchanged)
target_link_libraries(cases PUBLIC slots doctest_main)
target_link_libraries(bench PUBLIC slots)
foreach(program cases bench)
    add_executable(${program}_with_flag)
    add_executable(${program}_without_flag)
    target_link_libraries(${program}_with_flag PRIVATE ${program} slots server-context)
    target_link_libraries(${program}_without_flag PRIVATE ${program} slots plain-server-context)
endforeach()
set_target_properties(bench_with_flag bench_without_flag PROPERTIES EXCLUDE_FROM_ALL ON)

# It is here for the host's own drafters.
add_executable(bench_draft EXCLUDE_FROM_ALL ${root}/benches/c/bench_draft.cpp)
target_compile_options(bench_draft PRIVATE -O1)
target_link_libraries(bench_draft PRIVATE plain-llama-common logitkit::static)

add_custom_command(OUTPUT guide_examples.hpp
    COMMAND ${CMAKE_COMMAND} -DPAGE=${root}/docs/integration.md -DLANGUAGE=cpp
        -DOUTPUT=guide_examples.hpp -P ${root}/tests/c/guide/extract.cmake
    DEPENDS ${root}/docs/integration.md VERBATIM)
add_executable(bench_splice EXCLUDE_FROM_ALL ${root}/benches/c/bench_splice.cpp guide_examples.hpp)
target_include_directories(bench_splice PRIVATE ${CMAKE_BINARY_DIR} ${LLAMA_SOURCE}/vendor)
target_link_libraries(bench_splice PRIVATE logitkit::static llama)

# run(NAME PROGRAM CASE LOGITKIT LAST_LINE) runs a test case, whose output has to end like that. The
# build without the flag records what it gives, and the other compares with that.
enable_testing()
function(run name program case mode last_line)
    add_test(NAME ${name} COMMAND cases_${program} "--test-case=${case}")
    string(MAKE_C_IDENTIFIER "${case}" record)
    set(variables LOGITKIT=${mode} LOGITKIT_MODEL=${LOGITKIT_MODEL_F32} ${ARGN})
    if(program STREQUAL without_flag)
        list(APPEND variables LOGITKIT_WRITE_RECORD=${record})
        set_tests_properties(${name} PROPERTIES FIXTURES_SETUP ${record})
    else()
        list(APPEND variables LOGITKIT_READ_RECORD=${record})
        set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${record})
    endif()
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}" TIMEOUT 600
        PASS_REGULAR_EXPRESSION "${last_line}\n$"
        FAIL_REGULAR_EXPRESSION "test cases: +0 ;Status: FAILURE")
endfunction()

set(alone "Status: SUCCESS!")
set(took "Status: SUCCESS!.*logitkit: took [1-9][0-9]+ tokens[^\n]*")
set(all "${took}left 0 tokens and 0 rows to the host[^\n]*")
set(agrees " 0 differences in [1-9][0-9]+ checks")

run(settings_recorded without_flag "random settings" on "${alone}")
run(settings_on with_flag "random settings" on "${took}")
run(settings_checked with_flag "random settings" check "${took}${agrees}")
run(draws_recorded without_flag "draws" on "${alone}")
run(draws with_flag "draws" on "${all}")
run(clients_recorded without_flag "clients" on "${alone}")
run(clients_checked with_flag "clients" check "${all}${agrees}")
run(clients_off with_flag "clients" OFF "${alone}")
run(drafts with_flag "drafts" on "${all}")
run(drafts_shared with_flag "drafts" on "${all}" LOGITKIT_DRAFT_MEMORY_MIB=4)
run(memory_files with_flag "memory files" on "needs LOGITKIT_DRAFT_MEMORY_MIB.*cut short.*damaged.*\
not a saved draft memory.*cannot write in its folder.*${all}")
run(left_to_host with_flag "left to the host" on
    "left 4 tokens and 1 rows[^\n]*Mirostat: 1, [^\n]*temperature is 1e\\+?0*30[^\n]*")
run(difference_found with_flag "a changed host" check
    "kept only by logitkit.* 1 differences in 1 checks")

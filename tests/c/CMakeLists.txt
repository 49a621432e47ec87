# Part of cpp_examples' build, with -DLOGITKIT_TESTS=ON. Labels say where a test belongs:
#   gpu          it needs a device, and says that it was skipped if ggml has none
#   sanitized    it is cheap enough to run under sanitizers every time
#   plain_build  it cannot run under them
set(LOGITKIT_MODEL "" CACHE FILEPATH "The demo model, which `./run model` prints")
set(LOGITKIT_MODEL_F32 "" CACHE FILEPATH "The same in F32, which `./run model f32` prints")
set(llama_and_models "llama.cpp in CMAKE_PREFIX_PATH, LOGITKIT_MODEL and LOGITKIT_MODEL_F32")
if(llama_FOUND AND LOGITKIT_MODEL AND LOGITKIT_MODEL_F32)
    set(has_models ON)
endif()
include(doctest.cmake)

# skipped_test(NAME NEEDS) says that a test could not run. In CI that is a failure.
function(skipped_test name needs)
    add_test(NAME ${name}
        COMMAND sh -c "echo 'skipped: it needs ${needs}'; test -n \"$CI\" || exit 77; exit 1")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# label(LABEL TEST...) also has the target LABEL build those that are programs.
function(label label)
    set_property(TEST ${ARGN} APPEND PROPERTY LABELS ${label})
    foreach(name ${ARGN})
        if(TARGET ${label} AND TARGET ${name})
            add_dependencies(${label} ${name})
        endif()
    endforeach()
endfunction()
add_custom_target(sanitized)
add_custom_target(gpu)

# c_test(NAME SOURCE...) is a C program that needs nothing but logitkit.
function(c_test name)
    example(${name} "${ARGN}" logitkit::shared Threads::Threads m)
    target_compile_options(${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# cpp_tests(PROGRAM SOURCE...) makes a test of each source, named after it.
function(cpp_tests program)
    foreach(source ${ARGN})
        get_filename_component(name ${source} NAME_WE)
        if(TARGET ${program})
            doctest_run(${name} ${program} ${source} LOGITKIT_CPU_ONLY=1)
        else()
            skipped_test(${name} "${llama_and_models}")
        endif()
    endforeach()
endfunction()

# The C ABI.
foreach(name probs_abi logprobs_abi sampler_abi drafter_abi sequence_abi constraint_abi steering_abi
             trie_abi)
    c_test(${name} ${name}.c)
    label(sanitized ${name})
endforeach()
add_test(NAME header_has_no_padding
    COMMAND ${CMAKE_C_COMPILER} -std=c99 -Wpadded -Werror -fsyntax-only -x c
            ${LOGITKIT_ROOT}/include/logitkit.h)

# The C++ tests share three programs, but for those that change how their process works.
doctest_program(plain_tests logitkit::shared)
add_dependencies(sanitized plain_tests)
if(has_models)
    doctest_program(model_tests on_llama)
    doctest_program(device_tests logitkit::ggml on_llama)
    add_dependencies(sanitized model_tests device_tests)
    add_dependencies(gpu device_tests)
    # It replaces some of ggml's functions.
    doctest_program(graph_limits logitkit::ggml logitkit::shared)
endif()
cpp_tests(plain_tests wrapper.cpp sequence_wrapper.cpp trie_wrapper.cpp process/forked_seeds.cpp
    threads/shared_handles.cpp threads/busy_queue.cpp)
cpp_tests(model_tests real_model.cpp against_libllama.cpp in_a_chain.cpp real_drafts.cpp
    grammars/gbnf.cpp)
find_path(LLGUIDANCE_INCLUDE_DIR llguidance.h HINTS ENV LLGUIDANCE_DIR)
find_library(LLGUIDANCE_LIBRARY llguidance HINTS ENV LLGUIDANCE_DIR)
if(has_models AND LLGUIDANCE_INCLUDE_DIR AND LLGUIDANCE_LIBRARY)
    target_include_directories(model_tests SYSTEM PRIVATE ${LLGUIDANCE_INCLUDE_DIR})
    target_link_libraries(model_tests PRIVATE ${LLGUIDANCE_LIBRARY})
    cpp_tests(model_tests grammars/llguidance.cpp)
else()
    skipped_test(llguidance "llguidance in LLGUIDANCE_DIR, ${llama_and_models}")
endif()
cpp_tests(device_tests gpu/gpu_tensors.cpp gpu/gpu_summaries.cpp gpu/gpu_trie.cpp gpu/gpu_batch.cpp)
cpp_tests(graph_limits gpu/graph_limits.cpp)
label(sanitized wrapper sequence_wrapper trie_wrapper shared_handles busy_queue real_model
    in_a_chain gpu_tensors gpu_summaries)
# Their own loops go over thousands of rows.
set_source_files_properties(against_libllama.cpp grammars/gbnf.cpp grammars/llguidance.cpp
    PROPERTIES COMPILE_OPTIONS -O1)

# The examples and the benchmarks.
add_test(NAME top_k COMMAND top_k)
set_tests_properties(top_k PROPERTIES PASS_REGULAR_EXPRESSION
    "cat  -0.4402.*dog  -1.4402.*fish -2.4402.*refused: the logit at index 2 is NaN")
add_test(NAME bench_scale COMMAND bench_scale --small)
if(has_models)
    add_test(NAME demo COMMAND demo ${LOGITKIT_MODEL})
    if(TARGET bench_constraint)
        add_test(NAME bench_constraint COMMAND bench_constraint ${LOGITKIT_MODEL} --small)
    else()
        skipped_test(bench_constraint "llama.cpp's common library")
    endif()
    add_test(NAME heal COMMAND heal ${LOGITKIT_MODEL})
    set_tests_properties(heal PROPERTIES
        PASS_REGULAR_EXPRESSION "healed: +The capital of France is Paris"
        FAIL_REGULAR_EXPRESSION "error:")
    foreach(name patch_logits patch_logits_on_device)
        add_test(NAME ${name} COMMAND patch_logits)
        set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION
            "patched  ([^b]|bird [^-]|bird -[^0]|bird -0.[^0])")
    endforeach()
    set_tests_properties(patch_logits PROPERTIES ENVIRONMENT LOGITKIT_CPU_ONLY=1)
else()
    skipped_test(examples "${llama_and_models}")
endif()

# On a device.
if(has_models)
    set(on_device patch_logits_on_device bench_gpu make_model)
    add_dependencies(gpu patch_logits)
    foreach(name gpu_model gpu_batch gpu_summaries gpu_trie gpu_tensors)
        doctest_run(${name}_on_device device_tests gpu/${name}.cpp)
        list(APPEND on_device ${name}_on_device)
    endforeach()
    # It takes longest, so it starts first.
    set_tests_properties(gpu_model_on_device PROPERTIES COST 200)

    # One round of two rows, to show that the sides agree. A real model takes minutes on lavapipe.
    add_test(NAME make_model COMMAND make_model made-up.gguf)
    add_test(NAME bench_gpu COMMAND bench_gpu made-up.gguf 1 2)
    add_test(NAME bench_loop COMMAND bench_loop ${LOGITKIT_MODEL} made-up.gguf --small)
    set_tests_properties(make_model PROPERTIES FIXTURES_SETUP made_up_model)
    set_tests_properties(bench_gpu bench_loop PROPERTIES FIXTURES_REQUIRED made_up_model)
    set_tests_properties(${on_device} PROPERTIES SKIP_RETURN_CODE 77)
else()
    set(on_device on_device)
    skipped_test(on_device "${llama_and_models}")
endif()
label(gpu ${on_device})

# These cap their memory or replace malloc. ASan maps terabytes, and replaces it too.
if(LINUX)
    foreach(name past_the_limits out_of_memory no_heap)
        doctest_program(${name} logitkit::shared)
        cpp_tests(${name} limits/${name}.cpp)
    endforeach()
    target_sources(no_heap PRIVATE limits/heap.c)
    if(has_models)
        doctest_program(ggml_limits logitkit::ggml logitkit::shared)
    endif()
    cpp_tests(ggml_limits limits/ggml_limits.cpp)
    label(plain_build past_the_limits out_of_memory no_heap ggml_limits)

    # unloading_test(NAME LIBRARY...) loads and unloads a plug-in that is linked with the libraries.
    function(unloading_test name)
        add_library(${name}_plug_in MODULE process/plug_in.c)
        target_link_libraries(${name}_plug_in PRIVATE ${ARGN})
        add_dependencies(unloading ${name}_plug_in)
        doctest_run(${name} unloading process/unloading.cpp
            LOGITKIT_PLUG_IN=$<TARGET_FILE:${name}_plug_in>)
        label(plain_build ${name})
    endfunction()
    doctest_program(unloading ${CMAKE_DL_LIBS})
    target_sources(unloading PRIVATE limits/heap.c)
    unloading_test(unloading_shared logitkit::shared)
    unloading_test(unloading_static logitkit::static)
    if(TARGET logitkit::ggml)
        unloading_test(unloading_ggml logitkit::ggml logitkit::shared)
        target_compile_definitions(unloading_ggml_plug_in PRIVATE WITH_GGML)
    endif()
else()
    skipped_test(limits_and_unloading Linux)
endif()

add_subdirectory(abi)
add_subdirectory(guide)
add_subdirectory(../server server)
if(TARGET server_replies)
    add_subdirectory(server_fuzz)
else()
    skipped_test(server_fuzz nlohmann-json)
endif()

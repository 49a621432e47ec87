# Part of cpp_examples' build, with -DLOGITKIT_TESTS=ON.
example(bench_scale "bench_scale.cpp;scale_settings.cpp" logitkit::shared)
timed(bench_scale)

if(llama_FOUND)
    example(dump_rows dump_rows.cpp on_llama)

    find_package(llama_common QUIET)
    if(llama_common_FOUND)
        add_library(schema_grammar STATIC schema_grammar.cpp)
        target_link_libraries(schema_grammar PRIVATE llama_common)
        example(bench_constraint bench_constraint.cpp schema_grammar on_llama)
        timed(bench_constraint)
    endif()

    example(bench_gpu bench_gpu.cpp logitkit::ggml on_llama)
    timed(bench_gpu)
    include(../../tools/kit/sorting-peer.cmake)
    add_sorting_peer(bench_gpu ../..)
    example(make_model ../../tools/kit/make_model.cpp logitkit::ggml on_llama)
    add_dependencies(bench_gpu make_model)

    # The peers of the Rust benchmarks, built as ../build.rs builds them.
    add_library(peers OBJECT ../peers/json.cpp ../peers/read.cpp ../peers/sampling.cpp
        ../peers/top_k.cpp)
    add_library(fast_math_peer OBJECT ../peers/top_k.cpp)
    target_compile_definitions(peers PRIVATE PEER_TOP_K=peer_top_k)
    target_compile_definitions(fast_math_peer PRIVATE PEER_TOP_K=peer_top_k_fast_math)
    timed(peers -march=native)
    timed(fast_math_peer -march=native -ffast-math)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        set_source_files_properties(../peers/read.cpp
            PROPERTIES COMPILE_OPTIONS -mprefer-vector-width=512)
    endif()
    foreach(name peers fast_math_peer)
        target_include_directories(${name} PRIVATE ../../cpp_examples/support)
        target_link_libraries(${name} PRIVATE on_llama)
    endforeach()
    example(bench_loop bench_loop.cpp peers fast_math_peer on_llama)
    add_dependencies(bench_loop make_model)
endif()

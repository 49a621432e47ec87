# add_sorting_peer(PROGRAM ROOT) links the partial sort in its best build: for this CPU, and with
# fast math, which vectorises its expf. ROOT holds benches and cpp_examples.
function(add_sorting_peer program root)
    add_library(sorting_peer OBJECT "${root}/benches/peers/top_k.cpp")
    target_include_directories(sorting_peer PRIVATE "${root}/cpp_examples/support")
    target_compile_definitions(sorting_peer PRIVATE PEER_TOP_K=peer_top_k)
    target_compile_options(sorting_peer PRIVATE -O3 -march=native -ffast-math)
    target_link_libraries(${program} PRIVATE sorting_peer)
endfunction()

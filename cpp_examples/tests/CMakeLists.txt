foreach(source probs_abi.c logprobs_abi.c sampler_abi.c wrapper.cpp)
    get_filename_component(name ${source} NAME_WE)
    example(${name} ${source} logitkit::shared Threads::Threads m)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# No struct of the ABI may have padding that the compiler added.
add_test(NAME header_has_no_padding
    COMMAND ${CMAKE_C_COMPILER} -std=c99 -Wpadded -Werror -fsyntax-only -x c
            ${LOGITKIT_ROOT}/include/logitkit.h)

foreach(name real_model against_libllama in_a_chain)
    if(llama_FOUND)
        find_package(nlohmann_json REQUIRED)
        example(${name} ${name}.cpp logitkit::shared llama nlohmann_json::nlohmann_json)
    endif()
    model_test(${name})
endforeach()

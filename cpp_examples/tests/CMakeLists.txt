foreach(source probs_abi.c logprobs_abi.c sampler_abi.c drafter_abi.c sequence_abi.c wrapper.cpp
               sequence_wrapper.cpp)
    get_filename_component(name ${source} NAME_WE)
    plain_test(${name} ${source})
    sanitized(${name})
endforeach()

# No struct of the ABI may have padding that the compiler added.
add_test(NAME header_has_no_padding
    COMMAND ${CMAKE_C_COMPILER} -std=c99 -Wpadded -Werror -fsyntax-only -x c
            ${LOGITKIT_ROOT}/include/logitkit.h)

if(llama_FOUND)
    foreach(name real_model against_libllama in_a_chain real_drafts)
        example(${name} ${name}.cpp on_llama)
    endforeach()
endif()
model_test(real_model)
model_test(against_libllama)
model_test(in_a_chain)
model_test(real_drafts F32)
sanitized(in_a_chain real_model)

add_subdirectory(limits)
add_subdirectory(process)
add_subdirectory(threads)

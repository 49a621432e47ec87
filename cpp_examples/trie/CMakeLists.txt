foreach(source trie_abi.c trie_wrapper.cpp)
    get_filename_component(name ${source} NAME_WE)
    plain_test(${name} ${source})
    sanitized(${name})
endforeach()

if(llama_FOUND)
    example(heal heal.cpp logitkit::shared llama)
endif()
model_test(heal)
if(llama_FOUND AND LOGITKIT_MODEL)
    set_tests_properties(heal PROPERTIES
        PASS_REGULAR_EXPRESSION "healed: +The capital of France is Paris"
        FAIL_REGULAR_EXPRESSION "error:")
endif()

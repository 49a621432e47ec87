set(python "$ENV{LOGITKIT_SERVER_PYTHON}")
if(TARGET server)
    example(write_logits write_logits.cpp logitkit::shared llama)
    foreach(name write_replies write_max_drafts)
        example(${name} ${name}.cpp logitkit::shared llama)
        target_compile_options(${name} PRIVATE -O0)
    endforeach()
endif()

foreach(name soak lm_eval exact openai native refusals limits lifecycle other_models page summaries
             gpu access chat clients fairness peer scopes grammars tools phrases hybrid saved)
    if(TARGET server AND python AND LOGITKIT_MODEL AND LOGITKIT_MODEL_F32)
        add_test(NAME server_${name} COMMAND ${python} -B -m unittest test_${name}
            WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
        set(environment
            LOGITKIT_SERVER=$<TARGET_FILE:server> LOGITKIT_WRITE_LOGITS=$<TARGET_FILE:write_logits>
            LOGITKIT_WRITE_REPLIES=$<TARGET_FILE:write_replies> LOGITKIT_CORPUS=$<TARGET_FILE:corpus>
            LOGITKIT_WRITE_MAX_DRAFTS=$<TARGET_FILE:write_max_drafts>
            LOGITKIT_MODEL=${LOGITKIT_MODEL} LOGITKIT_MODEL_F32=${LOGITKIT_MODEL_F32})
        set_tests_properties(server_${name} PROPERTIES
            ENVIRONMENT "${environment}" TIMEOUT 600 SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
    else()
        skipped_test(server_${name}
            "llama.cpp with its chat templates, cpp-httplib, CLI11, both models and LOGITKIT_SERVER_PYTHON; ./run test sets them up")
    endif()
endforeach()
set_tests_properties(server_gpu PROPERTIES LABELS gpu)

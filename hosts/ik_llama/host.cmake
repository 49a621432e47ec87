# What the drop-in takes over in ik_llama.cpp. Its sampling.cpp is open.
set(sampler "struct common_sampler * @")
set(context "struct llama_context * @")
set(row "${sampler} , ${context} , ${context} , const int @")
logitkit_follows(llama_sampling_sample_impl "${row} , bool @"
    519e385e17b4)
logitkit_follows(llama_sampling_prepare_impl "${row} , bool @ , std::vector<float> * @"
    9ec2ea104619)
logitkit_follows(sampler_queue "${context} , const common_params_sampling & @ , ${sampler} , \
llama_token_data_array & @ , size_t @"
    37090a7ecdb6)
logitkit_find(grammar_should_apply "bool grammar_should_apply ( ${sampler} )")
logitkit_rename(llama_token common_sampler_sample "${sampler} , ${context} , const int @ , bool @")
logitkit_rename(llama_token common_sampler_sample_legacy "${row}")
logitkit_rename("llama_token_data_array *" common_sampler_get_candidates "${sampler} , bool @")
logitkit_rename(void common_sampler_free "${sampler}")
logitkit_compile(AFTER "${CMAKE_CURRENT_LIST_DIR}/sampling.hpp")

logitkit_open(${common} speculative.cpp)
logitkit_find(common_speculative_init
    "common_speculative_init ( common_params_speculative & @ , llama_context * ctx_tgt )")
set(simple common_speculative_state_ngram_simple)
logitkit_find(${simple}::begin "void begin ( const llama_tokens & @ ) override")
logitkit_find(${simple}::draft "void draft ( const common_params_speculative & @ , \
const llama_tokens & @ , llama_token @ , llama_tokens & @ ) override")
logitkit_replace(${simple} "make_unique< ${simple} > ("
    "make_unique<lgk_host::Drafting<${simple}>>(ctx_tgt, ")
logitkit_compile(BEFORE "${CMAKE_CURRENT_LIST_DIR}/drafting.hpp")

if(TARGET llama-server)
    logitkit_open(llama-server server-common.cpp)
    logitkit_rename(token_probabilities get_token_probabilities
        "${context} , int @ , llama_token @ , int @")
    logitkit_compile(AFTER "${CMAKE_CURRENT_LIST_DIR}/probabilities.hpp")

    logitkit_open(llama-server server-context.cpp)
    logitkit_replace(server_context::add_sampled_tokens
        "n_draft_max_pre = slot.get_n_draft_max()"
        "n_draft_max_pre = lgk_host::note_room_for_draft(slot, slots.size())")
    logitkit_replace(server_context::apply_server_biases "apply_server_biases(slot)"
        "lgk_host::may_read_candidates = slot.params.post_sampling_probs, apply_server_biases(slot)")
    logitkit_compile(BEFORE "${CMAKE_CURRENT_LIST_DIR}/server.hpp")
endif()

find_package(nlohmann_json QUIET)
# tools/llama/common builds it.
find_package(llama_common QUIET)
find_package(CLI11 QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
    pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
endif()

if(nlohmann_json_FOUND)
    # From bytes to a request. It links neither llama.cpp nor cpp-httplib.
    add_library(server_requests STATIC
        request/budget.cpp request/chat.cpp request/constraint.cpp request/gbnf.cpp request/json.cpp
        request/messages.cpp request/placeholders.cpp request/reasoning.cpp
        request/reply_grammar.cpp request/request.cpp request/sampler_order.cpp request/sampling.cpp
        request/schema.cpp request/scopes.cpp request/settings.cpp request/special_tokens.cpp
        request/text_reader.cpp request/tokenize.cpp request/tools.cpp request/triggers.cpp
        request/unsupported.cpp)
    target_link_libraries(server_requests PUBLIC logitkit::shared nlohmann_json::nlohmann_json)
    # The time goes to llama.cpp and logitkit, and this compiles in half of what -O3 takes.
    target_compile_options(server_requests PUBLIC $<$<CONFIG:Release>:-O1>)

    # From rows of logits to a reply, with neither of them too.
    add_library(server_replies STATIC choice.cpp message_stream.cpp reply.cpp token_texts.cpp)
    target_link_libraries(server_replies PUBLIC server_requests)
endif()

if(llama_FOUND AND llama_common_FOUND AND httplib_FOUND AND CLI11_FOUND)
    file(READ page.html page_html)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
    configure_file(page.hpp.in page.hpp @ONLY)

    # Only this sees the headers of `common`, which brings its own llama.h and nlohmann-json.
    add_library(server_chat STATIC llama_chat.cpp llama_grammar.cpp)
    target_link_libraries(server_chat PRIVATE llama_common)

    add_executable(server
        access.cpp allocation.cpp decoder.cpp engine.cpp flags.cpp http.cpp info.cpp main.cpp
        memories.cpp model.cpp prompt_cache.cpp routes.cpp)
    target_include_directories(server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(server PRIVATE
        server_chat server_replies logitkit::ggml llama CLI11::CLI11 PkgConfig::httplib
        Threads::Threads)
    if(httplib_VERSION VERSION_GREATER_EQUAL 0.18.1)
        target_compile_definitions(server PRIVATE LOGITKIT_HTTPLIB_TAKES_ADDRESSES)
    endif()
endif()

// An inference server on llama.cpp and logitkit. docs/server.md is its manual.
#include "routes.hpp"

#include <csignal>
#include <cstdio>
#include <thread>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace {

int stop_pipe[2];

// Returns a descriptor that becomes readable on SIGTERM or SIGINT. A second signal kills.
int catch_signals() {
    if (pipe(stop_pipe) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    struct sigaction action = {};
    action.sa_handler = [](int) { [[maybe_unused]] const auto n = write(stop_pipe[1], "", 1); };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGINT, &action, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    return stop_pipe[0];
}

void serve(const Flags &flags) {
#ifdef __GLIBC__
    // By default threads get many heaps, and each would keep what its largest request took.
    mallopt(M_ARENA_MAX, 2);
#endif
    HttpServer server;
    const int port = server.open(flags.host, flags.port);
    const Model model(flags);
    Engine engine(model, flags);
    add_routes(server, engine, model, flags);

    const int stop_fd = catch_signals();
    const bool is_ipv6 = flags.host.find(':') != std::string::npos;
    const std::string host = is_ipv6 ? "[" + flags.host + "]" : flags.host;
    std::printf("listening on http://%s:%d\n", host.c_str(), port);
    std::puts(flags.single_user
                  ? "--single-user: all clients share the prompt cache and the draft memory"
                  : "requests reuse prompts and drafts only under one API key or cache_salt; "
                    "--single-user lets all of them");
    std::puts(engine.decoder().logits_choice().c_str());
    std::fflush(stdout);
    // There are spare connections, so that /health and refusals are quick when the queue is full.
    const size_t max_connections = flags.parallel + flags.max_queue + 256;
    std::thread http([&] { server.serve(max_connections, stop_fd, [&] { engine.stop(); }); });
    engine.run();
    http.join();
    engine.save_memory();
}

} // namespace

int main(int argc, char **argv) try {
    serve(parse_flags(argc, argv));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}

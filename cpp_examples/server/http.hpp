// cpp-httplib parses and writes HTTP, but the sockets are ours. The version in Debian 12 does not
// tell a handler that its client has gone, does not bound headers or chunked bodies, and lets a few
// idle connections take every thread of its pool.
#pragma once

#include <httplib.h>

class HttpServer : public httplib::Server {
public:
    // Returns the port. From here on, connections wait until `serve`.
    int open(const std::string &host, int port);
    bool listens_on_loopback() const;

    // Serves until `stop_fd` is readable. Then it calls `on_stop`, which must make the handlers
    // return, and waits for them. Each connection has a thread, and carries one request.
    void serve(size_t max_connections, int stop_fd, const std::function<void()> &on_stop);

    // For a handler: whether its client has disconnected.
    static bool client_is_gone();
    // For a handler: whether `stop_fd` has become readable.
    static bool is_stopping();
    // For a handler: the whole body. Throws an ApiError if it is too large or cut short.
    static std::string read_body(const httplib::Request &request,
                                 const httplib::ContentReader &reader);

private:
    void answer(int socket, int stop_fd);
};

#include "access.hpp"

#include "request/json.hpp"

namespace {

bool is_listed(const std::vector<std::string> &list, const std::string &item) {
    return std::count(list.begin(), list.end(), item) || std::count(list.begin(), list.end(), "*");
}

// No site can make one of these names its own. Containers reach their host by the last two.
bool is_local(const std::string &name) {
    static const std::regex local(R"(127(\.\d+){3}|0\.0\.0\.0|\[::1\]|([\w-]+\.)*localhost\.?)"
                                  R"(|host\.(docker|containers)\.internal)");
    return name.size() < 256 && std::regex_match(name, local);
}

// Its time does not tell how much of a guess is right.
bool is_same_secret(const std::string &guess, const std::string &secret) {
    size_t differences = guess.size() ^ secret.size();
    for (size_t i = 0; i < guess.size(); i++)
        differences |= static_cast<uint8_t>(guess[i] ^ secret[i % secret.size()]);
    return differences == 0;
}

} // namespace

void check_site(const httplib::Request &request, httplib::Response &response, const Flags &flags,
                bool listens_on_loopback) {
    // A site can point its own name at 127.0.0.1, and its pages are then of the same origin.
    const std::string host = lower_case(request.get_header_value("Host"));
    const std::string name = without_port(host);
    const bool is_guarded = listens_on_loopback || !flags.allow_hosts.empty();
    if (is_guarded && !host.empty() && !is_local(name) && name != lower_case(flags.host) &&
        !is_listed(flags.allow_hosts, name))
        throw ApiError(403,
                       "the server does not go by the name " + brief(valid_utf8(name)) +
                           "; start it with --allow-host if it should",
                       "Host");

    // A browser sends a POST of plain text to any site without asking it first.
    const std::string origin = lower_case(request.get_header_value("Origin"));
    if (is_listed(flags.allow_origins, origin)) {
        response.set_header("Access-Control-Allow-Origin",
                            is_listed(flags.allow_origins, "*") ? "*" : origin);
        response.set_header("Vary", "Origin");
    } else if (request.has_header("Origin") && origin != "http://" + host &&
               origin != "https://" + host) {
        throw ApiError(403,
                       "pages of " + brief(valid_utf8(origin)) +
                           " may not call the server; start it with --allow-origin if they should",
                       "Origin");
    }
}

std::string identify(const httplib::Request &request, const Flags &flags) {
    const std::string header = request.get_header_value("Authorization");
    const std::string guess = strncasecmp(header.c_str(), "Bearer ", 7) == 0
                                  ? header.substr(7)
                                  : request.get_header_value("X-Api-Key");
    std::string user;
    for (size_t i = 0; i < flags.api_keys.size(); i++) {
        if (is_same_secret(guess, flags.api_keys[i]))
            user = "key " + std::to_string(i);
    }
    if (user.empty() && !flags.api_keys.empty())
        throw ApiError(401, "the API key is missing or wrong", "", "invalid_api_key");
    return flags.single_user ? the_single_user : user;
}

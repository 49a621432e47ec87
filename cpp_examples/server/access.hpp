// Who may call the server: which sites' pages, under which names, and with which keys.
#pragma once

#include "flags.hpp"

#include <httplib.h>

// Throws 403 if a page of another site made a browser send the request. If that site is allowed,
// it adds the headers that let the page read the reply.
void check_site(const httplib::Request &request, httplib::Response &response, const Flags &flags,
                bool listens_on_loopback);

// A name for whoever sent the request, or "" if anyone could have. Throws 401.
std::string identify(const httplib::Request &request, const Flags &flags);

// Which path does what, who may call it, and how replies and errors are sent.
#pragma once

#include "engine.hpp"
#include "http.hpp"

// The handlers keep references to the other arguments.
void add_routes(HttpServer &server, Engine &engine, const Model &model, const Flags &flags);

// The replies that describe the server and its model.
#pragma once

#include "model.hpp"
#include "request/request.hpp"

Json props(const Model &model, const Service &service, const Flags &flags);
Json models(const Model &model, const Service &service, const Flags &flags);
Json tokenizer_info(const Model &model, const Service &service);

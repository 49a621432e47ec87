// A failure that the client is told of.
#pragma once

#include <stdexcept>
#include <string>

struct ApiError : std::runtime_error {
    ApiError(int status, const std::string &message, std::string param = "", std::string code = "")
        : std::runtime_error(message), status(status), param(std::move(param)),
          code(std::move(code)) {}

    int status;
    // The request's field that is at fault, and OpenAI's code. Either may be empty.
    std::string param, code;
};

inline ApiError shutting_down() {
    return ApiError(503, "the server is shutting down");
}

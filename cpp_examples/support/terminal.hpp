// Tokens as text that is safe to print, coloured by probability.
#pragma once

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

// A model's text could hold escape sequences, so control bytes are always spelled out. A lone
// token may be part of a character, so `as_token` spells out all but ASCII.
inline std::string printable(std::string_view bytes, bool as_token) {
    std::string text;
    for (const unsigned char byte : bytes) {
        const bool is_layout = byte == '\n' || byte == '\t' || byte >= 0x80;
        if ((byte >= ' ' && byte < 0x7f) || (is_layout && !as_token)) {
            text += byte;
        } else if (byte == '\n') {
            text += "\\n";
        } else {
            char escape[5];
            std::snprintf(escape, sizeof escape, "\\x%02x", byte);
            text += escape;
        }
    }
    return text;
}

inline bool has_colour() {
    return isatty(STDOUT_FILENO) && !std::getenv("NO_COLOR");
}

// From red for an unlikely token to green for a sure one. Plain unless it goes to a terminal.
inline std::string coloured(const std::string &text, float logprob) {
    if (!has_colour())
        return text;
    static const int ramp[] = {196, 208, 220, 148, 40};
    return "\033[38;5;" + std::to_string(ramp[std::lround(4 * std::exp(logprob))]) + "m" + text;
}

inline std::string colour_off() {
    return has_colour() ? "\033[0m" : "";
}

inline const char *mark_on() {
    return has_colour() ? "\033[4m" : "[";
}

inline const char *mark_off() {
    return has_colour() ? "\033[24m" : "]";
}

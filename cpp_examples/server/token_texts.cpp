#include "token_texts.hpp"

#include "request/json.hpp"

namespace {

// The bytes at the end that are only the start of a character.
size_t n_open_bytes(std::string_view bytes) {
    for (size_t n = 1; n <= std::min<size_t>(bytes.size(), 3); n++) {
        const uint8_t byte = bytes[bytes.size() - n];
        const size_t size = byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : byte >= 0xC0 ? 2 : 1;
        if (starts_character(byte))
            return n < size ? n : 0;
    }
    return 0;
}

} // namespace

void TokenTexts::add_token(std::string_view bytes) {
    const std::string all = open_character_ + std::string(bytes);
    const size_t n_closed = all.size() - n_open_bytes(all);
    sizes_.push_back(valid_utf8(all.substr(0, n_closed)).size());
    open_character_ = all.substr(n_closed);
}

std::vector<std::string> TokenTexts::take(bool is_end) {
    std::vector<std::string> texts;
    std::string_view rest = text_;
    for (; !sizes_.empty() && (is_end || sizes_.front() <= rest.size()); sizes_.pop_front()) {
        size_t size = is_end && sizes_.size() == 1 ? rest.size() : sizes_.front();
        while (size < rest.size() && !starts_character(rest[size]))
            size--;
        rest.remove_prefix(texts.emplace_back(rest.substr(0, size)).size());
    }
    text_.erase(0, text_.size() - rest.size());
    return texts;
}

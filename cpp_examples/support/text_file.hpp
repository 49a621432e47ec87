// Reads a text file of any size as UTF-8 with \n, in pieces that a tokenizer can take one by one.
#pragma once

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <string>
#include <system_error>

class TextFile {
public:
    // Many of llama.cpp's tokenizers take up to 1 KiB of stack for each byte of a word.
    static constexpr size_t max_piece = 4096;

    explicit TextFile(const std::string &path) : file_(path, std::ios::binary) {
        if (!file_)
            throw std::system_error(errno, std::generic_category(), "cannot open it");
        file_.exceptions(std::ios::badbit);
        fill();
        if (skip("\xff\xfe"))
            high_byte_ = 1;
        else if (skip("\xfe\xff"))
            high_byte_ = 0;
        else
            skip("\xef\xbb\xbf");
    }

    // It is empty at the file's end, and from a piece with a NUL on, which no text has.
    std::string next_piece() {
        while (text_.size() <= max_piece && fill()) {
            const char32_t code = high_byte_ < 0 ? take_utf8() : take_utf16();
            if (code != '\n' || !follows_return_)
                append(code == '\r' ? U'\n' : code);
            follows_return_ = code == '\r';
            is_binary_ |= code == 0;
        }
        if (is_binary_)
            return "";
        const std::string piece = text_.substr(0, end_of_piece());
        text_.erase(0, piece.size());
        return piece;
    }

    uint64_t n_bytes_read() const { return n_read_ - (bytes_.size() - place_); }
    bool is_binary() const { return is_binary_; }
    // Whether some bytes were not UTF-8, and were read as Windows-1252.
    bool has_guessed() const { return has_guessed_; }

private:
    // Leaves a whole character to read, unless the file ends. It returns whether anything is left.
    bool fill() {
        if (bytes_.size() - place_ < 4 && file_) {
            char block[1 << 16];
            file_.read(block, sizeof block);
            n_read_ += file_.gcount();
            bytes_ = bytes_.substr(place_).append(block, file_.gcount());
            place_ = 0;
        }
        return place_ < bytes_.size();
    }

    bool skip(const std::string &mark) {
        const bool is_there = bytes_.compare(0, mark.size(), mark) == 0;
        place_ = is_there ? mark.size() : 0;
        return is_there;
    }

    char32_t peek(size_t ahead) const {
        return place_ + ahead < bytes_.size() ? static_cast<uint8_t>(bytes_[place_ + ahead]) : 0;
    }

    char32_t take_utf8() {
        const char32_t first = peek(0);
        const size_t n_more = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
        const char32_t least[] = {0, 0x80, 0x800, 0x10000};
        char32_t code = first & (0x7f >> n_more);
        bool is_valid = first >> 6 != 2 && first < 0xf8;
        for (size_t i = 1; i <= n_more; i++) {
            is_valid &= peek(i) >> 6 == 2;
            code = code << 6 | (peek(i) & 0x3f);
        }
        is_valid &= code >= least[n_more] && code <= 0x10ffff && !is_surrogate(code);
        place_ += is_valid ? n_more + 1 : 1;
        if (is_valid)
            return code;
        has_guessed_ = true;
        return first < 0xa0
                   ? U"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ"[first - 0x80]
                   : first;
    }

    char32_t take_utf16() {
        const auto unit = [&](size_t at) {
            return peek(at + high_byte_) << 8 | peek(at + 1 - high_byte_);
        };
        const char32_t first = unit(0), second = unit(2);
        const bool is_pair = first >> 10 == 0x36 && second >> 10 == 0x37;
        place_ = std::min(bytes_.size(), place_ + (is_pair ? 4 : 2));
        if (is_pair)
            return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
        return is_surrogate(first) ? U'\ufffd' : first;
    }

    static bool is_surrogate(char32_t code) { return code >> 11 == 0x1b; }

    void append(char32_t code) {
        const int n_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        const char32_t marks[] = {0, 0xc0, 0xe0, 0xf0};
        text_ += static_cast<char>(marks[n_more] | code >> 6 * n_more);
        for (int i = n_more - 1; i >= 0; i--)
            text_ += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
    }

    // Tokens seldom reach from a word into the space after it. Failing that, any character ends it.
    size_t end_of_piece() const {
        if (text_.size() <= max_piece)
            return text_.size();
        const size_t word = text_.find_last_not_of(" \n\t", text_.find_last_of(" \n", max_piece));
        if (word < max_piece && word >= max_piece / 2)
            return word + 1;
        size_t end = max_piece;
        while ((text_[end] & 0xc0) == 0x80)
            end--;
        return end;
    }

    std::ifstream file_;
    // What has been read, up to `place_` as bytes and then as text.
    std::string bytes_, text_;
    size_t place_ = 0;
    uint64_t n_read_ = 0;
    // In UTF-16, which of a unit's two bytes it is.
    int high_byte_ = -1;
    bool follows_return_ = false, is_binary_ = false, has_guessed_ = false;
};

// Shares a reply's text out among its tokens. The text lags while it may be the start of a stop
// string, so a token waits here for its own. A character belongs to the token that completes it.
#pragma once

#include <deque>
#include <string>
#include <vector>

class TokenTexts {
public:
    // `bytes` is empty for a token that the text leaves out.
    void add_token(std::string_view bytes);
    void add_text(std::string_view text) { text_ += text; }

    // The texts of the next tokens that have theirs. At the end, all of them get what there is.
    std::vector<std::string> take(bool is_end);

private:
    // For each token that waits, the size of its text.
    std::deque<size_t> sizes_;
    std::string text_, open_character_;
};

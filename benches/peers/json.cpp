// The same replies built with nlohmann-json, from the same arrays and with every value moved.
#include <logitkit.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <string>

namespace {

using nlohmann::json;

struct Reply {
    const lgk_logprobs_arrays &arrays;
    const lgk_bytes *vocab;

    std::string text(size_t entry) const {
        const lgk_bytes bytes = vocab[arrays.ids[entry]];
        return {bytes.data, bytes.size};
    }
    size_t first(size_t position) const { return arrays.offsets[position]; }
    size_t chosen(size_t position) const {
        return first(position) + arrays.chosen_indices[position];
    }

    json token(size_t entry) const {
        std::string bytes = text(entry);
        json object;
        object["id"] = arrays.ids[entry];
        object["bytes"] = std::vector<uint8_t>(bytes.begin(), bytes.end());
        object["token"] = std::move(bytes);
        object["logprob"] = arrays.logprobs[entry];
        return object;
    }

    json classic_token(size_t entry) const {
        json object;
        object["tok_str"] = text(entry);
        object["prob"] = std::exp(arrays.logprobs[entry]);
        return object;
    }

    json list(bool classic) const {
        json positions = json::array();
        for (size_t p = 0; p < arrays.n_positions; p++) {
            json listed = json::array();
            for (size_t entry = first(p); entry < first(p) + arrays.n_listed[p]; entry++)
                listed.push_back(classic ? classic_token(entry) : token(entry));
            json position;
            if (classic)
                position["content"] = text(chosen(p));
            else
                position = token(chosen(p));
            position[classic ? "probs" : "top_logprobs"] = std::move(listed);
            positions.push_back(std::move(position));
        }
        return positions;
    }

    json completions() const {
        json tokens, logprobs, maps, offsets, reply;
        size_t offset = 0;
        for (size_t p = 0; p < arrays.n_positions; p++) {
            json map;
            for (size_t entry = first(p); entry < first(p + 1); entry++)
                map.emplace(text(entry), arrays.logprobs[entry]);
            maps.push_back(std::move(map));
            tokens.push_back(text(chosen(p)));
            logprobs.push_back(arrays.logprobs[chosen(p)]);
            offsets.push_back(offset);
            offset += vocab[arrays.tokens[p]].size;
        }
        reply["tokens"] = std::move(tokens);
        reply["token_logprobs"] = std::move(logprobs);
        reply["top_logprobs"] = std::move(maps);
        reply["text_offset"] = std::move(offsets);
        return reply;
    }
};

} // namespace

// The text stays until the next call.
extern "C" lgk_bytes peer_json(const lgk_logprobs_arrays *arrays, const lgk_bytes *vocab,
                               lgk_json_shape shape) {
    const Reply reply{*arrays, vocab};
    json value;
    if (shape == LGK_SHAPE_CHAT) {
        value["content"] = reply.list(false);
        value["refusal"] = nullptr;
    } else if (shape == LGK_SHAPE_COMPLETIONS) {
        value = reply.completions();
    } else {
        value = reply.list(shape == LGK_SHAPE_LLAMA_CLASSIC);
    }
    static std::string text;
    text = value.dump(-1, ' ', false, json::error_handler_t::replace);
    return {text.data(), text.size()};
}

#include "routes.hpp"

#include "info.hpp"
#include "page.hpp"
#include "reply.hpp"
#include "request/limits.hpp"

using httplib::Response;
using Handled = httplib::Server::HandlerResponse;

namespace {

void send(Response &response, const Json &json, int status = 200) {
    response.status = status;
    response.set_content(json.text(), "application/json; charset=utf-8");
}

void send(Response &response, const ApiError &error) {
    if (error.status == 503)
        response.set_header("Retry-After", "1");
    if (error.status == 401)
        response.set_header("WWW-Authenticate", "Bearer");
    send(response, error_json(error), error.status);
}

ApiError current_error() {
    try {
        throw;
    } catch (const ApiError &error) {
        return error;
    } catch (const std::exception &error) {
        return ApiError(500, error.what());
    }
}

// Parsing may take fifty times a body's size in memory, so large bodies take turns.
std::unique_lock<std::mutex> wait_for_turn(const std::string &body) {
    static std::mutex mutex;
    if (body.size() <= limits::parallel_body_bytes)
        return {};
    std::unique_lock turn(mutex);
    if (HttpServer::is_stopping())
        throw shutting_down();
    return turn;
}

// A job and its reply. However the connection ends, the job ends with it and frees its slots.
struct Exchange {
    Exchange(Request request, const std::string &model_name)
        : job(std::make_shared<Job>(std::move(request))), reply(job->request, model_name) {}
    ~Exchange() { job->cancel(); }

    std::vector<Update> wait() const {
        while (!HttpServer::client_is_gone()) {
            if (auto updates = job->take(std::chrono::milliseconds(50)); !updates.empty())
                return updates;
        }
        throw ApiError(400, "the client closed the connection before the reply was complete");
    }

    std::string wait_for_events() {
        std::string text;
        for (const Update &update : wait())
            text += reply.events(update);
        return text;
    }

    const std::shared_ptr<Job> job;
    Reply reply;
};

void generate(Engine &engine, const std::shared_ptr<Exchange> &exchange, Response &response) {
    engine.submit(exchange->job);
    if (!exchange->job->request.stream) {
        while (!exchange->reply.is_complete()) {
            for (Update &update : exchange->wait())
                exchange->reply.collect(std::move(update));
        }
        return send(response, exchange->reply.whole());
    }
    // The headers wait for the first token, so that an early failure still has its status.
    const auto stream = [exchange, first = exchange->wait_for_events()](size_t,
                                                                        httplib::DataSink &sink) {
        const auto write = [&](const std::string &text) {
            return sink.write(text.data(), text.size());
        };
        try {
            for (bool is_open = write(first); is_open && !exchange->reply.is_complete();)
                is_open = write(exchange->wait_for_events());
        } catch (const std::exception &) {
            write(event(error_json(current_error())));
        }
        exchange->job->cancel();
        sink.done();
        return true;
    };
    response.set_header("Cache-Control", "no-cache");
    response.set_chunked_content_provider("text/event-stream", stream);
}

// Its time does not tell how much of a guess is right.
bool is_same_secret(const std::string &guess, const std::string &secret) {
    size_t differences = guess.size() ^ secret.size();
    for (size_t i = 0; i < guess.size(); i++)
        differences |= static_cast<uint8_t>(guess[i] ^ secret[i % secret.size()]);
    return differences == 0;
}

bool is_authorised(const httplib::Request &request, const std::string &key) {
    if (key.empty() || request.path == "/" || request.path == "/health" ||
        request.path == "/v1/health")
        return true;
    const std::string header = request.get_header_value("Authorization");
    if (strncasecmp(header.c_str(), "Bearer ", 7) == 0)
        return is_same_secret(header.substr(7), key);
    return is_same_secret(request.get_header_value("X-Api-Key"), key);
}

// Runs before a body is read. `methods` has each path's.
Handled screen(const httplib::Request &request, Response &response, const Flags &flags,
               const std::map<std::string, std::string> &methods) {
    if (!flags.allow_origin.empty()) {
        response.set_header("Access-Control-Allow-Origin", flags.allow_origin);
        if (request.method == "OPTIONS") {
            response.set_header("Access-Control-Allow-Headers", "*, Authorization");
            response.status = 204;
            return Handled::Handled;
        }
    }
    const auto found = methods.find(request.path);
    if (!is_authorised(request, flags.api_key)) {
        send(response, ApiError(401, "the API key is missing or wrong", "", "invalid_api_key"));
    } else if (found == methods.end()) {
        send(response, ApiError(404, "there is no route " + request.path.substr(0, 64)));
    } else if (found->second != (request.method == "HEAD" ? "GET" : request.method)) {
        response.set_header("Allow", found->second);
        send(response, ApiError(405, request.path + " takes " + found->second));
    } else {
        return Handled::Unhandled;
    }
    return Handled::Handled;
}

} // namespace

void add_routes(HttpServer &server, Engine &engine, const Model &model, const Flags &flags) {
    std::map<std::string, std::string> methods;
    const auto get = [&](const char *path, std::function<void(Response &)> handle) {
        methods[path] = "GET";
        server.Get(path, [handle](const httplib::Request &, Response &out) { handle(out); });
    };
    const auto post = [&](const char *path,
                          std::function<void(const std::string &, Response &)> handle) {
        methods[path] = "POST";
        server.Post(path, [handle](const httplib::Request &request, Response &out,
                                   const httplib::ContentReader &reader) {
            try {
                handle(HttpServer::read_body(request, reader), out);
            } catch (const std::exception &) {
                send(out, current_error());
            }
        });
    };
    const auto constant = [](Json json) { return [json](Response &out) { send(out, json); }; };
    const Service &service = engine.service();
    const auto generator = [&](Route route) {
        return [&, route](const std::string &body, Response &out) {
            auto turn = wait_for_turn(body);
            Request request = parse_request(route, body, service);
            turn = {};
            generate(engine, std::make_shared<Exchange>(std::move(request), flags.alias), out);
        };
    };
    const auto immediate = [&](Json (*answer)(std::string_view, const Service &)) {
        return [&, answer](const std::string &body, Response &out) {
            const auto turn = wait_for_turn(body);
            send(out, answer(body, service));
        };
    };
    const auto health = [&](Response &out) {
        const size_t n_busy = engine.n_busy_slots();
        send(out, Json::object({{"status", "ok"},
                                {"slots_idle", flags.parallel - n_busy},
                                {"slots_processing", n_busy}}));
    };

    post("/v1/chat/completions", generator(Route::chat));
    post("/chat/completions", generator(Route::chat));
    post("/v1/completions", generator(Route::completions));
    post("/completion", generator(Route::llama));
    post("/completions", generator(Route::llama));
    post("/next_bytes", generator(Route::next_bytes));
    post("/tokenize", immediate(tokenize));
    post("/detokenize", immediate(detokenize));
    get("/tokenizer_info", constant(tokenizer_info(model, service)));
    get("/props", constant(props(model, service, flags)));
    get("/v1/models", constant(models(model, service, flags)));
    get("/models", constant(models(model, service, flags)));
    get("/health", health);
    get("/v1/health", health);
    get("/", [](Response &out) { out.set_content(page_html, "text/html; charset=utf-8"); });

    server.set_pre_routing_handler([&flags, methods](const auto &request, Response &out) {
        return screen(request, out, flags, methods);
    });
    // For what cpp-httplib itself refuses.
    server.set_error_handler(
        httplib::Server::Handler([](const httplib::Request &request, Response &out) {
            // It would apply the good part of a bad Range header to the error.
            const_cast<httplib::Request &>(request).ranges.clear();
            if (!out.body.empty())
                return;
            const char *cause = "the request line or a header is malformed, too long or too slow";
            send(out, HttpServer::is_stopping() ? shutting_down() : ApiError(out.status, cause));
        }));
}

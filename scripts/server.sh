# shellcheck shell=bash
# The example server's setup and benchmark. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

need_httplib() { need_packages libcpp-httplib-dev pkg-config; }

serve() {
    # need_model reads this, and then downloads nothing.
    # shellcheck disable=SC2034
    [[ ! " $* " =~ \ (-m|--model)[\ =] ]] || has_own_model=1
    need_httplib
    build_examples server
    # Paths are the caller's.
    cd "$OLDPWD" || exit
    # Of two --model flags, the later one counts.
    exec "$build/server/server" --model "$model" "$@"
}

# Exports $LOGITKIT_SERVER_PYTHON, with which ctest drives the server.
need_server_tests() {
    local folder=$cache/server-venv
    [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile --no-deps \
        -r cpp_examples/server/tests/requirements.txt >&2 &
    local pip=$!
    need_httplib
    need_packages chromium
    wait "$pip"
    export LOGITKIT_SERVER_PYTHON=$folder/bin/python
}

# Both servers run on conda-forge's libllama.
bench_server() {
    need_older_llama
    export LLAMA_PREFIX=$older_llama
    local build=$build/conda
    need_httplib
    build_examples server
    python3 cpp_examples/server/bench.py "$build/server/server" "$LLAMA_PREFIX/bin/llama-server" \
        "$model"
}

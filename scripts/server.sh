# shellcheck shell=bash
# The example server's setup and benchmark. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# What the server needs and the demo does not. It exports $llama_common_DIR, for CMake.
need_server_libraries() {
    need_cargo
    need_packages build-essential cmake libcli11-dev libcpp-httplib-dev pkg-config
    local key source
    key=$(cat tools/llama/Cargo.lock tools/llama/common/CMakeLists.txt | cksum | cut -d' ' -f1)
    export llama_common_DIR=$cache/llama-common-$key
    [[ -d $llama_common_DIR ]] || say "building llama.cpp's chat templates, once; it takes a few minutes"
    source=$(llama_source)
    # A build folder belongs to one source folder, and checkouts share the cache.
    mkdir -p "$llama_common_DIR"
    cp -p tools/llama/common/CMakeLists.txt "$llama_common_DIR"
    cmake -S "$llama_common_DIR" -B "$llama_common_DIR" --log-level=WARNING \
        -DLLAMA_SOURCE="$source" >&2
    cmake --build "$llama_common_DIR" --parallel "$(getconf _NPROCESSORS_ONLN)" >&2
}

serve() {
    # need_model reads this, and then downloads nothing.
    # shellcheck disable=SC2034
    [[ ! " $* " =~ \ (-m|--model)[\ =] ]] || has_own_model=1
    need_server_libraries
    build_examples server
    # Paths are the caller's.
    cd "$OLDPWD" || exit
    # Of two --model flags, the later one counts.
    exec "$build/server/server" --model "$model" "$@"
}

# Exports $LOGITKIT_SERVER_PYTHON, with which ctest drives the server, and $LOGITKIT_PEER.
need_server_tests() {
    local folder=$cache/server-venv
    [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
    in_background pip "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile \
        --no-deps -r tests/server/requirements.txt
    need_server_libraries
    need_packages chromium
    if can_have_older_llama; then
        need_older_llama
        export LOGITKIT_PEER=$older_llama/bin/llama-server
    fi
    finish_background pip
    export LOGITKIT_SERVER_PYTHON=$folder/bin/python
}

# Both servers run on conda-forge's libllama.
build_benchmarked_server() {
    need_older_llama
    local -x LLAMA_PREFIX=$older_llama
    local build=$build/conda
    need_server_libraries
    build_examples server
}

bench_server() {
    python3 benches/server.py "$build/conda/server/server" "$older_llama/bin/llama-server" \
        "$model" "$@"
}

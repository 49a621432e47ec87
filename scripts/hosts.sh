# shellcheck shell=bash
# The drop-in's tests and benchmark. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# build_hosts TARGET... builds tests/hosts in $build/hosts, and sets $model.
build_hosts() {
    need_packages doctest-dev
    need_server_libraries
    need_llama
    need_model q8_0
    say "building llama.cpp's common with the drop-in and without it"
    local source
    source=$(llama_source)
    quietly cmake -S tests/hosts -B "$build/hosts" -U 'llama_*' -U 'ggml_*' -U 'GGML*' \
        -DCMAKE_PROJECT_INCLUDE="$PWD/cmake/drop-in.cmake" -DCMAKE_PREFIX_PATH="$LLAMA_PREFIX" \
        -DLOGITKIT_TARGET_DIR="$(realpath -m -- "${CARGO_TARGET_DIR:-target}")" \
        -DLLAMA_SOURCE="$source" -DLOGITKIT_MODEL_F32="${model_f32:-}"
    quietly cmake --build "$build/hosts" --parallel "$n_cores" --target "$@"
}

# configure_says TEXT configures llama.cpp again. It fails if that does.
configure_says() {
    local output status=0
    output=$(cmake "$work/build" 2>&1) || status=$?
    # CMake wraps its messages.
    [[ $(tr -s ' \n' ' ' <<<"$output") == *"$1"* ]] || fail "CMake did not say '$1', but: $output"
    return $status
}

# llama.cpp's own CMake files, with the drop-in from an installed prefix and no cargo.
test_installed_drop_in() {
    local work=$build/drop-in source
    source=$(llama_source)
    rm -rf "$work"
    mkdir -p "$work"
    (OLDPWD=$PWD LLAMA_PREFIX='' quietly install_to "$work/a prefix")
    cp -rs "$source" "$work/llama.cpp"
    local options=(-DLLAMA_BUILD_{TESTS,TOOLS,EXAMPLES,APP}"=OFF" -DLLAMA_OPENSSL=OFF)
    quietly cmake -S "$work/llama.cpp" -B "$work/build" -G 'Unix Makefiles' "${options[@]}" \
        -DCMAKE_BUILD_TYPE=None -DLLAMA_FATAL_WARNINGS=ON -DLLAMA_USE_SYSTEM_GGML=ON \
        -DCMAKE_PREFIX_PATH="$LLAMA_PREFIX" \
        -DCMAKE_PROJECT_INCLUDE="$work/a prefix/lib/cmake/logitkit/drop-in.cmake"
    ! grep -q '^CARGO' "$work/build/CMakeCache.txt" || fail "an installed drop-in looked for cargo"
    grep -qF "a prefix/lib/liblogitkit.a" "$work/build/common/CMakeFiles/llama-common.dir/link.txt" ||
        fail "llama-common does not link the installed library"
    local objects
    mapfile -t objects < <(make -C "$work/build/common" help | grep -o '[^ ]*logitkit/.*\.o$')
    ((${#objects[@]} > 2)) || fail "llama-common lacks the drop-in's sources"
    quietly make -C "$work/build/common" -j "$n_cores" "${objects[@]}"

    local sampling=$work/llama.cpp/common/sampling.cpp
    sed -i 's/    llama_synchronize(ctx);/    llama_synchronize(ctx); idx = 0;/' "$sampling"
    configure_says "common_sampler_sample in $sampling is not the one that logitkit was tried with" ||
        fail "a changed body stopped the configure step"
    sed -i '/^llama_token common_sampler_sample(/s/int idx/size_t idx/' "$sampling"
    ! configure_says "interface has changed: common_sampler_sample is not in" ||
        fail "a changed signature did not stop the configure step"
}

test_hosts() {
    need_models
    build_hosts all
    say "testing the drop-in"
    ctest --test-dir "$build/hosts" --output-on-failure --no-tests=error --parallel "$n_cores"
    test_installed_drop_in
}

bench_host() {
    local ours=$build/hosts/bench_with_flag theirs=$build/hosts/bench_without_flag own peer
    own=$(LOGITKIT=on "$ours" "$model" sampling)
    peer=$("$theirs" "$model" sampling)
    paste <(echo "$own") <(echo "$peer") | awk '{ printf "%s %s %s %.3f\n", $1, $2, $4, $4 / $2 }'
    "$build/hosts/bench_splice" "$model"
    LOGITKIT=on "$ours" "$model" drafts "$theirs"
}

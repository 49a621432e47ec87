# shellcheck shell=bash
# What `./run test` runs. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

sources() {
    local pattern names=()
    for pattern in "$@"; do names+=(-o -name "$pattern"); done
    find benches cpp_examples hosts include tests tools -type f ! -name logitkit.h \
        ! -name logitkit_ggml.h \( "${names[@]:1}" \)
}

lint_rust() {
    cargo fmt --all --check
    # Nothing is linked, so libFuzzer need not be compiled. Any file will do in its place.
    CUSTOM_LIBFUZZER_PATH=$LLAMA_PREFIX/lib/libllama.so cargo clippy --quiet --locked --workspace \
        --all-targets --features ggml,logitkit-fuzz/libfuzzer -- -D warnings
    RUSTDOCFLAGS="-D warnings" cargo doc --quiet --locked --no-deps --features ggml
}

lint_the_rest() {
    mkdir -p "$build/lint"
    sources '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' | xargs clang-format --dry-run -Werror
    shellcheck -x run .ci/run scripts/* tools/kit/run
    "$venv/bin/ruff" check --quiet --no-cache .
    "$venv/bin/ruff" format --quiet --no-cache --check .
    "$venv/bin/mypy" --strict --cache-dir "$build/mypy" --no-error-summary \
        tools/model/convert.py tools/model/download.py tools/header/arrange.py tools/report/*.py \
        tools/fit/exp.py tests/c/abi/*.py benches/*.py
    generate_headers "$build/lint"
    for file in logitkit.h logitkit_ggml.h; do
        diff -u "include/$file" "$build/lint/$file" || fail "$file is stale: run ./run header"
    done
}

# skip REASON says that a test could not run. In CI that is a failure.
skip() {
    [[ -z ${CI:-} ]] || fail "skipped in CI: $1"
    say "SKIPPED: $1"
}

# Sets $model and $model_f32.
need_models() {
    need_model f32
    model_f32=$model
    need_model q8_0
}

need_test_programs() {
    need_models
    need_server_tests
    need_llguidance
    build_tests all -DLOGITKIT_MODEL_F32="$model_f32"
}

run_ctest() {
    ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$n_cores" "$@"
}

cargo_test() { cargo test --quiet --locked -p logitkit -p logitkit-fuzz --features logitkit/ggml "$@"; }

prepare_rust() {
    need_llama
    lint_rust
    cargo_test --no-run
}

prepare_tools() {
    need_models
    need_packages clang-format graphviz shellcheck
    need_cbindgen
    need_llguidance
}

# On a new machine most of the time goes to compiling, so that goes on throughout the downloads.
test_main() {
    need_cargo
    need_packages build-essential cmake doctest-dev libclang-dev nlohmann-json3-dev
    say "building and linting; the logs of steps that run side by side are in $build"
    in_background rust prepare_rust
    need_python tools/requirements.txt
    in_background tools prepare_tools
    need_server_tests
    need_llama
    finish_background tools
    lint_the_rest
    need_test_programs
    need_real_rows
    finish_background rust

    say "testing the Rust API, the scripts, C, C++ and the server"
    # The emulators' group covers the levels that this CPU lacks.
    ! can_emulate || export LOGITKIT_LEVELS_ELSEWHERE=avx512,neon
    in_background rust test_rust_and_scripts
    run_ctest -LE gpu
    finish_background rust
}

test_rust_and_scripts() {
    cargo_test
    "$venv/bin/python" -m unittest discover --quiet -s tools/model
    "$venv/bin/python" -m unittest discover --quiet -s tests/scripts
}

# run_tests [GROUP...]
run_tests() {
    # ggml's threads spin while they wait, so on a busy machine two take 100 times as long as one.
    export LOGITKIT_THREADS=1
    # CI builds each crate once, so it gains nothing from the incremental cache.
    [[ -z ${CI:-} ]] || export CARGO_INCREMENTAL=0
    local group step steps=()
    for group in "${@-main}"; do
        case $group in
        main) steps+=(test_main) ;;
        emulators) steps+=(start_emulated_tests) ;;
        gpu) steps+=(test_gpu) ;;
        hosts) steps+=(test_hosts) ;;
        packaging) steps+=(test_packaging test_older_llama test_kit) ;;
        platforms) steps+=(test_platforms) ;;
        quick-sanitizers) steps+=(test_quickly_sanitized) ;;
        sanitizers) steps+=(test_sanitized) ;;
        all) steps+=(test_main start_emulated_tests test_gpu test_hosts test_packaging
            test_older_llama test_kit test_platforms test_sanitized) ;;
        *) fail "there is no group of tests named '$group': see ./run help" ;;
        esac
    done
    for step in "${steps[@]}"; do "$step"; done
    finish_background "${!background_jobs[@]}"
    say "passed in $SECONDS s: ${*-main; \`./run test all\` runs the other groups too}"
}

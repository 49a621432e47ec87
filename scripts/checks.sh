# shellcheck shell=bash
# What `./run test` runs. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

sources() {
    local pattern names=()
    for pattern in "$@"; do names+=(-o -name "$pattern"); done
    find benches cpp_examples include -type f ! -name logitkit.h ! -name logitkit_ggml.h \( "${names[@]:1}" \)
}

lint() {
    need_cargo
    need_packages build-essential cmake nlohmann-json3-dev clang-format shellcheck
    need_python tools/requirements.txt
    need_llama cpu
    say "linting"
    cargo fmt --all --check
    rustfmt --edition 2024 --check tools/llama/build.rs tools/llama/src/main.rs
    cargo clippy --quiet --locked --workspace --all-targets --features ggml -- -D warnings
    # Linted as plain files, because cargo would build llama.cpp a second time.
    for file in tools/llama/build.rs tools/llama/src/main.rs; do
        LLAMA_PREFIX=$LLAMA_PREFIX clippy-driver --edition 2024 --emit metadata \
            --out-dir "$build/lint" -D warnings "$file"
    done
    RUSTDOCFLAGS="-D warnings" cargo doc --quiet --locked --no-deps --features ggml
    sources '*.c' '*.h' '*.cpp' '*.hpp' | xargs clang-format --dry-run -Werror
    shellcheck -x run .ci/run scripts/*
    "$venv/bin/ruff" check --quiet --no-cache tools
    "$venv/bin/ruff" format --quiet --no-cache --check tools
    "$venv/bin/mypy" --strict --cache-dir "$build/mypy" --no-error-summary \
        tools/model/convert.py tools/model/download.py tools/header/arrange.py
    lint_server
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

can_emulate() {
    [[ $(uname -sm) == "Linux x86_64" ]] && command -v dpkg-query >/dev/null
}

# rustup may have no Arm library to give, so this takes conda-forge's Rust. It is also the oldest
# version that we support.
test_neon() {
    local rust=$cache/rust-1.94 target=aarch64-unknown-linux-gnu
    if [[ ! -x $rust/bin/cargo ]]; then
        if ! command -v micromamba >/dev/null; then
            skip "the NEON tests need micromamba, to install a Rust for Arm"
            return
        fi
        in_turn micromamba create --quiet -y -p "$rust" -c conda-forge \
            rust=1.94.0 "rust-std-$target=1.94.0" >&2
    fi
    need_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    say "testing NEON under QEMU"
    PATH=$rust/bin:$PATH RUSTFLAGS="-D warnings" LOGITKIT_LEVELS_ELSEWHERE=avx2,avx512 \
        PROPTEST_CASES=${PROPTEST_CASES:-32} \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu' \
        cargo test --quiet --locked --target "$target" --target-dir target/arm --test levels -- \
        --skip real_rows
}

# Sets $kernel. It is unpacked into the cache, never installed.
need_kernel() {
    kernel=$cache/linux/vmlinuz
    [[ ! -f $kernel ]] || return 0
    mkdir -p "$cache/linux"
    # The lists may name a version that has been withdrawn. Only root can renew them.
    ((EUID != 0)) || in_turn apt-get update -qq >&2
    local package
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
    [[ -n $package ]] || return 1
    (
        cd "$cache/linux" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" &&
            dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz*' >partial &&
            mv partial vmlinuz && rm ./*.deb
    )
}

test_avx512() {
    if grep -qw avx512_vbmi2 /proc/cpuinfo; then
        return
    elif ! need_kernel; then
        skip "the AVX-512 tests need that CPU, or Debian's cloud kernel to boot under Bochs"
        return
    fi
    need_packages bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso cpio procps
    say "testing AVX-512 under Bochs"
    local program
    program=$(RUSTFLAGS="-C target-feature=+crt-static" cargo test --quiet --locked --no-run \
        --target x86_64-unknown-linux-gnu --test levels --message-format json |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    # Bochs is some hundred times slower than a CPU, so the largest tests stay out.
    scripts/emulate-avx512 "$kernel" "$program" --skip real_rows --skip no_level_goes_untested \
        --skip sampling::rows_of_a_real_size
}

test_exports() {
    local foreign
    foreign=$(nm -D --defined-only target/release/liblogitkit.so | awk '$3 !~ /^lgk_/')
    [[ -z $foreign ]] || fail "the shared library exports more than lgk_*: $foreign"
    ! nm -D target/release/liblogitkit.so | grep -q ggml || fail "the core has symbols of ggml"
    foreign=$(nm -D --defined-only "$build"/liblogitkit_ggml.so.* | awk '$3 !~ /^lgk_ggml_/')
    [[ -z $foreign ]] || fail "the ggml library exports more than lgk_ggml_*: $foreign"
}

need_test_programs() {
    need_model f32
    # shellcheck disable=SC2034
    model_f32=$model
    need_server_tests
    build_examples
}

run_ctest() {
    ctest --test-dir "$build" --output-on-failure --parallel "$(getconf _NPROCESSORS_ONLN)" "$@"
}

# They run beside everything else, which leaves a core idle while it downloads or links.
start_emulated_tests() {
    can_emulate || return 0
    need_cargo
    need_packages build-essential
    mkdir -p "$build"
    (
        test_neon
        test_avx512
    ) >"$build/emulators.log" 2>&1 &
    emulators=$!
    export LOGITKIT_LEVELS_ELSEWHERE=avx512,neon
}

run_tests() {
    need_packages graphviz
    "$venv/bin/python" -m unittest discover --quiet -s tools/model
    need_test_programs
    need_real_rows
    run_ctest -LE gpu
    test_on_lavapipe
    test_exports
    cargo test --quiet --locked --features ggml
    if [[ -n ${emulators:-} ]]; then
        local status=0
        wait "$emulators" || status=$?
        cat "$build/emulators.log"
        ((status == 0)) || fail "the tests under an emulator failed"
    fi
    say "all tests passed"
}

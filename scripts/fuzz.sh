# shellcheck shell=bash
# The fuzzers of fuzz/. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# build_fuzzer abi|json sets $fuzzer.
build_fuzzer() {
    need_cargo
    # libFuzzer is C++, and the sanitizer's reports need llvm-symbolizer.
    need_packages build-essential llvm
    local host flags=(
        -Zsanitizer=address
        -Cpasses=sancov-module
        -Cllvm-args=-sanitizer-coverage-level=3
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters
        -Cllvm-args=-sanitizer-coverage-pc-table
    )
    host=$(rustc --print host-tuple)
    say "building the $1 fuzzer"
    # RUSTC_BOOTSTRAP lets a stable Rust use the sanitizer. --target keeps it out of build scripts,
    # and the test profile has debug assertions and overflow checks.
    RUSTC_BOOTSTRAP=1 RUSTFLAGS="${flags[*]}" CARGO_INCREMENTAL=0 cargo build --quiet --locked \
        --profile test --target "$host" --target-dir target/fuzz \
        -p logitkit-fuzz --features libfuzzer --bin "$1"
    fuzzer=target/fuzz/$host/debug/$1
}

# fuzz_library abi|json SECONDS
fuzz_library() {
    [[ -f fuzz/targets/$1.rs ]] || fail "there is no fuzzer named '$1'"
    [[ $2 =~ ^[1-9][0-9]*$ ]] || fail "'$2' is not a number of seconds"
    local fuzzer corpus=$cache/fuzz-corpus/$1 faults=$build/fuzz-faults
    build_fuzzer "$1"
    mkdir -p "$corpus" "$faults"
    "$fuzzer" "$corpus" -max_total_time="$2" -max_len=2048 -len_control=0 -timeout=10 \
        -artifact_prefix="$faults/$1-" -print_final_stats=1 ||
        fail "the fuzzer found a fault. To see it again, run $fuzzer on its file in $faults"
}

# Built beside logitkit's own tests and with their features, so that the library is not built again.
test_fuzz_targets() {
    cargo test --quiet --locked -p logitkit -p logitkit-fuzz --features logitkit/ggml --test seeded
}

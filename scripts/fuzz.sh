# shellcheck shell=bash
# The fuzzers of fuzz/. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# build_fuzzer abi|json|saved sets $fuzzer.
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

# fuzz_library abi|json|saved SECONDS
fuzz_library() {
    local fuzzer corpus=$cache/fuzz-corpus/$1 faults=$build/fuzz-faults
    build_fuzzer "$1"
    mkdir -p "$corpus" "$faults"
    # Recording where each block was allocated is slow. Running a fault's file again shows it.
    ASAN_OPTIONS=malloc_context_size=0 \
        "$fuzzer" "$corpus" -max_total_time="$2" -max_len=2048 -len_control=0 -timeout=10 \
        -artifact_prefix="$faults/$1-" -print_final_stats=1 ||
        fail "the fuzzer found a fault. To see it again, run $fuzzer on its file in $faults"
}

# fuzz abi|json|saved|requests [SECONDS]
fuzz() {
    local seconds=${2-600}
    [[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "'$seconds' is not a number of seconds"
    case $1 in
    abi | json | saved) fuzz_library "$1" "$seconds" ;;
    requests) fuzz_requests "$seconds" ;;
    *) fail "there is no fuzzer named '$1'" ;;
    esac
}

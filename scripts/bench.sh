# shellcheck shell=bash
# `./run bench`. It uses the variables and functions of setup.sh. A benchmark prints only its
# results on stdout, as the lines that tools/report reads.
# shellcheck disable=SC2154

benchmarks=(loop host constraint replay draft probs sampling step trie scale server)
# Apart, because cargo keeps one build of the library in a folder, and CMake's is not an rlib.
bench_target=${CARGO_TARGET_DIR:-target}/bench

# Every call has the same packages, and so the same features, so that none rebuilds another's.
bench_cargo() {
    cargo "$1" --locked --profile bench --target-dir "$bench_target" -p logitkit \
        -p logitkit-benches "${@:2}" >&2
}

# Sets $traces and $corpus, a saved draft memory. Both are empty without LOGITKIT_TRACES.
need_corpus() {
    traces='' corpus=''
    [[ -n ${LOGITKIT_TRACES:-} ]] || return 0
    traces=$(cd "$OLDPWD" && realpath -m -- "$LOGITKIT_TRACES") corpus=$build/corpus.bin
    [[ -f $traces/corpus.jsonl.xz ]] || fail "LOGITKIT_TRACES is '$traces', which has no corpus.jsonl.xz"
    need_packages xz-utils
    bench_cargo build --example corpus --example replay
    rm -f "$corpus"
    xz -dc "$traces/corpus.jsonl.xz" | "$bench_target/release/examples/corpus" /dev/stdin "$corpus" >&2
}

# build_benchmarks NAME...
build_benchmarks() {
    local name in_rust=()
    for name; do
        [[ " ${benchmarks[*]} " == *" $name "* ]] || fail "there is no benchmark named '$name'"
        [[ ! $name =~ ^(draft|probs|sampling|step|trie)$ ]] || in_rust+=(--bench "$name")
    done
    need_cargo
    need_packages build-essential nlohmann-json3-dev
    need_llama
    mkdir -p "$build"
    if ((${#in_rust[@]})); then
        in_background benchmarks bench_cargo bench --no-run "${in_rust[@]}"
        need_real_rows
    fi
    for name; do
        case $name in
        loop)
            build_tests bench_loop
            "$build/benches/make_model" "$build/made-up.gguf" >&2
            ;;
        host) build_hosts bench_with_flag bench_without_flag bench_splice ;;
        constraint)
            need_server_libraries
            build_tests bench_constraint
            ;;
        draft) build_hosts bench_draft ;;
        scale) build_tests bench_scale ;;
        server) build_benchmarked_server ;;
        esac
    done
    finish_background "${!background_jobs[@]}"
    [[ ! " $* " =~ \ (host|replay|draft)\  ]] || need_corpus
}

# with_corpus COMMAND...
with_corpus() {
    [[ -z $corpus ]] || local -x LOGITKIT_DRAFT_MEMORY=$corpus
    "$@"
}

measure_on_the_model() {
    "$build/hosts/bench_draft" "$model"
    local memory=${LOGITKIT_DRAFT_MEMORY:+a saved corpus}
    echo "draft_memory ${memory:-nothing}"
}

measure_in_rust() {
    local results=$build/bench-results
    rm -f "$results"
    LOGITKIT_BENCH_RESULTS=$results bench_cargo bench --bench "$1" -- "${@:2}"
    cat "$results"
}

# measure NAME [ARGUMENT...] runs one that has been built.
measure() {
    [[ $1 =~ ^(replay|scale|server)$ ]] || echo NAME OURS_US PEER_US RATIO
    [[ $# == 1 || ! $1 =~ ^(host|replay)$ ]] || fail "the benchmark '$1' takes no arguments"
    case $1 in
    loop) "$build/benches/bench_loop" "$model" "$build/made-up.gguf" "${@:2}" ;;
    host) with_corpus bench_host ;;
    constraint) "$build/benches/bench_constraint" "$model" "${@:2}" ;;
    replay)
        if [[ -z $corpus ]]; then
            say "SKIPPED: the replay needs LOGITKIT_TRACES"
            echo 'replay/* skipped'
        else
            python3 benches/replay.py "$bench_target/release/examples/replay" "$traces" "$corpus"
        fi
        ;;
    draft)
        measure_in_rust "$@"
        (($# > 1)) || with_corpus measure_on_the_model
        ;;
    scale) "$build/benches/bench_scale" "${@:2}" ;;
    server) bench_server "${@:2}" ;;
    *) measure_in_rust "$@" ;;
    esac
}

describe_machine() {
    local cpu arch
    cpu=$(LC_ALL=C lscpu | sed -n '/^Model name:/{s/^[^:]*: *//p;q}')
    # g++ names a CPU that is newer than itself after the last one that it knows.
    arch=$(rustc --print target-cpus | sed -n 's/^ *native .*(currently \(.*\))\.$/\1/p')
    echo "cpu $cpu ($arch), with $n_cores logical cores"
    # shellcheck source=/dev/null
    echo "system $(source /etc/os-release && echo "$PRETTY_NAME")"
    echo "compilers Rust $(rustc --version | cut -d' ' -f2) and g++ $(g++ -dumpfullversion)"
    echo "model_threads $LOGITKIT_THREADS"
}

# report [NAME...] measures those again, or else all. After a run that did not finish, it measures
# only what that left out.
report() {
    local name machine started kept=$build/report names=("$@")
    export LOGITKIT_THREADS=${LOGITKIT_THREADS:-$((n_cores < 8 ? n_cores : 8))}
    machine=$(describe_machine)
    [[ $# != 0 || ! -f $kept/finished ]] || rm -r "$kept"
    [[ ! -f $kept/machine.txt || $(<"$kept/machine.txt") == "$machine" ]] ||
        fail "$kept is of another machine, compiler or LOGITKIT_THREADS: remove it to start again"
    for name in "${benchmarks[@]}"; do
        [[ -f $kept/$name.txt || " $* " == *" $name "* ]] || names+=("$name")
    done
    ((${#names[@]} == 0)) || build_benchmarks "${names[@]}"
    mkdir -p "$kept"
    rm -f "$kept/finished"
    echo "$machine" >"$kept/machine.txt"
    for name in "${names[@]}"; do
        say "measuring $name"
        started=$SECONDS
        measure "$name" | tee "$kept/$name.part"
        mv "$kept/$name.part" "$kept/$name.txt"
        say "$name took $((SECONDS - started)) s"
    done
    write_report
}

write_report() {
    [[ -d $build/report ]] || fail "there are no results in $build/report: run ./run bench report"
    python3 tools/report/write.py "$build"/report/*.txt
    touch "$build/report/finished"
    say "wrote docs/performance.md, its chart and the README's figures"
}

bench() {
    local name
    case ${1-all}:$# in
    all:[01])
        build_benchmarks step probs sampling draft trie
        for name in step probs sampling draft trie; do measure $name; done
        ;;
    build:1) build_benchmarks "${benchmarks[@]}" ;;
    report:*) report "${@:2}" ;;
    write:1) write_report ;;
    *)
        build_benchmarks "$1"
        measure "$@"
        ;;
    esac
}

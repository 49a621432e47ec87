# shellcheck shell=bash
# `./run bench`. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# bench_with_peers NAME...
bench_with_peers() {
    need_real_rows
    local name results=$build/bench-results
    rm -f "$results"
    for name in "$@"; do
        LOGITKIT_BENCH_RESULTS=$results cargo bench --locked -p logitkit-benches --bench "$name"
        if [[ $name == draft ]]; then
            build_tests bench_draft
            "$build/benches/bench_draft" "$model" >>"$results"
        fi
    done
    printf '\nTimes are in microseconds.\nNAME OURS PEER RATIO\n' | cat - "$results"
}

draw_chart() { python3 tools/chart/draw.py docs/performance.md; }

# bench [NAME], or bench scale PART
bench() {
    [[ $# -lt 2 || $1 == scale ]] || fail "only the benchmark 'scale' has parts"
    case ${1-all} in
    all) bench_with_peers step probs sampling draft trie ;;
    step | probs | sampling | draft | trie) bench_with_peers "$1" ;;
    scale)
        build_tests bench_scale
        "$build/benches/bench_scale" "${@:2}"
        ;;
    constraint)
        need_server_libraries
        build_tests bench_constraint
        printf 'Times are in microseconds.\nNAME OURS PEER RATIO\n'
        "$build/benches/bench_constraint" "$model"
        ;;
    loop)
        build_tests bench_loop
        "$build/benches/make_model" "$build/made-up.gguf"
        printf 'Times are in microseconds.\nNAME OURS PEER RATIO\n'
        "$build/benches/bench_loop" "$model" "$build/made-up.gguf"
        ;;
    host) bench_host ;;
    server) bench_server ;;
    *) fail "there is no benchmark named '$1'" ;;
    esac
}

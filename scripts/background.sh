# shellcheck shell=bash
# Steps that run beside the others. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

declare -A background_jobs=()

# in_background NAME COMMAND... uses the cores that the other steps leave idle as they download or
# link. The job has a process group of its own, so that all of it can be stopped.
in_background() {
    mkdir -p "$build"
    set -m
    "${@:2}" </dev/null >"$build/$1.log" 2>&1 &
    set +m
    background_jobs[$1]=$!
}

# finish_background NAME... waits for those jobs, and shows what they printed.
finish_background() {
    local name status
    for name; do
        status=0
        wait "${background_jobs[$name]}" || status=$?
        cat "$build/$name.log"
        ((status == 0)) || fail "the step '$name' failed"
        unset "background_jobs[$name]"
    done
}

stop_background() {
    ((${#background_jobs[@]})) || return 0
    # A package manager that is killed leaves its work half done, so it is given time to finish.
    in_turn bash -c 'kill -- "$@" 2>/dev/null' stop "${background_jobs[@]/#/-}" || true
    wait
}
trap stop_background EXIT

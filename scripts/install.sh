# shellcheck shell=bash
# `./run install`, over the top CMakeLists.txt. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# Fails before the build, and not after it.
check_writable() {
    local existing=$1
    while [[ ! -e $existing ]]; do existing=$(dirname "$existing"); done
    [[ -d $existing ]] || fail "cannot install into $1: $existing is not a folder"
    [[ -w $existing ]] || fail "cannot install into $1: no permission to write to $existing"
}

# install_to PREFIX also installs liblogitkit_ggml, if $LLAMA_PREFIX is set.
install_to() {
    [[ -n $1 ]] || fail "PREFIX is empty"
    local root=$PWD folder=$build/install prefix options=(-DLOGITKIT_GGML=OFF)
    # Paths are the caller's.
    cd "$OLDPWD" || exit
    prefix=$(realpath -ms -- "$1")
    [[ -z ${DESTDIR:-} ]] || DESTDIR=$(realpath -ms -- "$DESTDIR")
    check_writable "${DESTDIR:-}$prefix"

    need_cargo
    need_packages build-essential cmake
    if [[ -n ${LLAMA_PREFIX:-} ]]; then
        [[ -f $LLAMA_PREFIX/include/ggml-backend.h ]] ||
            fail "LLAMA_PREFIX is '$LLAMA_PREFIX', which has no include/ggml-backend.h"
        need_packages libclang-dev
        options=(-DLOGITKIT_GGML=ON -DCMAKE_PREFIX_PATH="$(realpath -- "$LLAMA_PREFIX")")
    fi
    # The last install may have had another ggml.
    rm -f "$folder/CMakeCache.txt"
    cmake -S "$root" -B "$folder" --log-level=WARNING -DCMAKE_INSTALL_LIBDIR=lib "${options[@]}" \
        -DLOGITKIT_TARGET_DIR="$(realpath -m -- "${CARGO_TARGET_DIR:-$root/target}")" >&2
    cmake --build "$folder" >&2 || fail "the build failed, and nothing was installed"
    cmake --install "$folder" --prefix "$prefix" >&2
    say "installed into ${DESTDIR:-}$prefix"
}

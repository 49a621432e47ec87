# shellcheck shell=bash
# What can be checked here for macOS and Windows. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# has_our_functions ARCHIVE
has_our_functions() {
    grep -qa lgk_sequence_step "$1" || fail "$1 lacks logitkit's functions"
}

cross_build() {
    local work=$build/platforms mac=aarch64-apple-darwin
    rm -rf "$work"
    say "building the static library for macOS and Windows"
    # Optimising would take most of the time, and is the same on every system.
    export PATH=$rust/bin:$PATH RUSTFLAGS="-D warnings" CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
        CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
    cargo rustc --quiet --release --locked --lib --crate-type staticlib --target $mac \
        --target-dir target/cross
    has_our_functions target/cross/$mac/release/liblogitkit.a

    local windows=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix)
    quietly cmake -S . -B "$work/build" "${windows[@]}" -DLOGITKIT_TARGET_DIR="$PWD/target/cross" \
        -DLOGITKIT_RUST_TARGET=x86_64-pc-windows-msvc
    quietly cmake --build "$work/build"
    quietly cmake --install "$work/build" --prefix "$work/prefix"
    has_our_functions "$work/prefix/lib/logitkit.lib"
    quietly cmake -S tests/packaging/windows -B "$work/host" "${windows[@]}" \
        -DCMAKE_PREFIX_PATH="$work/prefix"
    quietly cmake --build "$work/host"
}

# The headers and the drop-in, with Windows' C library and with Apple's C++ library.
compile_elsewhere() {
    local source compiler
    source=$(llama_source)
    build_hosts unchanged
    say "compiling the headers and the drop-in with MinGW and libc++"
    for compiler in x86_64-w64-mingw32-g++-posix 'clang++ -stdlib=libc++'; do
        # shellcheck disable=SC2086
        printf '%s\0' hosts/shared/*.cpp "$build"/hosts/logitkit/*.cpp tests/packaging/windows/headers.cpp |
            xargs -0 -n 1 -P "$n_cores" $compiler -std=c++17 -fsyntax-only -pedantic-errors -Wall \
                -Wextra -Werror -Wno-unused-function -Iinclude -Itests/hosts -Icpp_examples \
                -isystem "$LLAMA_PREFIX/include" -isystem "$source/common" -isystem "$source/vendor"
    done
    # Both of those take these, and MSVC does not.
    ! grep -rnE '__attribute__|__builtin|\bssize_t\b|<unistd\.h>|\bM_PI\b' include hosts |
        grep -v '^include/logitkit_files.hpp:.*// Not on Windows' || fail "MSVC lacks that"
}

test_platforms() {
    need_cross_rust "the builds for macOS and Windows" || return 0
    need_packages clang g++-mingw-w64-x86-64-posix libc++-dev
    (cross_build)
    compile_elsewhere
}

# shellcheck shell=bash
# Tests on a ggml device. It uses the variables and functions of setup.sh.
# shellcheck disable=SC2154

# Builds llama.cpp with Vulkan, where it can. The other tests use the same build, with the device
# hidden, so that llama.cpp is built once.
need_vulkan() {
    export GGML_VK_VISIBLE_DEVICES=
    [[ -z ${LLAMA_PREFIX:-} ]] && command -v micromamba >/dev/null || return 0
    need_cargo
    need_packages build-essential cmake glslc libvulkan-dev
    # Debian 12's headers are too old for ggml.
    local headers=$cache/vulkan-headers
    [[ -d $headers/include/vulkan ]] ||
        in_turn micromamba create --quiet -y -p "$headers" -c conda-forge \
            libvulkan-headers spirv-headers >&2
    # CMake looks for programs in its prefixes first.
    mkdir -p "$headers/bin"
    cp scripts/glslc-for-tests "$headers/bin/glslc"
    # Nothing is timed on this build, and it takes far longer at -O3.
    CMAKE_PREFIX_PATH=$headers CMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG" need_llama vulkan
}

# Mesa's lavapipe is a Vulkan device in software. Debian 12's crashes now and then with two cores.
test_on_lavapipe() {
    local driver folder=$cache/lavapipe
    driver=$folder/share/vulkan/icd.d/lvp_icd.$(uname -m).json
    if [[ ! -f $driver ]]; then
        if ! command -v micromamba >/dev/null; then
            skip "the device tests need micromamba, to install lavapipe"
            return
        fi
        in_turn micromamba create --quiet -y -p "$folder" -c conda-forge \
            'mesa-lavapipe>=26' >&2
    fi
    say "testing on Vulkan over lavapipe"
    VK_DRIVER_FILES=$driver GGML_VK_VISIBLE_DEVICES=0 run_ctest -L gpu
}

test_gpu() {
    need_vulkan
    need_test_programs
    test_on_lavapipe
}

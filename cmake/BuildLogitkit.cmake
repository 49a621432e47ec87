# Builds this checkout with cargo, as the targets logitkit::shared and logitkit::static. Windows
# has only the second.
include_guard(GLOBAL)

find_program(CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin")
if(NOT CARGO)
    message(FATAL_ERROR "cargo is missing: install Rust 1.94 or later (https://rustup.rs)")
endif()
find_package(Threads REQUIRED)

# In the cache, because a host calls logitkit_add_ggml from its own folder.
get_filename_component(LOGITKIT_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(LOGITKIT_ROOT "${LOGITKIT_ROOT}" CACHE INTERNAL "")
set(LOGITKIT_TARGET_DIR "${LOGITKIT_ROOT}/target" CACHE PATH "Where cargo builds logitkit")
set(LOGITKIT_RUST_TARGET "" CACHE STRING "The target that cargo builds for, if not this machine")
if(CMAKE_CROSSCOMPILING AND NOT LOGITKIT_RUST_TARGET)
    message(FATAL_ERROR
        "To cross-compile logitkit, set LOGITKIT_RUST_TARGET, such as aarch64-unknown-linux-gnu")
endif()

# rustup's usual target on Windows is for MSVC.
if(MINGW AND NOT LOGITKIT_RUST_TARGET)
    set_property(CACHE LOGITKIT_RUST_TARGET PROPERTY VALUE x86_64-pc-windows-gnu)
endif()

# What Rust's standard library needs beside libc. On macOS that has it all.
if(APPLE)
    set(LOGITKIT_SYSTEM_LIBRARIES "")
elseif(WIN32)
    set(LOGITKIT_SYSTEM_LIBRARIES ntdll userenv ws2_32 dbghelp)
else()
    set(LOGITKIT_SYSTEM_LIBRARIES pthread ${CMAKE_DL_LIBS} rt m)
endif()

# Sets `version`, and the names of a shared library: `shared_name`, `soname` and `full_name`.
function(logitkit_library_names name)
    file(STRINGS "${LOGITKIT_ROOT}/Cargo.toml" line REGEX "^version = " LIMIT_COUNT 1)
    string(REGEX MATCH "([0-9]+)\\.[0-9]+\\.[0-9]+" version "${line}")
    set(version "${version}" PARENT_SCOPE)
    if(APPLE)
        set(shared_name "lib${name}.dylib" PARENT_SCOPE)
        set(soname "lib${name}.${CMAKE_MATCH_1}.dylib" PARENT_SCOPE)
        set(full_name "lib${name}.${version}.dylib" PARENT_SCOPE)
    else()
        set(shared_name "lib${name}.so" PARENT_SCOPE)
        set(soname "lib${name}.so.${CMAKE_MATCH_1}" PARENT_SCOPE)
        set(full_name "lib${name}.so.${version}" PARENT_SCOPE)
    endif()
endfunction()

# Sets `cargo_build` to the command, and `cargo_output` to the folder that it writes to. The crate
# types are named, because cargo does no LTO for a crate that is also an rlib.
function(logitkit_cargo_command crate_types)
    set(command "${CARGO}" rustc --lib --crate-type ${crate_types} --release --locked
        --target-dir "${LOGITKIT_TARGET_DIR}")
    set(output "${LOGITKIT_TARGET_DIR}/release")
    if(LOGITKIT_RUST_TARGET)
        list(APPEND command --target "${LOGITKIT_RUST_TARGET}"
            --config "target.${LOGITKIT_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
        set(output "${LOGITKIT_TARGET_DIR}/${LOGITKIT_RUST_TARGET}/release")
    endif()
    set(cargo_build "${command}" PARENT_SCOPE)
    set(cargo_output "${output}" PARENT_SCOPE)
endfunction()

function(logitkit_import kind file builder)
    string(TOUPPER ${kind} type)
    set(is_system OFF)
    if(LOGITKIT_HEADERS_ARE_SYSTEM)
        set(is_system ON)
    endif()
    add_library(logitkit::${kind} ${type} IMPORTED GLOBAL)
    set_target_properties(logitkit::${kind} PROPERTIES
        IMPORTED_LOCATION "${file}"
        # Warnings cover our headers, but for a host that has added us: its flags are not for them.
        SYSTEM ${is_system}
        INTERFACE_INCLUDE_DIRECTORIES "${LOGITKIT_ROOT}/include")
    add_dependencies(logitkit::${kind} ${builder})
endfunction()

function(logitkit_add_targets)
    logitkit_library_names(logitkit)
    logitkit_cargo_command(cdylib,staticlib)
    set(shared "${cargo_output}/${shared_name}")
    set(cargo_archive "${cargo_output}/liblogitkit.a")
    set(static "${CMAKE_CURRENT_BINARY_DIR}/liblogitkit.a")

    add_custom_target(logitkit_cargo
        COMMAND ${cargo_build}
        # Programs look for the library under its soname, which cargo does not create.
        COMMAND "${CMAKE_COMMAND}" -E create_symlink "${shared_name}" "${cargo_output}/${soname}"
        BYPRODUCTS "${shared}" "${cargo_archive}"
        WORKING_DIRECTORY "${LOGITKIT_ROOT}"
        USES_TERMINAL VERBATIM)

    set(script "${LOGITKIT_ROOT}/cmake/IsolateArchive.cmake")
    add_custom_command(OUTPUT "${static}"
        COMMAND "${CMAKE_COMMAND}" "-DINPUT=${cargo_archive}" "-DOUTPUT=${static}"
            "-DHEADER=${LOGITKIT_ROOT}/include/logitkit.h" "-DMACH_O=${APPLE}"
            "-DCOMPILER=${CMAKE_C_COMPILER}" "-DLINKER=${CMAKE_LINKER}"
            "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DAR=${CMAKE_AR}" -P "${script}"
        DEPENDS "${cargo_archive}" "${script}"
        VERBATIM)
    add_custom_target(logitkit_archive DEPENDS "${static}")
    add_dependencies(logitkit_archive logitkit_cargo)

    logitkit_import(shared "${shared}" logitkit_cargo)
    logitkit_import(static "${static}" logitkit_archive)
endfunction()

# Windows has no partial linking, so this is cargo's archive as it is.
function(logitkit_add_windows_target)
    logitkit_cargo_command(staticlib)
    set(static "${cargo_output}/logitkit.lib")
    if(LOGITKIT_RUST_TARGET MATCHES "-gnu")
        set(static "${cargo_output}/liblogitkit.a")
    endif()
    add_custom_target(logitkit_archive COMMAND ${cargo_build} BYPRODUCTS "${static}"
        WORKING_DIRECTORY "${LOGITKIT_ROOT}" USES_TERMINAL VERBATIM)
    logitkit_import(static "${static}" logitkit_archive)
endfunction()

if(WIN32)
    logitkit_add_windows_target()
else()
    logitkit_add_targets()
endif()
target_link_libraries(logitkit::static INTERFACE ${LOGITKIT_SYSTEM_LIBRARIES})
include("${CMAKE_CURRENT_LIST_DIR}/BuildLogitkitGgml.cmake")

# Builds this checkout with cargo, as the targets logitkit::shared and logitkit::static.
include_guard(GLOBAL)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

get_filename_component(LOGITKIT_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(LOGITKIT_TARGET_DIR "${LOGITKIT_ROOT}/target" CACHE PATH "Where cargo builds logitkit")

# Sets `shared_name` and `soname`.
macro(logitkit_library_names name)
    file(STRINGS "${LOGITKIT_ROOT}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
    string(REGEX MATCH "[0-9]+" major "${version}")
    set(shared_name "lib${name}${CMAKE_SHARED_LIBRARY_SUFFIX}")
    if(APPLE)
        set(soname "lib${name}.${major}.dylib")
    else()
        set(soname "${shared_name}.${major}")
    endif()
endmacro()

function(logitkit_add_targets)
    logitkit_library_names(logitkit)
    set(folder "${LOGITKIT_TARGET_DIR}/release")
    set(shared "${folder}/${shared_name}")
    set(static "${folder}/liblogitkit.a")

    add_custom_target(logitkit_cargo
        COMMAND "${CARGO}" build --release --locked --target-dir "${LOGITKIT_TARGET_DIR}"
        # Programs look for the library under its soname, which cargo does not create.
        COMMAND "${CMAKE_COMMAND}" -E create_symlink "${shared_name}" "${folder}/${soname}"
        BYPRODUCTS "${shared}" "${static}"
        WORKING_DIRECTORY "${LOGITKIT_ROOT}"
        USES_TERMINAL)

    foreach(kind shared static)
        string(TOUPPER ${kind} type)
        add_library(logitkit::${kind} ${type} IMPORTED GLOBAL)
        set_target_properties(logitkit::${kind} PROPERTIES
            IMPORTED_LOCATION "${${kind}}"
            # Not system headers, so that the compiler's warnings cover them.
            SYSTEM OFF
            INTERFACE_INCLUDE_DIRECTORIES "${LOGITKIT_ROOT}/include")
        add_dependencies(logitkit::${kind} logitkit_cargo)
    endforeach()
    target_link_libraries(logitkit::static INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

logitkit_add_targets()

# Defines logitkit::ggml, against the ggml that find_package(ggml) or find_package(llama) has found.
# Link it beside logitkit::shared or logitkit::static. It needs libclang.
function(logitkit_add_ggml)
    get_target_property(library ggml::ggml-base IMPORTED_LOCATION)
    get_filename_component(lib_dir "${library}" DIRECTORY)
    find_path(include_dir ggml-backend.h HINTS "${GGML_INCLUDE_DIR}" "${lib_dir}/../include"
        NO_CACHE REQUIRED)
    logitkit_library_names(logitkit_ggml)
    # It is copied out, because build folders with different ggmls share cargo's.
    set(shared "${CMAKE_CURRENT_BINARY_DIR}/${soname}")

    add_custom_target(logitkit_ggml_cargo
        COMMAND "${CMAKE_COMMAND}" -E env "GGML_INCLUDE_DIR=${include_dir}" "GGML_LIB_DIR=${lib_dir}"
            "${CARGO}" build --release --locked -p logitkit-ggml --target-dir "${LOGITKIT_TARGET_DIR}"
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "${LOGITKIT_TARGET_DIR}/release/${shared_name}" "${shared}"
        BYPRODUCTS "${shared}"
        WORKING_DIRECTORY "${LOGITKIT_ROOT}"
        USES_TERMINAL)
    add_library(logitkit::ggml SHARED IMPORTED GLOBAL)
    set_target_properties(logitkit::ggml PROPERTIES
        IMPORTED_LOCATION "${shared}"
        SYSTEM OFF
        INTERFACE_COMPILE_DEFINITIONS LOGITKIT_GGML
        INTERFACE_INCLUDE_DIRECTORIES "${LOGITKIT_ROOT}/include"
        INTERFACE_LINK_LIBRARIES "ggml::ggml;ggml::ggml-base")
    add_dependencies(logitkit::ggml logitkit_ggml_cargo)
endfunction()

# Builds this checkout with cargo, as the targets logitkit::shared and logitkit::static.
include_guard(GLOBAL)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

get_filename_component(LOGITKIT_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(LOGITKIT_TARGET_DIR "${LOGITKIT_ROOT}/target" CACHE PATH "Where cargo builds logitkit")

function(logitkit_add_targets)
    file(STRINGS "${LOGITKIT_ROOT}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
    string(REGEX MATCH "[0-9]+" major "${version}")
    set(folder "${LOGITKIT_TARGET_DIR}/release")
    set(shared_name "liblogitkit${CMAKE_SHARED_LIBRARY_SUFFIX}")
    if(APPLE)
        set(soname "liblogitkit.${major}.dylib")
    else()
        set(soname "${shared_name}.${major}")
    endif()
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

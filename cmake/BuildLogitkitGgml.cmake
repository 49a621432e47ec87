# The part of BuildLogitkit.cmake that builds liblogitkit_ggml, when a host asks for it.

# Sets `ggml_targets`, `ggml_include_dir`, `ggml_lib_dir` and, for an installed one, GGML_VERSION.
macro(logitkit_find_ggml)
    if(TARGET ggml-base)
        # The host builds ggml itself.
        set(ggml_targets ggml ggml-base)
        get_target_property(ggml_source ggml-base SOURCE_DIR)
        set(ggml_include_dir "${ggml_source}/../include")
        set(ggml_lib_dir "$<TARGET_FILE_DIR:ggml-base>")
        get_target_property(ggml_type ggml-base TYPE)
    else()
        if(NOT TARGET ggml::ggml-base)
            find_package(ggml CONFIG QUIET)
        endif()
        if(NOT TARGET ggml::ggml-base)
            message(FATAL_ERROR "liblogitkit_ggml needs ggml: add llama.cpp to this build first, "
                "or name the folder that it is installed in with CMAKE_PREFIX_PATH")
        endif()
        set(ggml_targets ggml::ggml ggml::ggml-base)
        get_target_property(ggml_library ggml::ggml-base LOCATION)
        get_filename_component(ggml_lib_dir "${ggml_library}" DIRECTORY)
        unset(ggml_include_dir)
        find_path(ggml_include_dir ggml-backend.h
            HINTS "${GGML_INCLUDE_DIR}" "${ggml_lib_dir}/../include"
            NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
        if(ggml_library MATCHES "\\.a$")
            set(ggml_type STATIC_LIBRARY)
        endif()
    endif()
    if(ggml_type STREQUAL STATIC_LIBRARY)
        message(FATAL_ERROR
            "liblogitkit_ggml needs ggml as a shared library: build it with BUILD_SHARED_LIBS=ON")
    endif()
endmacro()

# Defines logitkit::ggml, against the host's ggml. Link it beside logitkit::shared or
# logitkit::static. It needs libclang.
function(logitkit_add_ggml)
    if(WIN32)
        message(FATAL_ERROR "liblogitkit_ggml is for Linux and macOS")
    elseif(TARGET logitkit::ggml)
        return()
    elseif(NOT EXISTS "${LOGITKIT_ROOT}/ggml/Cargo.toml")
        message(FATAL_ERROR "liblogitkit_ggml is not in the .crate: "
            "build logitkit from its git repository to have it")
    endif()
    logitkit_find_ggml()
    logitkit_library_names(logitkit_ggml)
    logitkit_cargo_command(cdylib)
    # It is copied out, because build folders with different ggmls share cargo's.
    set(shared "${CMAKE_CURRENT_BINARY_DIR}/${soname}")

    add_custom_target(logitkit_ggml_cargo
        COMMAND "${CMAKE_COMMAND}" -E env "GGML_INCLUDE_DIR=${ggml_include_dir}"
            "GGML_LIB_DIR=${ggml_lib_dir}" ${cargo_build} -p logitkit-ggml
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/${shared_name}" "${shared}"
        BYPRODUCTS "${shared}"
        WORKING_DIRECTORY "${LOGITKIT_ROOT}"
        USES_TERMINAL VERBATIM)
    if(TARGET ggml-base)
        add_dependencies(logitkit_ggml_cargo ggml-base)
    endif()

    get_target_property(is_system logitkit::shared SYSTEM)
    add_library(logitkit::ggml SHARED IMPORTED GLOBAL)
    set_target_properties(logitkit::ggml PROPERTIES
        IMPORTED_LOCATION "${shared}"
        SYSTEM ${is_system}
        INTERFACE_COMPILE_DEFINITIONS LOGITKIT_GGML
        INTERFACE_INCLUDE_DIRECTORIES "${LOGITKIT_ROOT}/include;${ggml_include_dir}"
        INTERFACE_LINK_LIBRARIES "${ggml_targets}"
        LOGITKIT_GGML_VERSION "${GGML_VERSION}")
    add_dependencies(logitkit::ggml logitkit_ggml_cargo)
endfunction()

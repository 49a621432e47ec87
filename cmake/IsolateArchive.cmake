# A script that rewrites cargo's archive, INPUT, as OUTPUT: one object whose only global symbols are
# the functions of HEADER. Cargo's also defines Rust's runtime, as every other Rust archive does, so
# two of them either clash or share one allocator and one panic hook.
cmake_minimum_required(VERSION 3.22)

function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(STRINGS "${HEADER}" declarations REGEX "^[a-z].*lgk_[a-z0-9_]+\\(")
string(REGEX MATCHALL "lgk_[a-z0-9_]+\\(" functions "${declarations}")
string(REPLACE "(" "" functions "${functions}")

get_filename_component(folder "${OUTPUT}" DIRECTORY)
set(object "${folder}/logitkit.o")

if(MACH_O)
    list(TRANSFORM functions REPLACE "(.+)" "-Wl,-u,_\\1" OUTPUT_VARIABLE roots)
    run("${COMPILER}" -r -nostdlib ${roots} "-Wl,-exported_symbol,_lgk_*" "${INPUT}" -o "${object}")
else()
    if(NOT LINKER OR NOT OBJCOPY)
        message(FATAL_ERROR "logitkit's static library needs ld and objcopy: install binutils")
    endif()
    list(TRANSFORM functions PREPEND "--undefined=" OUTPUT_VARIABLE roots)
    # With --gc-sections, GNU ld would turn the weak references of dropped code into strong ones.
    run("${LINKER}" -r --strip-debug ${roots} "${INPUT}" -o "${object}")
    list(TRANSFORM functions PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE globals)
    # The host's linker keeps one section group of each name, even where its symbols are local, and
    # every Rust library has a group for its personality routine. The bitcode is for Rust's LTO.
    run("${OBJCOPY}" ${globals} --remove-section=.group
        --remove-section=.llvmbc --remove-section=.llvmcmd "${object}")
endif()

file(REMOVE "${OUTPUT}")
run("${AR}" rcs "${OUTPUT}" "${object}")
file(REMOVE "${object}")

# convc_add_library(<name> LAYER <words> | LAYERS <file>
#                   [TARGETS <target>...] [CPU <cpu>] [THREADS <n>] [PREFIX <prefix>] [DB <file>...] [OPTIONS <flag>...])
#
# Makes a library target that runs `convc generate` at build time, and again when its inputs change. A single LAYER is
# called <name>. TARGETS defaults to the whole family of the processor being built for.
function(convc_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "LAYER;LAYERS;CPU;THREADS;PREFIX" "TARGETS;DB;OPTIONS")
    if(arg_UNPARSED_ARGUMENTS OR (arg_LAYER AND arg_LAYERS) OR NOT (arg_LAYER OR arg_LAYERS))
        message(FATAL_ERROR "convc_add_library(${name}) takes one quoted LAYER or one LAYERS file ${arg_UNPARSED_ARGUMENTS}")
    endif()

    set(inputs)
    set(flags "${arg_LAYER}" --name ${name})
    if(arg_LAYERS)
        get_filename_component(inputs "${arg_LAYERS}" ABSOLUTE)
        set(flags --layers "${inputs}")
    endif()
    foreach(file IN LISTS arg_DB)
        get_filename_component(file "${file}" ABSOLUTE)
        list(APPEND flags --db "${file}")
        list(APPEND inputs "${file}")
    endforeach()
    foreach(flag IN ITEMS cpu threads prefix)
        string(TOUPPER ${flag} keyword)
        if(DEFINED arg_${keyword})
            list(APPEND flags --${flag} "${arg_${keyword}}")
        endif()
    endforeach()
    if(NOT arg_TARGETS AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)")
        set(arg_TARGETS arm64)
    elseif(NOT arg_TARGETS)
        set(arg_TARGETS x86-64)
    endif()
    list(JOIN arg_TARGETS "," targets)

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    add_custom_command(OUTPUT "${folder}/${name}.h" "${folder}/lib${name}.a"
        COMMAND convc generate ${flags} --target ${targets} --library ${name} -o "${folder}" ${arg_OPTIONS}
        DEPENDS convc ${inputs} VERBATIM)
    add_library(${name} INTERFACE "${folder}/${name}.h")
    target_include_directories(${name} SYSTEM INTERFACE "${folder}")
    find_package(Threads REQUIRED)
    target_link_libraries(${name} INTERFACE "${folder}/lib${name}.a" Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

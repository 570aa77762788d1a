# find_package(convc) provides the executable convc::convc and the function convc_add_library.
if(CMAKE_VERSION VERSION_LESS 4.4)
    set(convc_FOUND FALSE)
    set(convc_NOT_FOUND_MESSAGE "convc needs CMake 4.4 or later")
    return()
endif()

if(NOT TARGET convc::convc)
    cmake_path(SET _convc_executable NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/convc")
    add_executable(convc::convc IMPORTED GLOBAL)
    set_target_properties(convc::convc PROPERTIES IMPORTED_LOCATION "${_convc_executable}")
    unset(_convc_executable)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/convc_add_library.cmake")

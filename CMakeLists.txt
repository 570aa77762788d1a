# The top-level build: options, compiler flags, dependencies, and one subdirectory per component.
cmake_minimum_required(VERSION 4.4)
project(convc VERSION 0.1.0 DESCRIPTION "A compiler for 2-D convolution kernels" LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
    message(FATAL_ERROR "convc needs GCC 16, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. Set CXX.")
endif()

option(CONVC_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CONVC_PYTHON_MODULE "Build the Python module" OFF)
option(CONVC_BENCH "Build the benchmarks" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})

set(python python3)
if(CONVC_PYTHON_MODULE)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
    set(python ${Python_EXECUTABLE})
endif()

# Halide's wheel contains its CMake package. Search .deps/, which ./convc populates, then the active Python environment.
file(GLOB halide_wheels ${PROJECT_SOURCE_DIR}/.deps/lib/python3*/site-packages/halide)
if(NOT halide_wheels AND NOT Halide_DIR)
    execute_process(COMMAND ${python} -c "import halide; print(halide.install_dir())"
        OUTPUT_VARIABLE halide_wheels OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
list(APPEND CMAKE_PREFIX_PATH ${halide_wheels})
# On Debian, find_package does not search lib64.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib64/cmake OUTPUT_VARIABLE lib64_prefixes)
list(APPEND CMAKE_PREFIX_PATH ${lib64_prefixes})

find_package(Halide 21 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(Threads REQUIRED)

# Defines the static library convc_<directory> from the sources under the current directory, except those of executables:
# main.cpp and *_generator.cpp. The arguments are passed to target_link_libraries.
function(add_component)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME directory)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "(/main|_generator)\\.cpp$")
    add_library(convc_${directory} STATIC ${sources})
    target_link_libraries(convc_${directory} ${ARGN})
endfunction()

# In dependency order: a directory may include headers only from the directories listed before it.
set(directories runtime support spec target generators schedules planner codegen emit io execution tuning cli)
if(CONVC_PYTHON_MODULE)
    list(APPEND directories python)
endif()
if(CONVC_TESTS)
    enable_testing()
    list(APPEND directories tests examples)
endif()
if(CONVC_BENCH)
    list(APPEND directories bench)
endif()
foreach(directory IN LISTS directories)
    add_subdirectory(${directory})
endforeach()
include(cmake/install.cmake)

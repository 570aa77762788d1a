# libFuzzer programs for the parsers: fuzz_<name> for each <name>.cpp. tools/fuzz builds and runs them.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # libFuzzer requires Clang. Other compilers only compile the targets, which also lets clang-tidy check them.
    add_library(convc_fuzz_targets OBJECT ${targets})
    target_link_libraries(convc_fuzz_targets PRIVATE convc_spec)
    return()
endif()

# The parsers and the plan search again, with sanitizers. The planner's sources include the generated
# calibration_texts.cpp.
set(sources ${PROJECT_SOURCE_DIR}/io/array.cpp ${PROJECT_SOURCE_DIR}/io/npy.cpp)
foreach(directory IN ITEMS support spec target generators schedules planner)
    get_target_property(directory_sources convc_${directory} SOURCES)
    list(APPEND sources ${directory_sources})
endforeach()
add_library(convc_sanitized STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(convc_sanitized SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(convc_sanitized PUBLIC convc_runtime fmt::fmt PRIVATE Halide::Halide nlohmann_json::nlohmann_json)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(convc_sanitized PUBLIC ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
target_link_options(convc_sanitized PUBLIC ${sanitizers})

foreach(source IN LISTS targets)
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(fuzz_${name} PRIVATE convc_sanitized)
endforeach()

# Builds one GoogleTest program per *_test.cpp file, and registers its tests with ctest.
find_package(GTest REQUIRED)
include(GoogleTest)

# The test programs and test directories that get the label `slow`, which ./run-tests --quick excludes.
set(slow_tests
    code_size_test epilogue_test paired_test search_test summation_test winograd_test
    device_program_test emitter_test golden_test guard_page_test instructions_test integers_test
    large_layers_test linking_test operating_systems_test property_test tiles_test python examples)
set(slow_tests ${slow_tests} PARENT_SCOPE)  # for examples/

# Sets the variable `output_variable` to the ctest label of the test program or test directory `name`.
function(get_test_label name output_variable)
    if(name IN_LIST slow_tests)
        set(${output_variable} slow PARENT_SCOPE)
    else()
        set(${output_variable} quick PARENT_SCOPE)
    endif()
endfunction()

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
file(GLOB support CONFIGURE_DEPENDS common/*.cpp)

add_library(convc_test_support STATIC ${support})
target_link_libraries(convc_test_support PUBLIC convc_tuning GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(convc_test_support PUBLIC
    CONVC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CONVC_TOOL="$<TARGET_FILE:convc>")

# A test program links <name>_libraries if that is set, and otherwise convc_test_support.
set(passes_test_libraries convc_codegen Halide::Halide)
add_subdirectory(generators)

foreach(source IN LISTS tests)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    if(NOT DEFINED ${name}_libraries)
        set(${name}_libraries convc_test_support)
    endif()
    target_link_libraries(${name} PRIVATE ${${name}_libraries} GTest::gmock_main)
    # Test run time is dominated by the libraries, and the tests compile twice as fast at -O0.
    target_compile_options(${name} PRIVATE -O0)
    get_test_label(${name} label)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
        PROPERTIES TIMEOUT 600 LABELS ${label})
endforeach()

add_subdirectory(fuzz)
set(test_directories programs)
if(CONVC_PYTHON_MODULE)
    list(APPEND test_directories python)
endif()
foreach(directory IN LISTS test_directories)
    add_subdirectory(${directory})
    get_test_label(${directory} label)
    set_property(DIRECTORY ${directory} PROPERTY LABELS ${label})
endforeach()

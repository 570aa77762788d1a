execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE core.cpp)
target_link_libraries(_core PRIVATE convc_execution)
target_compile_definitions(_core PRIVATE CONVC_VERSION="${PROJECT_VERSION}")

# The build directory holds the whole package, so that PYTHONPATH=build/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/convc)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/../halide/lib64)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/convc convc/*.py)
foreach(module IN LISTS modules)
    configure_file(convc/${module} ${package}/${module} COPYONLY)
endforeach()

if(SKBUILD)
    install(TARGETS _core DESTINATION convc)
endif()

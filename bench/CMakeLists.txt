# The C++ benchmark programs. The Python tools in this directory need no build.
find_package(benchmark REQUIRED)

add_executable(layer_benchmark layer_benchmark.cpp)
target_link_libraries(layer_benchmark PRIVATE convc_execution benchmark::benchmark CLI11::CLI11 ${CMAKE_DL_LIBS})

add_executable(calibrate calibrate.cpp)
target_link_libraries(calibrate PRIVATE convc_execution)

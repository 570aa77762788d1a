# A standalone project that uses convc's CMake package. MODEL_DIRECTORY is the output directory of export.py.
cmake_minimum_required(VERSION 4.4)
project(resnet18 CXX)
set(CMAKE_CXX_STANDARD 23)
set(THREADS 1 CACHE STRING "The thread count that the kernels are planned for")
set(DB "" CACHE STRING "Tuning record files")

if(NOT TARGET convc::convc)
    find_package(convc REQUIRED)
endif()
convc_add_library(resnet18 MODEL "${MODEL_DIRECTORY}/resnet18.onnx" TARGETS host THREADS ${THREADS} DB ${DB})

add_library(network SHARED network.cpp)
target_link_libraries(network PRIVATE resnet18)
target_compile_options(network PRIVATE -O3 -march=native)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE network stb)

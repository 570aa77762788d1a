# Compiles convc's generator `conv2d` with Halide's own CMake function. generators/CMakeLists.txt defines the executable.
# Add tile=4 to PARAMS for Winograd, or AUTOSCHEDULER Halide::Adams2019 to replace the manual schedule.
add_halide_library(conv3x3 FROM conv2d_generator GENERATOR conv2d
    PARAMS input=1x16x16x8 filters=16 kernel=3 padding=same activation=relu)

add_executable(box_filter box_filter.cpp)
target_link_libraries(box_filter PRIVATE conv3x3)

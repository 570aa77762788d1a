# Builds the examples and registers each one as a test.
include(${PROJECT_SOURCE_DIR}/cmake/convc_add_library.cmake)

get_test_label(examples label)
set_directory_properties(PROPERTIES LABELS ${label})

convc_add_library(emboss LAYER "input=1x?x?x3 filters=1 kernel=3 bias=true" TARGETS host)
add_executable(photograph photograph.c)
target_link_libraries(photograph PRIVATE emboss PNG::PNG)
add_test(NAME Example.Photograph COMMAND photograph ${CMAKE_CURRENT_SOURCE_DIR}/astronaut.png embossed.png)

find_package(OpenMP REQUIRED COMPONENTS C)
convc_add_library(block LAYER "input=1x56x56x64 filters=64 kernel=3 padding=same activation=relu" TARGETS host THREADS 4)
add_executable(custom_thread_pool custom_thread_pool.c)
target_link_libraries(custom_thread_pool PRIVATE block OpenMP::OpenMP_C)
add_test(NAME Example.CustomThreadPool COMMAND custom_thread_pool)

add_subdirectory(halide_generator)
add_test(NAME Example.HalideGenerator COMMAND box_filter)

# The model has random weights, so that the build and the tests download nothing.
if(CONVC_PYTHON_MODULE)
    set(MODEL_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/resnet18)
    add_custom_command(OUTPUT ${MODEL_DIRECTORY}/resnet18.onnx
        COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/resnet18/export.py ${MODEL_DIRECTORY} --random
        DEPENDS resnet18/export.py VERBATIM)
    add_custom_target(resnet18_model DEPENDS ${MODEL_DIRECTORY}/resnet18.onnx)
    add_subdirectory(resnet18)
    add_dependencies(resnet18 resnet18_model)
    add_test(NAME Example.ResNet18 COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/resnet18/check.py
        ${MODEL_DIRECTORY} $<TARGET_FILE:network> ${CMAKE_CURRENT_SOURCE_DIR}/resnet18/cat.jpg)
    add_test(NAME Example.Classify COMMAND classify ${MODEL_DIRECTORY} ${CMAKE_CURRENT_SOURCE_DIR}/resnet18/cat.jpg)
endif()

# The libraries that conv2d_generator_test.cpp checks. They share one Halide runtime.
add_halide_runtime(conv2d_runtime)
set(libraries convc_spec)

# Defines the library `name`, and the macro <NAME>_LAYER as the text of its layer.
function(add_conv2d_library name tile layer)
    separate_arguments(keys UNIX_COMMAND ${layer})
    add_halide_library(${name} FROM conv2d_generator GENERATOR conv2d USE_RUNTIME conv2d_runtime
        PARAMS tile=${tile} ${keys})
    string(TOUPPER ${name}_LAYER macro_name)
    target_compile_definitions(${name} INTERFACE "${macro_name}=\"${layer}\"")
    set(libraries ${libraries} ${name} PARENT_SCOPE)
endfunction()

add_conv2d_library(direct_grouped 1
    "input=2x9x12x6 filters=10 kernel=3x2 stride=2x1 dilation=1x2 groups=2 padding=0,1,2,3 activation=hardswish")
add_conv2d_library(winograd_dense 4 "input=1x9x18x5 filters=35 kernel=3 padding=same")
add_conv2d_library(winograd_depthwise 2
    "input=2x11x9x5 filters=5 kernel=5x3 stride=2x1 dilation=1x2 groups=5 padding=2x1 activation=relu")
set(conv2d_generator_test_libraries ${libraries} PARENT_SCOPE)

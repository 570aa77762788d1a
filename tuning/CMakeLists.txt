add_component(PUBLIC convc_execution)

# convc compiles the on-device tuner for its users. This target lets the build and the lint check it.
add_library(convc_device_tuner OBJECT device/main.cpp)
set_target_properties(convc_device_tuner PROPERTIES CXX_STANDARD 20)

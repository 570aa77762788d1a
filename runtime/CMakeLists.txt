add_component(PUBLIC Threads::Threads)
# Users' cross compilers also build these files, and may not support C++23.
set_target_properties(convc_runtime PROPERTIES CXX_STANDARD 20)

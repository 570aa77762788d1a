add_component(PUBLIC convc_support)
# The reference's innermost loop needs the auto-vectorisation of -O3.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O3)

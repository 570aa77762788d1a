add_component(PUBLIC convc_codegen)

# Embeds the sources that convc compiles for its targets, so that an installed convc needs no checkout.
# They are limited to C++20, because cross compilers may be older.
file(GLOB embedded_paths CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
    ${PROJECT_SOURCE_DIR}/runtime/*.h ${PROJECT_SOURCE_DIR}/runtime/*.cpp ${PROJECT_SOURCE_DIR}/tuning/device/*)
foreach(stem execution/timing spec/buffer spec/check spec/layer spec/operands spec/reference)
    list(APPEND embedded_paths ${stem}.h ${stem}.cpp)
endforeach()
foreach(path IN LISTS embedded_paths)
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(APPEND file_rows "{\"${path}\", R\"convc_file(${text})convc_file\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
endforeach()
configure_file(embedded_sources.cpp.in embedded_sources.cpp @ONLY)
target_sources(convc_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.cpp)

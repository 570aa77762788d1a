add_component(PUBLIC convc_runtime fmt::fmt)

# Debian's xxHash has no CMake package, and hash.cpp needs only the header.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(convc_support SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# The C programs in this directory are compiled by the tests in tests/emit, against generated libraries.

add_executable(pool_stress pool_stress.cpp ${PROJECT_SOURCE_DIR}/runtime/pool.cpp ${PROJECT_SOURCE_DIR}/runtime/tile_scheduler.cpp)
target_compile_options(pool_stress PRIVATE -fsanitize=thread -g)
target_link_options(pool_stress PRIVATE -fsanitize=thread)
add_test(NAME Pool.UnderThreadSanitizer COMMAND pool_stress)
set_tests_properties(Pool.UnderThreadSanitizer PROPERTIES TIMEOUT 120)

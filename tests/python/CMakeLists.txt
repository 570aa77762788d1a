cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_directory)
set(environment
    PATH=path_list_prepend:${cmake_directory} PATH=path_list_prepend:$<TARGET_FILE_DIR:convc>
    PYTHONPATH=set:${PROJECT_BINARY_DIR}/python)
foreach(name IN ITEMS builds fork import module)
    add_test(NAME Python.${name}
        COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    # COST makes ctest start these long tests first, so that they overlap with the others.
    set_tests_properties(Python.${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" TIMEOUT 600 COST 100)
endforeach()

add_component(PUBLIC convc_schedules PRIVATE nlohmann_json::nlohmann_json)

# The cost model's constants, as text, so that an installed convc needs no data files.
file(GLOB calibration_paths CONFIGURE_DEPENDS cost/data/*.json)
foreach(path IN LISTS calibration_paths)
    file(READ ${path} text)
    string(APPEND calibration_texts "R\"json(${text})json\",\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${calibration_paths})
configure_file(cost/calibration_texts.cpp.in calibration_texts.cpp @ONLY)
target_sources(convc_planner PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/calibration_texts.cpp)

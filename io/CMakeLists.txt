add_component(PUBLIC convc_spec PRIVATE nlohmann_json::nlohmann_json PNG::PNG JPEG::JPEG)

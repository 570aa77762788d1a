// Locates the data files that are installed with the executable. A build directory, an installation prefix and the
// wheel share one layout relative to bin/.
#pragma once

#include <filesystem>
#include <string>

namespace convc {

std::filesystem::path get_cmake_package_directory();
std::filesystem::path get_importer_script();

/// $CONVC_PYTHON, else the interpreter of the environment that convc was built or installed in, else python3 from PATH.
std::string get_importer_python();

}  // namespace convc

#include "support/installation.h"

#include <cstdlib>

#include "support/files.h"

namespace convc {
namespace fs = std::filesystem;
namespace {

fs::path get_installation_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

}  // namespace

fs::path get_cmake_package_directory() { return get_installation_prefix() / "lib/cmake/convc"; }

fs::path get_importer_script() { return get_installation_prefix() / "share/convc/importer/import_onnx.py"; }

std::string get_importer_python() {
    if (const char *configured = std::getenv("CONVC_PYTHON"); configured && *configured) return configured;
    // The path is in a text file, because Python does not find its virtual environment through a symbolic link.
    if (const fs::path path_file = get_installation_prefix() / "share/convc/python.txt"; exists(path_file)) {
        if (const fs::path python = (get_installation_prefix() / read_file(path_file)).lexically_normal();
            exists(python))
            return python;
    }
    return "python3";
}

}  // namespace convc

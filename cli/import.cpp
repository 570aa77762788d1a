// `convc import`: writes the convolutions of an ONNX model as a layer file and arrays.
#include "cli/commands.h"
#include "support/error.h"
#include "support/install_files.h"

namespace convc {

void import_command(const ImportArguments &arguments) {
    require_writable_directory(arguments.directory);
    const ImportedModel model(arguments.model);
    model.save_files(arguments.directory);
    fmt::print("{}wrote {}, with graph.json and each layer's arrays beside it\n", model.get_report(),
               (arguments.directory / "layers.txt").string());
}

}  // namespace convc

// Imports the convolutions of an ONNX model. It runs python/importer, which uses the onnx package's parser and shape
// inference, and reads the layer file and the arrays that the script writes to a temporary directory.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "spec/layer_file.h"
#include "support/files.h"

namespace convc {

struct ModelOptions {
    std::filesystem::path file;
    std::vector<std::string> input_shapes;  // 1x3x224x224 or NAME=1x3x224x224
    std::string layout = "nhwc";
};

class ImportedModel {
public:
    /// Throws an InputError that names the file and the cause.
    explicit ImportedModel(const ModelOptions &options);

    const std::vector<NamedLayer> &get_layers() const { return layers_; }
    /// Lists the nodes fused into each layer, and the nodes that are not compiled.
    const std::string &get_report() const { return report_; }
    /// The model file and its external data files.
    const std::vector<std::filesystem::path> &get_source_files() const { return source_files_; }

    /// The elements of a layer's "weights" or "bias", in the form that its pack function takes.
    std::string read_array(const std::string &layer_name, const std::string &kind) const;

    /// Installs layers.txt, graph.json and the arrays in `directory`, replacing the files of an earlier import.
    void save_files(const std::filesystem::path &directory) const;

private:
    TemporaryDirectory work_directory_;
    std::vector<NamedLayer> layers_;
    std::string report_;
    std::vector<std::filesystem::path> source_files_;
};

}  // namespace convc

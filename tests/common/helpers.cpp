#include "tests/common/helpers.h"

#include <algorithm>
#include <numeric>

#include "io/operand_files.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

namespace convc {

std::filesystem::path get_shared_directory() {
    return std::filesystem::path(CONVC_SOURCE_DIR).parent_path() / "shared";
}

std::string read_test_data(const std::string &name) { return read_file(CONVC_SOURCE_DIR "/tests/data/" + name); }

Operands load_golden_operands(const std::filesystem::path &directory) {
    const auto find_file = [&](const char *array) { return exists(directory / array) ? directory / array : ""; };
    const std::string text = read_file(directory / "layer.txt");
    const OperandPaths paths{find_file("input.npy"), find_file("weights.npy"), find_file("bias.npy"),
                             find_file("residual.npy"), find_file("scale.npy")};
    return load_layer(text.substr(0, text.find('#')), paths).operands;
}

std::string get_error_message(const std::function<void()> &action) {
    try {
        action();
    } catch (const InputError &error) {
        return error.what();
    }
    return "no error";
}

Array make_array(Shape shape, const std::vector<double> &values, ElementType type) {
    Array array{std::move(shape), Buffer(type, std::ssize(values))};
    for (int64_t index = 0; index < std::ssize(values); ++index) array.elements.set(index, values[index]);
    return array;
}

Array make_ramp(Shape shape, ElementType type) {
    std::vector<double> values(std::ranges::fold_left(shape, int64_t{1}, std::multiplies<>()));
    std::ranges::iota(values, 0);
    return make_array(std::move(shape), values, type);
}

std::vector<double> get_values(const Buffer &buffer) {
    std::vector<double> values(buffer.count());
    for (int64_t index = 0; index < buffer.count(); ++index) values[index] = buffer.get(index);
    return values;
}

std::vector<std::string> list_directory(const std::filesystem::path &directory) {
    std::vector<std::string> names;
    for (const auto &entry : std::filesystem::directory_iterator(directory)) names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
}

ProcessResult run_process(const std::filesystem::path &directory, std::vector<std::string> command) {
    const TemporaryDirectory streams;
    command.insert(
        command.begin(),
        {"sh", "-c", R"(CONVC_CACHE="$0/cache" "$@" >"$0/out" 2>"$0/err"; echo $? >"$0/status")", streams.path()});
    run_program(command, directory);
    const int status = std::stoi(read_file(streams.path() / "status"));
    return {status, read_file(streams.path() / "out"), read_file(streams.path() / "err")};
}

ProcessResult run_convc(const std::filesystem::path &directory, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), CONVC_TOOL);
    return run_process(directory, std::move(arguments));
}

}  // namespace convc

#include "cli/depfile.h"

#include "support/error.h"
#include "support/generated_files.h"
#include "support/text.h"

namespace convc {
namespace {

std::string escape_for_make(const std::filesystem::path &path) {
    std::string escaped;
    for (const char character : absolute(path).string()) {
        if (character == '\n' || character == '\r')
            throw_input_error("--depfile cannot name {}, which has a line break", quote_for_message(path.string()));
        if (character == ' ' || character == '#') escaped += '\\';
        if (character == '$') escaped += '$';
        escaped += character;
    }
    return escaped;
}

}  // namespace

std::string format_depfile(const std::filesystem::path &library, std::span<const std::filesystem::path> inputs) {
    std::string rule = escape_for_make(library) + ":";
    for (const std::filesystem::path &input : inputs) rule += " " + escape_for_make(input);
    return rule + "\n";
}

void require_replaceable_depfile(const std::filesystem::path &path) {
    const std::string text = read_previous_output(path);
    if (text.empty() || (text.starts_with('/') && text.contains(".a:") && text.find('\n') == text.size() - 1)) return;
    throw_input_error("--depfile: {} exists and convc did not generate it; move it, or choose another path",
                      path.string());
}

}  // namespace convc

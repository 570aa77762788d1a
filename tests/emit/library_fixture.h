// A test fixture that generates libraries in a temporary directory and links C programs against them.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "runtime/convc.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "target/targets.h"
#include "tests/common/libraries.h"

namespace convc {

inline const Layer grey_layer = parse_layer("input=1x3x3x1 filters=1 kernel=3");
inline const Layer colour_layer = parse_layer("input=1x?x5x3 filters=1 kernel=3 stride=2");

/// Maps each entry's name to its contents.
inline std::map<std::string, std::string> read_directory(const std::filesystem::path &directory) {
    std::map<std::string, std::string> files;
    for (const std::filesystem::path &path : std::filesystem::directory_iterator(directory))
        files[path.filename()] = std::filesystem::is_directory(path) ? "" : read_file(path);
    return files;
}

class Library : public testing::Test {
protected:
    void generate_library(const LibraryLayer &layer) { emit_library({&layer, 1}, {directory, layer.name}); }

    void link_two_libraries(const std::string &targets) {
        generate_library(make_planned_layer("grey", grey_layer, targets));
        generate_library(make_planned_layer("colour", colour_layer, targets, 2));
        link_c_program(directory, {get_test_program_path("two_libraries.c"), "libgrey.a", "libcolour.a"},
                       parse_targets(targets).front().arch);
    }

    /// Matches the output of two_libraries.c.
    static auto has_expected_output(std::string_view isa) {
        return testing::HasSubstr(fmt::format("{}: 204; 9279 11385 19809 21915\nheights: 2 0\n{}\n", isa,
                                              convc_status_text(CONVC_BAD_PACKED)));
    }

    std::set<std::string> list_symbols(const std::string &library, const std::string &nm_option) const {
        const std::string listing = run_program({"nm", nm_option, "--format=just-symbols", library}, directory);
        std::set<std::string> names;
        for (const std::string_view line : split_lines(listing))
            if (!line.empty()) names.emplace(line);
        return names;
    }

    TemporaryDirectory temporary_directory;
    std::filesystem::path directory = temporary_directory.path() / "a directory; $(with) 'odd' characters";
};

}  // namespace convc

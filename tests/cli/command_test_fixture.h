// The base class of tests that run the convc executable in a temporary directory.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "support/files.h"
#include "tests/common/helpers.h"

namespace convc {

class CommandTest : public testing::Test {
protected:
    using Arguments = std::vector<std::string>;

    std::filesystem::path get_path(const std::string &name) const { return directory_.path() / name; }
    ProcessResult run_command(const Arguments &arguments) const { return run_convc(directory_.path(), arguments); }

    /// Returns stdout.
    std::string expect_success(const Arguments &arguments) const {
        const ProcessResult result = run_command(arguments);
        EXPECT_EQ(result.status, 0) << result.out << result.err;
        return result.out;
    }

    void expect_failure(int status, const Arguments &arguments, std::string_view message) const {
        const ProcessResult result = run_command(arguments);
        EXPECT_EQ(result.status, status) << testing::PrintToString(arguments);
        EXPECT_THAT(result.err, testing::HasSubstr(message));
    }

    /// Expects exit status 2, and that the file `name` is unchanged.
    void expect_file_protected(const std::string &name, const Arguments &arguments, std::string_view message) const {
        const std::string original = read_file(get_path(name));
        expect_failure(2, arguments, message);
        EXPECT_EQ(read_file(get_path(name)), original) << testing::PrintToString(arguments);
    }

    const std::string layer = "input=1x12x12x8 filters=16 kernel=3 padding=same";
    const std::string tiny_layer = "input=1x2x2x8 filters=8 kernel=1";

private:
    TemporaryDirectory directory_;
};

}  // namespace convc
